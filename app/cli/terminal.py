"""Shows a transcript on a terminal, through a pager if it is longer than the screen."""

import os
import shlex
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import click
from rich.console import Console, RenderableType
from rich.rule import Rule
from rich.segment import Segment, Segments
from rich.text import Text
from rich.theme import Theme

from moorage.cli.console import colour_choice
from moorage.cli.terminal_markdown import renderable
from moorage.cli.transcript import Piece
from moorage.core.errors import InputError
from moorage.core.sanitising import sanitise

_STYLES = {"title": "bold", "prompt": "bold cyan", "answer": "bold green", "version": "dim", "remark": "dim"}
_THEME = Theme({"markdown.code": "cyan"})


def show_on_terminal(pieces: Iterable[Piece], *, paged: bool) -> None:
    console = Console(theme=_THEME, highlight=False, markup=False, emoji=False)
    # Rendered as they are asked for, so that a long chat opens at once.
    lines = (line for piece in pieces for line in _lines(console, piece))
    first_screen = list(islice(lines, console.height))
    if paged and len(first_screen) == console.height:
        _check_pager()
        click.echo_via_pager(chain(first_screen, lines), color=colour_choice())
    else:
        for line in chain(first_screen, lines):
            click.echo(line, nl=False, color=colour_choice())


def _check_pager() -> None:
    try:
        shlex.split(os.environ.get("PAGER", ""))
    except ValueError as error:
        raise InputError("show.bad-pager", f"PAGER is no command ({error}). Correct it, or pass --no-pager.") from None


def _lines(console: Console, piece: Piece) -> Iterator[str]:
    shown: RenderableType
    if piece.kind == "markdown":
        shown = renderable(piece.text, console.width)
    else:
        shown = Text(piece.text, style=_STYLES[piece.kind])
        if piece.kind in ("prompt", "answer", "version"):
            yield "\n"
            shown = Rule(shown, align="left", style="dim")
    # Parsing turns entities such as `&#x202e;` into characters, so the text is made inert once more.
    segments = [Segment(sanitise(segment.text), segment.style) for segment in console.render(shown)]
    with console.capture() as captured:
        console.print(Segments(segments), end="", crop=False)
    yield from (f"{line.rstrip(' ')}\n" for line in captured.get().removesuffix("\n").split("\n"))
