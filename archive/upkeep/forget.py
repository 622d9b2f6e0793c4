"""Erases conversations: their rows, raw records and files, and what SQLite would keep of them."""

import json
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import TypedDict

from moorage.archive import aliases, assets, conversation_rows, listings, lookup, records, tombstones
from moorage.archive.deriving import deriving
from moorage.archive.model import Conversation, UnreadableError
from moorage.archive.search import index
from moorage.archive.store import Store
from moorage.core.errors import NotFoundError, StorageError
from moorage.core.home import Home
from moorage.core.progress import Progress
from moorage.core.quantities import counted

# A shorter start could be that of any record.
_SHORTEST_DISTINCTIVE_START = 40
_UNCLAIMED_FILES = """files WHERE sha256 NOT IN
    (SELECT value FROM asset_facts JOIN attachments USING (asset_id) WHERE fact = 'sha256')"""


class Forgotten(TypedDict):
    ok: bool
    conversations: int
    messages: int
    rawRecords: int
    files: int
    sessions: int
    branchedCopies: list[str]
    mayRemain: list[str]


def rows_to_forget(db: sqlite3.Connection, references: list[str]) -> dict[int, str]:
    """Each row id with its reference. One that is already forgotten is skipped, so that a killed `forget` can rerun."""
    rows = {}
    for reference in references:
        try:
            rows[lookup.resolve(db, reference)] = reference
        except NotFoundError as error:
            provider, conversation_id = lookup.split_reference(reference)
            is_gone = any(tombstones.contains(db, name, provider) for name in (conversation_id, _as_typed(reference)))
            if error.code == "conversation.ambiguous" or not is_gone:
                raise
    return rows


def forget(store: Store, references: list[str], progress: Progress) -> Forgotten:
    db = store.db
    with store.writing(exclusive=True):
        records_before = _count(db, "records")
        with deriving(store) as deriver:
            named = rows_to_forget(db, references)
            stored = {row_id: conversation_rows.load(db, row_id) for row_id in named}
            for row_id, conversation in stored.items():
                deriver.remove(row_id, conversation)
                tombstones.add(db, conversation.key, [_as_typed(named[row_id])])
            for conversation in stored.values():
                _erase_primary_rows(store, conversation)
            db.execute("DELETE FROM files WHERE sha256 NOT IN (SELECT value FROM asset_facts WHERE fact = 'sha256')")
            copies = _branched_copies(db, list(stored.values()))
        files = _delete_unused_files(db, store.home)
        _scrub(db, store.home, progress)
    return {
        "ok": True,
        "conversations": len(stored),
        "messages": sum(m.part_of is None for conversation in stored.values() for m in conversation.messages),
        "rawRecords": records_before - _count(db, "records"),
        "files": files,
        "sessions": 0,
        "branchedCopies": copies,
        "mayRemain": list(_what_may_remain(db, copies)),
    }


def _as_typed(reference: str) -> str:
    """Once the conversation is gone, only this shows that an id prefix stood for it."""
    return f"typed {reference}"


def _erase_primary_rows(store: Store, conversation: Conversation) -> None:
    db, asset_ids = store.db, conversation.asset_ids()
    raw_versions = []
    # A damaged record must not prevent erasing its conversation.
    with suppress(StorageError):
        for version, raw in records.versions(db, conversation.key):
            raw_versions.append(raw)
            with suppress(UnreadableError):
                asset_ids |= store.readers.parse(raw, version.format).asset_ids()
    asset_ids = assets.unattached(db, asset_ids)
    message_ids = tombstones.distinctive_ids(" ".join(message.id for message in conversation.messages).encode())
    tombstones.add(db, conversation.key, [*asset_ids, *message_ids, *aliases.remove(db, conversation.key)])
    strays = _stray_records(db, raw_versions)
    tombstones.add(db, conversation.key, (digest.hex() for digest in strays))

    db.executemany("DELETE FROM records WHERE digest = ?", [(digest,) for digest in strays])
    db.executemany("DELETE FROM asset_facts WHERE asset_id = ?", [(asset_id,) for asset_id in asset_ids])
    key = (conversation.id, conversation.provider)
    for table in ("records", "accounts", "asset_links"):
        db.execute(f"DELETE FROM {table} WHERE conversation_id = ? AND provider = ?", key)
    listings.erase(db, conversation.key)
    db.execute("DELETE FROM run_warnings WHERE conversation_id = ?", (conversation.id,))


