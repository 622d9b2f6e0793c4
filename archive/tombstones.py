"""Remembers what was forgotten, as digests of ids, so that later imports leave it out."""

import hashlib
import sqlite3
from collections.abc import Iterable


def holds(db: sqlite3.Connection, conversation_or_asset_id: str) -> bool:
    query = "SELECT 1 FROM forgotten WHERE digest = ?"
    return db.execute(query, (digest(conversation_or_asset_id),)).fetchone() is not None


def add(db: sqlite3.Connection, conversation_id: str, asset_ids: Iterable[str]) -> None:
    owner = digest(conversation_id)
    rows = [(digest(forgotten_id), owner) for forgotten_id in (conversation_id, *asset_ids)]
    db.executemany("INSERT OR IGNORE INTO forgotten VALUES (?, ?)", rows)


def lift(db: sqlite3.Connection, conversation_id: str) -> bool:
    return db.execute("DELETE FROM forgotten WHERE conversation_digest = ?", (digest(conversation_id),)).rowcount > 0


def digest(identifier: str) -> bytes:
    return hashlib.sha256(identifier.encode()).digest()
