"""Runs a program on a real pseudo-terminal."""

import os
import re
import select
import subprocess
import sys

import pytest

from support.commands import PATIENCE

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal or a shell")
# Opening it anew in a new session makes it the controlling terminal, which pagers and shells need.
_TAKE_TERMINAL = "import os, sys; os.close(os.open(os.ttyname(1), os.O_RDWR)); os.execvp(sys.argv[1], sys.argv[1:])"


class Terminal:
    """A screen of 24 lines by 80 columns. `output` is all that was written to it."""

    def __init__(self, command, *, stdin=None, **environment):
        import termios

        self._ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (24, 80))
        inherited = {k: v for k, v in os.environ.items() if k not in ("NO_COLOR", "PAGER", "LESS", "LINES", "COLUMNS")}
        self.process = subprocess.Popen(
            [sys.executable, "-Sc", _TAKE_TERMINAL, *command],
            stdin=stdin or theirs,
            stdout=theirs,
            stderr=theirs,
            env={**inherited, "TERM": "xterm", **environment},
            start_new_session=True,
        )
        os.close(theirs)
        self._written = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)

    @property
    def output(self):
        return self._written.decode(errors="replace")

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def wait_for(self, pattern):
        while not (found := re.search(pattern, without_styles(self.output))):
            assert self._read(), f"{pattern!r} is not in {self.output!r}"
        return found

    def finish(self):
        while self._read():
            pass
        return self.process.wait()

    def _read(self):
        assert select.select([self._ours], [], [], PATIENCE)[0], f"nothing follows {self.output!r}"
        try:
            block = os.read(self._ours, 65536)
        except OSError:
            return False  # Linux reports the end as an error.
        self._written += block
        return bool(block)


def on_a_terminal(command, *, stdin=subprocess.DEVNULL, **environment):
    """All that the command writes to a terminal. With `stdin=None` it reads from there too, as a pager needs."""
    with Terminal(command, stdin=stdin, **{"PAGER": "cat", **environment}) as terminal:
        terminal.finish()
        return terminal.output


def without_styles(output):
    return re.sub(r"\x1b\[[\d;]*m", "", output).replace("\r\n", "\n")
