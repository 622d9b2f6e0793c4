"""Attachment bytes, stored once under their SHA-256."""

import hashlib
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

import filetype

from moorage.archive.store import Store
from moorage.core.home import Home
from moorage.core.private_files import draft, publish, sync_folder

_HEAD_BYTES = 8192
# Text cannot be told by its first bytes: "BMW" would start a bitmap.
_TEXT = filetype.Type("text/plain", "txt")


class StoredFile(NamedTuple):
    sha256: str
    size: int
    media_type: str | None
    path: str


def store(home: Home, blocks: Iterable[bytes], *, is_text: bool = False) -> StoredFile:
    """Write a file, which `register` then makes durable. Its path comes from its content, never from its name."""
    digest, size, head = hashlib.sha256(), 0, b""
    with draft(home.scratch) as (file, draft_path):
        for block in blocks:
            digest.update(block)
            file.write(block)
            size += len(block)
            head += block[: _HEAD_BYTES - len(head)]
        kind = _TEXT if is_text else filetype.guess(head) if head else None
        sha256 = digest.hexdigest()
        path = f"{sha256[:2]}/{sha256}" + (f".{kind.extension}" if kind else "")
        publish(file, draft_path, home.files / path, sync_entry=False)
    return StoredFile(sha256, size, kind.mime if kind else None, path)


def register(archive: Store, files: Collection[StoredFile]) -> None:
    for folder in {(archive.home.files / file.path).parent for file in files}:
        sync_folder(folder)
    archive.db.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)", files)


def unlisted(archive: Store) -> list[Path]:
    """The files in the folder that the database does not know, such as those of a database that was lost."""
    listed = {archive.home.files / path for (path,) in archive.db.execute("SELECT path FROM files")}
    return [path for path in archive.home.files.glob("??/[0-9a-f]*") if path not in listed]


def find_intact(archive: Store, sha256: str) -> StoredFile | None:
    row = archive.db.execute("SELECT * FROM files WHERE sha256 = ?", (sha256,)).fetchone()
    return StoredFile(*row) if row and is_intact(archive.home.files / row["path"], sha256) else None


def is_intact(path: Path, sha256: str) -> bool:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == sha256
    except OSError:
        return False
