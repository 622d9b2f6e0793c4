"""Rewrites the text of a Markdown paragraph or table cell so that it runs nothing and fetches nothing.

Web links, code spans and maths are kept, because all viewers read them alike. Every other character that could start
markup is escaped, so the result is safe even where a viewer's parser differs from ours.
"""

import re
from bisect import bisect_right
from urllib.parse import quote

from moorage.core.sanitising import one_line
from moorage.rendering.limits import max_definition_length
from moorage.rendering.maths import INLINE_MATHS, escape_percentages, formula_of

_WEB = r"(?i:https?://|mailto:)"
_LINK_DEFINITION = re.compile(rf"^ {{0,3}}\[([^\[\]\n]+)\]: *({_WEB}\S+)", re.MULTILINE)
_MARKUP = re.compile(
    rf"""
    # This lookahead skips ordinary characters without trying each alternative on them.
    (?=[\\$<`\[\]!~%(:\#]) (?:
    {INLINE_MATHS}
    | (?P<kept>\\[!-;=-~] | <{_WEB}[^\s<>`\\\[\]$|]++>)
    | (?P<code>(?P<ticks>`++)(?P<span>(?:[^`]++|(?!(?P=ticks)(?!`))`++)++)(?P=ticks))
    | (?P<link>\]\((?P<url>{_WEB}(?:[^\s()]|\([^\s()]*+\))++)(?:[ ]"[^"\n]*+")?\))
    | \]\[(?P<label>[^\[\]\n`$\\]++)\]
    | (?P<image>!++\[(?=[^\[\]\n]*+\]\({_WEB}))
    | \[\[(?P<numbered>\w++)\](?=\]\()
    | (?P<line_break><br[ ]?/?>)
    | (?P<angle>\\<|<(?=\S))
    | (?P<special>`++ | ~{{3,}} | \$ | %%+ | \[\[+ | !++(?=\[) | (?<=\])[(:] | (?<!\S)\#(?=[^\s\#\d]))
    | (?P<exclamations>!++)
    )""",
    re.VERBOSE,
)
_BARE_URL = re.compile(r"(?:://|www\.)[^ \n]*+")
_LINE_BREAK = re.compile(r"\n[ \t>]*+")
# A space after each of these makes it plain text in a viewer without maths, and TeX ignores the space.
_MARKUP_IN_TEX = re.compile(r"<(?=\S)|\](?=[(:])|[!\[](?=\[)|%(?=%)|~(?=~)")
_UNSAFE_TEX = re.compile(r"\\(href|url|require|style|class|cssId|data|html|bbox|unicode|mmlToken|includegraphics)")
# URLs are escaped too, because a viewer that made a link of one would show the backslashes in it.
_PUNCTUATION = re.compile(r"[\\`*_\[\]|~$#%=&]|:(?=//)|(?<=www)\.")


class InlineRewriter:
    """Rewrites the paragraphs and cells of one message."""

    def __init__(self, message: str) -> None:
        limit = max_definition_length(message)
        # Reference links become inline links, because a definition would also apply to the note's other messages.
        self._urls = {label.casefold(): url for label, url in _LINK_DEFINITION.findall(message) if len(url) <= limit}

    def rewrite_cell(self, text: str) -> str:
        """Rewrite a table cell's content, in which the parser has already unescaped each `|`."""
        return _escape_unescaped("|", self.rewrite(text, maybe_table=True, in_cell=True))

    def rewrite(self, text: str, *, maybe_table: bool, in_cell: bool = False) -> str:
        """With `maybe_table`, a viewer might split `text` at each `|`, so code and maths must not contain one."""
        bare_urls = [url.span() for url in _BARE_URL.finditer(text)] if "`" in text else []
        formula_end = -1
        pieces, done = [], 0
        for match in _MARKUP.finditer(text):
            pieces.append(text[done : match.start()])
            done = match.end()
            if formula := formula_of(match):
                tex = _LINE_BREAK.sub(" ", formula.tex)
                delimiter = "$$" if formula.is_display else "$"
                # Without a space, the dollar signs of two adjacent formulas would run together.
                pieces.append(" " if match.start() == formula_end else "")
                pieces.append(inert_tex(_without_pipes(tex) if maybe_table else tex, delimiter, delimiter))
                formula_end = done
                # Obsidian takes a dollar sign before a digit for a price, but not one before an entity.
                if text[done : done + 1].isdecimal():
                    pieces.append(f"&#{ord(text[done])};")
                    done += 1
            elif match.lastgroup == "code":
                pieces.append(_code_span(match, bare_urls, maybe_table))
            else:
                pieces.append(self._replacement(match, in_cell))
        return "".join([*pieces, text[done:]])

    def _replacement(self, match: re.Match[str], in_cell: bool) -> str:
        part = match[match.lastgroup or 0]
        match match.lastgroup:
            case "link":
                return f"]({link_target(match['url'])})"
            case "label":
                url = self._urls.get(part.casefold())
                return f"]({link_target(url)})" if url else f"][{_escape(part)}]"
            case "image":
                return "\\!" * (part.count("!") - 1) + "[Image: "
            case "numbered":
                return f"[\\[{part}\\]"
            case "line_break":
                # Only a cell needs it. At the start of a line it would open an HTML block.
                return part if in_cell else _escape(part)
            case "angle":
                return "&lt;"
            case "special":
                return "".join(f"\\{character}" for character in part)
        return part


def inert_tex(tex: str, opener: str, closer: str) -> str:
    """Put `tex` between the delimiters in a form that Obsidian shows, or escape it if it could load something."""
    # Obsidian shows no inline formula that begins or ends with a space.
    tex = tex.strip()
    if not tex or _UNSAFE_TEX.search(tex):
        return _escape(tex)
    tex = _MARKUP_IN_TEX.sub(r"\g<0> ", _escape_unescaped("$", escape_percentages(tex)))
    # An empty group keeps the last character from combining with the closing dollar sign.
    return opener + tex + (" {}" if tex.endswith(("\\", "<")) else "") + closer


def literal(text: str) -> str:
    """Return Markdown that shows `text` exactly, on one line."""
    return _escape(one_line(text, len(text)))


def link_target(url: str) -> str:
    return quote(url, safe="/:?#@!&'*+,;=%")


def _escape(text: str) -> str:
    return _PUNCTUATION.sub(r"\\\g<0>", text).replace("<", "&lt;")


def _escape_unescaped(character: str, text: str) -> str:
    return re.sub(rf"(?s)(\\.)|{re.escape(character)}", lambda match: match[1] or f"\\{character}", text)


def _without_pipes(tex: str) -> str:
    return re.sub(r"\\.|\|", lambda match: {"\\|": "\\Vert ", "|": "\\vert "}.get(match[0], match[0]), tex)


def _code_span(match: re.Match[str], bare_urls: list[tuple[int, int]], maybe_table: bool) -> str:
    # A line break in a span shows as a space anyway, and a span on one line is a span in every viewer.
    span, content = (_LINE_BREAK.sub(" ", match[group]) for group in ("code", "span"))
    # Obsidian's Dataview plug-in would evaluate this span.
    if content.lstrip().startswith(("=", "$=")):
        return _escape(content)
    if maybe_table:
        span = _escape_unescaped("|", span)
    # A URL directly before the span would absorb its opening backtick.
    urls_before = bisect_right(bare_urls, (match.start(), 0))
    return f" {span}" if urls_before and bare_urls[urls_before - 1][1] > match.start() else span
