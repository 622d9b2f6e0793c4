"""Renders a chat's Markdown with rich, such that all of its text shows."""

import re
from typing import ClassVar

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, MarkdownElement, TableElement
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from moorage.exports.inert_markdown import BRACKETED_MATHS

_MATHS = re.compile(BRACKETED_MATHS)
# Deeper than this, indentation leaves no room for the text.
_DEEPEST = 12


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        # The terminal's own colours suit a light background as well as a dark one.
        yield Syntax(
            self.text.plain.rstrip(), self.lexer_name, theme="ansi_light", word_wrap=True, padding=(0, 0, 0, 2)
        )


class _Table(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            assert isinstance(table, Table)
            for column in table.columns:
                column.overflow = "fold"
            yield table


class _ChatMarkdown(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = {
        **Markdown.elements,
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
        "table_open": _Table,
    }


def _keep_maths(state: StateInline, silent: bool) -> bool:
    """Markdown would take TeX's backslashes for escapes, and its underscores for emphasis."""
    found = _MATHS.match(state.src, state.pos, state.posMax)
    if found and not silent:
        state.push("text", "", 0).content = found[0]
    state.pos = found.end() if found else state.pos
    return found is not None


# With HTML on, rich would leave tags out. With it off, they are text.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_PARSER.inline.ruler.before("escape", "maths", _keep_maths)


def renderable(text: str, width: int) -> RenderableType:
    tokens = _PARSER.parse(text)
    if any(token.level > _DEEPEST for token in tokens) or _most_columns(tokens) * 5 > width:
        return Text(text)
    for token in tokens:
        for child in token.children or ():
            if child.type == "softbreak":
                child.type = "hardbreak"
            elif child.type == "image":
                child.type, child.tag, child.children = "text", "", None
                child.content = f"[Image: {child.content}] ({child.attrs['src']})"
    markdown = _ChatMarkdown("", hyperlinks=False)
    markdown.parsed = tokens
    return markdown


def _most_columns(tokens: list[Token]) -> int:
    most = columns = 0
    for token in tokens:
        columns = 0 if token.type == "table_open" else columns + (token.type == "th_open")
        most = max(most, columns)
    return most
