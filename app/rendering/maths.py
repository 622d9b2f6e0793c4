"""Finds TeX in Markdown, in the delimiters that the sites use, and writes it as MathML."""

import html
import re
from bisect import bisect_right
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
# Maths does not wrap, so a formula that may be wider than a phone scrolls by itself.
_MOST_UNSCROLLED_ELEMENTS = 20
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


def _mathml(tex: str, display: str) -> str:
    try:
        formula = convert_to_element(_for_converter(tex, display), display=display)
        # It passes on a command that it does not know, and drops the braces of its arguments.
        is_understood = not any(re.match(r"\\[A-Za-z]", name.text or "") for name in formula.iter("mi"))
        written = _written(formula) if is_understood else None
    except Exception:  # The converter's errors share no base class.
        written = None
    if written is None:
        written = f"<code>{html.escape(tex.strip())}</code>"
    elif display == "inline" and len(list(formula.iter())) > _MOST_UNSCROLLED_ELEMENTS:
        return f'<span class="formula inline" tabindex="0">{written}</span>'
    return f'<span class="formula" tabindex="0">{written}</span>' if display == "block" else written


def _for_converter(tex: str, display: str) -> str:
    # It would print the ampersands of `aligned`, and Chromium breaks lines only between the rows of a table.
    tex = re.sub(r"(\\(?:begin|end))\{(?:aligned|align)\}", r"\1{align*}", tex)
    tex = re.sub(r"(\\(?:begin|end))\{gather(?:ed|\*)?\}", r"\1{matrix}", tex)
    if display == "block" and "\\\\" in re.sub(r"(?s)\\begin.*\\end|\\substack.*", "", tex):
        tex = rf"\begin{{matrix}}{tex}\end{{matrix}}"
    # This is meant as a percentage, and would start a comment that hides the rest of the line.
    return re.sub(r"(?<!\\)%" if "\n" not in tex.strip() else r"(?<=\d)%", r"\\%", tex)


def _written(element: Element) -> str:
    """The converter's own writer leaves the contents of `\\text{…}` unescaped."""
    text = re.sub(r"&#x[0-9A-Fa-f]+;", lambda found: html.unescape(found[0]), element.text or "")
    if element.tag == "mtext":
        text = re.sub(r"\\([%&_$#{}])", r"\1", text)
    inside = html.escape(text)
    for at, child in enumerate(element):
        if element.tag == "mrow" and at and child.tag != "mo" and _is_function(element[at - 1]):
            inside += '<mspace width="0.167em"></mspace>'
        inside += _written(child)
    attributes = "".join(f' {name}="{html.escape(value)}"' for name, value in element.attrib.items())
    return f"<{element.tag}{attributes}>{inside}</{element.tag}>"


def _is_function(element: Element) -> bool:
    """Such as `sin`, which the converter sets flush against its argument."""
    return element.tag == "mi" and bool(re.fullmatch("[a-z]{2,}", element.text or ""))
