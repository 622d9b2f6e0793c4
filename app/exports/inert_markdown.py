"""Rewrites a chat's Markdown so that it runs nothing and fetches nothing, even in a viewer that allows HTML.

This module finds the blocks of a message, and `inert_inline` rewrites the text inside them. Code is never changed.
"""

import re
from collections.abc import Iterator
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.token import Token
from pygments.lexers import get_all_lexers

from moorage.core.sanitising import sanitise
from moorage.exports.inert_inline import InlineRewriter, inert_tex
from moorage.rendering.limits import is_too_slow_to_parse
from moorage.rendering.maths import add_maths
from moorage.rendering.parser_rules import keep_whole_rows


def _block_parser() -> MarkdownIt:
    # HTML and link definitions are off, because the rewritten text contains neither.
    return MarkdownIt("commonmark", {"html": False}).disable(["inline", "reference"])


# Finds the same blocks as the panel does.
_PARSER = _block_parser().enable("table").use(add_maths).use(keep_whole_rows)
# These stand for the viewers that a note may be opened in.
_VIEWERS = (_block_parser(), _block_parser().enable("table"))
_CODE_BLOCKS = ("fence", "code_block")
# Parsing takes most of an export's time, and a text with no code, maths or table does not need it.
_NEEDS_PARSING = re.compile(r"[`$\\|\t]|~~~|    ")
# The line under a table's header, as the most lenient viewer accepts it.
_TABLE_DELIMITER = re.compile(r"(?:\|[^|\n]*+\n|^(?=[ \t>-]*+[|:]))[ \t>|:]*+-[ \t|:-]*+$", re.MULTILINE)
_CONTAINER_MARKERS = re.compile(r"(?:[ \t>]|[-+*][ \t]|\d{1,9}[.)][ \t])*+")


def inert_markdown(text: str) -> str:
    """Return `text` with its maths between dollar signs. No block is left open, so more Markdown can follow."""
    text = sanitise(text).rstrip("\n") + "\n"
    needs_parsing = _NEEDS_PARSING.search(text)
    if needs_parsing and is_too_slow_to_parse(text):
        return code_block(text, "text")
    tokens = _PARSER.parse(text) if needs_parsing else []
    result = "".join(_rewrite_blocks(text, tokens))
    code = _code_in(tokens)
    # Viewers disagree about tables and maths, and that can decide whether the lines after one are code.
    may_disagree = _TABLE_DELIMITER.search(text) or "$" in result or result.count("\n") != text.count("\n")
    # The heading stands for the next message, which an unclosed block would swallow.
    if code and may_disagree and any(_code_in(viewer.parse(f"{result}\n# Next")) != code for viewer in _VIEWERS):
        return code_block(text, "text")
    return result.rstrip("\n")


def code_block(code: str, info: str) -> str:
    code = sanitise(code).removesuffix("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{_safe_language(sanitise(info))}\n{code}\n{fence}"


def _code_in(tokens: list[Token]) -> list[str]:
    return [token.content for token in tokens if token.type in _CODE_BLOCKS]


def _rewrite_blocks(text: str, tokens: list[Token]) -> Iterator[str]:
    lines = re.findall(".*\n", text)
    inline = InlineRewriter(text)
    near_table = _lines_near_a_table(lines)

    def prose(start: int, end: int) -> str:
        # Parsers disagree on whether a line of spaces ends an empty list item, and so on whether code follows.
        source = re.sub(r"(?m)^[ \t>]++$", lambda line: line[0].rstrip(), "".join(lines[start:end]))
        return inline.rewrite(source, maybe_table=any(near_table[start:end]))

    done = 0
    for index, token in enumerate(tokens):
        if not token.map or token.map[0] < done or token.type not in (*_CODE_BLOCKS, "maths", "tr_open", "inline"):
            continue
        start, end = token.map
        yield from (prose(number, number + 1) for number in range(done, start))
        match token.type:
            case "code_block":
                yield from lines[start:end]
            case "fence":
                yield from _fence(token, lines[start:end])
            case "maths":
                yield _maths_block(token, lines[start], inline)
            case "tr_open":
                yield _table_row(tokens, index, lines[start], inline)
            case _:
                yield prose(start, end)
        done = end
    yield from (prose(number, number + 1) for number in range(done, len(lines)))


def _lines_near_a_table(lines: list[str]) -> list[bool]:
    """Tell for each line whether some viewer might read it as a table row."""
    flags = []
    for paragraph in "".join(lines).split("\n\n"):
        flags += [bool(_TABLE_DELIMITER.search(paragraph))] * (paragraph.count("\n") + 2)
    return flags


def _fence(block: Token, lines: list[str]) -> Iterator[str]:
    prefix = lines[0].partition(block.markup)[0]
    yield f"{prefix}{block.markup}{_safe_language(block.info)}\n"
    yield from lines[1:]
    if block.content.count("\n") == len(lines) - 1:
        # The answer was cut off inside this block. Left open, the block would swallow the next message.
        yield f"{_continuation(prefix)}{block.markup}\n"


def _safe_language(info: str) -> str:
    """Viewers and their plug-ins execute blocks marked `dataviewjs`, `mermaid`, `{r}`, `sh {cmd}` and more."""
    word = re.search(r"[\w+#-]+", info)
    if word is None:
        return ""
    return word[0] if word[0].lower() in _highlighted_languages() else f"text {word[0]}"


@cache
def _highlighted_languages() -> frozenset[str]:
    return frozenset(alias for _, aliases, _, _ in get_all_lexers(plugins=False) for alias in aliases)


def _maths_block(token: Token, first_line: str, inline: InlineRewriter) -> str:
    """Put each `$$` on a line of its own, with no blank line between them."""
    formula = inert_tex(token.meta["formula"].tex, "$$\n", "\n$$")
    before, after = (inline.rewrite(token.meta[side], maybe_table=True) for side in ("before", "after"))
    lines = filter(None, [before, *map(str.strip, formula.split("\n")), after])
    prefix = _container_prefix(first_line)
    return prefix + f"\n{_continuation(prefix)}".join(lines) + "\n"


def _table_row(tokens: list[Token], start: int, line: str, inline: InlineRewriter) -> str:
    """Write the row with the cells that the panel shows. A row that needs no change keeps its padding."""
    end = next(index for index in range(start, len(tokens)) if tokens[index].type == "tr_close")
    cells = [token.content for token in tokens[start:end] if token.type == "inline"]
    row = "| " + " | ".join(map(inline.rewrite_cell, cells)) + " |"
    prefix = _container_prefix(line) if tokens[start].level > 2 else ""
    if re.sub(r" *+(\|) *+|( ) *+", r"\1\2", line[len(prefix) :].strip()) == re.sub(r" ?\| ?", "|", row):
        return line
    return f"{prefix}{row}\n"


def _container_prefix(line: str) -> str:
    """Return the indentation, quote markers and list markers at the start of a line."""
    markers = _CONTAINER_MARKERS.match(line)
    return markers[0] if markers else ""


def _continuation(prefix: str) -> str:
    """Return the prefix that keeps a further line in the same quote or list item."""
    return re.sub(r"[^>\t]", " ", prefix)
