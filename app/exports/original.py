"""Writes conversations as the provider's own JSON array, from the newest raw record of each."""

from collections.abc import Iterable
from contextlib import suppress
from typing import IO

from moorage.archive import conversation_rows, records
from moorage.archive.model import UnreadableError
from moorage.archive.store import Store
from moorage.exports.report import Exported

_OUR_OWN_FORMAT = "session-turn"


def has_original(store: Store, row_id: int) -> bool:
    """False if moorage only saw the chat in a session. Any record from the provider counts as newer than those."""
    return records.newest(store.db, row_id).format != _OUR_OWN_FORMAT


def write_original(store: Store, row_ids: Iterable[int], file: IO[bytes], report: Exported) -> None:
    file.write(b"[")
    for done, row_id in enumerate(row_ids):
        newest = records.newest(store.db, row_id)
        raw = records.read(store.db, newest.digest)
        file.write(b",\n" + raw if done else raw)
        with suppress(UnreadableError):
            in_record = store.readers.parse(raw, newest.format).messages
            report["fullerInArchive"] += len(in_record) < len(conversation_rows.load(store.db, row_id).messages)
    file.write(b"]\n")
