"""Replaces a site's markup in an answer with Markdown, whatever the markup is called. Code is never changed.

A provider says what the markup that it knows stands for. The rest becomes its readable text and is counted in a
warning. Do not pass in what the user typed. For a widget that comes as JSON, see widgets.py.
"""

import re
import textwrap
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from moorage.archive.model import Notice
from moorage.importer.providers import markdown
from moorage.importer.providers.fields import embedded, paragraphs, string
from moorage.importer.providers.markup_syntax import (
    PRIVATE_USE,
    Mark,
    Scanner,
    Token,
    may_hold_markup,
    starts_line,
    strings_in,
)
from moorage.importer.providers.widgets import readable

__all__ = ["WEB_ELEMENTS", "Mark", "clean", "holds_markup", "outside_code", "readable_text", "unknown_notice"]

# Returns the Markdown for a piece of markup, or None if the provider does not know it.
Known = Callable[[Mark], str | None]

# Outside a layout, these are the subject of the answer: HTML, SVG and MathML.
WEB_ELEMENTS = frozenset(
    """
    a abbr address area article aside audio b base bdi bdo blockquote body br button canvas caption center cite code
    col colgroup data datalist dd del details dfn dialog div dl dt em embed fieldset figcaption figure font footer
    form frame h1 h2 h3 h4 h5 h6 head header hr html i iframe img input ins kbd label legend li link main map mark
    marquee menu meta meter nav noscript object ol optgroup option output p param picture pre progress q rp rt ruby
    s samp script search section select slot small source span strong style sub summary sup table tbody td template
    textarea tfoot th thead time title tr track u ul var video wbr svg g path rect circle ellipse line polyline
    polygon text tspan defs use symbol marker mask pattern filter image stop animate lineargradient radialgradient
    clippath foreignobject math mi mn mo mrow mfrac msup msub msqrt
    """.split()  # noqa: SIM905
)
_CODE_TAGS = frozenset({"CodeBlock", "code-block", "code", "pre"})
_MAX_OPEN_ELEMENTS = 40
# A widget's text can hold markup of its own.
_MAX_PASSES = 3
_WITHOUT_PRIVATE_USE = str.maketrans("", "", PRIVATE_USE)
_INDENTATION = re.compile(r"\n[ \t]+")
_LINE_END = re.compile(r"[ \t]*+(?:\r?\n|\Z)")
_SPELLING = {"marker": "{}", "bracket": "【{}】", "block": ":::{}", "tag": "<{}>", "script": "{{{}}}"}


def clean(
    text: str,
    notices: list[Notice],
    known: Known = lambda _: None,
    *,
    own_tags: Collection[str] = (),
    is_layout: bool = False,
) -> str:
    """The text without markup. A text that holds none is returned as it is.

    `own_tags` names tags that are the site's even where they look like prose. `is_layout` says that all tags are.
    """
    if not may_hold_markup(text):
        return text
    unknown: dict[Notice, None] = {}
    cleaned = _Cleaner(text, _Rules(known, own_tags, unknown), is_layout, _MAX_PASSES).result()
    notices += unknown
    return cleaned


def holds_markup(text: str) -> bool:
    return clean(text, []) != text


def outside_code(text: str, change: Callable[[str], str]) -> str:
    """Apply `change` to the prose, leaving code and maths as they are."""
    pieces = []
    at = 0
    for token in Scanner(text):
        if token.kind == "code":
            pieces += [change(text[at : token.start]), text[token.start : token.end]]
            at = token.end
    return "".join([*pieces, change(text[at:])])


def unknown_notice(mark: Mark) -> Notice:
    return Notice("unknown-markup", _SPELLING[mark.syntax].format(mark.name))


def readable_text(mark: Mark) -> str:
    """What a reader would see of the markup's arguments and attributes. Its body is not included."""
    if mark.syntax == "script":
        script = mark.arguments[0].strip()
        literals = [text for text in strings_in(script) if _reads_as_words(text) or text == script[1:-1]]
        return readable(literals) if mark.name else " / ".join(literals)
    values = [_decoded(argument) for argument in mark.arguments]
    texts = [text for value in (*values, mark.attributes) if (text := readable(value))]
    return ("\n\n" if any("\n" in text for text in texts) else " ").join(texts)


def _decoded(argument: str) -> object:
    if not argument.startswith(("{", "[")):
        return argument
    value = embedded(argument)
    if value is not None:
        return value
    return strings_in(re.sub(r'"[\w-]++"\s*+:', "", argument)) if '"' in argument else argument.strip("{}[]")


