"""Remembers what was forgotten, as digests of ids, so that later imports leave it out."""

import hashlib
import re
import sqlite3
from collections.abc import Iterable

# A shorter id, or one without a digit, could turn up in other text by chance.
_TELLING_ID = re.compile(rb"(?<![\w-])(?=[A-Za-z_-]*+\d)[\w-]{12,128}(?![\w-])")


def holds(db: sqlite3.Connection, identifier: str) -> bool:
    """`identifier` is the id of a conversation, a message or a file, or the digest of a raw record."""
    return db.execute("SELECT 1 FROM forgotten WHERE digest = ?", (digest(identifier),)).fetchone() is not None


def cover(db: sqlite3.Connection, raw: bytes, conversation_id: str | None) -> bool:
    """Whether side data or a broken record is about a forgotten conversation. Its own id may be cut off."""
    if db.execute("SELECT 1 FROM forgotten").fetchone() is None:
        return False
    names = {hashlib.sha256(raw).hexdigest(), conversation_id, *telling_ids(raw)}
    return any(holds(db, name) for name in names if name)


def telling_ids(raw: bytes) -> set[str]:
    return {found.decode() for found in _TELLING_ID.findall(raw)}


def add(db: sqlite3.Connection, conversation_id: str, its_identifiers: Iterable[str]) -> None:
    owner = digest(conversation_id)
    rows = [(digest(identifier), owner) for identifier in (conversation_id, *its_identifiers)]
    db.executemany("INSERT OR IGNORE INTO forgotten VALUES (?, ?)", rows)


def lift(db: sqlite3.Connection, conversation_id: str) -> bool:
    return db.execute("DELETE FROM forgotten WHERE conversation_digest = ?", (digest(conversation_id),)).rowcount > 0


def digest(identifier: str) -> bytes:
    return hashlib.sha256(identifier.encode(errors="surrogatepass")).digest()
