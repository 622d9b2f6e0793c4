"""Fixtures for the tests of the bridge, of `serve` and of the panel."""

import logging

import pytest

from moorage import Archive
from support.lines import SocketLine
from support.receivers import ThreadedServe
from support.sender import Sender


@pytest.fixture
def start_receiver(home, caplog):
    """Starting another stops the one before, as a user would have to."""
    started = []

    def start(**limits):
        if started:
            started[-1].stop()
        started.append(ThreadedServe(home, **limits))
        return started[-1]

    yield start
    if started:
        started[-1].stop()
    # An exception in a connection's task shows nowhere else.
    assert [record.getMessage() for record in caplog.get_records("call") if record.levelno >= logging.ERROR] == []


@pytest.fixture
def receiver(start_receiver):
    return start_receiver()


@pytest.fixture
def new_sender():
    """A sender with the right code, on a WebSocket of its own."""
    lines = []

    def make(receiver, data=None, **bundle_changes):
        lines.append(SocketLine(receiver.port))
        return Sender(lines[-1], receiver.code, data, **bundle_changes)

    yield make
    for line in lines:
        line.close()


@pytest.fixture
def archive(home):
    with Archive.open(home) as opened:
        yield opened