def _reads_as_words(literal: str) -> bool:
    return "${" not in literal and (literal[:1].isupper() or " " in literal.strip() or not literal.isascii())


def _is_in_word(character: str) -> bool:
    """Scripts that are written without spaces, such as Japanese, need none around a replacement."""
    return character.isalnum() and character < "\u0e00"


@dataclass(frozen=True, slots=True)
class _Rules:
    known: Known
    own_tags: Collection[str]
    # Collects one notice for each name that `known` did not know.
    unknown: dict[Notice, None]


@dataclass(slots=True)
class _Element:
    """The output for the whole text, or for the body of a block or a tag that is still open."""

    mark: Mark | None
    is_layout: bool
    pieces: list[str] = field(default_factory=list)
    after_paragraph: bool = False

    def write(self, text: str) -> None:
        if self.after_paragraph:
            if not text.strip():
                return
            text = text.lstrip("\r\n") if text[0] in "\r\n" else text.lstrip()
            text = f"\n\n{text}" if self.pieces else text
            self.after_paragraph = False
        if text:
            self.pieces.append(text)

    def write_paragraph(self, text: str) -> None:
        while self.pieces and not self.pieces[-1].strip():
            self.pieces.pop()
        if self.pieces:
            self.pieces[-1] = self.pieces[-1].rstrip()
        self.after_paragraph = True
        self.write(text)
        self.after_paragraph = True

    def ends_in_space(self) -> bool:
        return self.after_paragraph or not self.pieces or self.pieces[-1][-1].isspace()


