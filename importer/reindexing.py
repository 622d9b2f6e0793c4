"""Reads every raw record again, those that an earlier release could not understand included."""

import sqlite3
from contextlib import suppress
from typing import TypedDict

from moorage.archive import records, tombstones
from moorage.archive.database import archive_lock
from moorage.archive.deriving import deriving
from moorage.core.home import Home
from moorage.core.progress import Progress
from moorage.importer.providers import parse
from moorage.importer.reading.decoding import UnreadableError


class Reindexed(TypedDict):
    ok: bool
    conversations: int
    recovered: int
    unreadableRecords: int


def reindex(db: sqlite3.Connection, home: Home, progress: Progress) -> Reindexed:
    """It is one transaction: a kill, or a damaged raw record, leaves the old rows as they were."""
    with archive_lock(home, exclusive=True), deriving(db, parse) as deriver:
        unreadable = records.unreadable_digests(db)
        recovered = 0
        for digest in unreadable:
            with suppress(UnreadableError):
                version = parse(records.read(db, digest))
                if not tombstones.holds(db, version.id):
                    records.promote(db, digest, version.provider, version.id)
                    recovered += 1
        keys = records.conversation_keys(db)
        deriver.clear()
        for done, (provider, conversation_id) in enumerate(keys, 1):
            deriver.derive(provider, conversation_id)
            progress(done, len(keys))
    return {
        "ok": True,
        "conversations": len(keys),
        "recovered": recovered,
        "unreadableRecords": len(unreadable) - recovered,
    }
