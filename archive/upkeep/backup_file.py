"""Reads and writes the file that holds a backup.

It is a plain ZIP: `moorage-backup.json` with the database's SHA-256, `archive.sqlite3` with the primary tables, and
`files/<path>` for each stored file. Derived rows are left out, since a restore derives them again.
"""

import hashlib
import json
import time
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from moorage.archive.database import Database
from moorage.archive.database_file import temporary_database
from moorage.core.errors import InputError, StorageError
from moorage.core.private_files import draft
from moorage.core.progress import Progress
from moorage.core.times import iso_time, parse_time

_FORMAT = 1
MANIFEST = "moorage-backup.json"
_DATABASE = "archive.sqlite3"
_BLOCK_BYTES = 1024 * 1024
# zipfile raises RuntimeError for flags and methods that it does not know, and ValueError for impossible offsets.
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


class BadBackupError(InputError):
    def __init__(self, message: str) -> None:
        super().__init__("restore.bad-backup", message)


class FileToSave(NamedTuple):
    path: str
    sha256: str
    size: int
    blocks: Callable[[], Iterable[bytes]]


class Backup:
    """An open backup. `db` is a copy of its database, in the current format."""

    def __init__(self, path: Path, container: zipfile.ZipFile, db: Database, created_at: float | None) -> None:
        self.path = path
        self.db = db
        self.created_at = created_at
        self._container = container

    def file_blocks(self, path: str, sha256: str) -> Iterator[bytes]:
        """Raises `BadBackupError` after the last block if the file is damaged."""
        with _as_bad_backup(self.path):
            yield from _checked_blocks(self._container, f"files/{path}", sha256)


def starts_like_a_backup(path: Path) -> bool:
    with path.open("rb") as file:
        # The manifest is the first member, so even a cut-off backup is known by its first bytes.
        return MANIFEST.encode() in file.read(64)


@contextmanager
def open_backup(path: Path, work_folder: Path) -> Iterator[Backup]:
    with _as_bad_backup(path):
        container = zipfile.ZipFile(path)
    with container, draft(work_folder) as (file, copy_path):
        with _as_bad_backup(path):
            manifest = _read_manifest(container, path)
            file.writelines(_checked_blocks(container, _DATABASE, manifest.get("databaseSha256")))
        file.flush()
        with closing(temporary_database(copy_path, path)) as db:
            yield Backup(path, container, db, parse_time(manifest.get("createdAt")))


def write_backup(file: IO[bytes], database: Path, files: Sequence[FileToSave], progress: Progress) -> None:
    """Write a backup, then read it back and check every member."""
    with database.open("rb") as source:
        sha256 = hashlib.file_digest(source, "sha256").hexdigest()
    members = {_DATABASE: FileToSave(_DATABASE, sha256, database.stat().st_size, partial(blocks_of, database))}
    members |= {f"files/{one.path}": one for one in files}
    manifest = {"format": _FORMAT, "createdAt": iso_time(time.time()), "databaseSha256": sha256}
    with zipfile.ZipFile(file, "w") as container:
        container.writestr(MANIFEST, json.dumps(manifest))
        for done, (name, member) in enumerate(members.items()):
            progress(done, 2 * len(members))
            info = zipfile.ZipInfo(name, container.getinfo(MANIFEST).date_time)
            # zipfile chooses ZIP64 by the expected size.
            info.file_size = member.size
            with container.open(info, "w") as target:
                target.writelines(member.blocks())
    try:
        with zipfile.ZipFile(file) as container:
            for done, (name, member) in enumerate(members.items(), len(members)):
                progress(done, 2 * len(members))
                for _ in _checked_blocks(container, name, member.sha256):
                    pass
    except _UNREADABLE as error:
        message = f"No backup was made, because it did not read back as it was written ({error}). Check both disks."
        raise StorageError("backup.source-damaged", message) from error


def blocks_of(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, _BLOCK_BYTES), b"")


def _read_manifest(container: zipfile.ZipFile, path: Path) -> dict[str, object]:
    if MANIFEST not in container.namelist():
        raise BadBackupError(f"{path} is a ZIP, but not a moorage backup. If it is an export, use `moorage import`.")
    manifest = json.loads(container.read(MANIFEST))
    if not isinstance(manifest, dict) or manifest.get("format") != _FORMAT:
        raise StorageError("archive.too-new", f"{path} was written by a newer moorage. Update moorage.")
    return manifest


def _checked_blocks(container: zipfile.ZipFile, name: str, sha256: object) -> Iterator[bytes]:
    try:
        member = container.open(name)
    except (KeyError, OSError):
        raise zipfile.BadZipFile(f"{name} is missing") from None
    digest = hashlib.sha256()
    with member:
        while block := member.read(_BLOCK_BYTES):
            digest.update(block)
            yield block
    if digest.hexdigest() != sha256:
        raise zipfile.BadZipFile(f"{name} does not match its digest")


@contextmanager
def _as_bad_backup(path: Path) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        message = (
            f"{path} is damaged or is not a backup ({error}). Nothing was restored. "
            "Give a file that `moorage backup` wrote."
        )
        raise BadBackupError(message) from error
