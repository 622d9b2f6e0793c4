"""Finds the code in a prompt. Its asterisks and indentation are seldom Markdown, so the rest is shown as typed."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt

from moorage.rendering.limits import MAX_MARKDOWN_LENGTH, is_too_slow_to_parse

_PARSER = MarkdownIt("commonmark", {"html": False}).disable(["inline", "reference", "lheading"])
_LINE_END = re.compile(r"\r\n?|\n")


class Code(NamedTuple):
    text: str
    # What follows the opening fence, usually the name of a language.
    info: str


def split_at_code(prompt: str) -> Iterator[str | Code]:
    """Yield the fenced code blocks and the text around them. Text that is blank is skipped."""
    lines = _LINE_END.split(prompt)
    done = 0
    is_parsed = "```" in prompt and len(prompt) <= MAX_MARKDOWN_LENGTH and not is_too_slow_to_parse(prompt)
    for token in _PARSER.parse(prompt) if is_parsed else ():
        if token.type == "fence" and token.level == 0 and token.map:
            yield from _joined(lines[done : token.map[0]])
            yield Code(token.content, token.info)
            done = token.map[1]
    yield from _joined(lines[done:])


def _joined(lines: list[str]) -> Iterator[str]:
    text = "\n".join(lines).strip("\n")
    if text.strip():
        yield text
