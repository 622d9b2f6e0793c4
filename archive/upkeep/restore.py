"""Merges a backup into the archive. Like an import, it never deletes."""

import hashlib
import json
import sqlite3
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TypedDict

from moorage.archive import assets, file_store, records, tombstones
from moorage.archive.database import archive_lock, connect, migrate
from moorage.archive.deriving import deriving
from moorage.archive.model import Parser
from moorage.archive.upkeep.backup import DATABASE, FORMAT, MANIFEST
from moorage.core.errors import InputError, StorageError
from moorage.core.home import Home
from moorage.core.private_files import draft
from moorage.core.progress import Progress

# zipfile raises RuntimeError for flags and methods that it does not know.
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, json.JSONDecodeError, UnicodeDecodeError)


class Restored(TypedDict):
    ok: bool
    conversations: dict[str, int]
    files: int


def restore(db: sqlite3.Connection, home: Home, parse: Parser, source: Path, progress: Progress) -> Restored:
    try:
        with (
            zipfile.ZipFile(source) as backup,
            archive_lock(home, exclusive=False),
            draft(home.scratch) as (file, copy_path),
        ):
            manifest = _read_manifest(backup, source)
            digest = hashlib.sha256()
            for block in _blocks(backup, DATABASE):
                digest.update(block)
                file.write(block)
            file.flush()
            if digest.hexdigest() != manifest.get("databaseSha256"):
                raise zipfile.BadZipFile("its database does not match its digest")
            with closing(connect(copy_path)) as saved:
                saved.execute("PRAGMA journal_mode = MEMORY")
                migrate(saved, source)
                return _merge(db, home, parse, saved, backup, progress)
    except _UNREADABLE as error:
        message = (
            f"{source} is damaged or is no backup ({error}). Nothing was restored. "
            "Give a file that `moorage backup` wrote."
        )
        raise InputError("restore.bad-backup", message) from error


def _read_manifest(backup: zipfile.ZipFile, source: Path) -> dict[str, object]:
    if MANIFEST not in backup.namelist():
        message = f"{source} is a ZIP, but no moorage backup. If it is an export, use `moorage import`."
        raise InputError("restore.bad-backup", message)
    manifest: dict[str, object] = json.loads(backup.read(MANIFEST))
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise StorageError("archive.too-new", f"{source} was written by a newer moorage. Update moorage.")
    return manifest


def _merge(
    db: sqlite3.Connection,
    home: Home,
    parse: Parser,
    saved: sqlite3.Connection,
    backup: zipfile.ZipFile,
    progress: Progress,
) -> Restored:
    keys = records.conversation_keys(saved)
    counts = Counter(dict.fromkeys(("new", "updated", "unchanged", "skipped"), 0))
    with deriving(db, parse) as deriver:
        _merge_rows(db, saved)
        for done, (provider, conversation_id) in enumerate(keys):
            progress(done, len(keys))
            if tombstones.holds(db, conversation_id):
                counts["skipped"] += 1
                asset_ids = _assets_of(saved, parse, provider, conversation_id)
                tombstones.add(db, conversation_id, assets.unattached(db, asset_ids))
                continue
            derived = deriver.derive(provider, conversation_id)
            counts[derived.change] += derived.kind == "chat"
        # Another archive may have linked a file to a conversation that only this one holds.
        for provider, conversation_id in saved.execute("SELECT DISTINCT provider, conversation_id FROM asset_links"):
            if records.has_versions(db, provider, conversation_id):
                deriver.derive(provider, conversation_id)
        files = _merge_files(db, home, saved, backup, progress)
        _merge_tombstones(db, saved)
    return {"ok": True, "conversations": {"found": counts.total(), **counts}, "files": files}


def _merge_rows(db: sqlite3.Connection, saved: sqlite3.Connection) -> None:
    def kept(table: str) -> Iterator[sqlite3.Row]:
        rows = saved.execute(f"SELECT * FROM {table}")
        return (row for row in rows if not tombstones.holds(db, row["conversation_id"] or ""))

    db.executemany("INSERT OR IGNORE INTO runs VALUES (?, ?, ?)", saved.execute("SELECT * FROM runs"))
    for table, columns in (("run_warnings", 5), ("accounts", 3), ("asset_links", 4)):
        db.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * columns)})", list(kept(table)))
    for row in kept("records"):
        record = records.RawRecord(*(row[field] for field in records.RawRecord._fields))
        raw = records.expand(record.digest, record.body)
        demotes = record.status != "version" and records.is_version(db, record.digest)
        is_forgotten = record.status != "version" and tombstones.cover(db, raw, record.conversation_id)
        if not demotes and not is_forgotten:
            records.insert(db, record)


def _assets_of(saved: sqlite3.Connection, parse: Parser, provider: str, conversation_id: str) -> set[str]:
    versions = records.versions(saved, provider, conversation_id)
    attached = {asset_id for _, raw in versions for asset_id in parse(raw).asset_ids()}
    return attached | {asset_id for _, asset_id in assets.links_of(saved, provider, conversation_id)}


def _merge_files(
    db: sqlite3.Connection, home: Home, saved: sqlite3.Connection, backup: zipfile.ZipFile, progress: Progress
) -> int:
    wanted = set()
    for asset_id, fact, value in saved.execute("SELECT * FROM asset_facts"):
        if not assets.is_forgotten(db, asset_id):
            assets.note(db, asset_id, fact, value)
            if fact == "sha256":
                wanted.add(value)
    files = saved.execute("SELECT sha256, path FROM files").fetchall()
    for done, (sha256, path) in enumerate(files):
        progress(done, len(files))
        if sha256 in wanted and not file_store.find_intact(db, home, sha256):
            file = file_store.store(home, _blocks(backup, f"files/{path}"))
            if file.sha256 != sha256:
                raise zipfile.BadZipFile(f"files/{path} does not match its digest")
            file_store.register(db, file)
    return len(wanted)


def _merge_tombstones(db: sqlite3.Connection, saved: sqlite3.Connection) -> None:
    """What the backup had forgotten stays forgotten, unless this archive holds it."""
    held = {tombstones.digest(conversation_id) for _, conversation_id in records.conversation_keys(db)}
    rows = [row for row in saved.execute("SELECT * FROM forgotten") if row["conversation_digest"] not in held]
    db.executemany("INSERT OR IGNORE INTO forgotten VALUES (?, ?)", rows)


def _blocks(backup: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    try:
        member = backup.open(name)
    except KeyError:
        raise zipfile.BadZipFile(f"{name} is missing") from None
    with member:
        yield from iter(partial(member.read, 1024 * 1024), b"")
