"""Runs a long blocking call beside an event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")


def in_background(call: Callable[[], Result]) -> asyncio.Future[Result]:
    """Unlike `asyncio.to_thread`, it takes no place in a pool, and the process does not wait for it at its exit."""
    outcome: Future[Result] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    awaitable = asyncio.wrap_future(outcome)
    # Else asyncio would log a failure that nobody has stayed to hear.
    awaitable.add_done_callback(lambda done: done.cancelled() or done.exception())
    return awaitable
