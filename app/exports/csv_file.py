"""CSV that a spreadsheet opens with the right characters, and without running anything."""

import codecs
import csv
import re
from collections.abc import Iterable
from typing import IO

from moorage.archive.views import ConversationView
from moorage.core.sanitising import as_json, sanitise
from moorage.exports.rows import COLUMNS, rows

# Excel's limit, in UTF-16 units.
LONGEST_CELL = 32_767
_FORMULA = re.compile(r"\s*+[=+\-@＝＋－＠]")
# Where the list separator is a semicolon, Excel overlooks our quotes and starts cells inside ours.
_INNER_FORMULA = re.compile(r'[;\n](?="*+(?:=|[+\-@][^;\n]{0,200}?(?:\w\(|\|[^;\n]{0,200}!)))')


def write_csv(conversations: Iterable[ConversationView], file: IO[bytes]) -> int:
    """Returns how many cells are too long for Excel. They are written whole."""
    # Without the byte order mark, Excel assumes the system's legacy encoding.
    writer = csv.writer(codecs.getwriter("utf-8-sig")(file), quoting=csv.QUOTE_ALL)
    writer.writerow(COLUMNS)
    long_cells = 0
    for conversation in conversations:
        for row in rows(conversation):
            cells = [_cell(row[column]) for column in COLUMNS]
            long_cells += sum(len(cell.encode("utf-16-le")) > 2 * LONGEST_CELL for cell in cells)
            writer.writerow(cells)
    return long_cells


def _cell(value: object) -> str:
    if value is None or value == []:
        return ""
    text = _INNER_FORMULA.sub(r"\g<0>'", sanitise(value) if isinstance(value, str) else as_json(value))
    return f"'{text}" if _FORMULA.match(text) else text
