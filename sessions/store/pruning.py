"""Keeps the store small without losing an answer."""

import os
import shutil
import time
from collections.abc import Callable

from moorage.core.times import parse_time
from moorage.sessions.errors import SessionError
from moorage.sessions.store.reading import Record
from moorage.sessions.store.writing import Ledger, is_finished, is_ours

KEPT_FOR_SECONDS = 30 * 86_400
_DEFAULT_CAP = 1000
Archiver = Callable[[Record], None]


def sweep(ledger: Ledger, archive: Archiver) -> None:
    """Unasked, so it takes only our own records, and never a run whose answer may still be collected."""

    def is_done_with(record: Record) -> bool:
        return is_ours(record) and _has_ended(record)

    _remove(ledger, archive, is_done_with, time.time() - KEPT_FOR_SECONDS, room=1)


def prune(ledger: Ledger, archive: Archiver, before: float, status: str | None) -> int:
    def may_go(record: Record) -> bool:
        may_yet_finish = (parse_time(record.get("deadlineAt")) or 0) > time.time()
        return status in (None, record.get("status")) and (_has_ended(record) or not may_yet_finish)

    return _remove(ledger, archive, may_go, before, room=0)


def erase(ledger: Ledger, is_doomed: Callable[[Record], bool]) -> int:
    """Remove records, and the transcripts that agbrowse keeps of them, without archiving anything."""
    doomed = [record for record in ledger.all() if is_doomed(record)] if ledger.store.path.exists() else []
    folders = ledger.store.folder / "sessions"
    for folder in folders.iterdir() if folders.is_dir() else ():
        if any(folder.name == record.get("sessionId") for record in doomed):
            shutil.rmtree(folder)
    return _delete(ledger, doomed)


def _has_ended(record: Record) -> bool:
    return is_finished(record) or record.get("status") == "failed"


def _remove(ledger: Ledger, archive: Archiver, may_go: Callable[[Record], bool], before: float, room: int) -> int:
    records = ledger.all()
    surplus = len(records) + room - _cap()
    doomed: list[Record] = []
    for record in filter(may_go, records):
        if (parse_time(record.get("createdAt")) or before) < before or len(doomed) < surplus:
            doomed.append(record)
    # Outside the lock, which must be held only briefly. If this fails, nothing is removed.
    for record in doomed:
        if record.get("answer"):
            archive(record)
    return _delete(ledger, doomed)


def _delete(ledger: Ledger, doomed: list[Record]) -> int:
    """Only those that have not changed since they were judged."""
    if not doomed:
        return 0
    with ledger.store.changing() as records:
        count = len(records)
        records[:] = [record for record in records if record not in doomed]
        return count - len(records)


def _cap() -> int:
    typed = os.environ.get("MOORAGE_MAX_SESSIONS") or str(_DEFAULT_CAP)
    if not typed.isdecimal() or int(typed) < 1:
        raise SessionError(
            "input.invalid", f"MOORAGE_MAX_SESSIONS is {typed!r}. Set it to a whole number of 1 or more."
        )
    return int(typed)
