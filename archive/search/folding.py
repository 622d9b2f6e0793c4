"""Removes the differences that a search ignores: case, accents, width, and the kind of punctuation.

The index is built from folded text, so this is part of the archive's format.
"""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterator

# Currency signs, arrows, mathematics and emoji, by block, so that a newer Unicode does not change what is indexed.
SYMBOLS = "\xa2-\xa5\xa9\xae\xb0\xb1\xd7\xf7\u20a0-\u20cf\u2100-\u23ff\u25a0-\u2bff\U0001f000-\U0001faff"
_SYMBOL = re.compile(f"[{SYMBOLS}]")
# Accents, Hebrew and Arabic vowel marks, and what only varies an emoji. Other scripts spell with their marks.
_DROPPED = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0640\u064b-\u065f\u0670"
    "\u20d0-\u20ff\ufe00-\ufe0f\U0001f3fb-\U0001f3ff\U000e0100-\U000e01ef]"
)
# Letters that people type without their stroke or as two, though Unicode does not take them apart.
_PLAIN = str.maketrans({"đ": "d", "ħ": "h", "ı": "i", "ł": "l", "ø": "o", "æ": "ae", "œ": "oe", "ʼ": " "})
# With the spaces in between, so that other scripts are folded a clause at a time and not word by word.
_NOT_ASCII = re.compile("[^\x00-\x7f][^\x00-\x1f!-\x7f]*")


class _Characters(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code)
        # Taken apart, ™ would join the word before it, and the Hangul letters of ㅋㅋ would form syllables.
        if (unicodedata.category(character)[0] in "LMN" and not 0x3131 <= code <= 0x318E) or 0xFF00 < code < 0xFFEF:
            character = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
        plain = _DROPPED.sub("", character).translate(_PLAIN)
        self[code] = folded = unicodedata.normalize("NFC", "".join(map(_kept, plain)))
        return folded


def _kept(character: str) -> str:
    category = unicodedata.category(character)
    # What is unassigned today will most likely be a letter.
    if character.isascii() or category[0] in "LMN" or category == "Cn" or _SYMBOL.match(character):
        return character
    return "" if category == "Cf" else " "


_CHARACTERS = _Characters()


def fold(text: str) -> str:
    """All that is left outside ASCII is letters, digits, marks and `SYMBOLS`."""
    if text.isascii():
        return text.lower()
    # Only ASCII is left to lower, which is what bytes do, and fast.
    return _NOT_ASCII.sub(lambda found: _fold_run(found[0]), text).encode().lower().decode()


def origins(text: str) -> Callable[[int, int], tuple[int, int]]:
    """A function from a span of `fold(text)` to the span of `text` that it came from."""
    # Where each cluster that changes its length starts and ends: first in the folded text, then in `text`.
    changes = [(-1, 0, -1, 0)]
    for start, end, length in _uneven_clusters(text):
        folded_start = start + changes[-1][1] - changes[-1][3]
        changes.append((folded_start, folded_start + length, start, end))

    def origin(offset: int, *, is_end: bool) -> int:
        folded_start, folded_end, start, end = changes[bisect_right(changes, offset, key=lambda change: change[0]) - 1]
        if offset >= folded_end:
            return end + offset - folded_end
        return end if is_end and offset > folded_start else start

    return lambda start, end: (origin(start, is_end=False), origin(end, is_end=True))


def _uneven_clusters(text: str) -> Iterator[tuple[int, int, int]]:
    """Start, end and folded length of each group of characters that does not fold one for one."""
    if text.isascii():
        return
    uneven = {character for character in set(text) if len(_CHARACTERS[ord(character)]) != 1}
    for found in _NOT_ASCII.finditer(text):
        run = found[0]
        if uneven.isdisjoint(run) and len(_fold_run(run)) == len(run):
            continue
        start, folded = found.start(), ""
        for at, character in enumerate(run, start):
            alone = _fold_run(character)
            joined = unicodedata.normalize("NFC", folded + alone)
            # Hangul letters and kana voicing marks combine with what stands before them.
            if at == start or not alone or unicodedata.combining(alone[0]) or len(joined) < len(folded + alone):
                folded = joined
            else:
                yield start, at, len(folded)
                start, folded = at, alone
        yield start, found.end(), len(folded)


def _fold_run(run: str) -> str:
    return unicodedata.normalize("NFC", run.translate(_CHARACTERS))
