"""Finds TeX in Markdown, in the delimiters that the sites use."""

import re
from bisect import bisect_right

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

_MOST_BLOCK_LINES = 200
_OPENER = re.compile(
    r"""(?P<sign>\\\[|\$\$) | (?P<environment>\\begin\{(?:align|equation|gather)\*?\})
      # Dollars at the end of a sentence are more often a price band.
      | (?P<before>.+) \\\[$""",
    re.VERBOSE,
)
# No formula reaches past the next opener of its kind, so a text full of openers is not searched again for each.
_INLINE = re.compile(
    r"""\\\( (?P<round>(?:[^\\]|\\[^()]){1,2000}+) \\\)
      # An escaped bracket looks the same, so this one needs a sign of maths.
      | \\\[ (?=\s|(?:[^\]\\^=+]|\\[^\[\]a-z^=+]){0,2000}+\\?(?:[\^=+]|(?<=\\)[a-z]))
        (?P<square>(?:[^\\]|\\[^\[\]]){1,2000}+) \\\]
      | \$\$ (?P<double>[^$`]{1,2000}) \$\$
      # Prices and shell variables have a space before the second dollar, or a word after it.
      | (?<![A-Za-z0-9$]) \$ (?![\s({] | \d[^$\\]{0,99}\ [a-z]{2,}\ )
        (?P<single>[^$`\n]{1,500}) (?<![\s\\*(/:,-]) \$ (?![A-Za-z0-9${(])
      # Where they could be either, it takes a sign of TeX.
      | (?<![A-Za-z0-9$]) \$ (?=[ ({]) (?=[^$\n]{0,500}(?:\^|\\[A-Za-z]{2}))
        (?P<padded>[^$`\n]{1,500}) \$ (?![A-Za-z0-9${(]|\ ?\d)""",
    re.VERBOSE | re.DOTALL,
)


def add_maths(markdown: MarkdownIt) -> None:
    markdown.inline.ruler.before("escape", "maths", _inline)
    markdown.block.ruler.before("lheading", "maths", _block, {"alt": ["paragraph", "blockquote"]})


def _inline(state: StateInline, silent: bool) -> bool:
    found = _INLINE.match(state.src, state.pos, state.posMax)
    if not found:
        return False
    if not silent:
        token = state.push("maths", "", 0)
        token.content = found[found.lastgroup or 0]
        token.info = "block" if found.lastgroup in ("square", "double") else "inline"
    state.pos = found.end()
    return True


def _block(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Maths over several lines, which could otherwise be taken for lists and headings."""

    def line(number: int) -> str:
        return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]].rstrip()

    opener = _OPENER.match(line(first))
    if not opener:
        return False
    environment, opening = opener["environment"] or "", line(first)[opener.end() :]
    closer = environment.replace("begin", "end") or ("$$" if opener["sign"] == "$$" else "\\]")
    if closer in opening and not environment:
        return False
    # One search of the source, since every line of a text may be an opener.
    start = state.bMarks[first] if environment else state.eMarks[first]
    closes_at = state.src.find(closer, start, state.eMarks[min(end, first + _MOST_BLOCK_LINES) - 1])
    if closes_at < 0:
        return False
    last = bisect_right(state.eMarks, closes_at)
    tex, _, after = "\n".join([opening, *map(line, range(first + 1, last + 1))]).partition(closer)
    if after and opening and closer == "$$":
        return False
    if not silent:
        _push_paragraph(state, opener["before"] or "", first)
        token = state.push("maths", "", 0)
        token.content, token.info = environment + tex + closer if environment else tex, "block"
        _push_paragraph(state, after, last)
        state.line = last + 1
    return True


def _push_paragraph(state: StateBlock, text: str, line: int) -> None:
    if text.strip():
        state.push("paragraph_open", "p", 1)
        token = state.push("inline", "", 0)
        token.content, token.map, token.children = text.strip(), [line, line + 1], []
        state.push("paragraph_close", "p", -1)