class _Cleaner:
    def __init__(self, text: str, rules: _Rules, is_layout: bool, passes: int) -> None:
        self._text = text
        self._rules = rules
        self._passes = passes
        self._scanner = Scanner(text)
        self._open = [_Element(None, is_layout)]
        # The text before this position has been written or replaced.
        self._done = 0
        self._last_tag_end = -1

    def result(self) -> str:
        for token in self._scanner:
            self._read(token)
            self._scanner.in_layout = len(self._open) > 1 and self._open[-1].is_layout
        self._write_prose(len(self._text))
        while len(self._open) > 1:
            self._close(len(self._text))
        return "".join(self._open[0].pieces)

    def _read(self, token: Token) -> None:
        mark = token.mark
        if token.kind == "code":
            if self._scanner.in_layout:
                self._write_code(token)
        elif token.kind == "comment" and len(self._open) == 1:
            # Outside a component, it is JSX that the answer talks about.
            self._scanner.at = token.start + 1
        elif mark is None:
            self._write_prose(token.start)
            self._done = token.end
        elif token.kind == "close":
            self._read_closing(mark, token)
        elif mark.syntax == "tag" and not self._is_component(mark, token):
            self._scanner.at = token.start + 1
        elif token.kind == "whole" or len(self._open) > _MAX_OPEN_ELEMENTS:
            self._replace(mark, token.end)
        elif mark.syntax == "tag" and mark.name in _CODE_TAGS:
            self._read_code_tag(mark, token.end)
        else:
            self._write_prose(token.start)
            self._done = token.end
            self._open.append(_Element(mark, self._lays_out(mark)))

    def _lays_out(self, mark: Mark) -> bool:
        """Tags in lower case arrange other tags. The site's own capitalised tags enclose ordinary Markdown."""
        if mark.syntax != "tag":
            return False
        return mark.name.islower() or (self._open[-1].is_layout and mark.name not in self._rules.own_tags)

    def _is_component(self, tag: Mark, token: Token) -> bool:
        """Tells a site's tag from generics, placeholders, and the HTML or XML that an answer talks about."""
        has_values = any(value is not True for value in tag.attributes.values())
        is_paired = token.kind == "open" and self._scanner.last_closing_tag.get(tag.name, -1) > token.start
        is_first = starts_line(self._text, token.start)
        # An element that is never closed can only be markup if the answer was cut off inside it.
        if token.kind == "open" and not is_paired and not (has_values and is_first):
            return False
        if self._open[-1].is_layout or tag.name in self._rules.own_tags or (is_first and "={" in tag.source):
            return True
        is_capitalised = tag.name[0].isupper() and not tag.name.isupper()
        if (tag.name.lower() in WEB_ELEMENTS and not is_capitalised) or any(
            ":" in key or key == "xmlns" for key in tag.attributes
        ):
            return False
        return has_values or ((is_capitalised or ":" in tag.name) and (is_paired or is_first))

    def _read_closing(self, closing: Mark, token: Token) -> None:
        for depth in range(len(self._open) - 1, 0, -1):
            mark = self._open[depth].mark
            if mark and mark.syntax == closing.syntax and closing.name in ("", mark.name):
                self._write_prose(token.start)
                self._done = token.end
                while len(self._open) > depth:
                    self._close(token.end)
                return
        if self._scanner.in_layout:
            self._write_prose(token.start)
            self._done = token.end

    def _close(self, end: int) -> None:
        element = self._open.pop()
        if mark := element.mark:
            body = "".join(element.pieces)
            is_indented = mark.syntax == "block" and self._text[mark.start - 1 : mark.start] == " "
            self._replace(mark._replace(body=(textwrap.dedent(body) if is_indented else body).strip()), end)

    def _read_code_tag(self, tag: Mark, start: int) -> None:
        closing = f"</{tag.name}>"
        stop = self._text.find(closing, start)
        stop = len(self._text) if stop < 0 else stop
        code = self._text[start:stop]
        if code.strip().startswith("{`") and code.strip().endswith("`}"):
            code = code.strip()[2:-2]
        is_span = tag.name == "code" and "\n" not in code and "`" not in code
        self._write_prose(tag.start)
        if is_span:
            self._open[-1].write(f"`{code}`")
        else:
            self._open[-1].write_paragraph(markdown.fenced(code, string(tag.attributes.get("language"))))
        self._done = self._scanner.at = min(stop + len(closing), len(self._text))

    def _replace(self, mark: Mark, end: int) -> None:
        text = self._text
        replacement = self._rules.known(mark)
        if replacement is None:
            replacement = self._unknown(mark, end)
        elif not mark.body:
            replacement = self._cleaned_again(replacement)
        if mark.syntax == "script" and mark.name.startswith("@"):
            self._open[-1].is_layout = True
        start, output = mark.start, self._open[-1]
        fills_line = starts_line(text, start) and _LINE_END.match(text, end)
        if "\n" in replacement or (fills_line and (mark.syntax not in ("marker", "bracket") or not replacement)):
            self._write_prose(start)
            output.write_paragraph(replacement.strip())
        elif replacement:
            self._write_prose(start)
            touches_tag = start == self._last_tag_end and mark.syntax == "tag"
            spaced = f" {replacement.lstrip()}" if touches_tag else replacement
            output.write(spaced.lstrip(" ") if output.ends_in_space() else spaced)
        else:
            if start > self._done and text[start - 1] == "(" and text.startswith(")", end):
                start, end = start - 1, end + 1
            if start > self._done and text[start - 1] == " " and not text[end : end + 1].isalnum():
                start -= 1
            self._write_prose(start)
        self._done = end
        self._last_tag_end = end if mark.syntax == "tag" else -1

    def _unknown(self, mark: Mark, end: int) -> str:
        if mark.name:
            self._rules.unknown[unknown_notice(mark)] = None
        text = self._cleaned_again(readable_text(mark))
        if "\n" in text + mark.body or (mark.syntax == "block" and mark.body) or starts_line(self._text, mark.start):
            text = paragraphs(text, mark.body)
        else:
            text = f"{text} {mark.body}".strip()
        # Its words must not run into those around it.
        before, after = self._text[mark.start - 1 : mark.start], self._text[end : end + 1]
        if not text:
            return " " if _is_in_word(before) and _is_in_word(after) else ""
        return " " * _is_in_word(before) + text + " " * _is_in_word(after)

    def _cleaned_again(self, text: str) -> str:
        if not may_hold_markup(text):
            return text
        if self._passes == 1:
            return text.translate(_WITHOUT_PRIVATE_USE)
        # Positions in this text mean nothing to the provider.
        rules = replace(self._rules, known=lambda mark: self._rules.known(mark._replace(start=-1)))
        return _Cleaner(text, rules, False, self._passes - 1).result()

    def _write_prose(self, end: int) -> None:
        if end > self._done:
            prose = self._text[self._done : end]
            self._open[-1].write(_INDENTATION.sub("\n", prose) if self._scanner.in_layout else prose)
            self._done = end

    def _write_code(self, token: Token) -> None:
        """Code in a layout loses only the indentation of the layout itself."""
        before = self._text[self._done : token.start]
        indentation = before[len(before.rstrip(" \t")) :] if starts_line(self._text, token.start) else ""
        self._write_prose(token.start)
        self._open[-1].write(self._text[token.start : token.end].replace(f"\n{indentation}", "\n"))
        self._done = token.end
