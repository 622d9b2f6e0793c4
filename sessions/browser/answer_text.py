"""Gets an answer as Markdown: from the site's own Copy button, or else from its HTML."""

import re
from importlib import import_module
from typing import NamedTuple

from moorage.sessions.browser.cdp import Json
from moorage.sessions.browser.page import Page, wait_for

_SECONDS_FOR_COPY = 1.5
# A shorter copy is that of a part, such as one code block.
_LEAST_SHARE_COPIED = 0.7
_PAGE_FURNITURE = re.compile(r"\AThought for [\dhms ]+\n+|\n+Answer now\Z")


class Captured(NamedTuple):
    markdown: str
    by_copy_button: bool


def capture(page: Page, anchor: Json) -> Captured:
    converted = markdown_of(page.do("answerHtml", anchor) or "")
    if page.do("startCopy", anchor):
        copied = wait_for(lambda: page.do("copied"), _SECONDS_FOR_COPY)
        page.do("endCopy")
        if copied and _letters(copied) >= _LEAST_SHARE_COPIED * _letters(re.sub(r"\]\([^)]*\)", "", converted)):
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
        # A code block's header, with its language and its button, lies inside the <pre>.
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
    return _PAGE_FURNITURE.sub("", converter.convert_soup(soup).strip())


def _letters(text: str) -> int:
    return sum(map(str.isalnum, text))
