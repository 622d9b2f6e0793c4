"""Merges a backup into the archive. Like an import, it never deletes."""

import hashlib
import json
import sqlite3
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TypedDict

from moorage.archive import assets, file_store, listings, records, tombstones
from moorage.archive.coverage import note_backup
from moorage.archive.database import connect, migrate
from moorage.archive.deriving import deriving
from moorage.archive.model import Key, UnreadableError
from moorage.archive.renewal import renew
from moorage.archive.store import Store
from moorage.archive.upkeep.backup import DATABASE, FORMAT, MANIFEST
from moorage.core.errors import InputError, StorageError
from moorage.core.private_files import draft
from moorage.core.progress import Progress
from moorage.core.times import parse_time

# zipfile raises RuntimeError for flags and methods that it does not know.
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, json.JSONDecodeError, UnicodeDecodeError)


class Restored(TypedDict):
    ok: bool
    conversations: dict[str, int]
    files: int


def restore(store: Store, source: Path, progress: Progress) -> Restored:
    renew(store, progress)
    try:
        with (
            zipfile.ZipFile(source) as backup,
            store.writing(),
            draft(store.home.scratch) as (file, copy_path),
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
                restored = _merge(store, saved, backup, progress)
            if created_at := parse_time(manifest.get("createdAt")):
                note_backup(store.db, created_at)
            return restored
    except _UNREADABLE as error:
        message = (
            f"{source} is damaged or is not a backup ({error}). Nothing was restored. "
            "Give a file that `moorage backup` wrote."
        )
        raise InputError("restore.bad-backup", message) from error


def _read_manifest(backup: zipfile.ZipFile, source: Path) -> dict[str, object]:
    if MANIFEST not in backup.namelist():
        message = f"{source} is a ZIP, but not a moorage backup. If it is an export, use `moorage import`."
        raise InputError("restore.bad-backup", message)
    manifest: dict[str, object] = json.loads(backup.read(MANIFEST))
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise StorageError("archive.too-new", f"{source} was written by a newer moorage. Update moorage.")
    return manifest


def _merge(store: Store, saved: sqlite3.Connection, backup: zipfile.ZipFile, progress: Progress) -> Restored:
    db = store.db
    counts = Counter(dict.fromkeys(("new", "updated", "unchanged", "skipped"), 0))
    with deriving(store) as deriver:
        _merge_log_and_links(db, saved)
        keys = records.conversation_keys(saved)
        for done, key in enumerate(keys):
            progress(done, len(keys))
            if _skip_if_forgotten(store, saved, key):
                counts["skipped"] += 1
                continue
            for version, _ in records.versions(saved, key):
                records.insert(db, records.load(saved, version.digest))
            deriver.derive(key)
        for digest in records.other_than_versions(saved):
            record, raw = records.load(saved, digest), records.read(saved, digest)
            if stored_as := records.version_of(db, digest):
                # Only the bytes are taken, in case this archive's are damaged.
                records.insert(db, records.load(db, digest)._replace(body=record.body))
                deriver.schedule(stored_as)
            elif not tombstones.mentions_forgotten(db, raw, record.provider, record.conversation_id):
                records.insert(db, record)
                deriver.retry(digest)
        # The other archive may have linked a file to a conversation that only this one has.
        for row in saved.execute("SELECT DISTINCT provider, conversation_id FROM asset_links"):
            if records.has_versions(db, Key(*row)):
                deriver.schedule(Key(*row))
        deriver.derive_scheduled()
        files = _merge_files(store, saved, backup, progress)
        _merge_tombstones(db, saved)
        listings.merge(db, saved)
    in_backup = {records.version_of(db, digest) for (digest,) in saved.execute("SELECT digest FROM records")}
    counts.update(one.change for key, one in deriver.derived.items() if one.kind == "chat" and key in in_backup)
    return {"ok": True, "conversations": {"found": counts.total(), **counts}, "files": files}


def _merge_log_and_links(db: sqlite3.Connection, saved: sqlite3.Connection) -> None:
    db.executemany("INSERT OR IGNORE INTO runs VALUES (?, ?, ?)", saved.execute("SELECT * FROM runs"))
    for row in saved.execute("SELECT * FROM run_warnings"):
        if not tombstones.contains(db, row["conversation_id"] or ""):
            db.execute("INSERT OR IGNORE INTO run_warnings VALUES (?, ?, ?, ?, ?)", row)
    for table in ("accounts", "asset_links"):
        for row in saved.execute(f"SELECT * FROM {table}"):
            if not tombstones.is_forgotten(db, Key(row["provider"], row["conversation_id"])):
                db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def _skip_if_forgotten(store: Store, saved: sqlite3.Connection, key: Key) -> bool:
    """The backup's versions can have files that the forgotten ones lacked, and those are forgotten too."""
    if not tombstones.is_forgotten(store.db, key):
        return False
    asset_ids = {asset_id for _, asset_id in assets.links_of(saved, key)}
    for version, raw in records.versions(saved, key):
        with suppress(UnreadableError):
            asset_ids |= store.readers.parse(raw, version.format).asset_ids()
    tombstones.add(store.db, key, assets.unattached(store.db, asset_ids))
    return True


def _merge_files(store: Store, saved: sqlite3.Connection, backup: zipfile.ZipFile, progress: Progress) -> int:
    db = store.db
    wanted = set()
    for asset_id, fact, value in saved.execute("SELECT * FROM asset_facts"):
        if not assets.is_forgotten(db, asset_id):
            assets.note(db, asset_id, fact, value)
            if fact == "sha256":
                wanted.add(value)
    files = saved.execute("SELECT sha256, path FROM files").fetchall()
    for done, (sha256, path) in enumerate(files):
        progress(done, len(files))
        if sha256 in wanted and not file_store.find_intact(store, sha256):
            file = file_store.store(store.home, _blocks(backup, f"files/{path}"))
            if file.sha256 != sha256:
                raise zipfile.BadZipFile(f"files/{path} does not match its digest")
            file_store.register(db, file)
    return len(wanted)


def _merge_tombstones(db: sqlite3.Connection, saved: sqlite3.Connection) -> None:
    """What the backup had forgotten stays forgotten, unless this archive has that conversation."""
    here = set(records.conversation_keys(db))
    kept = {(key.provider, tombstones.digest(key.conversation_id)) for key in here}
    # A tombstone without a provider was not for a conversation that the backup itself has.
    only_here = here.difference(records.conversation_keys(saved))
    kept |= {(tombstones.ANY_PROVIDER, tombstones.digest(key.conversation_id)) for key in only_here}
    rows = saved.execute("SELECT * FROM forgotten")
    wanted = [row for row in rows if (row["provider"], row["conversation_digest"]) not in kept]
    db.executemany("INSERT OR IGNORE INTO forgotten VALUES (?, ?, ?)", wanted)


def _blocks(backup: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    try:
        member = backup.open(name)
    except KeyError:
        raise zipfile.BadZipFile(f"{name} is missing") from None
    with member:
        yield from iter(partial(member.read, 1024 * 1024), b"")
