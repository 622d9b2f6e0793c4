"""Holds a method of the receiver at its start, so that a test can act while a transfer is in a passing state."""

import threading

from support.commands import PATIENCE


class Gate:
    def __init__(self, monkeypatch, owner, name):
        self._reached, self._opened = threading.Event(), threading.Event()
        method = getattr(owner, name)

        def held(*arguments):
            self._reached.set()
            assert self._opened.wait(PATIENCE), "the gate was never opened"
            return method(*arguments)

        monkeypatch.setattr(owner, name, held)

    def wait(self):
        assert self._reached.wait(PATIENCE), "nothing came to the gate"

    def open(self):
        self._opened.set()
