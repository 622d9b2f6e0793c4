"""Prints for `serve` from a thread of its own, so that a reader who stops reading holds nothing else up."""

import queue
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self

import click

_MOST_WAITING = 10_000
_SECONDS_TO_DRAIN = 1


class Output:
    """`gap_notice` words the line that stands for a number of dropped ones."""

    def __init__(self, gap_notice: Callable[[int], str], most_waiting: int = _MOST_WAITING) -> None:
        self._gap_notice = gap_notice
        self._most_waiting = most_waiting
        self._dropped = 0
        # None marks the end.
        self._waiting: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write, daemon=True)

    def __enter__(self) -> Self:
        self._writer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._own_up()
        self._waiting.put(None)
        self._writer.join(_SECONDS_TO_DRAIN)

    def print(self, text: str = "", end: str = "\n") -> None:
        if self._waiting.qsize() >= self._most_waiting:
            self._dropped += 1
            return
        self._own_up()
        self._waiting.put(text + end)

    def _own_up(self) -> None:
        if self._dropped:
            self._waiting.put(self._gap_notice(self._dropped) + "\n")
            self._dropped = 0

    def _write(self) -> None:
        if sys.stdout is None:
            return
        # Not sys.stdout: a thread that waits in its buffer makes the interpreter abort on exit.
        # A reader that has gone, as in `serve | head -1`, is no reason to break a transfer.
        with (
            suppress(OSError),
            open(sys.stdout.fileno(), "w", encoding="utf-8", errors="replace", closefd=False) as stream,
        ):
            for text in iter(self._waiting.get, None):
                click.echo(text, stream, nl=False)
