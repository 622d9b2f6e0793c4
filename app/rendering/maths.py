"""Finds TeX in Markdown, in the delimiters that the sites use, and writes it as MathML."""

import html
import re
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

MATHML_TAGS = {
    *("math", "mi", "mn", "mo", "mtext", "mspace", "mrow", "mstyle", "mpadded", "mphantom", "menclose", "mfrac"),
    *("msqrt", "mroot", "msub", "msup", "msubsup", "munder", "mover", "munderover", "mtable", "mtr", "mtd"),
}
MATHML_ATTRIBUTES = {
    *("display", "displaystyle", "scriptlevel", "mathvariant", "stretchy", "fence", "form", "accent", "notation"),
    *("lspace", "rspace", "minsize", "maxsize", "movablelimits", "linethickness", "columnalign", "width"),
}
_MOST_BLOCK_LINES = 200
_CLOSERS = {"\\[": "\\]", "$$": "$$"}
# Lengths are bounded, so that a text full of openers is not searched to its end for each.
_INLINE = re.compile(
    r"""\\\( (?P<round>.{1,2000}?) \\\)
      # An escaped bracket looks the same, so this one needs a sign of maths.
      | \\\[ (?=\s|[^\]]{0,2000}(?:[\^=]|\\[a-z])) (?P<square>.{1,2000}?) \\\]
      | \$\$ (?P<double>[^$`]{1,2000}) \$\$
      # Prices and shell variables have a space before the second dollar, or a word after it.
      | (?<![A-Za-z0-9$]) \$ (?![\s({]) (?P<single>[^$`\n]{1,500}) (?<![\s\\*(/:,-]) \$ (?![A-Za-z0-9${(])""",
    re.VERBOSE | re.DOTALL,
)


def add_maths(markdown: MarkdownIt) -> None:
    markdown.inline.ruler.before("escape", "maths", _inline)
    markdown.block.ruler.before("fence", "maths", _block, {"alt": ["paragraph", "blockquote", "list"]})
    markdown.add_render_rule("maths", lambda _, tokens, at, *__: _mathml(tokens[at].content, tokens[at].info))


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

    closer = _CLOSERS.get(line(first)[:2])
    if not closer or closer in line(first)[2:]:
        return False
    last = next((n for n in range(first + 1, min(end, first + _MOST_BLOCK_LINES)) if closer in line(n)), None)
    if last is None or not line(last).endswith(closer):
        return False
    if not silent:
        token = state.push("maths", "", 0)
        token.content, token.info = "\n".join(map(line, range(first, last + 1)))[2:-2], "block"
        state.line = last + 1
    return True


def _mathml(tex: str, display: str) -> str:
    # The converter knows `align*`, and would print the ampersands of `aligned`.
    known = re.sub(r"(\\(?:begin|end))\{(?:aligned|align)\}", r"\1{align*}", tex)
    try:
        written = _written(convert_to_element(known, display=display))
    except Exception:  # The converter's errors share no base class.
        return f"<code>{html.escape(tex)}</code>"
    return f'<span class="formula" tabindex="0">{written}</span>' if display == "block" else written


def _written(element: Element) -> str:
    """The converter's own writer leaves the contents of `\\text{…}` unescaped."""
    text = re.sub(r"&#x[0-9A-Fa-f]+;", lambda found: html.unescape(found[0]), element.text or "")
    inside = html.escape(text) + "".join(map(_written, element))
    attributes = "".join(f' {name}="{html.escape(value)}"' for name, value in element.attrib.items())
    return f"<{element.tag}{attributes}>{inside}</{element.tag}>"
