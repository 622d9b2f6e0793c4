"""Parser rules for the places where chat text departs from standard Markdown."""

import re
from itertools import zip_longest

from linkify_it import LinkifyIt  # type: ignore[import-untyped]
from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline, emphasis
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


_EAST_ASIAN = re.compile("[\u2e80-\u9fff\uac00-\ud7af\uff00-\uffef]")
# Up to a space, a full stop, a comma, a bracket or the like.
_ADDRESS = re.compile("[^\\s\u3001\u3002\u3008-\u3011\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f]*")


class AddressFinder(LinkifyIt):  # type: ignore[misc]
    def match_at_start(self, text: str) -> object:
        address = _ADDRESS.match(text)
        return address and super().match_at_start(address[0])


def allow_unspaced_emphasis(markdown: MarkdownIt) -> None:
    markdown.inline.ruler.at("emphasis", _emphasis)


def _emphasis(state: StateInline, silent: bool) -> bool:
    start = state.pos
    if not emphasis.tokenize(state, silent):
        return False
    before, after = state.src[max(0, start - 1) : start], state.src[state.pos : state.pos + 1]
    if state.src[start : state.pos] == "**" and _EAST_ASIAN.search(before + after):
        for delimiter in state.delimiters[-2:]:
            delimiter.open, delimiter.close = bool(after.strip()), bool(before.strip())
    return True
