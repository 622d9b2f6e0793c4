"""Finds a query's terms in a text, as the index does, and cuts a short passage around them."""

import heapq
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, groupby, takewhile

from moorage.archive.search.folding import fold, origins
from moorage.archive.search.query import Query, Term, parse_query
from moorage.archive.search.tokens import kind_of, with_signs_marked

Span = tuple[int, int]
_BEFORE, _LENGTH = 60, 200
_SEPARATOR = "[\x00-/:-`{-\x7f]"
_SPACES = re.compile(r"\s+")


def match_spans(typed: str) -> Callable[[str], list[tuple[int, int]]]:
    """A function that gives the start and end of each of the query's wanted terms in a text, in order."""
    return Highlighter(parse_query(typed)).spans


class Highlighter:
    def __init__(self, query: Query) -> None:
        self._groups = [[_Finder(term) for term in dict.fromkeys(group)] for group in query.groups]
        self.all_groups = set(range(len(query.groups)))

    def finds_all_in(self, texts: Iterable[str]) -> bool:
        return self.all_groups in accumulate(map(self.groups_in, texts), lambda seen, found: seen | found)

    def groups_in(self, text: str) -> set[int]:
        """Which of the query's groups the text satisfies."""
        return {group for group, spans in self._search(text) if next(spans, None)}

    def spans(self, text: str) -> list[Span]:
        return list(self._spans(text))

    def snippet(self, text: str) -> tuple[str, list[Span]]:
        """The passage around the first match, which `text` must have, with the span of each match in it."""
        spans = self._spans(text)
        first = next(spans)
        # A prefix can match a whole block of encoded data.
        first = first[0], min(first[1], first[0] + _LENGTH)
        start = max(0, first[0] - _BEFORE)
        end = max(first[1], start + _LENGTH)
        shown = [first, *takewhile(lambda span: span[1] <= end, spans)]
        if start > 0:
            start = max(start, text.find(" ", start, first[0]) + 1)
        if end < len(text) and (space := text.rfind(" ", shown[-1][1], end)) > 0:
            end = space

        passage, matches, at = "…" if start > 0 else "", [], start
        for match_start, match_end in shown:
            passage = (passage + _SPACES.sub(" ", text[at:match_start])).lstrip()
            matched = _SPACES.sub(" ", text[match_start:match_end])
            matches.append((len(passage), len(passage) + len(matched)))
            passage, at = passage + matched, match_end
        return passage + _SPACES.sub(" ", text[at:end]).rstrip() + (" …" if end < len(text) else ""), matches

    def _spans(self, text: str) -> Iterator[Span]:
        if found := [spans for _, spans in self._search(text)]:
            origin = origins(text)
            yield from _joined(origin(*span) for span in heapq.merge(*found))

    def _search(self, text: str) -> Iterator[tuple[int, Iterator[Span]]]:
        """For each term that may be there: its group, and its spans in the folded text."""
        folded, marked = fold(text), None
        for group, finders in enumerate(self._groups):
            for finder in finders:
                if finder.longest_word in folded:
                    marked = marked or with_signs_marked(folded)
                    yield group, finder.spans(marked)


class _Finder:
    """One term. Word boundaries are checked in Python, since a pattern with all letters in it is slow to compile."""

    def __init__(self, term: Term) -> None:
        runs = [(kind, "".join(run)) for kind, run in groupby(with_signs_marked(fold(term.text)), kind_of)]
        pattern, previous, apart = "", None, False
        for kind, run in runs:
            if kind == "separator":
                apart = True
                continue
            if {previous, kind} == {"letter", "unspaced"}:
                pattern += f"{_SEPARATOR}*"
            elif previous and apart:
                pattern += f"{_SEPARATOR}+"
            pattern += re.escape(run)
            previous, apart = kind, False
        self._pattern = re.compile(pattern)
        self._prefix = term.prefix
        self.longest_word = max((run for kind, run in runs if kind in ("letter", "unspaced")), key=len, default="")

    def spans(self, marked: str) -> Iterator[Span]:
        at = 0
        while found := self._pattern.search(marked, at):
            start, end = found.span()
            at = start + 1
            if _is_inside_a_token(marked, start):
                continue
            while self._prefix and _is_inside_a_token(marked, end):
                end += 1
            if not _is_inside_a_token(marked, end):
                yield start, end


def _is_inside_a_token(marked: str, offset: int) -> bool:
    if not 0 < offset < len(marked):
        return False
    before, after = marked[offset - 1], marked[offset]
    return kind_of(before) == kind_of(after) == "letter" or (before == after and "！" <= before <= "～")


def _joined(spans: Iterable[Span]) -> Iterator[Span]:
    """Sorted spans, with those that overlap made one."""
    held: Span | None = None
    for start, end in spans:
        if held and start < held[1]:
            held = held[0], max(held[1], end)
            continue
        if held:
            yield held
        held = start, end
    if held:
        yield held
