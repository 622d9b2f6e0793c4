"""SKILL.md names only commands and flags that exist, and the lazily loaded commands can all be found."""

import re
import subprocess
import sys
from pathlib import Path

import click
from click.shell_completion import ShellComplete

from moorage.cli.main import cli

SKILL = (Path(__file__).parents[3] / "SKILL.md").read_text(encoding="utf-8")


def flags_of(command):
    return {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}


def test_the_skill_has_front_matter():
    assert re.match(r"---\nname: moorage\ndescription: [^\n:#]{50,1024}\n---\n", SKILL)


def test_each_command_and_flag_in_the_skill_exists():
    examples = re.findall(r"(?:^|`)moorage ([a-z][^`\n]*)", SKILL, re.MULTILINE)
    assert len(examples) > 15
    known = set()
    for example in examples:
        command, words = cli, example.split()
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
            assert command, example
        assert {word for word in words if word.startswith("--")} <= flags_of(command), example
        known |= flags_of(command)
    assert set(re.findall(r"--[a-z][a-z-]*", SKILL)) <= known


def test_help_and_completion_find_the_commands(moorage):
    listed = re.findall(r"^  ([a-z][a-z-]+)  ", moorage.run("--help").stdout, re.MULTILINE)
    assert {"import", "search", "serve", "web-ai", "continue", "mcp", "doctor"} <= set(listed)
    completer = ShellComplete(cli, {}, "moorage", "_MOORAGE_COMPLETE")
    assert [item.value for item in completer.get_completions([], "")] == listed
    assert [item.value for item in completer.get_completions(["web-ai", "send"], "--noti")] == ["--notify"]


def test_listing_sessions_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "moorage", "web-ai", "sessions", "list"]
    loaded = {
        line.rpartition("|")[2].strip()
        for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "moorage.sessions.store.file" in loaded
    assert not loaded & {"moorage.archive", "moorage.cli.serve_text", "asyncio", "pydantic", "tempfile", "websockets"}
