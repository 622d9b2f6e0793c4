"""`serve` in a real terminal."""

import os
import re
import subprocess
import threading
from contextlib import suppress

import pytest

from moorage import Archive
from support.commands import PATIENCE, wait_until
from support.receivers import Panel
from support.sender import BrowserKey, new_id

pytest_plugins = ["support.receiver_fixtures"]
pty = pytest.importorskip("pty", reason="Windows has no pseudo-terminals")
termios = pytest.importorskip("termios")


class Terminal:
    def __init__(self, moorage):
        import fcntl

        self._keyboard, device = pty.openpty()
        self.process = subprocess.Popen(
            moorage.command("serve", "--port", 0),
            stdin=device,
            stdout=device,
            stderr=device,
            start_new_session=True,
            # As the process's own terminal, it turns Ctrl-C into a signal.
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(device)
        self._received, self._seen = b"", 0
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        self.port = int(self.expect(r"Receiver address: +http://127.0.0.1:(\d+)\r")[1])
        self.code = self.expect(r"Pairing code: +(\d{6})")[1]
        self.panel_url = self.expect(r"Panel: +(\S+)\r")[1]

    @property
    def screen(self):
        """All that it printed, less its own bold type."""
        return re.sub("\x1b\\[[01]m", "", self._received.decode(errors="replace"))

    def expect(self, pattern):
        try:
            found = wait_until(lambda: re.compile(pattern).search(self.screen, self._seen), pattern)
        except AssertionError as error:
            error.add_note(self.screen)
            raise
        self._seen = found.end()
        return found

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    def answer(self, question, line):
        self.expect(re.escape(question))
        self.type(f"{line}\n")

    def close(self):
        self.process.kill()
        self.process.wait()
        self._reader.join()
        os.close(self._keyboard)

    def _read(self):
        with suppress(OSError):
            while data := os.read(self._keyboard, 4096):
                self._received += data


@pytest.fixture
def terminal(moorage):
    terminal = Terminal(moorage)
    yield terminal
    terminal.close()
    assert "Traceback" not in terminal.screen


def test_the_user_accepts_with_a_label_the_run_and_the_browser(terminal, new_sender, home):
    run = {"id": new_id(), "userId": "u", "workspaceId": "w"}
    sender = new_sender(terminal, extraction=run)
    BrowserKey().introduce(sender.line, terminal.port)
    sender.offer()
    terminal.expect("1 ChatGPT conversation")
    question = f"Accept {sender.id[:8]}? [y/n] "
    terminal.answer(question, "")
    terminal.answer(question, "y")
    terminal.answer("Account label [personal]: ", "x" * 101)
    terminal.expect("1 to 100 printable characters")
    terminal.answer("Account label [personal]: ", "work")
    terminal.answer("And the rest of this run? [Y/n] ", "")
    terminal.answer("Remember this browser? [y/N] ", "y")
    sender.expect("accepted", paired=True)
    sender.finish()
    terminal.expect("Import complete: 1 conversation found: 1 new")
    with Archive.open(home) as archive:
        assert archive.conversations(account="work")["total"] == 1

    new_sender(terminal, extraction={**run, "id": new_id()}).offer()
    terminal.answer("? [y/n] ", "y")
    terminal.answer("Account label [work]: ", "play")
    terminal.answer("labelled 'work' last time. Use 'play' anyway? [y/N] ", "")
    terminal.expect(re.escape("Account label [work]: "))

    terminal.type("\x03")
    assert terminal.process.wait(PATIENCE) == 0
    terminal.expect("Stopped. Unfinished transfers continue")


def test_the_offer_names_the_account_and_can_be_accepted_always(terminal, new_sender):
    run = {"id": new_id(), "userId": "u", "workspaceId": "w", "email": "ann@example.com", "workspaceName": "Acme Inc"}
    sender = new_sender(terminal, extraction=run)
    BrowserKey().introduce(sender.line, terminal.port)
    sender.offer()
    terminal.expect("Account: ann@example.com, workspace Acme Inc")
    terminal.expect("--account 'Acme Inc'")
    terminal.answer("? [y/n] ", "always")
    terminal.answer("Account label [Acme Inc]: ", "")
    sender.expect("accepted", paired=True, alwaysAccept=True)


def test_the_prompt_takes_no_earlier_keys_and_yields_to_other_answers(terminal, new_sender):
    terminal.type("y\nearly\n")
    terminal.expect("early")
    first = new_sender(terminal).expect_silence().offer()
    terminal.expect(f"Accept {first.id[:8]}")
    second = new_sender(terminal).offer()
    # The new offer must not look like what the open question is about.
    terminal.expect(f"\nOffer {second.id}")
    terminal.answer(f"\nAccept {first.id[:8]}? [y/n] ", "n")
    first.expect("rejected", code="declined")

    terminal.expect(f"Accept {second.id[:8]}")
    Panel(terminal).accept(second, "panel")
    terminal.expect(f"\nReceiving {second.id[:8]} for the account 'panel'")

    third = new_sender(terminal).offer()
    terminal.expect(f"Accept {third.id[:8]}")
    terminal.type("\x04")
    terminal.expect("Answer offers in the panel")
    Panel(terminal).accept(third)
    third.expect("accepted")


def test_what_a_sender_wrote_cannot_steer_the_terminal(terminal, new_sender, moorage):
    hostile = "\x1b]0;title\x07\x9b2J\u202e\r\nPairing code: 000000"
    sender = new_sender(
        terminal,
        extractor={"name": hostile, "version": "1", "source": "page_extraction"},
        sourceUrl=hostile,
        file={"name": "harmless\u202enosj.exe"},
    ).offer()
    terminal.expect("Accept ")
    outputs = [moorage.run("offers", "list", *flags).stdout for flags in ((), ("--json",))]
    sender.say("cancel", reason=hostile)
    terminal.expect("cancelled the transfer.*\n")
    for output in (terminal.screen, *outputs):
        assert "title" in output
        assert not re.search("[\x1b\x07\x9b\u202e]|\nPairing code: 000000", output)
