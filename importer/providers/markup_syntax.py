"""Finds the pieces of markup in an answer, and the code and maths that must be left alone, in linear time."""

import html
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from moorage.importer.providers.fields import JsonObject, embedded

Syntax = Literal["marker", "bracket", "block", "tag", "script"]


class Mark(NamedTuple):
    """One piece of markup.

    marker   U+E200 name U+E202 argument U+E201
    bracket  【3†source】 or 【{"name": …}】
    block    :::name{key="value"} … :::, and the forms without a body, ::name{…} and :name[label]{…}
    tag      <Name key="value"/> or <name key={value}>…</name>
    script   {@body …}, {#each …} or, between tags, {value}
    """

    syntax: Syntax
    name: str
    # As it was written. For a block or a tag this is the opening only.
    source: str
    start: int
    arguments: tuple[str, ...]
    attributes: JsonObject
    # What a block or a tag encloses, with its own markup already replaced.
    body: str = ""


class Token(NamedTuple):
    kind: Literal["code", "comment", "whole", "open", "close"]
    start: int
    end: int
    mark: Mark | None = None


PRIVATE_USE = "\ue200\ue201\ue202\ue203\ue204\ue205\ue206"
# In 2025, ChatGPT ended a paragraph with this character where it showed the sources of the paragraph.
CITATION_POINT = "\ue206"
# Every branch starts with a fixed character, which lets the engine skip plain text quickly.
_NEXT = re.compile(r"`|~~~|\\|\$\$|\n\n(?= {4}|\t)|<|:|\{|【|&#8203;|\u200b[【:]|" + "|".join(PRIVATE_USE))
_BEFORE_FENCE = re.compile(r"(?:\A|\n)[ \t>]*+(?:(?:[-*+]|\d+[.)]) +)?\Z")
_FENCE = re.compile(r"(`{3,}+)[^`\n]*+$|(~{3,}+)", re.MULTILINE)
_FENCE_END = re.compile(r"\n[ \t>]*+(`{3,}+|~{3,}+)(?=[ \t\r]*+(?:\n|\Z|\ue200|【|<))")
_CODE_SPAN = re.compile(r"(`{1,5}+)(?!`)[^\n]*?(?<!`)\1(?!`)|`+")
_INDENTED_CODE = re.compile(r"(?:\n++(?: {4}|\t)[^\n]*+)++")
_LINE_START = re.compile(r"^(?:([-*+] |\d{1,9}[.)] )|\S)", re.MULTILINE)
_MATHS_OR_ESCAPE = re.compile(
    r"\\\((?:[^\\\ue200-\ue206【]|\\[^()\ue200-\ue206])*+\\\)|\\\[(?:[^\\\ue200-\ue206【]|\\[^][\ue200-\ue206])*+\\\]"
    r"|\$\$[^$\ue200-\ue206【]*+\$\$|\\[\\`<{:]"
)
# The second form is a marker that was cut off while it was being written.
_MARKER = re.compile(
    r"\ue200([\w.:-]*+)((?:\ue202[^\ue200\ue201]*+)?)\ue201"
    r"|\ue200([a-z_]*+)((?:\ue202(?:[{\[][^\n\ue200]*+|\w*+))*+)"
)
_BRACKET = re.compile(r"(?:\u200b|&#8203;`*+)?【([^【】\n]*+)】(?:`*+&#8203;|\u200b)?")
# Japanese and Chinese prose uses the same brackets, so only these contents count as markup.
_BRACKET_CONTENT = re.compile(
    r"(?P<cited>(?:F:[^†]++|[\w:.-]++)†.*|turn\d+[a-z_]+\d+.*)|(?P<json>\{\s*+\"(?P<key>[^\"]*+)\".*)"
    r"|(?P<name>[a-z][\w-]*+)(?:\||(?=\{)|:(?!//)(?=[!-~][ -~]*+\Z))(?P<rest>.*)",
    re.ASCII,
)
_BLOCK_LINE = re.compile(r":{3,}+[ \t]*+(?:([A-Za-z][\w-]*+)(?:\[([^][\n]*+)\])?|(?=\r?\n|\Z|\ue200))")
_DIRECTIVE = re.compile(
    r"(?:\u200b|&#8203;)?(?:(?<![\w:])::([A-Za-z][\w-]*+)|(?<!:)::?([A-Za-z][\w-]*+)\[([^][\n]*+)\])(?=\{[\w-]++=)"
)
_REST_OF_LINE = re.compile(r"[^\n]*+")
_TAG_NAME = re.compile(r"<([A-Za-z][\w:.-]*+)(?=[\s/>])")
_CLOSING_TAG = re.compile(r"</([A-Za-z][\w:.-]*+)>")
_TAG_END = re.compile(r"\s*+(/?)>")
_BRACE_END = re.compile(r"\s*+\}(?:\u200b|&#8203;)?")
_ATTRIBUTE = re.compile(
    r"""[\s,]*+([A-Za-z_][\w:.-]*+)(?:=(?:"((?:[^"\\]|\\.)*+)"|'([^']*+)'|(?=(\{))|((?:[^\s"'<>{}/]|/(?!>))++)))?"""
)
# Its asterisks are escaped where the Markdown was made from HTML.
COMMENT = re.compile(r"\{/\\?\*[^{}]*+(?<=\*/)\}")
_STATEMENT = re.compile(r"\{([@#:/][a-z]++)(?=[\s}])")
_STRING = r""""(?:[^"\\\n]|\\.)*+"?|(?<!\w)'(?:[^'\\\n]|\\.)*+'?|`(?:[^`\\]|\\.)*+`?"""
_STRINGS = re.compile(_STRING)
_BRACES = re.compile(rf"[{{}}]|{_STRING}")
_LOOK_BACK = 80


