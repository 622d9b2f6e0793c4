"""Markdown expects spaces around emphasis and addresses. Chinese, Japanese and Korean text has none there."""

import re

from linkify_it import LinkifyIt  # type: ignore[import-untyped]
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis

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
