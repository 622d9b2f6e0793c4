"""Writes a prompt as Markdown that shows exactly what was typed, with as few escapes as possible."""

import re

from moorage.core.sanitising import sanitise
from moorage.exports.inert_markdown import code_block
from moorage.rendering.prompts import Code, split_at_code

_TAB_WIDTH = 4
# Characters that start markup in CommonMark, on GitHub or in Obsidian.
_MARKUP = re.compile(
    r"""[\\`\[~$<] | (?<![ ])\* | \*(?![ ]) | (?<![^\W_])_ | _(?![^\W_])
      | &(?=\#?\w+;) | =(?==) | (?<==)= | %(?=%) | (?<=%)% | (?<!\S)[\#^](?=\S)""",
    re.VERBOSE,
)
# The place for a backslash in a line that would start a heading, quote, list, rule or table.
_BLOCK_MARKER = re.compile(r"^(?=[\#>+=|:-])|^\d{1,9}(?=[.)](?:\s|$))")
_URL_START = re.compile(r":(?=//)|(?<=www)\.|@", re.IGNORECASE)


def as_typed(prompt: str) -> str:
    parts = split_at_code(prompt)
    return "\n\n".join(code_block(*part) if isinstance(part, Code) else _paragraphs(part) for part in parts)


def _paragraphs(text: str) -> str:
    text = "\n".join(line.rstrip() for line in sanitise(text).expandtabs(_TAB_WIDTH).split("\n")).strip("\n")
    # Two spaces at the end of a line keep its line break.
    return "\n\n".join("  \n".join(map(_line, paragraph.split("\n"))) for paragraph in text.split("\n\n"))


def _line(line: str) -> str:
    text = line.lstrip()
    indentation = "".join("&nbsp;" if space == " " else f"&#{ord(space)};" for space in line.removesuffix(text))
    text = _MARKUP.sub(lambda match: "&lt;" if match[0] == "<" else f"\\{match[0]}", text)
    if not indentation:
        text = _BLOCK_MARKER.sub(r"\g<0>\\", text)
    text = " ".join(map(_unlinked, text.split(" ")))
    # A viewer would collapse several spaces, and several empty lines, into one.
    return indentation + re.sub("(?<= ) ", "&nbsp;", text) or "&nbsp;"


def _unlinked(word: str) -> str:
    """Keep a viewer from linking a URL that has escapes in it, because the link would show them."""
    return _URL_START.sub(r"\\\g<0>", word) if "\\" in word or "&lt;" in word else word
