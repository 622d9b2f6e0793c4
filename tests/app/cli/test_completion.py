import os
import shlex
import shutil
import subprocess
import sys

import pytest

from moorage import Archive
from moorage.cli.main import cli
from support.export_files import save
from support.export_records import chatgpt, node
from support.terminal import Terminal, posix_only

pytestmark = posix_only
ACCOUNT = 'work: $(touch owned), it\'s "mine"! *'


@pytest.fixture
def chats(tmp_path):
    answer = node("a", "assistant", "Hi", metadata={"model_slug": "o3"})
    records = [chatgpt("abc-1", "Hi", answer, title="Walrus\n\x1b[2J"), chatgpt("abd-2", "Hi", title="Seal")]
    with Archive() as archive:
        archive.import_paths(save(tmp_path / "a.json", records), account=ACCOUNT)


@pytest.fixture
def shell_home(tmp_path, monkeypatch):
    """`moorage` on the path, and none of the user's shell settings."""
    program = save(
        tmp_path / "bin" / "moorage", f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m moorage "$@"'.encode()
    )
    program.chmod(0o700)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    for name in ("HOME", "ZDOTDIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def offers(monkeypatch, capsys):
    """The completions that bash gets for a line."""

    def complete(line):
        words = line.split(" ")
        monkeypatch.setenv("_MOORAGE_COMPLETE", "bash_complete")
        monkeypatch.setenv("COMP_WORDS", "\n".join(words))
        monkeypatch.setenv("COMP_CWORD", str(len(words) - 1))
        with pytest.raises(SystemExit):
            cli.main([], "moorage")
        output, errors = capsys.readouterr()
        assert errors == ""
        return [offer.removeprefix("plain,") for offer in output.splitlines() if offer]

    return complete


def needs(shell):
    return pytest.mark.skipif(not shutil.which(shell), reason=f"needs {shell}")


@pytest.mark.usefixtures("chats")
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("moorage expo", ["export"]),
        ("moorage show ", ["abc-1", "abd-2"]),
        ("moorage forget abc-1 abd", ["abd-2"]),
        ("moorage export --format par", ["parquet"]),
        ("moorage export --out ", ["file,"]),
        ("moorage search --model ", ["o3"]),
        ("moorage list --project ", []),
    ],
)
def test_offers_fit_the_place_in_the_line(offers, line, expected):
    assert offers(line) == expected


def test_completing_follows_home_and_creates_no_archive(offers, chats, tmp_path):
    other = tmp_path / "other"
    assert offers(f"moorage --home {other} show ") == offers(f"moorage list --home {other} --model ") == []
    assert not other.exists()
    save(other / "archive.sqlite3", b"damaged" * 100)
    assert offers(f"moorage --home {other} show ") == []


@needs("bash")
@pytest.mark.usefixtures("chats", "shell_home")
def test_bash_inserts_a_value_as_plain_text(tmp_path):
    with Terminal(["bash", "--norc"], PS1="ready> ") as bash:
        bash.type('eval "$(moorage completion bash)"; PS1="set up"; PS1+="> "\n')
        bash.wait_for("set up> ")
        bash.type("moorage show ab\x1b?")
        bash.wait_for("abc-1 +abd-2")
        # Control-A goes to the line's start, where printf is put to show the words as the shell reads them.
        bash.type("\x15moorage list --account w\t\x01printf '<%s>\\n' \n")
        assert bash.wait_for("<(work.*)>")[1] == ACCOUNT
        # Inside quotes, this value cannot be inserted safely, so it is not offered.
        bash.type("moorage list --account \"w\t\"\x01printf '[%s]\\n' \n")
        assert bash.wait_for(r"\[(w.*)\]")[1] == "w"
    assert not (tmp_path / "owned").exists()


@needs("zsh")
@pytest.mark.usefixtures("chats", "shell_home")
def test_zsh_lists_titles_and_quotes_values():
    with Terminal(["zsh", "-f"]) as zsh:
        zsh.type('autoload compinit; compinit -uD; eval "$(moorage completion zsh)"; PS1="set up"; PS1+="> "\n')
        zsh.wait_for("set up> ")
        zsh.type("moorage show ab\t")
        zsh.wait_for("abd-2 +-- Seal")
        zsh.type("\x15moorage list --account w\t\x01printf '<%s>\\n' \n")
        assert zsh.wait_for("<(work.*)>")[1] == ACCOUNT


@needs("fish")
@pytest.mark.usefixtures("chats", "shell_home")
def test_fish_lists_titles():
    script = "moorage completion fish | source; complete -C 'moorage show abd'"
    assert subprocess.check_output(["fish", "--no-config", "-c", script], encoding="utf-8") == "abd-2\tSeal\n"


@pytest.mark.usefixtures("chats")
@pytest.mark.parametrize(("shell", "expected"), [("bash", "plain,abd-2"), ("fish", "plain,abd-2\tSeal")])
def test_a_script_saved_from_the_first_release_still_completes(moorage, monkeypatch, shell, expected):
    monkeypatch.setenv("_MOORAGE_COMPLETE", f"{shell}_complete")
    monkeypatch.setenv("COMP_LINE", "moorage show abd")
    assert moorage.run().stdout.strip() == expected
