"""Drives the state machine: runs one transition at a time, and carries out its effects in order."""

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
from moorage.bridge.events import Event
from moorage.bridge.limits import Limits
from moorage.bridge.protocol import Inventory, Listing, Message, Poll, Reply, reply
from moorage.bridge.receiver import Receiver
from moorage.bridge.settings import ReceiverSettings
from moorage.bridge.staging import Stages
from moorage.bridge.transfer import ImportResult, Peer, Transfer, TransferRecord
from moorage.core.errors import MoorageError, StorageError
from moorage.core.progress import Progress

Transition = Callable[[], list[fx.Effect]]
Result = TypeVar("Result")


class Link(Protocol):
    """How a transport sends to one peer. Neither method may block."""

    def send(self, message: Reply) -> None: ...
    def close(self, reason: str) -> None: ...


class Host(Protocol):
    """What the receiver needs from the program around it. All but `announce` are called off the event loop."""

    def import_stage(self, path: Path, record: TransferRecord, progress: Progress) -> ImportResult: ...
    def wanted(self, request: Inventory | Listing) -> list[str]: ...
    def save_listing(self, last_page: Listing, chats: dict[str, float | None]) -> str | None:
        """Returns the label that the archive's copies of these chats have."""

    def save_settings(self, settings: ReceiverSettings) -> None: ...
    def announce(self, event: Event) -> None: ...


class _StoppedError(Exception):
    pass


class Service:
    def __init__(self, settings: ReceiverSettings, address: str, stages: Stages, host: Host, limits: Limits) -> None:
        self.clock = time.time
        self.receiver = Receiver(settings, address, limits, lambda: self.clock(), stages.free_bytes)
        self.stages = stages
        self.limits = limits
        # The completed fraction of each running import.
        self.import_progress: dict[Transfer, float] = {}
        self._lifecycle = self.receiver.lifecycle
        self._host = host
        self._links: dict[Peer, Link] = {}
        self._step_lock = asyncio.Lock()
        self._guess_lock = asyncio.Lock()
        self._import_lock = asyncio.Lock()
        self._import_stops: dict[Transfer, threading.Event] = {}
        self._tasks: set[asyncio.Task[object]] = set()
        self._closing = False
        self._settings_are_saved = True

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Restore the saved transfers. On exit, stop the imports; they run again at the next start."""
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
        """Returns once the message's effects are done. A transport waits for that, which slows a fast sender."""
        await self.deliver_next(peer, deque([message]))

    async def deliver_next(self, peer: Peer, arrived: deque[Message | Poll]) -> None:
        """For transports that read several messages at once. Removes the first, and any that share its write."""
        message, transition = arrived[0], partial(self.receiver.receive_next, peer, arrived)
        admission = self.receiver.admission
        if admission.is_a_guess(peer, message.pairing_code, self.receiver.transfers.get(message.offer_id)):
            # The wait comes before the comparison, so that hanging up early tells a guesser nothing.
            async with self._guess_lock:
                await asyncio.sleep(admission.code.delay)
                await self.step(transition)
        else:
            await self.step(transition)

    async def command(self, transition: Transition) -> None:
        """Runs a step that the user asked for, and raises an error if it could not be saved."""
        if cause := await self.step(transition):
            message = f"The receiver could not write this to its disk: {cause}. Free some space, then try again."
            raise StorageError("disk.refused", message)

    async def step(self, transition: Transition) -> str | None:
        """Returns the cause if a write failed. The effects are completed even if the caller is cancelled."""
        return await asyncio.shield(self._spawn(self._step(transition)))

    async def _step(self, transition: Transition) -> str | None:
        cause = None
        async with self._step_lock:
            pending = transition()
            questions = [effect for effect in pending if isinstance(effect, fx.AnswerInventory)]
            while pending:
                effect = pending.pop(0)
                try:
                    await self._carry_out(effect)
                except OSError as error:
                    cause = _cause_of(error)
                    pending = self._after_failure(effect, cause, pending)
        # The archive may be busy, and other senders need not wait for it.
        for peer, request, listed in questions:
            await self._carry_out(fx.Send(peer, await self._inventory_answer(request, listed)))
        return cause

    def _after_failure(self, effect: fx.Effect, cause: str, pending: list[fx.Effect]) -> list[fx.Effect]:
        match effect:
            case fx.Append(transfer, offset, _):
                return self._lifecycle.append_failed(transfer, offset, cause) + fx.without_transfer(
                    transfer.id, pending
                )
            case fx.OpenStage(transfer):
                return self._lifecycle.open_failed(transfer, cause) + fx.without_transfer(transfer.id, pending)
        self._warn(f"Could not save the receiver's state: {cause}.")
        return pending

    async def _carry_out(self, effect: fx.Effect) -> None:
        match effect:
            case fx.Send(peer, message) if peer in self._links:
                self._links[peer].send(message)
            case fx.Drop(peer, reason) if peer in self._links:
                self._links.pop(peer).close(reason)
            case fx.AnnounceSetAside(offer_id, reason):
                path = str(self.stages.path(offer_id))
                self._host.announce({"event": "set-aside", "offerId": offer_id, "reason": reason, "path": path})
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
            case fx.SaveSettings():
                self._settings_are_saved = False
                await asyncio.to_thread(self._host.save_settings, self.receiver.settings)
                self._settings_are_saved = True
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

        async with self._import_lock:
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
                reason = "The import failed unexpectedly; `moorage serve` shows the details. The sender keeps its copy."
                outcome = partial(self._lifecycle.imported, transfer, ImportResult(None, False, reason))
            self.import_progress.pop(transfer, None)
            del self._import_stops[transfer]
            await self.step(outcome)

    async def _inventory_answer(self, request: Inventory | Listing, listed: dict[str, float | None] | None) -> Reply:
        try:
            if isinstance(request, Listing) and listed is not None:
                label = await asyncio.to_thread(self._host.save_listing, request, listed)
                if label:
                    self.receiver.archived_labels[request.extraction.site_account] = label
            return reply("wanted", request.offer_id, ids=await asyncio.to_thread(self._host.wanted, request))
        except MoorageError as error:
            return reply("failed", request.offer_id, reason=error.message, code=error.code)

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(min(1, self.limits.seconds_of_silence / 4))
            await self.step(self.receiver.tick)
            # Without this retry, a browser that was revoked on a full disk would be paired again at the next start.
            if not self._settings_are_saved:
                await asyncio.shield(self._spawn(self._save_settings_again()))

    async def _save_settings_again(self) -> None:
        async with self._step_lock:
            with suppress(OSError):
                await self._carry_out(fx.SaveSettings())

    def _warn(self, reason: str) -> None:
        self._host.announce({"event": "warning", "reason": reason})

    def _spawn(self, work: Coroutine[None, None, Result]) -> asyncio.Task[Result]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


def _cause_of(error: OSError) -> str:
    return error.strerror or str(error)
