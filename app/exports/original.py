"""Writes conversations as the provider's own JSON array, from each one's newest raw record."""

from collections.abc import Iterable
from contextlib import suppress
from typing import IO

from moorage.archive import conversation_rows, records
from moorage.archive.model import UnreadableError
from moorage.archive.store import Store


def write_original(store: Store, row_ids: Iterable[int], file: IO[bytes]) -> int:
    """Returns for how many conversations the archive has messages that their newest record lacks."""
    fuller = 0
    file.write(b"[")
    for done, row_id in enumerate(row_ids):
        newest = records.newest(store.db, row_id)
        raw = records.read(store.db, newest.digest)
        file.write(b",\n" + raw if done else raw)
        with suppress(UnreadableError):
            in_record = store.readers.parse(raw, newest.format).messages
            fuller += len(in_record) < len(conversation_rows.load(store.db, row_id).messages)
    file.write(b"]\n")
    return fuller
