"""Turns the HTML of an answer back into the Markdown that Gemini wrote."""

import re
import warnings
from urllib.parse import unquote

from bs4 import BeautifulSoup, Tag, UnusualUsageWarning
from markdownify import MarkdownConverter

from moorage.archive.model import Notice
from moorage.importer.providers import markdown, markup
from moorage.importer.providers.fields import paragraphs
from moorage.importer.providers.markup_syntax import COMMENT
from moorage.importer.providers.widgets import readable

# The site shows a picture from the web in its place, and Takeout has no file for it.
_PLACEHOLDER = re.compile(r"image_\w*tag_|https?://googleusercontent\.com/\w+_content/")
# Takeout has neither the passages that these cite, nor the canvases, maps and videos that the addresses stand for.
_MARKER = re.compile(r"\[cite_start\]| ?\[cite: ?[\d, -]++\]|<?https?://googleusercontent\.com/[a-z_]++/\d++>?")
_EMPHASIS = re.compile(r"\*|(?<!\w)_++|(?<!_)_++(?!\w)")
# The converter is recursive. Waiting for a RecursionError would make the text depend on the depth of the caller.
_MAX_DEPTH = 100
_SCRIPTS = {
    "sup": ("^", dict(zip("0123456789+-−=()ni", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ⁿⁱ", strict=True))),
    "sub": ("_", dict(zip("0123456789+-−=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎", strict=True))),
}


def read_answer(html: str, notices: list[Notice]) -> tuple[str, list[str]]:
    """The Markdown, and the names of the export's files that the answer shows."""
    with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
        page = BeautifulSoup(html, "html.parser")
    converter = _Converter(_components_as_articles(page, notices))
    text = page.get_text("\n") if _is_too_deep(page) else converter.convert_soup(page)
    if _MARKER.search(text):
        text = markup.outside_code(text, lambda prose: re.sub(r"\n{3,}", "\n\n", _MARKER.sub("", prose)))
    return markup.clean(text, notices).strip(), converter.pictures


def _components_as_articles(page: Tag, notices: list[Notice]) -> dict[int, str]:
    """Gemini's components, such as <Step title="…">, have words in their attributes, which the converter would drop.

    Returns those words by each element's id().
    """
    components = {}
    names = set()
    for tag in page.find_all(True):
        if (tag.name == "image" or tag.name not in markup.WEB_ELEMENTS) and (words := readable(tag.attrs)):
            components[id(tag)] = words
            names.add(tag.name)
            tag.name = "article"
    notices += (Notice("unknown-markup", f"<{name}>") for name in sorted(names))
    return components


def _is_too_deep(page: Tag) -> bool:
    level = [page]
    for _ in range(_MAX_DEPTH + 1):
        level = [child for tag in level for child in tag.contents if isinstance(child, Tag)]
    return bool(level)


class _Converter(MarkdownConverter):
    def __init__(self, components: dict[int, str]) -> None:
        super().__init__(heading_style="ATX")
        self.pictures: list[str] = []
        self._components = components
        # For each numbered list, by its id(), the number of its next item.
        self._numbers: dict[int, int] = {}

    def convert_article(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        if words := self._components.get(id(el)):
            text = paragraphs(words, markup.outside_code(text, lambda prose: COMMENT.sub("", prose)).strip())
        return f"\n\n{text.strip()}\n\n" if text.strip() else ""

    def escape(self, text: str, parent_tags: set[str]) -> str:
        """Formulas are still LaTeX in the HTML, and a backslash would change their meaning."""
        if "$" in text or "\\" in text:
            return text
        return _EMPHASIS.sub(lambda found: "".join(f"\\{sign}" for sign in found[0]), text)

    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """The library counts the earlier items again for each one, which takes quadratic time."""
        marker = "- "
        if el.parent is not None and el.parent.name == "ol":
            start = str(el.parent.get("start"))
            number = self._numbers.get(id(el.parent), int(start) if re.fullmatch("[0-9]{1,9}", start) else 1)
            self._numbers[id(el.parent)] = number + 1
            marker = f"{number}. "
        return marker + re.sub(r"\n(?=.)", "\n" + " " * len(marker), text.strip()) + "\n"

    def convert_pre(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        classes = [*el.get_attribute_list("class"), *(el.code.get_attribute_list("class") if el.code else ())]
        language = next((name.removeprefix("language-") for name in classes if name.startswith("language-")), "")
        return f"\n\n{markdown.fenced(text, language)}\n\n" if text.strip() else ""

    def convert_td(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """A bar would end the cell, even inside code."""
        span = str(el.get("colspan"))
        cell = " ".join(text.replace("|", r"\|").split())
        return f" {cell}" + " |" * (int(span) if re.fullmatch("[1-9][0-9]?", span) else 1)

    convert_th = convert_td

    def convert_sup(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Markdown has no superscripts or subscripts, and without them 10³ would read as 103."""
        sign, forms = _SCRIPTS[el.name]
        return "".join(forms[one] for one in text) if forms.keys() >= set(text) else f"{sign}({text})"

    convert_sub = convert_sup

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        source, description = str(el.get("src", "")), self.escape(str(el.get("alt", "")), parent_tags)
        if not source or _PLACEHOLDER.match(source) or source.startswith("data:"):
            return description
        if remote := markdown.citation(description, source):
            return f"!{markdown.link(remote)}"
        self.pictures.append(unquote(source))
        return description
