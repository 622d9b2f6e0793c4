"""Drives the state machine: feeds it one event at a time, and carries out its effects in order."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

from moorage.bridge import effects as fx
from moorage.bridge.limits import Limits
from moorage.bridge.memory import Memory
from moorage.bridge.protocol import Inventory, Json, Message, Poll, reply
from moorage.bridge.receiver import Receiver
from moorage.bridge.staging import Stages
from moorage.bridge.transfer import ImportResult, Peer, Record, Transfer
from moorage.core.errors import MoorageError, StorageError
from moorage.core.progress import Progress

Event = Callable[[], list[fx.Effect]]
Result = TypeVar("Result")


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
        self.clock = time.time
        self.receiver = Receiver(memory, address, limits, lambda: self.clock(), stages.free_bytes)
        self.stages = stages
        self.limits = limits
        # The share of each running import that is done.
        self.import_progress: dict[Transfer, float] = {}
        self._lifecycle = self.receiver.lifecycle
        self._host = host
        self._links: dict[Peer, Link] = {}
        self._turn = asyncio.Lock()
        self._guess_turn = asyncio.Lock()
        self._import_turn = asyncio.Lock()
        self._import_stops: dict[Transfer, threading.Event] = {}
        self._tasks: set[asyncio.Task[object]] = set()
        self._closing = False
        self._memory_is_saved = True

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Take up the transfers of earlier runs; on exit, stop imports so that they run again next time."""
        found = await asyncio.to_thread(self.stages.load)
        for folder in found.unreadable:
            self._warn(f"The unfinished transfer in {folder} cannot be read. Offer it again, or delete that folder.")
        for record, committed in found.transfers:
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
            self.stages.close()

    def connect(self, peer: Peer, link: Link) -> None:
        self._links[peer] = link

    async def disconnect(self, peer: Peer) -> None:
        self._links.pop(peer, None)
        await self.step(partial(self.receiver.disconnected, peer))

    async def deliver(self, peer: Peer, message: Message | Poll) -> None:
        """Returns when the message has had its effects. A transport waits for that, which is back-pressure."""
        await self.deliver_next(peer, deque([message]))

    async def deliver_next(self, peer: Peer, arrived: deque[Message | Poll]) -> None:
        """For a transport that reads several messages at once. Takes out the first, and any that share its write."""
        message, event = arrived[0], partial(self.receiver.receive_next, peer, arrived)
        admission = self.receiver.admission
        if admission.is_a_guess(peer, message.pairing_code, self.receiver.transfers.get(message.offer_id)):
            # The wait comes before the comparison, so that hanging up early tells a guesser nothing.
            async with self._guess_turn:
                await asyncio.sleep(admission.code.delay)
                await self.step(event)
        else:
            await self.step(event)

    async def command(self, event: Event) -> None:
        """A step for the user, who must not be told "done" if it did not reach the disk."""
        if cause := await self.step(event):
            message = f"The receiver could not write this to its disk: {cause}. Free some space, then try again."
            raise StorageError("disk.refused", message)

    async def step(self, event: Event) -> str | None:
        """Gives the cause if a write failed. A caller that is cancelled cannot leave the effects half done."""
        return await asyncio.shield(self._spawn(self._step(event)))

    async def _step(self, event: Event) -> str | None:
        cause = None
        async with self._turn:
            pending = event()
            questions = [effect for effect in pending if isinstance(effect, fx.AnswerInventory)]
            while pending:
                effect = pending.pop(0)
                try:
                    await self._carry_out(effect)
                except OSError as error:
                    cause = _cause_of(error)
                    pending = self._after_failure(effect, cause, pending)
        # The archive may be busy, and other senders need not wait for it.
        for peer, request in questions:
            await self._carry_out(fx.Send(peer, await asyncio.to_thread(self._inventory_answer, request)))
        return cause

    def _after_failure(self, effect: fx.Effect, cause: str, pending: list[fx.Effect]) -> list[fx.Effect]:
        match effect:
            case fx.Append(transfer, offset, _):
                return self._lifecycle.append_failed(transfer, offset, cause) + fx.not_about(transfer.id, pending)
            case fx.OpenStage(transfer):
                return self._lifecycle.open_failed(transfer, cause) + fx.not_about(transfer.id, pending)
        self._warn(f"Could not save the receiver's state: {cause}.")
        return pending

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
            case fx.Append(transfer, offset, data):
                await asyncio.to_thread(self.stages.append, transfer.id, offset, data)
            case fx.OpenStage(transfer):
                await asyncio.to_thread(self.stages.open, transfer.record)
            case fx.SaveRecord(record):
                await asyncio.to_thread(self.stages.save, record)
            case fx.DiscardBytes(offer_id):
                await asyncio.to_thread(self.stages.discard_bytes, offer_id)
            case fx.RemoveStage(offer_id):
                await asyncio.to_thread(self.stages.remove, offer_id)
            case fx.ClearStages():
                await asyncio.to_thread(self.stages.clear)
            case fx.SaveMemory():
                self._memory_is_saved = False
                await asyncio.to_thread(self._host.save_memory, self.receiver.memory)
                self._memory_is_saved = True
            case fx.Verify(transfer):
                self._spawn(self._verify(transfer))
            case fx.Import(transfer) if not self._closing:
                self._import_stops[transfer] = threading.Event()
                self._spawn(self._import(transfer))
            case fx.StopImport(transfer) if transfer in self._import_stops:
                self._import_stops[transfer].set()

    async def _verify(self, transfer: Transfer) -> None:
        try:
            size, sha256 = await asyncio.to_thread(self.stages.measure, transfer.id)
        except OSError as error:
            await self.step(partial(self._lifecycle.verify_failed, transfer, _cause_of(error)))
        else:
            await self.step(partial(self._lifecycle.verified, transfer, size, sha256))

    async def _import(self, transfer: Transfer) -> None:
        stop, path = self._import_stops[transfer], self.stages.path(transfer.id)

        def progress(done: int, total: int) -> None:
            if stop.is_set():
                raise _StoppedError
            self.import_progress[transfer] = done / (total or 1)

        async with self._import_turn:
            await self.step(partial(self._lifecycle.import_started, transfer))
            try:
                progress(0, 1)
                result = await asyncio.to_thread(self._host.import_stage, path, transfer.record, progress)
                outcome = partial(self._lifecycle.imported, transfer, result)
            except _StoppedError:
                outcome = partial(self._lifecycle.import_stopped, transfer)
            except Exception as error:  # A fault in the importer must not leave the sender waiting for ever.
                # The details could quote the archive, so only the user gets them.
                self._warn(f"The importer failed with {error!r}. Please report this.")
                reason = "The import failed unexpectedly; `moorage serve` shows how. The sender keeps its copy."
                outcome = partial(self._lifecycle.imported, transfer, ImportResult(None, False, reason))
            self.import_progress.pop(transfer, None)
            del self._import_stops[transfer]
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
            # Else a browser that was revoked on a full disk would be paired again at the next start.
            if not self._memory_is_saved:
                await asyncio.shield(self._spawn(self._save_memory_again()))

    async def _save_memory_again(self) -> None:
        async with self._turn:
            with suppress(OSError):
                await self._carry_out(fx.SaveMemory())

    def _warn(self, reason: str) -> None:
        self._host.announce({"event": "warning", "reason": reason})

    def _spawn(self, work: Coroutine[None, None, Result]) -> asyncio.Task[Result]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


def _cause_of(error: OSError) -> str:
    return error.strerror or str(error)
