"""Markdown as the least careful viewer shows it: HTML allowed, and no address refused."""

import re

import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

_PLAIN_TAGS = {
    *("p", "a", "br", "hr", "em", "strong", "s", "del", "code", "pre", "blockquote", "ul", "ol", "li"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "table", "thead", "tbody", "tr", "th", "td"),
}


def markdown_it(text):
    parser = MarkdownIt("gfm-like", {"html": True})
    parser.validateLink = lambda _: True
    return BeautifulSoup(parser.render(text), "html.parser")


def github(text):
    """GitHub's parser, which shares no code with the one that the export uses."""
    cmark = pytest.importorskip("cmarkgfm.cmark")
    html = cmark.markdown_to_html_with_extensions(text, cmark.Options.CMARK_OPT_UNSAFE, ["table", "autolink"])
    return BeautifulSoup(html, "html.parser")


each_viewer = pytest.mark.parametrize("view", [markdown_it, github])


def live_parts(page):
    """The elements that could run or fetch something, apart from links to the web and to copied files."""

    def is_plain(tag):
        if tag.name == "img":
            return tag.get("src", "").startswith("attachments/")
        address = tag.get("href", "https:")
        return tag.name in _PLAIN_TAGS and re.match("https?:|mailto:|attachments/|//", address, re.IGNORECASE)

    return [tag for tag in page.find_all() if not is_plain(tag)]
