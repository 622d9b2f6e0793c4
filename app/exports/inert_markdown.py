"""Rewrites a chat's Markdown so that a viewer which allows HTML runs nothing and fetches nothing.

Code blocks pass unchanged. In prose, a few shapes that all viewers read alike are kept (web links, code spans, maths),
and every other character that could open something is escaped. So little depends on agreeing with the viewer's parser.
"""

import re
from collections.abc import Iterator
from functools import cache
from urllib.parse import quote

from markdown_it import MarkdownIt
from markdown_it.token import Token

from moorage.core.sanitising import one_line, sanitise

# With HTML and link definitions off, since the result has neither.
_WITHOUT_TABLES = MarkdownIt("commonmark", {"html": False}).disable(["inline", "reference"])
_WITH_TABLES = MarkdownIt("commonmark", {"html": False}).disable(["inline", "reference"]).enable("table")
_MAY_HOLD_CODE = re.compile(r"```|~~~|    |\t")
_TABLE_RULE = re.compile(r"(?:\|[^|\n]*+\n|^(?=[ \t>-]*+[|:]))[ \t>|:]*+-[ \t|:-]*+$", re.MULTILINE)
_WEB = r"(?i:https?://|mailto:)"
_DEFINITION = re.compile(rf"^ {{0,3}}\[([^\[\]\n]+)\]: *({_WEB}\S+)", re.MULTILINE)
_PROSE = re.compile(
    rf"""
    # Spares plain text all the cases.
    (?=[\\$<`\[\]!~%(:\#]) (?:
    \\\((?P<inline>(?:[^\\`\n]|\\[^()`\n])++)\\\)
    # Escaped brackets look the same, so this must begin with a blank or hold an operator.
    | \\\[(?=\s|[^\[\]]*?(?:[=^_+]|\\[A-Za-z]))(?P<display>(?:[^\\`]|\\[^\[\]`])++)\\\]
    | \$\$(?P<display_dollars>(?:[^\\`$]|\\[^`])++)\$\$
    | \$(?!\s)(?P<inline_dollars>(?:[^\\`$\n]|\\[^`\n])++)(?<!\s)\$(?!\d)
    | (?P<kept>\\[!-;=-~] | <{_WEB}[^\s<>`\\\[\]$|]++>)
    | (?P<code>(?P<ticks>`++)(?P<span>(?:[^`\n]++|(?!(?P=ticks)(?!`))`++)++)(?P=ticks))
    | (?P<link>\]\((?P<url>{_WEB}(?:[^\s()]|\([^\s()]*+\))++)(?:[ ]"[^"\n]*+")?\))
    | \]\[(?P<label>[^\[\]\n`]++)\]
    | (?P<image>!\[(?=[^\[\]\n]*+\]\({_WEB}))
    | \[\[(?P<numbered>\w++)\](?=\]\()
    | (?P<line_break><br[ ]?/?>)
    | (?P<angle>\\<|<(?=\S))
    | (?P<special>`++ | ~{{3,}} | \$ | %%+ | \[\[+ | !(?=!*+\[) | (?<=\])[(:] | (?<!\S)\#(?=[^\s\#\d]))
    )""",
    re.VERBOSE,
)
# TeX ignores a blank, and to a viewer without maths it makes these plain text.
_LIVE_IN_MATHS = re.compile(r"<(?=\S)|\](?=[(:])|[!\[](?=\[)|%(?=%)|~(?=~)")
_ACTIVE_TEX = re.compile(r"\\(href|url|require|style|class|cssId|data|html|bbox|unicode|mmlToken|includegraphics)")
# A viewer that took a bare address for a link would show the escapes in it.
_PUNCTUATION = re.compile(r"[\\`*_\[\]|~$#%=&]|:(?=//)|(?<=www)\.")


def inert_markdown(text: str) -> str:
    """`text` with `$` around its maths. It leaves nothing open, so more Markdown may follow a blank line."""
    text = sanitise(text).rstrip("\n") + "\n"
    blocks = _code_blocks(_WITH_TABLES, text)
    result = "".join(_pieces(text, blocks))
    if blocks and _has_table(text):
        # Viewers differ on what a table is, and that can decide whether the lines after it are code.
        code = [block.content for block in blocks]
        if any([block.content for block in _code_blocks(p, result)] != code for p in (_WITH_TABLES, _WITHOUT_TABLES)):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            return f"{fence}text\n{text}{fence}"
    return result.rstrip("\n")


def literal(text: str) -> str:
    """One line of plain text, as Markdown that shows just that."""
    return _escaped(one_line(text, len(text)))


def link_target(url: str) -> str:
    return quote(url, safe="/:?#@!&'*+,;=%")


