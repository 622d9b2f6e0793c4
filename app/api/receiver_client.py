"""Reaches the home's running receiver from another process, or its files when none is running."""

import http.client
import json
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import filelock

from moorage.core.errors import MoorageError, ReceiverError
from moorage.core.home import Home
from moorage.core.private_files import make_file

_SECONDS_TO_ANSWER = 30
_WHY_NOBODY_WATCHES = {
    "receiver.not-running": (
        "`moorage serve` is not running, so nothing watches it yet. "
        "Once you start it, it collects the answer and notifies you."
    ),
    "input.session-not-found": (
        "The running `moorage serve` reads another session store, so nothing watches it yet. "
        "Start it again with this shell's BROWSER_AGENT_HOME."
    ),
}


@contextmanager
def receiver_lock(home: Home, wait: float = 0) -> Iterator[bool]:
    """Gives whether the lock was free. A running receiver holds it, and the system frees it when that is killed."""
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


def ask_receiver(home: Home, method: str, route: str, body: object = None) -> dict[str, Any]:
    # Without the lock check, the token of a killed receiver would go to whoever has its port now.
    with receiver_lock(home) as free:
        if free:
            message = f"No receiver is running for {home.root}. Start one with `moorage serve`."
            raise ReceiverError("receiver.not-running", message, retry_hint="start-serve")
    try:
        address = json.loads(home.serve_address.read_bytes())
        with closing(
            http.client.HTTPConnection("127.0.0.1", address["port"], timeout=_SECONDS_TO_ANSWER)
        ) as connection:
            headers = {"Authorization": f"Bearer {address['token']}", "Content-Type": "application/json"}
            connection.request(method, f"/{address['path']}/api/{route}", json.dumps(body) if body else None, headers)
            answer: dict[str, Any] = json.load(connection.getresponse())
    except (OSError, ValueError, http.client.HTTPException) as error:
        message = "The receiver does not answer; it may be starting or stopping. Try again in a moment."
        raise ReceiverError("receiver.unreachable", message, retry_hint="wait-and-retry") from error
    if failure := answer.get("error"):
        raise MoorageError(
            failure["errorCode"], failure["message"], stage=failure["stage"], retry_hint=failure["retryHint"]
        )
    return answer


def why_serve_does_not_watch(home: Home, session_id: str) -> str | None:
    """`serve` finds a watcher in the store by itself. Asking shows whether one runs, and reads the same store."""
    try:
        ask_receiver(home, "POST", "browser/web-ai/watchers", {"session": session_id})
    except MoorageError as error:
        if error.code not in _WHY_NOBODY_WATCHES:
            raise
        return _WHY_NOBODY_WATCHES[error.code]
    return None


def revoke_pairing(home: Home, pairing_id: str) -> None:
    from moorage.bridge.memory import load_memory, save_memory

    with receiver_lock(home) as free:
        if free:
            memory = load_memory(home)
            memory.revoke(pairing_id)
            save_memory(home, memory)
            return
    ask_receiver(home, "POST", "pairings/revoke", {"id": pairing_id})


def discard_stages(home: Home) -> None:
    if not home.stages.exists():
        return
    with receiver_lock(home) as free:
        if free:
            shutil.rmtree(home.stages)
            return
    ask_receiver(home, "POST", "stages/discard")
