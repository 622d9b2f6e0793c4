"""Saves the merge of a conversation that has many versions, so that the next version is the only one to be read.

A saved merge is only a shortcut. It is ignored if it is damaged, from another reader, or from records that have gone.
"""

import sqlite3
from contextlib import suppress
from dataclasses import replace

import msgspec
import zstandard

from moorage.archive.merge import Merge
from moorage.archive.model import Key

# Reading fewer or smaller versions again costs little.
_FEWEST_VERSIONS, _FEWEST_BYTES = 3, 256 * 1024


def load(db: sqlite3.Connection, key: Key, reader: str, stored: set[bytes]) -> tuple[Merge, set[bytes]]:
    """The saved merge or an empty one, and the digests among `stored` that must still be added to it."""
    query = "SELECT CAST(state AS BLOB) FROM saved_merges WHERE provider = ? AND conversation_id = ?"
    for (state,) in db.execute(query, key).fetchall():
        with suppress(zstandard.ZstdError, msgspec.DecodeError, MemoryError, TypeError):
            saved_by, merge, to_reread = msgspec.msgpack.decode(
                zstandard.decompress(state), type=tuple[str, Merge, set[bytes]]
            )
            if saved_by == reader and (digests := merge.digests()) <= stored:
                return merge, stored - digests | to_reread
    return Merge(), stored


def save(db: sqlite3.Connection, key: Key, reader: str, merge: Merge) -> None:
    # Entries that name no chat must be read each time, because a new copy can move them to one.
    if len(merge.digests()) < _FEWEST_VERSIONS or (merge.entries and not merge.has_chat_id):
        return
    query = "SELECT sum(size) FROM records WHERE provider = ? AND conversation_id = ? AND status = 'version'"
    if db.execute(query, key).fetchone()[0] < _FEWEST_BYTES:
        return
    # The versions of a document cannot be saved, so the records that have them are read again. That is usually one.
    copies = merge.records.copies
    to_reread = {rank[-1] for alike in copies.values() for rank, message in alike if message.documents}
    if to_reread:
        copies = {node: [(rank, replace(one, documents=())) for rank, one in alike] for node, alike in copies.items()}
    state = msgspec.msgpack.encode((reader, replace(merge, records=replace(merge.records, copies=copies)), to_reread))
    compressed = zstandard.ZstdCompressor(1, write_checksum=True).compress(state)
    db.execute("INSERT OR REPLACE INTO saved_merges VALUES (?, ?, ?)", (*key, compressed))


def delete(db: sqlite3.Connection, key: Key) -> None:
    db.execute("DELETE FROM saved_merges WHERE provider = ? AND conversation_id = ?", key)
