"""Opens the archive: settings, migrations, transactions and the lock that maintenance takes."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from moorage.archive.migrations import MIGRATIONS
from moorage.core.errors import StorageError
from moorage.core.home import Home
from moorage.core.private_files import disk_error, disk_full, make_file

WAIT_FOR_WRITER_SECONDS = 600
WAIT_FOR_LOCK_SECONDS = 30


def open_database(home: Home) -> sqlite3.Connection:
    """Connect to the home's archive, creating or migrating it first if it needs that."""
    with storage_errors(home):
        try:
            db = connect(home.database)
        except UnicodeDecodeError as error:
            # SQLite's complaint quotes the garbled schema.
            raise damaged(str(home.database)) from error
        try:
            _bring_up_to_date(db, home)
        except BaseException:
            db.close()
            raise
    return db


def connect(path: Path) -> sqlite3.Connection:
    # SQLite gives its WAL and index files the mode of the database file.
    make_file(path)
    # An import lends the connection to a thread that commits.
    db = sqlite3.connect(path, timeout=WAIT_FOR_WRITER_SECONDS, isolation_level=None, check_same_thread=False)
    db.row_factory = sqlite3.Row
    for setting in ("synchronous = FULL", "fullfsync = ON", "cache_size = -16384", "journal_size_limit = 33554432"):
        db.execute(f"PRAGMA {setting}")
    return db


def change_stamp(home: Home) -> str:
    """A text that changes whenever any process writes to the archive. A reader creates only an empty log."""
    stamp = []
    for path in (home.database, Path(f"{home.database}-wal")):
        with suppress(OSError):
            if (status := path.stat()).st_size:
                stamp.append(f"{status.st_size} {status.st_mtime_ns}")
    return " ".join(stamp)


def format_version(db: sqlite3.Connection, what: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        message = (
            f"{what} has format {version}, and this moorage reads formats up to {len(MIGRATIONS)}. "
            "Nothing was changed. Update moorage."
        )
        raise StorageError("archive.too-new", message, retry_hint="update")
    return version


def migrate(db: sqlite3.Connection, what: Path) -> None:
    version = format_version(db, what)
    for number, step in enumerate(MIGRATIONS[version:], version + 1):
        with transaction(db):
            step(db)
            db.execute(f"PRAGMA user_version = {number}")


def _bring_up_to_date(db: sqlite3.Connection, home: Home) -> None:
    # The lock is tried in short turns, since its holder may be a process that has migrated and now imports.
    deadline = time.monotonic() + WAIT_FOR_LOCK_SECONDS
    while format_version(db, home.database) < len(MIGRATIONS):
        try:
            with archive_lock(home, exclusive=True, wait=0.1):
                if format_version(db, home.database) == 0:
                    db.execute("PRAGMA page_size = 16384")
                    db.execute("PRAGMA journal_mode = WAL")
                migrate(db, home.database)
        except StorageError as error:
            if error.code != "archive.busy" or time.monotonic() > deadline:
                raise


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    try:
        yield
        db.execute("COMMIT")
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")


@contextmanager
def snapshot(db: sqlite3.Connection) -> Iterator[None]:
    """Make several reads see one state of the archive, whatever an import commits meanwhile."""
    if db.in_transaction:
        yield
        return
    db.execute("BEGIN")
    try:
        yield
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")


@contextmanager
def archive_lock(home: Home, *, exclusive: bool, wait: float | None = None) -> Iterator[None]:
    """Imports and backups share this lock; whatever deletes or rebuilds takes it alone. A kill frees it."""
    import filelock

    if wait is None:
        wait = WAIT_FOR_LOCK_SECONDS if exclusive else WAIT_FOR_WRITER_SECONDS
    make_file(home.archive_lock)
    with closing(filelock.ReadWriteLock(home.archive_lock, wait, is_singleton=False)) as lock:
        try:
            (lock.acquire_write if exclusive else lock.acquire_read)(wait)
        except filelock.Timeout:
            raise _busy() from None
        yield


@contextmanager
def storage_errors(home: Home) -> Iterator[None]:
    """Turn what SQLite and the disk raise into errors that say what to do."""
    try:
        yield
    except OSError as error:
        raise disk_error(error, home.root) from error
    except sqlite3.DatabaseError as error:
        name = getattr(error, "sqlite_errorname", "")
        if name in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"):
            raise disk_full(home.root) from error
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise _busy() from error
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or is_garbled_text(error) or _is_broken_index(error):
            raise damaged(str(home.database)) from error
        if name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_IOERR", "SQLITE_PERM")):
            message = f"Cannot use {home.database}: {error}. Check the disk and the folder's permissions."
            raise StorageError("disk.refused", message) from error
        raise


def is_garbled_text(error: Exception) -> bool:
    """An error without a name is not SQLite's: Python has met stored text that is no longer UTF-8."""
    return isinstance(error, sqlite3.OperationalError) and not hasattr(error, "sqlite_errorname")


def _is_broken_index(error: Exception) -> bool:
    """FTS5 has no error code for garbled settings."""
    return str(error).startswith(("invalid fts5 file format", "no such fts5 table", "vtable constructor failed"))


def damaged(what: str) -> StorageError:
    message = (
        f"{what} is damaged. Try `moorage reindex`. If that does not help, "
        "move the home folder aside, then restore a backup or import your exports again."
    )
    return StorageError("archive.damaged", message)


def _busy() -> StorageError:
    message = "Another moorage command is working on the archive. Run this one again when that has finished."
    return StorageError("archive.busy", message, retry_hint="wait-and-retry")
