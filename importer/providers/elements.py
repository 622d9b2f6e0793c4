"""Finds the tags in which a site wraps a document or its own notes. Their bodies are not Markdown, and stay as is."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from moorage.importer.providers.markup_syntax import Scanner, Token


class Element(NamedTuple):
    name: str
    attributes: dict[str, str]
    body: str


def split_at_elements(text: str, *names: str) -> Iterator[str | Element]:
    """The elements with these names, and the prose between them. A tag in a code block or a code span is prose."""
    opening = re.compile(rf"<({'|'.join(names)})\b([^<>]*?)(/?)>")
    done = search_from = 0
    scanner: Scanner | None = None
    token: Token | None = None
    while tag := opening.search(text, search_from):
        scanner = scanner or Scanner(text)
        while token is None or token.end <= tag.start():
            token = next(iter(scanner), Token("whole", len(text), len(text)))
        if token.kind == "code" and token.start <= tag.start():
            search_from = token.end
            continue
        closing = "" if tag[3] else f"</{tag[1]}>"
        # An answer can be cut off inside an element.
        body_end = found if (found := text.find(closing, tag.end())) >= 0 else len(text)
        yield text[done : tag.start()]
        yield Element(tag[1], dict(re.findall(r'\b([\w-]{1,40})="([^"]*)"', tag[2])), text[tag.end() : body_end])
        done = search_from = body_end + len(closing)
        if token.start < done:
            scanner.at, token = done, None
    yield text[done:]
