"""Writes the whole archive to one verified file.

A backup is a plain ZIP: `archive.sqlite3` with the primary tables, `files/<path>` for each stored file, and
`moorage-backup.json` with the database's SHA-256. Derived rows are left out, since a restore derives them again.
"""

import hashlib
import json
import time
import zipfile
from pathlib import Path
from typing import IO, TypedDict

from moorage.archive.coverage import note_backup
from moorage.archive.store import Store
from moorage.archive.upkeep.primary_copy import primary_copy
from moorage.archive.upkeep.verify import check_records
from moorage.core.errors import InputError, StorageError
from moorage.core.home import Home
from moorage.core.private_files import output_file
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


def back_up(store: Store, target: Path, progress: Progress) -> BackedUp:
    home, started_at = store.home, time.time()
    _refuse_to_overwrite_other_files(target)
    with store.writing(), primary_copy(store, home.scratch) as copy:
        conversations = store.db.execute("SELECT count(*) FROM conversations WHERE kind = 'chat'").fetchone()[0]
        problems = list(check_records(copy.db))
        if damaged := next(filter(None, problems), None):
            raise StorageError("backup.source-damaged", f"No backup was made. {damaged['message']}")
        files = dict(copy.db.execute("SELECT 'files/' || path, sha256 FROM files").fetchall())
        copy_path = Path(copy.db.execute("SELECT file FROM pragma_database_list").fetchone()[0])
        with copy_path.open("rb") as file:
            digests = {DATABASE: hashlib.file_digest(file, "sha256").hexdigest(), **files}
        with output_file(target) as file:
            _write(file, home, copy_path, digests, progress)
            _read_back(file, home, digests, progress)
        note_backup(store.db, started_at)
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
    message = f"{target} already exists and is not a moorage backup, so it was kept. Give the name of a new file."
    raise InputError("backup.target-exists", message)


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
