"""What the shell offers for conversations and filters. Completing reads an archive, and never creates one."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

import click
from click.shell_completion import CompletionItem

from moorage.core.errors import MoorageError
from moorage.core.home import Home
from moorage.core.sanitising import one_line

if TYPE_CHECKING:
    from moorage.api.archive import Archive

Completer = Callable[[click.Context, click.Parameter, str], list[CompletionItem]]
_TITLE_WIDTH = 60


def complete_conversation(context: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    def titles(archive: "Archive") -> dict[str, str]:
        return {c["conversationId"]: c["title"] or "(untitled)" for c in archive.conversations()["conversations"]}

    return _offers(context, typed, titles)


def filter_completer(kind: Literal["accounts", "projects", "models"]) -> Completer:
    return lambda context, _, typed: _offers(
        context, typed, lambda archive: dict.fromkeys(archive.filter_values()[kind], "")
    )


def _offers(context: click.Context, typed: str, read: Callable[["Archive"], dict[str, str]]) -> list[CompletionItem]:
    from moorage.api.archive import Archive

    home = Home(context.meta.get("moorage.home"))
    described: dict[str, str] = {}
    # A message would land in the middle of the line being typed. The command itself will give it.
    with suppress(MoorageError, OSError):
        if home.database.exists():
            with Archive.open(home.root) as archive:
                described = read(archive)
    return [
        CompletionItem(value, help=one_line(description, _TITLE_WIDTH))
        for value, description in described.items()
        if value.startswith(typed) and value.isprintable()
    ]
