"""Writes conversations as the provider's own JSON array, from each one's newest raw record."""

from collections.abc import Iterable
from typing import IO

from moorage.archive import conversation_rows, records
from moorage.archive.store import Store


def write_original(store: Store, row_ids: Iterable[int], file: IO[bytes]) -> int:
    """Returns for how many conversations the archive has messages that their newest record lacks."""
    fuller = 0
    file.write(b"[")
    for done, row_id in enumerate(row_ids):
        raw = records.newest(store.db, row_id)
        file.write(b",\n" + raw if done else raw)
        fuller += len(store.parse(raw).messages) < len(conversation_rows.load(store.db, row_id).messages)
    file.write(b"]\n")
    return fuller
