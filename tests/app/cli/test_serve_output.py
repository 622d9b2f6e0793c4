"""A reader of `serve`'s stdout that stops reading."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import pytest

from moorage.cli.serve_output import Output
from support.commands import PATIENCE
from support.receivers import Panel

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="opens a pipe again through /proc")


def fill(pipe_end):
    descriptor = os.open(f"/proc/self/fd/{pipe_end}", os.O_WRONLY | os.O_NONBLOCK)
    with suppress(BlockingIOError):
        while True:
            os.write(descriptor, b"\n")
    os.close(descriptor)


def test_serve_answers_and_stops_with_a_full_stdout(moorage):
    command = moorage.command("serve", "--port", 0, "--json")
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as serve:
        try:
            panel = Panel(SimpleNamespace(panel_url=json.loads(serve.stdout.readline())["panelUrl"]))
            fill(serve.stdout.fileno())
            codes = [panel.call("code/replace", {})["pairingCode"] for _ in range(3)]
            assert panel.state()["pairingCode"] == codes[-1]
            serve.send_signal(signal.SIGTERM)
            assert (serve.wait(PATIENCE), serve.stderr.read()) == (0, b"")
        finally:
            serve.kill()


def test_lines_beyond_the_bound_are_dropped_with_a_word(capfd):
    output = Output(lambda dropped: f"{dropped} dropped", max_waiting=2)
    for number in range(5):
        output.print(f"line {number}")
    with output:
        pass
    assert capfd.readouterr().out == "line 0\nline 1\n3 dropped\n"