def may_hold_markup(text: str) -> bool:
    """A quick test that most answers fail. One pattern for all of this would take ten times as long."""
    if not text.isascii() and any(character in text for character in f"{PRIVATE_USE}【"):
        return True
    if "<" in text and ("</" in text or "/>" in text or '="' in text):
        return True
    return "::" in text or ("{" in text and ("{@" in text or "]{" in text))


def starts_line(text: str, at: int) -> bool:
    before = text[max(0, at - _LOOK_BACK) : at].rstrip(" \t")
    return before.endswith("\n") or (not before and at <= _LOOK_BACK)


def open_fence(text: str) -> str:
    """The first line of the code block in which the text ends, with its line break, or an empty string."""
    extended = f"{text}\n."
    last = next((token for token in Scanner(extended) if token.kind == "code" and token.end == len(extended)), None)
    return extended[last.start : extended.index("\n", last.start) + 1] if last else ""


def strings_in(script: str) -> list[str]:
    """The string literals in a piece of JavaScript, or in JSON that is broken."""
    texts = []
    for literal in _STRINGS.findall(script):
        decoded = embedded(literal) if literal[0] == '"' and "\\" in literal else None
        texts.append(decoded if isinstance(decoded, str) else literal.strip(literal[0]))
    return texts


class Scanner:
    """Yields everything that has the form of markup. The caller decides whether a tag is markup or prose."""

    def __init__(self, text: str) -> None:
        # The caller moves this back to reject a token, or forward to skip text.
        self.at = 0
        # The caller sets this between layout tags, where indentation means nesting and braces hold script.
        self.in_layout = False
        self._has_script = any(sign in text for sign in ("{@", "{#", "={"))
        self.last_closing_tag = {found[1]: found.start() for found in _CLOSING_TAG.finditer(text)}
        self._text = text
        # Tags that turn out to be prose are read again from the inside, and this keeps the total linear.
        self._characters_left = 8 * len(text)
        self._in_list = False
        self._lists_checked_to = 0

    def __iter__(self) -> Iterator[Token]:
        while found := _NEXT.search(self._text, self.at):
            token = self._token(found[0][0], found.start())
            self.at = token.end if token else found.end()
            if token:
                yield token

    def _token(self, character: str, start: int) -> Token | None:
        if character in "`~":
            return self._code(start)
        if character in "\\$":
            found = _MATHS_OR_ESCAPE.match(self._text, start)
            return Token("code", start, found.end()) if found else None
        if character in PRIVATE_USE:
            return self._marker(start)
        if character == "\n":
            return self._indented_code(start)
        if character == "<":
            return self._tag(start)
        if character == "{":
            return self._script(start)
        return self._bracket(start) or self._block(start)

    def _code(self, start: int) -> Token | None:
        text = self._text
        may_be_fence = text.startswith(("```", "~~~"), start) and _BEFORE_FENCE.search(
            text, max(0, start - _LOOK_BACK), start
        )
        if may_be_fence and (opening := _FENCE.match(text, start)):
            fence = opening[1] or opening[2]
            ends = (end.end() for end in _FENCE_END.finditer(text, start) if end[1].startswith(fence))
            return Token("code", start, next(ends, len(text)))
        span = _CODE_SPAN.match(text, start)
        return Token("code", start, span.end()) if span else None

    def _indented_code(self, start: int) -> Token | None:
        if lines := _LINE_START.findall(self._text, self._lists_checked_to, start):
            self._in_list = bool(lines[-1])
        self._lists_checked_to = start
        found = None if self._in_list or self.in_layout else _INDENTED_CODE.match(self._text, start)
        return Token("code", start, found.end()) if found else None

    def _marker(self, start: int) -> Token:
        found = _MARKER.match(self._text, start)
        if self._text[start] == CITATION_POINT:
            return self._whole("marker", "", start, start + 1, ())
        if not found:
            # U+E203 and U+E204 enclose prose, which stays.
            return Token("whole", start, start + 1)
        arguments = tuple((found[2] or found[4] or "").split("\ue202")[1:])
        return self._whole("marker", found[1] or found[3] or "", start, found.end(), arguments)

    def _bracket(self, start: int) -> Token | None:
        found = _BRACKET.match(self._text, start)
        content = found and _BRACKET_CONTENT.fullmatch(found[1])
        if not found or not content:
            return None
        if content["cited"]:
            return self._whole("bracket", "†", start, found.end(), tuple(content["cited"].split("†")))
        if content["json"]:
            return self._whole("bracket", content["key"], start, found.end(), (content["json"],))
        rest = content["rest"]
        arguments = (rest,) if rest.startswith(("{", "[")) else tuple(rest.split("|"))
        return self._whole("bracket", content["name"], start, found.end(), arguments)

    def _block(self, start: int) -> Token | None:
        text = self._text
        if text.startswith(":::", start) and starts_line(text, start) and (line := _BLOCK_LINE.match(text, start)):
            if not line[1]:
                return Token("close", start, line.end(), Mark("block", "", line[0], start, (), {}))
            attributes, end = self._braced_attributes(line.end()) or ({}, line.end())
            rest = _REST_OF_LINE.match(text, end)
            end = rest.end() if rest else end
            labels = tuple(label.strip() for label in (line[2], rest and rest[0]) if label and label.strip())
            return Token("open", start, end, Mark("block", line[1], text[start:end], start, labels, attributes))
        found = _DIRECTIVE.match(text, start)
        if not found or not (braced := self._braced_attributes(found.end())):
            return None
        attributes, end = braced
        labels = (found[3],) if found[3] else ()
        return Token(
            "whole", start, end, Mark("block", found[1] or found[2], text[start:end], start, labels, attributes)
        )

    def _tag(self, start: int) -> Token | None:
        text = self._text
        if closing := _CLOSING_TAG.match(text, start):
            return Token("close", start, closing.end(), Mark("tag", closing[1], closing[0], start, (), {}))
        if not (name := _TAG_NAME.match(text, start)):
            return None
        attributes, at = self._attributes(name.end())
        if not (end := _TAG_END.match(text, at)):
            return None
        mark = Mark("tag", name[1], text[start : end.end()], start, (), attributes)
        return Token("whole" if end[1] else "open", start, end.end(), mark)

    def _script(self, start: int) -> Token | None:
        if comment := COMMENT.match(self._text, start):
            return Token("comment", start, comment.end())
        statement = _STATEMENT.match(self._text, start)
        name = statement[1] if statement else ""
        # `{@link Name}` and its kin are documentation comments, which an answer may talk about.
        stands_alone = name.startswith("@") and starts_line(self._text, start)
        if not ((self.in_layout and self._has_script) or stands_alone) or (end := self._closing_brace(start)) is None:
            return None
        return self._whole("script", name, start, end, (self._text[start + 1 + len(name) : end - 1],))

    def _whole(self, syntax: Syntax, name: str, start: int, end: int, arguments: tuple[str, ...]) -> Token:
        return Token("whole", start, end, Mark(syntax, name, self._text[start:end], start, arguments, {}))

    def _braced_attributes(self, start: int) -> tuple[JsonObject, int] | None:
        if not self._text.startswith("{", start):
            return None
        attributes, at = self._attributes(start + 1)
        end = _BRACE_END.match(self._text, at)
        return (attributes, end.end()) if end else None

    def _attributes(self, at: int) -> tuple[JsonObject, int]:
        """An attribute without a value is True. Script that is not JSON becomes the list of its strings."""
        attributes: JsonObject = {}
        while self._characters_left > 0 and (found := _ATTRIBUTE.match(self._text, at)):
            key, double_quoted, single_quoted, brace, bare = found.groups()
            self._characters_left -= found.end() - at
            at = found.end()
            if brace:
                if (end := self._closing_brace(at)) is None:
                    break
                script, at = self._text[at + 1 : end - 1], end
                value = embedded(script)
                attributes[key] = strings_in(script) if value is None else value
            elif found.lastindex == 1:
                attributes[key] = True
            else:
                attributes[key] = html.unescape((double_quoted or single_quoted or bare or "").replace('\\"', '"'))
        return attributes, at

    def _closing_brace(self, start: int) -> int | None:
        depth = 0
        limit = min(len(self._text), start + max(0, self._characters_left))
        for found in _BRACES.finditer(self._text, start, limit):
            depth += (found[0] == "{") - (found[0] == "}")
            if depth == 0:
                self._characters_left -= found.end() - start
                return found.end()
        self._characters_left -= limit - start
        return None
