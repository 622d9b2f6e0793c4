"""Erases conversations: their rows, raw records and files, and what SQLite would keep of them."""

import json
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import TypedDict

from moorage.archive import assets, conversation_rows, reading, records, tombstones
from moorage.archive.database import archive_lock
from moorage.archive.deriving import Deriver, deriving
from moorage.archive.model import Conversation, Parser
from moorage.core.errors import StorageError
from moorage.core.home import Home
from moorage.core.wording import counted

# A shorter id could turn up in another conversation's bytes by chance.
_SHORTEST_TELLING_ID = 12


class Forgotten(TypedDict):
    ok: bool
    conversations: int
    messages: int
    rawRecords: int
    files: int
    branchedCopies: list[str]
    mayRemain: list[str]


def rows_to_forget(db: sqlite3.Connection, references: list[str]) -> list[int]:
    """One that is forgotten already is no error: after a kill, the same command has to finish the job."""
    remaining = [reference for reference in references if not tombstones.holds(db, reading.id_in(reference))]
    return list(dict.fromkeys(reading.resolve(db, reference) for reference in remaining))


def forget(db: sqlite3.Connection, home: Home, parse: Parser, references: list[str]) -> Forgotten:
    with archive_lock(home, exclusive=True):
        records_before = _count(db, "records")
        with deriving(db, parse) as deriver:
            stored = {row_id: conversation_rows.load(db, row_id) for row_id in rows_to_forget(db, references)}
            _erase(db, deriver, parse, stored)
            copies = _branched_copies(db, list(stored.values()))
        files = _delete_unused_files(db, home)
        _scrub(db, home)
    return {
        "ok": True,
        "conversations": len(stored),
        "messages": sum(m.part_of is None for conversation in stored.values() for m in conversation.messages),
        "rawRecords": records_before - _count(db, "records"),
        "files": files,
        "branchedCopies": copies,
        "mayRemain": list(_what_may_remain(db, copies)),
    }


def _erase(db: sqlite3.Connection, deriver: Deriver, parse: Parser, stored: dict[int, Conversation]) -> None:
    for row_id, conversation in stored.items():
        deriver.remove(row_id, conversation)
    for conversation in stored.values():
        key = (conversation.id, conversation.provider)
        asset_ids = {asset_id for _, asset_id in assets.links_of(db, conversation.provider, conversation.id)}
        asset_ids |= {file.asset_id for message in conversation.messages for file in message.attachments}
        raw_versions = []
        # A damaged record must not stand in the way of erasing it.
        with suppress(StorageError):
            for _, raw in records.versions(db, conversation.provider, conversation.id):
                raw_versions.append(raw)
                asset_ids |= {file.asset_id for message in parse(raw).messages for file in message.attachments}
        asset_ids = {asset_id for asset_id in asset_ids if not assets.is_attached(db, asset_id)}
        strays = _stray_records(db, conversation, asset_ids, raw_versions)

        db.executemany("DELETE FROM records WHERE digest = ?", [(digest,) for digest in strays])
        db.executemany("DELETE FROM asset_facts WHERE asset_id = ?", [(asset_id,) for asset_id in asset_ids])
        for table in ("records", "accounts", "asset_links"):
            db.execute(f"DELETE FROM {table} WHERE conversation_id = ? AND provider = ?", key)
        db.execute("DELETE FROM run_warnings WHERE conversation_id = ?", (conversation.id,))
        tombstones.add(db, conversation.id, [*asset_ids, *(digest.hex() for digest in strays)])
    db.execute("DELETE FROM files WHERE sha256 NOT IN (SELECT value FROM asset_facts WHERE fact = 'sha256')")


def _stray_records(
    db: sqlite3.Connection, conversation: Conversation, asset_ids: set[str], raw_versions: list[bytes]
) -> list[bytes]:
    """Side data and broken records that are about this conversation, such as its cut-off copy or its canvas."""
    ids = (conversation.id, *asset_ids, *(message.id for message in conversation.messages))
    telling = [one.encode() for one in ids if len(one) >= _SHORTEST_TELLING_ID]
    strays = []
    for row in db.execute("SELECT digest, conversation_id, source, body FROM records WHERE status != 'version'"):
        raw = b""
        with suppress(StorageError):
            raw = records.expand(row["digest"], row["body"])
        name = PurePosixPath(row["source"]).stem.encode() if "textdocs/" in row["source"] else None
        if (
            row["conversation_id"] == conversation.id
            or any(one in raw for one in telling)
            or any(
                (name and name in version) or (len(raw) > 40 and version.startswith(raw)) for version in raw_versions
            )
        ):
            strays.append(row["digest"])
    return strays


def _branched_copies(db: sqlite3.Connection, erased: list[Conversation]) -> list[str]:
    """Branching into a new chat copies messages with their ids."""
    texts = {(m.id, m.text) for conversation in erased for m in conversation.messages if m.text and not m.hidden}
    rows = db.execute(
        """SELECT conversation_id, message_id, text FROM messages JOIN conversations c ON c.id = conversation
           WHERE message_id IN (SELECT value FROM json_each(?))""",
        (json.dumps([message_id for message_id, _ in texts]),),
    )
    return sorted({conversation_id for conversation_id, message_id, text in rows if (message_id, text) in texts})


def _delete_unused_files(db: sqlite3.Connection, home: Home) -> int:
    used = {home.files / path for (path,) in db.execute("SELECT path FROM files")}
    unused = [path for path in home.files.glob("*/*") if path not in used]
    for path in unused:
        path.unlink()
    if home.scratch.exists():
        shutil.rmtree(home.scratch)
    return len(unused)


def _scrub(db: sqlite3.Connection, home: Home) -> None:
    """Deleted text lives on in index segments, in free pages and in the write-ahead log."""
    db.execute("INSERT INTO search (search) VALUES ('optimize')")
    db.execute("VACUUM")
    if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        message = (
            f"Another program is reading {home.database}, so its log still holds the erased text. "
            "Close that program and run `moorage forget` again with the full id."
        )
        raise StorageError("archive.busy", message, retry_hint="wait-and-retry")


def _what_may_remain(db: sqlite3.Connection, copies: list[str]) -> Iterator[str]:
    if copies:
        yield f"Branched copies, which share its messages: {', '.join(copies)}. Forget them too."
    if unreadable := _count(db, "records WHERE status = 'unreadable'"):
        yield f"{counted(unreadable, 'unreadable raw record')} that could not be tied to any conversation."
    yield "Other conversations and memories that quote it."
    yield "Backups and exports that you made, the files that you imported, and the provider's own copy."


def _count(db: sqlite3.Connection, rows: str) -> int:
    return int(db.execute(f"SELECT count(*) FROM {rows}").fetchone()[0])
