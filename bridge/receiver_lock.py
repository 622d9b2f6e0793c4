"""The lock that shows whether a receiver is running for a home."""

from collections.abc import Iterator
from contextlib import contextmanager

import filelock

from moorage.core.home import Home
from moorage.core.private_files import make_file


@contextmanager
def receiver_lock(home: Home, wait: float = 0) -> Iterator[bool]:
    """Yields whether the lock was acquired. A running receiver holds it; the system releases it after a kill."""
    make_file(home.serve_lock)
    lock = filelock.FileLock(home.serve_lock, mode=0o600)
    try:
        lock.acquire(wait)
    except filelock.Timeout:
        yield False
        return
    try:
        yield True
    finally:
        lock.release()
