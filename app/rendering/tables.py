"""Keeps the text of a table row that has more bars than the header, whose surplus the parser would drop."""

import re
from itertools import zip_longest

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

_BAR = re.compile(r"(?<!\\)\|")
_OUTER_BARS = re.compile(r"^\||(?<!\\)\|$")
# Answers seldom escape the bars in `a | b` or \(P(A|B)\).
_CODE_OR_MATHS = re.compile(r"`[^`]+`|\\\(.{1,500}?\\\)|\$(?![\s\d])[^$]{1,500}(?<!\s)\$(?!\d)")


def keep_whole_rows(markdown: MarkdownIt) -> None:
    markdown.core.ruler.after("block", "whole_rows", _refill_rows)


def _refill_rows(state: StateCore) -> None:
    lines = state.src.split("\n")
    start = 0
    for at, token in enumerate(state.tokens):
        if token.type == "tr_open":
            start = at
        elif (
            token.type == "tr_close"
            and state.tokens[start + 1].type == "td_open"
            and (place := state.tokens[start].map)
        ):
            _refill([cell for cell in state.tokens[start:at] if cell.type == "inline"], lines[place[0]])


def _refill(cells: list[Token], line: str) -> None:
    row = _OUTER_BARS.sub("", line.lstrip("> \t").rstrip())
    if len(_BAR.findall(row)) < len(cells):
        return
    row = _CODE_OR_MATHS.sub(lambda found: _BAR.sub(r"\\|", found[0]), row)
    # A limit of 0 would mean none.
    texts = _BAR.split(row, len(cells) - 1) if len(cells) > 1 else [row]
    for cell, text in zip_longest(cells, texts):
        cell.content = (text or "").strip().replace("\\|", "|")
