"""The store's lock file, taken so that agbrowse can share it and a killed holder blocks nobody."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from moorage.core.private_files import draft, make_folder
from moorage.core.times import iso_time, parse_time
from moorage.sessions.errors import SessionError

_SECONDS_FOR_OUR_QUEUE = 120
_SECONDS_FOR_OTHERS = 6
_STALE_AFTER = 300
# agbrowse creates its lock empty, and fills it a moment later.
_GRACE_FOR_EMPTY = 2


@contextmanager
def store_lock(store: Path) -> Iterator[None]:
    """Our processes first queue on a system lock, so only one at a time can judge the shared one stale and break it."""
    make_folder(store.parent)
    shared = store.with_name(f"{store.name}.lock")
    queue = filelock.FileLock(store.with_name(f"{store.name}.queue"), mode=0o600)
    try:
        queue.acquire(_SECONDS_FOR_OUR_QUEUE, poll_interval=0.01)
    except filelock.Timeout:
        raise _locked(shared) from None
    try:
        ours = _take(shared)
        try:
            yield
        finally:
            with suppress(FileNotFoundError):
                if shared.read_bytes() == ours:
                    shared.unlink()
    finally:
        queue.release()


def _take(shared: Path) -> bytes:
    content = json.dumps({"pid": os.getpid(), "acquiredAt": iso_time(time.time()), "by": "moorage"}).encode()
    deadline = time.monotonic() + _SECONDS_FOR_OTHERS
    with draft(shared.parent) as (file, path):
        file.write(content)
        file.flush()
        while time.monotonic() < deadline:
            # Linked into place, it is never seen empty, which agbrowse would take for stale.
            with suppress(FileExistsError):
                os.link(path, shared)
                return content
            with suppress(FileNotFoundError):
                if _is_stale(shared):
                    shared.unlink()
                else:
                    time.sleep(0.02)
    raise _locked(shared)


def _is_stale(shared: Path) -> bool:
    try:
        holder = json.loads(shared.read_bytes())
        pid, since = int(holder["pid"]), parse_time(holder["acquiredAt"]) or 0
    except (ValueError, TypeError, KeyError):
        return time.time() - shared.stat().st_mtime > _GRACE_FOR_EMPTY
    # We are first in our own queue, so a lock of ours was left by a kill.
    return holder.get("by") == "moorage" or time.time() - since > _STALE_AFTER or _is_dead(pid)


def _is_dead(pid: int) -> bool:
    # On Windows, signal 0 is no question but a Ctrl-C; there only the lock's age decides.
    if os.name == "nt":
        return False
    try:
        os.kill(pid, 0)
    except PermissionError:
        return False
    except (ProcessLookupError, OverflowError):
        return True
    return False


def _locked(shared: Path) -> SessionError:
    message = f"Another program holds {shared}. Try again; if none is running, delete that file."
    return SessionError("session.store-locked", message)
