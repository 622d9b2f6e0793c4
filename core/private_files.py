"""Files that only their owner can read, and that are on disk when we say so."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from moorage.core.errors import StorageError

# The suffix tells our drafts from the user's files.
_DRAFT_PREFIX, _DRAFT_SUFFIX = ".draft-", ".moorage"


def make_folder(path: Path) -> None:
    if path.is_dir():
        return
    make_folder(path.parent)
    path.mkdir(mode=0o700, exist_ok=True)
    sync_folder(path.parent)


def make_file(path: Path) -> None:
    """Create `path` empty unless it exists."""
    make_folder(path.parent)
    if not path.exists():
        path.touch(mode=0o600)
        sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """Make a new or renamed entry durable. Windows cannot open a folder, and journals its entries anyway."""
    if os.name == "nt":
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def draft(folder: Path) -> Iterator[tuple[IO[bytes], Path]]:
    """A new file in `folder`, deleted on exit unless `publish` has moved it."""
    import tempfile  # Commands that only read would wait for it too.

    make_folder(folder)
    descriptor, name = tempfile.mkstemp(dir=folder, prefix=_DRAFT_PREFIX, suffix=_DRAFT_SUFFIX)
    try:
        with os.fdopen(descriptor, "w+b") as file:
            yield file, Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def remove_drafts(folder: Path) -> None:
    """Delete what a killed command left half-written."""
    for path in folder.glob(f"{_DRAFT_PREFIX}*{_DRAFT_SUFFIX}"):
        path.unlink(missing_ok=True)


def publish(file: IO[bytes], draft_path: Path, target: Path) -> None:
    """Put a draft in place: `target` is then the old file or the whole new one, whatever happens."""
    file.flush()
    os.fsync(file.fileno())
    file.close()
    make_folder(target.parent)
    draft_path.replace(target)
    sync_folder(target.parent)


def write_atomically(target: Path, content: bytes) -> None:
    with draft(target.parent) as (file, path):
        file.write(content)
        publish(file, path, target)


@contextmanager
def output_file(target: Path) -> Iterator[IO[bytes]]:
    """A file that the user asked for. It replaces `target` only if the block ends well."""
    try:
        with draft(target.parent) as (file, path):
            yield file
            publish(file, path, target)
    except OSError as error:
        raise disk_error(error, target.parent) from error


def disk_error(error: OSError, path: Path) -> StorageError:
    if error.errno in (errno.ENOSPC, errno.EFBIG, getattr(errno, "EDQUOT", errno.ENOSPC)):
        return disk_full(path)
    where = error.filename or path
    return StorageError("disk.refused", f"Cannot use {where}: {error.strerror}. Check the path and its permissions.")


def disk_full(path: Path) -> StorageError:
    message = (
        f"The disk that holds {path} is full. What was stored so far is intact. "
        "Free some space and run the command again."
    )
    return StorageError("disk.full", message, retry_hint="free-space")
