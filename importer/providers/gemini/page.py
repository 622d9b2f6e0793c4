"""Reads My Activity as an HTML page, which is Takeout's default. Each entry is a `div.outer-cell`."""

import html
import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from moorage.core.times import iso_time
from moorage.importer.providers.fields import JsonObject
from moorage.importer.providers.gemini.local_times import looks_like_a_time, read_local_time
from moorage.importer.reading import limits
from moorage.importer.reading.json_stream import Item

# Keys that `as_json_entry` adds to those of Takeout's JSON. An export leaves out keys that start like this.
FROM_PAGE, UNKNOWN_ZONE = "moorageFromPage", "moorageUnknownZone"
CELL_START = re.compile(rb"""<div\s+class=["']outer-cell\b""")
# The page starts with about 140 kB of styles.
_LONGEST_PREAMBLE = 2 * 1024 * 1024
# The first form leaves out the end of the list of entries. A browser that saves the page may put more after that.
_PAGE_END = re.compile(rb"</div>\s*</body>|</body>", re.IGNORECASE)
_COLUMN = re.compile(r"""<div\s+class=["'](?:header|content)-cell\b([^"'>]*)[^>]*>""")
_LINE_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)
_TAG = re.compile(r"<[^<>]*>")
_ADDRESS = re.compile(r"""\b(?:href|src)=["']([^"'<>]*)""")


def split_into_cells(blocks: Iterable[bytes]) -> Iterator[Item]:
    """Yields nothing for any other page."""
    held, offset, in_cell = bytearray(), 0, False
    for block in blocks:
        searched = max(int(in_cell), len(held) - 100)
        held += block
        start = 0
        for end in [found.start() for found in CELL_START.finditer(held, searched)]:
            if in_cell:
                yield Item(bytes(held[start:end]).rstrip(), offset + start)
            start, in_cell = end, True
        del held[:start]
        offset += start
        if not in_cell and offset == 0 and len(held) > _LONGEST_PREAMBLE:
            return
        if len(held) > limits.RECORD_BYTES:
            if in_cell:
                yield Item(b"", offset, "too-large")
            held, offset, in_cell = bytearray(), offset + len(held), False
    if in_cell:
        end_of_page = _PAGE_END.search(held)
        last = bytes(held[: end_of_page.start()] if end_of_page else held).rstrip()
        yield Item(last, offset, None if end_of_page else "cut-off")


def as_json_entry(cell: bytes) -> JsonObject:
    """The entry in the shape that it has in Takeout's JSON, so that one reader serves both."""
    _, *pieces = _COLUMN.split(re.sub(r"\r\n?", "\n", cell.decode(errors="replace")).replace("\0", "\ufffd"))
    columns = list(zip(pieces[::2], pieces[1::2], strict=True))
    header, body, *_ = [content for _, content in columns] + [""] * (2 - len(columns))
    caption = "".join(content for classes, content in columns if "caption" in classes)
    previews = "".join(content for classes, content in columns if "text-right" in classes)
    title, *lines = _LINE_BREAK.split(body.rstrip().removesuffix("</div>"))
    time_at = next((at for at, line in enumerate(lines) if looks_like_a_time(_start(line))), len(lines))
    time_and_answer = "<br>".join(lines[time_at:])
    moment, unknown_zone = read_local_time(_start(time_and_answer))
    answer = "".join(time_and_answer.partition("<")[1:]).removeprefix("<br>").strip()
    return {
        FROM_PAGE: True,
        UNKNOWN_ZONE: unknown_zone,
        "header": _text(header).strip(),
        "title": _text(title),
        "subtitles": [_note(line) for line in lines[:time_at] if line.strip()],
        "time": iso_time(moment),
        "safeHtmlItem": [{"html": answer}] if _LINE_BREAK.sub("", answer).strip() else [],
        "attachedFiles": [unquote(address) for address in _addresses(previews) if "://" not in address],
        "products": _products(caption),
        "details": [{"url": address} for address in _addresses(caption)],
    }


def _products(caption: str) -> list[str]:
    """The caption is headings in bold, each with its lines. The products come first."""
    section = "".join(re.split(r"<b\s*>", caption, flags=re.IGNORECASE)[1:2])
    return [name for line in _LINE_BREAK.split(section)[1:] if (name := _text(line).strip())]


def _note(line: str) -> JsonObject:
    files = [unquote(address) for address in _addresses(line) if "://" not in address]
    return {"name": _text(line), "url": files[0]} if files else {"name": _text(line)}


def _start(markup: str) -> str:
    """The text before the first tag."""
    return html.unescape(markup.partition("<")[0]).strip()


def _text(markup: str) -> str:
    return html.unescape(_TAG.sub("", markup))


def _addresses(markup: str) -> list[str]:
    return [html.unescape(address) for tag in _TAG.findall(markup) for address in _ADDRESS.findall(tag)]
