"""Gets an answer as Markdown: from the site's own Copy button, or else from its HTML."""

import re
from importlib import import_module
from typing import NamedTuple

from moorage.sessions.browser.page import Page, wait_for
from moorage.sessions.browser.view import Anchor

_SECONDS_FOR_COPY = 1.5
# A copy that is shorter than this holds only part of the answer, such as one code block.
_MIN_SHARE_COPIED = 0.7
_STATUS_LINES = re.compile(r"\AThought for [\dhms ]+\n+|\n+Answer now\Z")


class Captured(NamedTuple):
    markdown: str
    by_copy_button: bool


def capture(page: Page, anchor: Anchor) -> Captured:
    converted = markdown_of(page.do("answerHtml", anchor) or "")
    if page.do("startCopy", anchor):
        copied = wait_for(lambda: page.do("copied"), _SECONDS_FOR_COPY)
        page.do("endCopy")
        if copied and _letters(copied) >= _MIN_SHARE_COPIED * _letters(re.sub(r"\]\([^)]*\)", "", converted)):
            return Captured(copied, True)
    return Captured(converted, False)


def load_converter() -> None:
    import_module("markdownify")


def markdown_of(html: str) -> str:
    from bs4 import BeautifulSoup, Tag
    from markdownify import MarkdownConverter

    def language(block: Tag) -> str:
        return "".join(re.findall(r"language-([\w+#-]+)", str(block.code.get("class") if block.code else ""))[:1])

    soup = BeautifulSoup(html, "html.parser")
    for formula in soup.select(".katex"):
        if source := formula.select_one("annotation"):
            fence = "$$" if formula.find_parent(class_="katex-display") else "$"
            formula.replace_with(f"{fence}{source.get_text()}{fence}")
    for block in soup.select("pre"):
        # A code block's header, with its language and its button, is inside the <pre>.
        if code := block.code:
            block.clear()
            block.append(code)
    for control in soup.select("button, svg"):
        control.decompose()
    converter = MarkdownConverter(
        heading_style="ATX",
        bullets="-",
        escape_underscores=False,
        escape_asterisks=False,
        code_language_callback=language,
    )
    return _STATUS_LINES.sub("", converter.convert_soup(soup).strip())


def _letters(text: str) -> int:
    return sum(map(str.isalnum, text))
