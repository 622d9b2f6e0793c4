"""Stores what a site listed for each of the user's workspaces, so that coverage can compare the archive with it.

A listed chat is keyed by the digest of its id. A forgotten chat keeps only that, which its tombstone has too.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from moorage.archive import tombstones
from moorage.archive.model import Key

_WORKSPACE = "provider = ? AND user_id = ? AND workspace_id = ?"


class Workspace(NamedTuple):
    provider: str
    user_id: str
    workspace_id: str
    # The address that the user signs in with.
    email: str | None
    # None for the personal workspace.
    name: str | None

    @property
    def key(self) -> tuple[str, str, str]:
        return self.provider, self.user_id, self.workspace_id


class SiteListing(NamedTuple):
    workspace: Workspace
    listed_at: float
    # False if a part of the site's list could not be read.
    complete: bool
    # Each chat's id, and its update time in the list.
    chats: Mapping[str, float | None]


def save(db: sqlite3.Connection, listing: SiteListing, others: Iterable[Workspace] | None) -> None:
    """`others` are the same user's other workspaces, if the site named them."""
    workspace = listing.workspace
    if listing.listed_at < _listed_at(db, workspace.key):
        return
    db.execute(
        "INSERT OR REPLACE INTO workspaces VALUES (?, ?, ?, ?, ?, ?, ?)",
        (*workspace, listing.listed_at, listing.complete),
    )
    # An incomplete list does not show that any chat has left the site.
    if listing.complete:
        _mark_all_as_gone(db, workspace.key)
    for conversation_id, updated_at in listing.chats.items():
        _save_chat(db, workspace.key, tombstones.digest(conversation_id), conversation_id, updated_at, on_site=True)
    if others is not None:
        db.execute("DELETE FROM workspaces WHERE provider = ? AND user_id = ? AND listed_at IS NULL", workspace.key[:2])
        db.executemany("INSERT OR IGNORE INTO workspaces VALUES (?, ?, ?, ?, ?, NULL, 0)", others)


def usual_label(db: sqlite3.Connection, workspace: Workspace) -> str | None:
    """The label that most of the workspace's archived chats have, such as that of an earlier export."""
    query = f"""SELECT account FROM listed_chats JOIN accounts USING (provider, conversation_id)
                WHERE {_WORKSPACE} ORDER BY account"""
    labels = Counter(label for (label,) in db.execute(query, workspace.key))
    return max(labels, key=labels.__getitem__, default=None)


def erase(db: sqlite3.Connection, key: Key) -> None:
    db.execute(
        "UPDATE listed_chats SET conversation_id = NULL, updated_at = NULL WHERE provider = ? AND conversation_id = ?",
        key,
    )


def merge(db: sqlite3.Connection, saved: sqlite3.Connection) -> None:
    """Add a backup's listings. For each workspace, the newer listing says which chats are on the site."""
    for row in saved.execute("SELECT * FROM workspaces").fetchall():
        key = (row["provider"], row["user_id"], row["workspace_id"])
        is_newer = (row["listed_at"] or 0) > _listed_at(db, key)
        db.execute(f"INSERT OR {'REPLACE' if is_newer else 'IGNORE'} INTO workspaces VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        if is_newer and row["complete"]:
            _mark_all_as_gone(db, key)
        known = {digest for (digest,) in db.execute(f"SELECT digest FROM listed_chats WHERE {_WORKSPACE}", key)}
        for chat in saved.execute(f"SELECT * FROM listed_chats WHERE {_WORKSPACE}", key):
            if is_newer or chat["digest"] not in known:
                on_site = is_newer and bool(chat["on_site"])
                _save_chat(db, key, chat["digest"], chat["conversation_id"], chat["updated_at"], on_site=on_site)


def _listed_at(db: sqlite3.Connection, key: tuple[str, str, str]) -> float:
    return db.execute(f"SELECT max(listed_at) FROM workspaces WHERE {_WORKSPACE}", key).fetchone()[0] or 0


def _mark_all_as_gone(db: sqlite3.Connection, key: tuple[str, str, str]) -> None:
    db.execute(f"UPDATE listed_chats SET on_site = 0 WHERE {_WORKSPACE}", key)


def _save_chat(
    db: sqlite3.Connection,
    key: tuple[str, str, str],
    digest: bytes,
    conversation_id: str | None,
    updated_at: float | None,
    *,
    on_site: bool,
) -> None:
    if conversation_id is not None and tombstones.is_forgotten(db, Key(key[0], conversation_id)):
        conversation_id = updated_at = None
    values = (*key, digest, conversation_id, updated_at, on_site)
    db.execute("INSERT OR REPLACE INTO listed_chats VALUES (?, ?, ?, ?, ?, ?, ?)", values)
