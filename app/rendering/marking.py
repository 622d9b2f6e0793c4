"""Marks a search's matches in HTML that we have written."""

import html
import re
from bisect import bisect_right
from collections.abc import Callable, Sequence

from markupsafe import Markup, escape

Span = tuple[int, int]
Finder = Callable[[str], list[Span]]
# Maths counts as one tag, since <mark> may not stand in it.
_TAGS = re.compile(r"(<math\b.*?</math>|<(?:[^>\"]|\"[^\"]*\")*>)", re.DOTALL)
_MARKDOWN_SIGNS = re.compile(r"(?<!\w)\*\*(?=\S)|(?<=\S)\*\*(?!\w)|`+|(?<!\S)#{2,6} ")


def marked_text(text: str, spans: Sequence[Span]) -> Markup:
    """`spans` are in order, and may reach beyond the text."""
    pieces, at = [], 0
    for start, end in spans:
        start = max(start, at)
        if text[start:end]:
            pieces += [escape(text[at:start]), Markup("<mark>{}</mark>").format(text[start:end])]
            at = end
    return Markup().join([*pieces, text[at:]])


def marked_snippet(text: str, spans: Sequence[Span]) -> Markup:
    """Without the signs of bold text, headings and code, which only clutter a passage of Markdown."""
    return Markup(_MARKDOWN_SIGNS.sub("", marked_text(text, spans)))


def marked_html(page: Markup, find: Finder) -> Markup:
    """The texts between tags are searched as one, because highlighting cuts `os.path` into three."""
    parts = _TAGS.split(str(page))
    texts = [html.unescape(text) for text in parts[::2]]
    spans = find("".join(texts))
    if not spans:
        return page
    ends = [end for _, end in spans]
    offset = 0
    for number, text in enumerate(texts):
        near = spans[bisect_right(ends, offset) : bisect_right(ends, offset + len(text)) + 1]
        parts[2 * number] = marked_text(text, [(start - offset, end - offset) for start, end in near])
        offset += len(text)
    return Markup("".join(parts))