def _stray_records(db: sqlite3.Connection, raw_versions: list[bytes]) -> list[bytes]:
    """Side data and broken records that are about what was forgotten, such as its cut-off copy or its canvas."""
    strays = []
    for row in db.execute(
        "SELECT digest, provider, conversation_id, source, body FROM records WHERE status != 'version'"
    ):
        raw = b""
        with suppress(StorageError):
            raw = records.expand(row["digest"], row["body"])
        canvas_id = PurePosixPath(row["source"]).stem.encode() if "textdocs/" in row["source"] else None
        is_canvas = canvas_id and any(canvas_id in version for version in raw_versions)
        is_start = len(raw) > _SHORTEST_DISTINCTIVE_START and any(version.startswith(raw) for version in raw_versions)
        if is_canvas or is_start or tombstones.mentions_forgotten(db, raw, row["provider"], row["conversation_id"]):
            strays.append(row["digest"])
    return strays


def _branched_copies(db: sqlite3.Connection, erased: list[Conversation]) -> list[str]:
    """Branching into a new chat copies messages with their ids and times.

    An id such as "prompt" or "1" proves nothing by itself, because unrelated chats have it too.
    """
    times = {
        (conversation.provider, message.id, message.text): message.created_at
        for conversation in erased
        for message in conversation.messages
        if message.text and not message.hidden
    }
    rows = db.execute(
        """SELECT conversation_id, m.created_at, provider, message_id, text
           FROM messages m JOIN conversations c ON c.id = conversation
           WHERE message_id IN (SELECT value FROM json_each(?))""",
        (json.dumps(list({message_id for _, message_id, _ in times})),),
    )
    copies = set()
    for conversation_id, created_at, provider, message_id, text in rows:
        if (same := (provider, message_id, text)) not in times:
            continue
        if tombstones.distinctive_ids(message_id.encode()) or (created_at and created_at == times[same]):
            copies.add(conversation_id)
    return sorted(copies)


def _delete_unused_files(db: sqlite3.Connection, home: Home) -> int:
    used = {home.files / path for (path,) in db.execute("SELECT path FROM files")}
    unused = [path for path in home.files.glob("*/*") if path not in used]
    for path in unused:
        path.unlink()
    if home.scratch.exists():
        shutil.rmtree(home.scratch)
    return len(unused)


def _scrub(db: sqlite3.Connection, home: Home, progress: Progress) -> None:
    """Deleted text remains in index segments, in free pages and in the write-ahead log."""
    progress(1, 4)
    index.scrub(db)
    progress(2, 4)
    db.execute("VACUUM")
    progress(3, 4)
    if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        message = (
            f"Another program is reading {home.database}, so its log still holds the erased text. "
            "Close that program and run this command again."
        )
        raise StorageError("archive.busy", message, retry_hint="wait-and-retry")


def _what_may_remain(db: sqlite3.Connection, copies: list[str]) -> Iterator[str]:
    if copies:
        yield f"Branched copies, which share its messages: {', '.join(copies)}. Forget them too."
    if unreadable := _count(db, "records WHERE status = 'unreadable'"):
        yield f"{counted(unreadable, 'unreadable raw record')} that could not be tied to any conversation."
    if unclaimed := _count(db, _UNCLAIMED_FILES):
        yield f"{counted(unclaimed, 'stored file')} that no conversation points at."
    yield "Other conversations and memories that quote it."
    yield "The names of imported files, which `moorage runs` shows."
    yield "Your desktop's history of notifications, if a watcher showed one."
    yield "Backups and exports that you made, and the files that you imported."
    yield "The provider's own copy, and an unfinished transfer in the browser extension."


def _count(db: sqlite3.Connection, rows: str) -> int:
    return int(db.execute(f"SELECT count(*) FROM {rows}").fetchone()[0])
