"""Prints the output of `serve` from its own thread, so that a full pipe does not block the receiver."""

import queue
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self

import click

_MAX_WAITING = 10_000
_SECONDS_TO_FLUSH = 1


class Output:
    """`gap_notice` returns the line that reports how many lines were dropped."""

    def __init__(self, gap_notice: Callable[[int], str], max_waiting: int = _MAX_WAITING) -> None:
        self._gap_notice = gap_notice
        self._max_waiting = max_waiting
        self._dropped = 0
        # None marks the end.
        self._waiting: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write, daemon=True)

    def __enter__(self) -> Self:
        self._writer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._report_dropped()
        self._waiting.put(None)
        self._writer.join(_SECONDS_TO_FLUSH)

    def print(self, text: str = "", end: str = "\n") -> None:
        if self._waiting.qsize() >= self._max_waiting:
            self._dropped += 1
            return
        self._report_dropped()
        self._waiting.put(text + end)

    def _report_dropped(self) -> None:
        if self._dropped:
            self._waiting.put(self._gap_notice(self._dropped) + "\n")
            self._dropped = 0

    def _write(self) -> None:
        # A thread that is blocked inside sys.stdout makes the interpreter abort on exit, so this opens its own stream.
        # A closed pipe, as in `serve | head -1`, must not interrupt a transfer.
        with (
            suppress(OSError),
            open(sys.stdout.fileno(), "w", encoding="utf-8", errors="replace", closefd=False) as stream,
        ):
            for text in iter(self._waiting.get, None):
                click.echo(text, stream, nl=False)
