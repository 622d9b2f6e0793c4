"""Writes the readable text of a widget, card or block of unknown shape as Markdown."""

import re

from moorage.archive.model import Notice
from moorage.importer.providers import markdown
from moorage.importer.providers.fields import JsonObject, all_text

_TITLES = ("title", "heading", "headline", "subject", "name", "label", "question")
_TEXTS = ("subtitle", "text", "summary", "description", "caption", "alt", "value", "body", "content", "message")
_ADDRESSES = ("url", "href", "link")
# These keys only group other values, so they make no useful label.
_GROUPS = frozenset({*_TEXTS, "items", "data", "details", "children", "entries", "props"})
# The next two sets hold the last word of a key. What such a key holds is not shown on the page.
_NEVER_SHOWN = frozenset(
    """
    id ids uuid ref refs idx index version revision timestamp signature pointer token hash class classname css color
    background border padding margin gap radius width height ratio align justify flex icon src
    """.split()  # noqa: SIM905
)
# These usually hold a setting, such as "sm". Several words are meant for the reader.
_SETTINGS = frozenset(
    """
    type kind key status state variant mode layout style theme size weight direction format language
    """.split()  # noqa: SIM905
)
_LAST_WORD = re.compile(r"(?:[A-Z]?[a-z]+|[A-Z]+)$")
_EVENT_HANDLER = re.compile(r"on[A-Z]")
_NOT_FOR_READING = re.compile(r"data:[\w/+.-]+;base64,|turn\d+[a-z_]+\d+(?:,\s*turn\d+[a-z_]+\d+)*$")
_MAX_DEPTH = 12


def unknown_widget(name: str, value: object, notices: list[Notice]) -> str:
    """The widget's readable text. It is also counted in a warning."""
    notices.append(Notice("unknown-widget", name or "(unnamed)"))
    return readable(value)


def readable(value: object) -> str:
    """Titles, texts, lists and links, without ids and styling. The order of an object's keys plays no part."""
    return "\n\n".join(_blocks(value, 0))


def _blocks(value: object, depth: int) -> list[str]:
    if depth > _MAX_DEPTH:
        blocks = [all_text(value)]
    elif isinstance(value, dict):
        blocks = _object_blocks(value, depth)
    elif isinstance(value, list):
        items = (_row(item) or _blocks(item, depth + 1) for item in value)
        blocks = ["\n".join(_list_item(item) for item in items if item)]
    else:
        blocks = [_scalar(value)]
    return [block for block in blocks if block]


def _object_blocks(record: JsonObject, depth: int) -> list[str]:
    shown = {key: record[key] for key in sorted(record) if _is_shown(key, record[key])}
    scalars = {key: text for key, value in shown.items() if (text := _scalar(value))}
    title = next((" ".join(scalars.pop(key).split()) for key in _TITLES if key in scalars), "")
    address = next((key for key in _ADDRESSES if markdown.citation(None, scalars.get(key))), None)
    if address and (source := markdown.citation(title, scalars.pop(address))):
        blocks = [markdown.link(source)]
    else:
        blocks = [f"**{title}**" if title else ""]
    blocks += [scalars.pop(key) for key in _TEXTS if key in scalars]
    blocks += [f"{_label(key)}: {text}" for key, text in scalars.items()]
    for key, value in shown.items():
        if isinstance(value, dict | list) and (inner := _blocks(value, depth + 1)):
            blocks += inner if key in _GROUPS or len(shown) == 1 else [f"{_label(key)}:", *inner]
    return blocks


def _row(value: object) -> list[str]:
    """The cells of a list that holds only texts and numbers."""
    if not isinstance(value, list) or any(isinstance(cell, dict | list) for cell in value):
        return []
    return [text for cell in value if (text := _scalar(cell))]


def _is_shown(key: str, value: object) -> bool:
    found = _LAST_WORD.search(key[-20:])
    last_word = found[0].lower() if found else ""
    if last_word in _SETTINGS and not isinstance(value, dict | list):
        return isinstance(value, str) and " " in value.strip()
    return not (last_word in _NEVER_SHOWN or key == "className" or _EVENT_HANDLER.match(key))


def _scalar(value: object) -> str:
    if isinstance(value, str):
        return "" if _NOT_FOR_READING.match(value) else value.strip()
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else ""


def _label(key: str) -> str:
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", key).split()).capitalize()


def _list_item(blocks: list[str]) -> str:
    """Short blocks share the item's first line, and the others follow it, indented."""
    pieces = [blocks[0]]
    in_first_line = "\n" not in blocks[0] and not blocks[0].startswith("- ")
    for block in blocks[1:]:
        is_list = block.startswith("- ")
        in_first_line = in_first_line and not is_list and "\n" not in block
        pieces += [" — " if in_first_line else "\n" if is_list else "\n\n", block]
    return markdown.list_item("".join(pieces))
