"""Runs a home's watchers inside `serve`. The store says which there are, so they outlast the process."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from moorage.core.background import in_background
from moorage.core.errors import MoorageError
from moorage.core.home import Home
from moorage.sessions.notifications import is_being_watched, is_watched_for
from moorage.sessions.store.reading import Record, Store
from moorage.sessions.store.writing import Ledger

_SECONDS_BETWEEN_SCANS = 0.5
_SECONDS_AFTER_A_FAULT = 30
_SECONDS_TO_FINISH_NOTIFYING = 2


class Watchers:
    def __init__(self, home: Home, store_folder: Path, announce: Callable[[Record], None]) -> None:
        self._home = home
        self._announce = announce
        # A damaged store would be reported at each look; the commands and `doctor` tell of it.
        self._ledger = Ledger(Store(store_folder, lambda _: None))
        self._cancel = threading.Event()
        self._notifying: set[asyncio.Future[Record | None]] = set()
        self._scanned: object = None
        self._wanted: list[str] = []

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        supervisor = asyncio.create_task(self._supervise())
        try:
            yield
        finally:
            self._cancel.set()
            supervisor.cancel()
            winding_down: list[asyncio.Future[Any]] = [supervisor, *self._notifying]
            await asyncio.wait(winding_down, timeout=_SECONDS_TO_FINISH_NOTIFYING)

    async def _supervise(self) -> None:
        tasks: dict[str, asyncio.Task[None]] = {}
        try:
            while True:
                try:
                    await asyncio.to_thread(self._scan)
                except MoorageError as error:
                    self._announce({"event": "warning", "reason": f"No session can be watched. {error.message}"})
                tasks = {session_id: task for session_id, task in tasks.items() if not task.done()}
                for session_id in set(self._wanted) - tasks.keys():
                    tasks[session_id] = asyncio.create_task(self._watch(session_id))
                await asyncio.sleep(_SECONDS_BETWEEN_SCANS)
        finally:
            for task in tasks.values():
                task.cancel()

    def _scan(self) -> None:
        """The store is read only when it has changed."""
        version = None
        with suppress(OSError):
            found = self._ledger.store.path.stat()
            version = (found.st_ino, found.st_mtime_ns, found.st_size)
        if version != self._scanned:
            self._scanned, self._wanted = version, []
            own = (record for record in self._ledger.all() if is_watched_for(self._home.root, record))
            self._wanted = [record["sessionId"] for record in own if is_being_watched(record)]

    async def _watch(self, session_id: str) -> None:
        try:
            if notify := await in_background(partial(self._follow, session_id)):
                notifying = in_background(notify)
                self._notifying.add(notifying)
                notifying.add_done_callback(self._notifying.discard)
                if notification := await asyncio.shield(notifying):
                    # Without the excerpt, since `forget` cannot reach a log of these events.
                    del notification["answerExcerpt"]
                    self._announce({"event": "notification", **notification})
        except Exception as error:
            # A session that was pruned or forgotten needs no watcher.
            if not (isinstance(error, MoorageError) and error.code == "input.session-not-found"):
                self._announce({"event": "warning", "reason": f"The watcher of {session_id} will try again. {error}"})
                await asyncio.sleep(_SECONDS_AFTER_A_FAULT)

    def _follow(self, session_id: str) -> Callable[[], Record | None] | None:
        """What is left to do once the session has ended. A `serve` with no watcher never loads these modules."""
        from moorage.api.session_archive import archive_turn
        from moorage.sessions.runtime import Runtime
        from moorage.sessions.watchers import follow_to_end, notify

        runtime = Runtime(self._ledger, partial(archive_turn, self._home), lambda _: None, self._cancel)
        ending = follow_to_end(runtime, self._ledger, session_id, self._cancel)
        return partial(notify, self._ledger, session_id, ending) if ending else None
