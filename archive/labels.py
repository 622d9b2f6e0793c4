"""The labels that the user gives to their accounts, such as "work"."""

import sqlite3
from typing import TypedDict

from moorage.archive.database import Database, transaction
from moorage.core.errors import InputError, NotFoundError


class Label(TypedDict):
    label: str
    conversations: int


class Relabelled(TypedDict):
    ok: bool
    conversations: int


def all_labels(db: sqlite3.Connection) -> list[Label]:
    rows = db.execute(
        """SELECT account, count(*) FILTER (WHERE kind = 'chat')
           FROM accounts LEFT JOIN conversations USING (provider, conversation_id)
           GROUP BY account ORDER BY account COLLATE NOCASE"""
    )
    return [Label(label=label, conversations=count) for label, count in rows]


def replace(db: Database, old: str, new: str | None, *, merge: bool) -> Relabelled:
    """With `new=None` the label is removed. A merge cannot be undone, so it has to be asked for."""
    with transaction(db):
        counts = {one["label"]: one["conversations"] for one in all_labels(db)}
        for label in (old, new) if merge else (old,):
            if label not in counts:
                message = f"No conversation has the label {label!r}. See `moorage labels list`."
                raise NotFoundError("label.not-found", message)
        if new != old:
            if new in counts and not merge:
                message = f"The label {new!r} is already in use. Merge the two labels, or choose another name."
                raise InputError("label.exists", message)
            _replace(db, old, new)
    return {"ok": True, "conversations": counts[old]}


def _replace(db: sqlite3.Connection, old: str, new: str | None) -> None:
    if new is not None:
        db.execute("UPDATE OR IGNORE accounts SET account = ? WHERE account = ?", (new, old))
    db.execute("DELETE FROM accounts WHERE account = ?", (old,))
    db.execute(
        "UPDATE runs SET report = json_set(report, '$.account', ?) WHERE json_extract(report, '$.account') = ?",
        (new, old),
    )
