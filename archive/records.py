"""Raw records: every distinct one is kept byte for byte, compressed, with the run that brought it."""

import hashlib
import sqlite3
import zlib
from collections.abc import Iterator
from typing import Literal, NamedTuple

import zstandard

from moorage.core.errors import StorageError

# A version of a conversation; other data from an export; or bytes that could not be understood.
Status = Literal["version", "side", "unreadable"]
_VERSIONS = "FROM records WHERE conversation_id = ? AND provider = ? AND status = 'version'"


class RawRecord(NamedTuple):
    digest: bytes
    status: Status
    provider: str | None
    conversation_id: str | None
    source: str
    run_id: str
    size: int
    body: bytes


def digest_of(raw: bytes) -> bytes:
    return hashlib.sha256(raw).digest()


def compress(raw: bytes) -> bytes:
    # The default level takes twice as long, and saves 2%.
    return zstandard.compress(raw, 1)


def expand(digest: bytes, body: bytes) -> bytes:
    """The record's bytes, proven against its digest."""
    try:
        raw = zstandard.decompress(body)
        if digest_of(raw) == digest:
            return raw
    except (zstandard.ZstdError, MemoryError):
        pass
    message = (
        f"Raw record {digest.hex()[:16]} is damaged. Import the export that it came from again, "
        "or restore a backup: either one repairs it."
    )
    raise StorageError("archive.record-damaged", message)


def insert(db: sqlite3.Connection, record: RawRecord) -> None:
    """Add a record. One that is already there keeps its first run, and takes the new reading and bytes."""
    db.execute(
        """INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (digest) DO UPDATE SET
           status = excluded.status, provider = excluded.provider, conversation_id = excluded.conversation_id,
           body_crc = excluded.body_crc, body = excluded.body""",
        (*record[:-1], zlib.crc32(record.body), record.body),
    )


def all_digests(db: sqlite3.Connection) -> set[bytes]:
    return {digest for (digest,) in db.execute("SELECT digest FROM records")}


def all_conversation_ids(db: sqlite3.Connection) -> set[str]:
    return {conversation_id for (conversation_id,) in db.execute("SELECT conversation_id FROM records")}


def held_version(db: sqlite3.Connection, digest: bytes) -> tuple[int, str, str, str] | None:
    """Row, provider, id and kind of the conversation that this record is an intact, stored version of.

    The body's checksum tells damage at a fifth of the cost of unpacking it.
    """
    row = db.execute(
        """SELECT c.id, c.provider, c.conversation_id, c.kind, r.body_crc, CAST(r.body AS BLOB) AS body
           FROM records r JOIN conversations c USING (conversation_id, provider)
           WHERE r.digest = ? AND r.status = 'version'""",
        (digest,),
    ).fetchone()
    return row[:4] if row and zlib.crc32(row["body"] or b"") == row["body_crc"] else None


def has_versions(db: sqlite3.Connection, provider: str, conversation_id: str) -> bool:
    return db.execute(f"SELECT 1 {_VERSIONS}", (conversation_id, provider)).fetchone() is not None


def versions(db: sqlite3.Connection, provider: str, conversation_id: str) -> Iterator[tuple[bytes, bytes]]:
    """(digest, bytes) of each version of a conversation."""
    rows = db.execute(f"SELECT digest, body {_VERSIONS}", (conversation_id, provider))
    return ((digest, expand(digest, body)) for digest, body in rows)


def read(db: sqlite3.Connection, digest: bytes) -> bytes:
    return expand(digest, db.execute("SELECT body FROM records WHERE digest = ?", (digest,)).fetchone()[0])


def newest(db: sqlite3.Connection, row_id: int) -> bytes:
    return read(db, db.execute("SELECT newest_record FROM conversations WHERE id = ?", (row_id,)).fetchone()[0])


def unreadable_digests(db: sqlite3.Connection) -> list[bytes]:
    return [row[0] for row in db.execute("SELECT digest FROM records WHERE status = 'unreadable'")]


def is_version(db: sqlite3.Connection, digest: bytes) -> bool:
    return db.execute("SELECT 1 FROM records WHERE digest = ? AND status = 'version'", (digest,)).fetchone() is not None


def conversation_keys(db: sqlite3.Connection) -> list[tuple[str, str]]:
    """(provider, conversation id) of everything that has a version, in the order of arrival."""
    query = "SELECT provider, conversation_id FROM records WHERE status = 'version' GROUP BY 2, 1 ORDER BY min(rowid)"
    return [(provider, conversation_id) for provider, conversation_id in db.execute(query)]


def promote(db: sqlite3.Connection, digest: bytes, provider: str, conversation_id: str) -> None:
    """Mark a record that was unreadable as a version of this conversation."""
    db.execute(
        "UPDATE records SET status = 'version', provider = ?, conversation_id = ? WHERE digest = ?",
        (provider, conversation_id, digest),
    )
