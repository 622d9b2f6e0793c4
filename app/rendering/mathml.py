"""Converts TeX to MathML."""

import html
import re
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element

from moorage.rendering.maths import Formula, escape_percentages

MATHML_TAGS = {
    *("math", "mi", "mn", "mo", "mtext", "mspace", "mrow", "mstyle", "mpadded", "mphantom", "menclose", "mfrac"),
    *("msqrt", "mroot", "msub", "msup", "msubsup", "munder", "mover", "munderover", "mtable", "mtr", "mtd"),
}
MATHML_ATTRIBUTES = {
    *("display", "displaystyle", "scriptlevel", "mathvariant", "stretchy", "fence", "form", "accent", "notation"),
    *("lspace", "rspace", "minsize", "maxsize", "movablelimits", "linethickness", "columnalign", "width"),
}
# Maths does not wrap, so a formula that may be wider than a phone gets its own scroll bar.
_MAX_ELEMENTS_WITHOUT_SCROLLING = 20


def mathml(formula: Formula) -> str:
    """Return the formula as MathML, or as its TeX source if it cannot be converted."""
    try:
        root = convert_to_element(_adapt_tex(formula), display="block" if formula.is_display else "inline")
        # The converter leaves an unknown command in its output, and drops the braces of its arguments.
        is_understood = not any(re.match(r"\\[A-Za-z]", name.text or "") for name in root.iter("mi"))
        markup = _serialise(root) if is_understood else None
    except Exception:  # The converter's errors share no base class.
        markup = None
    if markup is None:
        markup = f"<code>{html.escape(formula.tex.strip())}</code>"
    elif not formula.is_display and len(list(root.iter())) > _MAX_ELEMENTS_WITHOUT_SCROLLING:
        return f'<span class="formula inline" tabindex="0">{markup}</span>'
    return f'<span class="formula" tabindex="0">{markup}</span>' if formula.is_display else markup


def _adapt_tex(formula: Formula) -> str:
    # The converter would print the ampersands of `aligned`, and Chromium breaks lines only between table rows.
    tex = re.sub(r"(\\(?:begin|end))\{(?:aligned|align)\}", r"\1{align*}", formula.tex)
    tex = re.sub(r"(\\(?:begin|end))\{gather(?:ed|\*)?\}", r"\1{matrix}", tex)
    if formula.is_display and "\\\\" in re.sub(r"(?s)\\begin(?:.*\\end|.*)|\\substack.*", "", tex):
        tex = rf"\begin{{matrix}}{tex}\end{{matrix}}"
    return escape_percentages(tex)


def _serialise(element: Element) -> str:
    """Write the element as HTML. The converter's own serialiser does not escape the contents of `\\text{…}`."""
    text = re.sub(r"&#x[0-9A-Fa-f]+;", lambda match: html.unescape(match[0]), element.text or "")
    if element.tag == "mtext":
        text = re.sub(r"\\([%&_$#{}])", r"\1", text)
    inside = html.escape(text)
    for at, child in enumerate(element):
        if element.tag == "mrow" and at and child.tag != "mo" and _is_function(element[at - 1]):
            inside += '<mspace width="0.167em"></mspace>'
        inside += _serialise(child)
    attributes = "".join(f' {name}="{html.escape(value)}"' for name, value in element.attrib.items())
    return f"<{element.tag}{attributes}>{inside}</{element.tag}>"


def _is_function(element: Element) -> bool:
    """Recognise a name such as `sin`, after which the converter leaves no space."""
    return element.tag == "mi" and bool(re.fullmatch("[a-z]{2,}", element.text or ""))
