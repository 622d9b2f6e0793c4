"""Cuts text into what a search compares: words, the signs that code is made of, and pairs of unspaced characters.

FTS5's `ascii` tokenizer does the last step. It splits at ASCII punctuation and keeps all else, so a sign that counts
is written in its full-width form, which folding has removed from the text. This is part of the archive's format.
"""

import re
from functools import cache, lru_cache
from typing import Literal

from moorage.archive.search.folding import SYMBOLS, fold

Kind = Literal["separator", "letter", "unspaced", "sign"]

# Scripts that put no spaces between words (Thai, Lao, Burmese, Khmer, kana, Han), and Hangul, which glues endings on.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u318e\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003ffff"
# Folding removes private-use characters too. No query holds the first token, so no phrase spans two messages.
BETWEEN_MESSAGES = " \ue000 "
# Stands where a sign does not touch its neighbour, which tells "C#" from "plan C" above a "# Heading".
GAP = "\ue001"

_ALWAYS = r"_+\#@$%&/\\=<>|~^"
_FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
_SEPARATORS = frozenset(character for character in map(chr, range(0x80)) if not character.isalnum())
_ASCII = bytes(range(0x80))
_SIGN_STARTS = f"-:!{_ALWAYS}".encode()
_SIGN_PLACES = bytes.maketrans(b"?" + _SIGN_STARTS, b" " + b"?" * len(_SIGN_STARTS))
_STOP_BEFORE_A_WORD = re.compile(rb"\.(?=[a-z0-9])")


def tokenizable(text: str) -> str:
    """`text` as the index is given it. `C++ 数据库` is `c ＋＋ GAP 数据 据库 库`."""
    folded = fold(text)
    # Patterns with large sets are slow, so they first look at these few characters alone.
    foreign = "" if folded.isascii() else folded.encode().translate(None, _ASCII).decode()
    pieces = _sign(False).split(folded) if foreign and _sign(False).search(foreign) else _split_at_ascii_signs(folded)
    for at in range(1, len(pieces), 3):
        gaps = pieces[at - 1][-1:] in _SEPARATORS, pieces[at + 2][:1] in _SEPARATORS
        pieces[at], pieces[at + 1] = _spelled(pieces[at], gaps), ""
    spread = "".join(pieces)
    return _unspaced_run().sub(_pairs, spread) if foreign and _unspaced_run().search(foreign) else spread


def _split_at_ascii_signs(folded: str) -> list[str]:
    """What `_sign(True).split` gives. Bytes find the places where a sign may start four times as fast as `re`."""
    places = _STOP_BEFORE_A_WORD.sub(b"?", folded.encode("ascii", "replace").translate(_SIGN_PLACES))
    if 16 * places.count(b"?") > len(places):
        # Where they lie this close, visiting each costs more than it saves.
        return _sign(True).split(folded)
    match, done = _sign(True).match, 0
    pieces: list[str] = []
    at = places.find(b"?")
    while at >= 0:
        if found := match(folded, at):
            pieces += folded[done:at], found[1], ""
            done = found.end()
        at = places.find(b"?", done if found else at + 1)
    return [*pieces, folded[done:]]


@lru_cache(maxsize=4096)
def _spelled(sign: str, gaps: tuple[bool, bool]) -> str:
    return f" {GAP * gaps[0]} {sign.translate(_FULL_WIDTH)} {GAP * gaps[1]} "


def with_signs_marked(folded: str) -> str:
    """Folded text with the signs that count in full width. All offsets stay as they are."""
    return _sign(folded.isascii()).sub(lambda found: found[0].translate(_FULL_WIDTH), folded)


@cache
def kind_of(character: str) -> Kind:
    """For a character of tokenizable text, or of text with its signs marked."""
    if character.isascii():
        return "letter" if character.isalnum() else "separator"
    if "！" <= character <= "～" or _sign(False).match(character):
        return "sign"
    return "unspaced" if _unspaced_run().match(character) else "letter"


@cache
def _sign(ascii_only: bool) -> re.Pattern[str]:
    """It opens with one set, which lets `re` skip ahead: twice as fast if the set is small."""
    return re.compile(
        rf"""( ([-.:!{_ALWAYS}{"" if ascii_only else SYMBOLS}]) (?:
            (?<=[{_ALWAYS}]) \2*                                        # c++  foo_bar  ==
          | (?<=[-:]) \2+                                               # --force  std::map
          | (?<=\.) (?<!\.\.) (?=[a-z0-9])                              # .env  os.path
          | (?<=-) (?: (?=>) | (?<=<-) | (?<![^\W_]-) (?=[a-z0-9]) )    # ->  <-  -rf
          | (?<=[:!]) (?==)                                             # :=  !=
          | (?<![-.:!])                                                 # €  →  emoji
        ))""",
        re.VERBOSE,
    )


@cache
def _unspaced_run() -> re.Pattern[str]:
    # Compiling it takes longer than most searches, which do not need it.
    return re.compile(f"[{_UNSPACED}][{_UNSPACED}]*")


def _pairs(found: re.Match[str]) -> str:
    """Overlapping pairs and then the last character, so that each character starts a token."""
    run = found[0]
    return f" {' '.join([run[start : start + 2] for start in range(len(run))])} "