def _escaped(text: str) -> str:
    return _PUNCTUATION.sub(r"\\\g<0>", text).replace("<", "&lt;")


def _has_table(text: str) -> bool:
    return "-" in text and _TABLE_RULE.search(text) is not None


def _code_blocks(parser: MarkdownIt, text: str) -> list[Token]:
    tokens = parser.parse(text) if _MAY_HOLD_CODE.search(text) else []
    return [token for token in tokens if token.type in ("fence", "code_block")]


def _pieces(text: str, blocks: list[Token]) -> Iterator[str]:
    lines = re.findall(".*\n", text)
    # A definition would reach into the other messages of a note, which use the same labels.
    targets = {label.casefold(): url for label, url in _DEFINITION.findall(text)}
    at = 0
    for block in blocks:
        start, end = block.map or (at, at)
        yield _prose("".join(lines[at:start]), targets)
        yield from _fence(block, lines[start:end]) if block.type == "fence" else lines[start:end]
        at = end
    yield _prose("".join(lines[at:]), targets)


def _fence(block: Token, lines: list[str]) -> Iterator[str]:
    indent = lines[0].partition(block.markup)[0]
    yield f"{indent}{block.markup}{_passive_language(block.info)}\n"
    yield from lines[1:]
    if block.content.count("\n") == len(lines) - 1:
        # An answer that was cut off would turn the next code block inside out.
        yield re.sub(r"[^>\t]", " ", indent) + block.markup + "\n"


def _passive_language(info: str) -> str:
    """Viewers and their plug-ins run blocks marked `dataviewjs`, `mermaid`, `{r}`, `sh {cmd}` and much else."""
    word = re.search(r"[\w+#-]+", info)
    if word is None:
        return ""
    return word[0] if word[0].lower() in _highlighted_languages() else f"text {word[0]}"


@cache
def _highlighted_languages() -> frozenset[str]:
    from pygments.lexers import get_all_lexers

    return frozenset(alias for _, aliases, _, _ in get_all_lexers(plugins=False) for alias in aliases)


def _prose(text: str, targets: dict[str, str]) -> str:
    # Parsers differ on whether a line of blanks ends an empty list item, and so on whether code follows.
    text = re.sub(r"(?m)^[ \t>]++$", lambda line: line[0].rstrip(), text)
    return "\n\n".join(_paragraph(paragraph, targets) for paragraph in text.split("\n\n"))


def _paragraph(text: str, targets: dict[str, str]) -> str:
    in_table = _has_table(text)

    def rewrite(found: re.Match[str]) -> str:
        part = found[found.lastgroup or 0]
        match found.lastgroup:
            case "inline" | "inline_dollars":
                return _maths(_without_bars(part).strip() if in_table else part.strip(), "$")
            case "display" | "display_dollars":
                return _maths(part, "$$")
            case "code":
                return _code_span(found, in_table)
            case "link":
                return f"]({link_target(found['url'])})"
            case "label":
                url = targets.get(part.casefold())
                return f"]({link_target(url)})" if url else f"][{_escaped(part)}]"
            case "image":
                return "[Image: "
            case "numbered":
                return f"[\\[{part}\\]"
            case "line_break":
                # At the start of a line it would open a block of HTML.
                in_row = "|" in text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
                return part if in_row else _escaped(part)
            case "angle":
                return "&lt;"
            case "special":
                return "".join(f"\\{character}" for character in part)
        return part

    return _PROSE.sub(rewrite, text)


def _maths(tex: str, dollars: str) -> str:
    if _ACTIVE_TEX.search(tex) or re.search(r"(?<!\\)\$", tex):
        return _escaped(tex)
    # The blank after a last backslash keeps it from escaping the delimiter.
    return dollars + _LIVE_IN_MATHS.sub(r"\g<0> ", tex) + " " * tex.endswith(("\\", "<")) + dollars


def _without_bars(tex: str) -> str:
    """A bar would end the cell. What starts with a digit may be a price, and its bar the cell's real end."""
    return tex if tex[0].isdigit() else tex.replace("\\|", "\\Vert ").replace("|", "\\vert ")


def _code_span(found: re.Match[str], in_table: bool) -> str:
    # Obsidian's Dataview evaluates such a span.
    if found["span"].lstrip().startswith(("=", "$=")):
        return _escaped(found["span"])
    # A bare bar would end the cell, and with it the span.
    span = re.sub(r"(?<!\\)((?:\\\\)*+)\|", r"\1\\|", found["code"]) if in_table else found["code"]
    # A bare address would take the opening backtick for its own.
    word_before = found.string[found.string.rfind(" ", 0, found.start()) + 1 : found.start()].rpartition("\n")[2]
    return f" {span}" if "://" in word_before or "www." in word_before else span
