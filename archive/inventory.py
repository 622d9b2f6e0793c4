"""Compares a site's list of conversations with the archive, so that a sender reads only what is missing."""

import sqlite3
from collections.abc import Mapping

from moorage.archive import tombstones
from moorage.archive.model import Key

# The update time in a list differs from the record's own by up to 1.5 s.
_LIST_TIME_TOLERANCE = 2


def is_behind(archived_update: float | None, listed_update: float) -> bool:
    return listed_update - (archived_update or 0) > _LIST_TIME_TOLERANCE


def wanted(db: sqlite3.Connection, provider: str, listed: Mapping[str, float | None], *, files: bool) -> list[str]:
    """The listed ids that are missing or out of date, or that have files which no sender has tried to fetch."""
    query = """SELECT updated_at, EXISTS (
                   SELECT 1 FROM attachments a WHERE a.conversation = c.id AND NOT EXISTS (
                       SELECT 1 FROM asset_facts f WHERE f.asset_id = a.asset_id AND f.fact IN ('sha256', 'tried'))
               ) AS untried, provisional FROM conversations c WHERE conversation_id = ? AND provider = ?"""

    def is_wanted(conversation_id: str, updated_at: float | None) -> bool:
        row = db.execute(query, (conversation_id, provider)).fetchone()
        if row is None:
            return not tombstones.is_forgotten(db, Key(provider, conversation_id))
        behind = updated_at is None or is_behind(row["updated_at"], updated_at)
        return behind or bool(row["provisional"]) or (files and bool(row["untried"]))

    return [conversation_id for conversation_id, updated_at in listed.items() if is_wanted(conversation_id, updated_at)]
