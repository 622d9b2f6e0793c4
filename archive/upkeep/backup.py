"""Writes the whole archive to one verified file.

A backup is a plain ZIP: `archive.sqlite3` with the primary tables, `files/<path>` for each stored file, and
`moorage-backup.json` with the database's SHA-256. Derived rows are left out, since a restore derives them again.
"""

import hashlib
import json
import sqlite3
import time
import zipfile
from contextlib import closing
from pathlib import Path
from typing import IO, TypedDict

from moorage.archive.database import archive_lock, connect, migrate
from moorage.archive.migrations import PRIMARY_TABLES
from moorage.archive.upkeep.verify import check_records
from moorage.core.errors import InputError, StorageError
from moorage.core.home import Home
from moorage.core.private_files import draft, output_file
from moorage.core.progress import Progress
from moorage.core.times import iso_time

FORMAT = 1
MANIFEST = "moorage-backup.json"
DATABASE = "archive.sqlite3"


class BackedUp(TypedDict):
    ok: bool
    path: str
    bytes: int
    conversations: int
    rawRecords: int
    files: int


def back_up(home: Home, target: Path, progress: Progress) -> BackedUp:
    _refuse_to_overwrite_other_files(target)
    with archive_lock(home, exclusive=False), draft(home.scratch) as (_, copy_path):
        with closing(connect(copy_path)) as copy:
            conversations = _copy_primary_tables(copy, copy_path, home)
            problems = list(check_records(copy))
            if damaged := next(filter(None, problems), None):
                raise StorageError("backup.source-damaged", f"No backup was made. {damaged['message']}")
            files = dict(copy.execute("SELECT 'files/' || path, sha256 FROM files").fetchall())
        with copy_path.open("rb") as file:
            digests = {DATABASE: hashlib.file_digest(file, "sha256").hexdigest(), **files}
        with output_file(target) as file:
            _write(file, home, copy_path, digests, progress)
            _read_back(file, home, digests, progress)
    return {
        "ok": True,
        "path": str(target),
        "bytes": target.stat().st_size,
        "conversations": conversations,
        "rawRecords": len(problems),
        "files": len(files),
    }


def _refuse_to_overwrite_other_files(target: Path) -> None:
    if not target.exists() or (target.is_file() and target.stat().st_size == 0):
        return
    if target.is_file():
        with target.open("rb") as file:
            # The manifest is the first member, so even a cut-off backup is known by its first bytes.
            if MANIFEST.encode() in file.read(64):
                return
    message = f"{target} exists and is no moorage backup, so it is left alone. Give the name of a new file."
    raise InputError("backup.target-exists", message)


def _copy_primary_tables(copy: sqlite3.Connection, copy_path: Path, home: Home) -> int:
    copy.execute("PRAGMA journal_mode = MEMORY")
    migrate(copy, copy_path)
    copy.execute("ATTACH ? AS live", (str(home.database),))
    # A deferred transaction only reads the live archive, so imports go on meanwhile.
    copy.execute("BEGIN")
    for table in PRIMARY_TABLES:
        copy.execute(f"INSERT INTO main.{table} SELECT * FROM live.{table}")
    conversations: int = copy.execute("SELECT count(*) FROM live.conversations WHERE kind = 'chat'").fetchone()[0]
    copy.execute("COMMIT")
    return conversations


def _write(file: IO[bytes], home: Home, copy_path: Path, digests: dict[str, str], progress: Progress) -> None:
    manifest = {"format": FORMAT, "createdAt": iso_time(time.time()), "databaseSha256": digests[DATABASE]}
    with zipfile.ZipFile(file, "w", strict_timestamps=False) as backup:
        backup.writestr(MANIFEST, json.dumps(manifest))
        for done, name in enumerate(digests):
            progress(done, 2 * len(digests))
            try:
                backup.write(copy_path if name == DATABASE else home.root / name, name)
            except FileNotFoundError:
                raise _damaged_file(home.root / name) from None


def _read_back(file: IO[bytes], home: Home, digests: dict[str, str], progress: Progress) -> None:
    with zipfile.ZipFile(file) as backup:
        for done, (name, sha256) in enumerate(digests.items(), len(digests)):
            progress(done, 2 * len(digests))
            digest = hashlib.sha256()
            with backup.open(name) as member:
                while block := member.read(1024 * 1024):
                    digest.update(block)
            if digest.hexdigest() != sha256:
                raise _damaged_file(home.root / name)


def _damaged_file(path: Path) -> StorageError:
    message = f"No backup was made, because {path} is missing or changed. Run `moorage verify` and do as it says."
    return StorageError("backup.source-damaged", message)
