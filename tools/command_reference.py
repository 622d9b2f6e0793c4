"""Writes docs/commands.md from the commands' own `--help`. With --check, fails if the page is out of date."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from moorage.cli.main import cli

PAGE = Path(__file__).resolve().parents[1] / "docs" / "commands.md"
_INTRODUCTION = """# Commands

<!-- Written by `./dev python tools/command_reference.py`. Change the help texts, not this page. -->

Every command takes `--home`, `--json` and `--help`, which are listed once, below. `--json` prints one JSON document on
stdout; progress and warnings go to stderr, and so does a failure, as
`{"ok": false, "status": "error", "error": {"errorCode", "stage", "message", "retryHint"}}`.

The exit status is 0 for done, 1 for failed, 2 for wrong usage, 3 for done in part, and 130 after Ctrl-C.
"""


def sections(command: click.Command, name: str, parent: click.Context | None) -> Iterator[str]:
    context = click.Context(command, parent, name, terminal_width=110, help_option_names=[] if parent else ["--help"])
    if parent:
        command.params = [parameter for parameter in command.params if parameter.name not in ("home", "json")]
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for child_name in command.list_commands(context):
            if (child := command.get_command(context, child_name)) and not child.hidden:
                yield from sections(child, child_name, context)


def main() -> None:
    text = "\n".join([_INTRODUCTION, *sections(cli, "moorage", None)])
    if sys.argv[1:] != ["--check"]:
        PAGE.write_text(text, "utf-8", newline="\n")
    elif PAGE.read_text("utf-8") != text:
        sys.exit(f"{PAGE.name} is out of date. Run ./dev python tools/command_reference.py")


if __name__ == "__main__":
    main()
