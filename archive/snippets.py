"""Finds a query's words in a message and cuts a short passage around them."""

import re
import unicodedata
from collections.abc import Callable, Iterable

from moorage.archive.index_text import UNSPACED
from moorage.archive.query import Term, parse_query

_BEFORE, _LENGTH = 60, 200
_ACCENTS = "\u0300-\u036f"
_LETTER = f"[^\\W_{UNSPACED}]"
_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}]")


class _Folding(dict[int, str]):
    """Lower case without accents, one character for one, so that offsets in folded text hold for the original."""

    def __missing__(self, code: int) -> str:
        base, *marks = list(unicodedata.normalize("NFD", chr(code)))
        plain = base if all("\u0300" <= mark <= "\u036f" for mark in marks) else chr(code)
        self[code] = folded = plain.upper().lower()[0] if len(plain.upper()) == 1 else plain
        return folded


_FOLDING = _Folding()


class Highlighter:
    def __init__(self, terms: Iterable[Term]) -> None:
        self._pattern = re.compile("|".join(_pattern(term) for term in terms))

    def snippet(self, text: str) -> tuple[str, list[tuple[int, int]]] | None:
        """The passage around the first match, with the start and end of each match in it."""
        text = unicodedata.normalize("NFC", text)
        first = self._pattern.search(_fold(text))
        if first is None:
            return None
        start = max(0, first.start() - _BEFORE)
        end = max(first.end(), start + _LENGTH)
        head = text[start : first.start()]
        tail = text[first.end() : end]
        if start > 0:
            head = "…" + (head.split(" ", 1)[-1] if " " in head else head)
        if end < len(text):
            tail = tail.rsplit(" ", 1)[0] + " …"
        passage = " ".join((head + text[first.start() : first.end()] + tail).split())
        return passage, [match.span() for match in self._pattern.finditer(_fold(passage))]


def match_spans(typed: str) -> Callable[[str], list[tuple[int, int]]]:
    """A function that gives the start and end of each of the query's wanted terms in a text."""
    terms = [term for group in parse_query(typed).groups for term in group]
    pattern = re.compile("|".join(map(_pattern, terms)) or "(?!)")
    return lambda text: [match.span() for match in pattern.finditer(_fold(text))]


def _fold(text: str) -> str:
    return text.lower() if text.isascii() else text.translate(_FOLDING)


def _pattern(term: Term) -> str:
    plain = re.sub(f"[{_ACCENTS}]", "", _fold(term.text))
    words = "".join(c if unicodedata.category(c)[0] in "LNM" else " " for c in plain).split()
    body = r"[\W_]+".join("".join(f"{re.escape(letter)}[{_ACCENTS}]*" for letter in word) for word in words)
    opening = "" if _UNSPACED_CHARACTER.match(words[0][0]) else f"(?<!{_LETTER})"
    if _UNSPACED_CHARACTER.match(words[-1][-1]):
        return opening + body
    return opening + body + (f"{_LETTER}*" if term.prefix else f"(?!{_LETTER})")
