"""Drives the state machine: feeds it one event at a time, and carries out its effects in order."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Protocol

from moorage.bridge import effects as fx
from moorage.bridge.limits import Limits
from moorage.bridge.memory import Memory
from moorage.bridge.protocol import Inventory, Json, Message, Poll, reply
from moorage.bridge.receiver import Receiver
from moorage.bridge.staging import Stages
from moorage.bridge.transfer import ImportResult, Peer, Record
from moorage.core.errors import MoorageError
from moorage.core.progress import Progress


class Link(Protocol):
    """A transport's way back to one peer. Neither call may wait."""

    def send(self, message: Json) -> None: ...
    def close(self, reason: str) -> None: ...


class Host(Protocol):
    """What the receiver needs from the program around it. All but `announce` are called off the event loop."""

    def import_stage(self, path: Path, record: Record, progress: Progress) -> ImportResult: ...
    def wanted(self, request: Inventory) -> list[str]: ...
    def save_memory(self, memory: Memory) -> None: ...
    def announce(self, event: Json) -> None: ...


class _StoppedError(Exception):
    pass


class Service:
    def __init__(self, memory: Memory, address: str, stages: Stages, host: Host, limits: Limits) -> None:
        self.receiver = Receiver(memory, address, limits, time.time, stages.free_bytes)
        self.stages = stages
        self.limits = limits
        # The share of each running import that is done.
        self.import_progress: dict[str, float] = {}
        self._host = host
        self._links: dict[Peer, Link] = {}
        self._turn = asyncio.Lock()
        self._guess_turn = asyncio.Lock()
        self._import_turn = asyncio.Lock()
        self._import_stops: dict[str, threading.Event] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._closing = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Take up the transfers of earlier runs; on exit, stop imports so that they run again next time."""
        for record, committed in await asyncio.to_thread(self.stages.load):
            await self.step(partial(self.receiver.restored, record, committed))
        await self.step(self.receiver.tick)
        ticker = asyncio.create_task(self._tick())
        try:
            yield
        finally:
            ticker.cancel()
            self._closing = True
            for stop in self._import_stops.values():
                stop.set()
            while self._tasks:
                await asyncio.wait(self._tasks)

    def connect(self, peer: Peer, link: Link) -> None:
        self._links[peer] = link

    async def disconnect(self, peer: Peer) -> None:
        self._links.pop(peer, None)
        await self.step(partial(self.receiver.disconnected, peer))

    async def deliver(self, peer: Peer, message: Message | Poll) -> None:
        """Returns when the message has had its effects. A transport reads no further meanwhile: that is back-pressure."""
        if isinstance(message, Poll):
            event = partial(self.receiver.polled, peer, message.offer_id, message.pairing_code)
        else:
            event = partial(self.receiver.receive, peer, message)
        admission = self.receiver.admission
        if not admission.is_a_guess(peer, message.pairing_code, self.receiver.transfers.get(message.offer_id)):
            await self.step(event)
            return
        # The wait comes before the comparison, so that hanging up early tells a guesser nothing.
        async with self._guess_turn:
            await asyncio.sleep(admission.code.delay)
            await self.step(event)

    async def step(self, event: Callable[[], list[fx.Effect]]) -> None:
        """A caller that is cancelled cannot leave the effects half done."""
        await asyncio.shield(self._spawn(self._step(event)))

    async def _step(self, event: Callable[[], list[fx.Effect]]) -> None:
        async with self._turn:
            pending = event()
            while pending:
                effect = pending.pop(0)
                try:
                    await self._carry_out(effect)
                except OSError as error:
                    cause = error.strerror or str(error)
                    if isinstance(effect, fx.Append):
                        pending = self.receiver.stage_failed(effect.offer_id, effect.offset, cause)
                    elif isinstance(effect, fx.OpenStage):
                        pending = self.receiver.stage_failed(effect.record.offer_id, None, cause)
                    else:
                        self._host.announce(
                            {"event": "warning", "reason": f"Could not save the receiver's state: {cause}."}
                        )

    async def _carry_out(self, effect: fx.Effect) -> None:
        match effect:
            case fx.Send(peer, message) if peer in self._links:
                self._links[peer].send(message)
            case fx.Drop(peer, reason) if peer in self._links:
                self._links.pop(peer).close(reason)
            case fx.Announce(event) if event["event"] == "set-aside":
                self._host.announce({**event, "path": str(self.stages.path(event["offerId"]))})
            case fx.Announce(event):
                self._host.announce(event)
            case fx.Append(offer_id, offset, data):
                await asyncio.to_thread(self.stages.append, offer_id, offset, data)
            case fx.OpenStage(record):
                await asyncio.to_thread(self.stages.open, record)
            case fx.SaveRecord(record):
                await asyncio.to_thread(self.stages.save, record)
            case fx.DiscardBytes(offer_id):
                await asyncio.to_thread(self.stages.discard_bytes, offer_id)
            case fx.RemoveStage(offer_id):
                await asyncio.to_thread(self.stages.remove, offer_id)
            case fx.SaveMemory():
                await asyncio.to_thread(self._host.save_memory, self.receiver.memory)
            case fx.Verify(offer_id):
                self._spawn(self._verify(offer_id))
            case fx.Import(record) if not self._closing:
                self._import_stops[record.offer_id] = stop = threading.Event()
                self._spawn(self._import(record, stop))
            case fx.StopImport(offer_id) if offer_id in self._import_stops:
                self._import_stops[offer_id].set()
            case fx.AnswerInventory(peer, request):
                await self._carry_out(fx.Send(peer, await asyncio.to_thread(self._inventory_answer, request)))

    async def _verify(self, offer_id: str) -> None:
        size, sha256 = 0, ""
        with suppress(OSError):
            size, sha256 = await asyncio.to_thread(self.stages.measure, offer_id)
        await self.step(partial(self.receiver.verified, offer_id, size, sha256))

    async def _import(self, record: Record, stop: threading.Event) -> None:
        offer_id = record.offer_id

        def progress(done: int, total: int) -> None:
            if stop.is_set():
                raise _StoppedError
            self.import_progress[offer_id] = done / (total or 1)

        async with self._import_turn:
            await self.step(partial(self.receiver.import_started, offer_id))
            try:
                progress(0, 1)
                result = await asyncio.to_thread(self._host.import_stage, self.stages.path(offer_id), record, progress)
                outcome = partial(self.receiver.imported, offer_id, result)
            except _StoppedError:
                outcome = partial(self.receiver.import_stopped, offer_id)
            except Exception as error:  # A fault in the importer must not leave the sender waiting for ever.
                reason = f"The import failed unexpectedly ({error!r}). The sender keeps its copy; please report this."
                outcome = partial(self.receiver.imported, offer_id, ImportResult(None, False, reason))
            self.import_progress.pop(offer_id, None)
            if self._import_stops.get(offer_id) is stop:
                del self._import_stops[offer_id]
            await self.step(outcome)

    def _inventory_answer(self, request: Inventory) -> Json:
        try:
            return reply("wanted", request.offer_id, ids=self._host.wanted(request))
        except MoorageError as error:
            return reply("failed", request.offer_id, reason=error.message, code=error.code)

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(min(1, self.limits.seconds_of_silence / 4))
            await self.step(self.receiver.tick)

    def _spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
