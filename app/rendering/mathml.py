"""Converts TeX to MathML."""

import html
import re
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element

MATHML_TAGS = {
    *("math", "mi", "mn", "mo", "mtext", "mspace", "mrow", "mstyle", "mpadded", "mphantom", "menclose", "mfrac"),
    *("msqrt", "mroot", "msub", "msup", "msubsup", "munder", "mover", "munderover", "mtable", "mtr", "mtd"),
}
MATHML_ATTRIBUTES = {
    *("display", "displaystyle", "scriptlevel", "mathvariant", "stretchy", "fence", "form", "accent", "notation"),
    *("lspace", "rspace", "minsize", "maxsize", "movablelimits", "linethickness", "columnalign", "width"),
}
# Maths does not wrap, so a formula that may be wider than a phone scrolls by itself.
_MOST_UNSCROLLED_ELEMENTS = 20


def mathml(tex: str, display: str) -> str:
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
