"""Reads what a user typed into an FTS5 expression. Any string is a valid query."""

import re
import unicodedata
from typing import NamedTuple

from moorage.archive.index_text import UNSPACED, tokenizable

_TERM = re.compile(r'(-?)(?:["“”]([^"“”]*)["“”]?|([^\s"“”]+))(\*?)')
_UNUSABLE = re.compile("[\x00-\x1f\ud800-\udfff\U000f0000]")
_UNSPACED_END = re.compile(f"([{UNSPACED}]+)\\W*$")


class Term(NamedTuple):
    """A word or a phrase."""

    text: str
    prefix: bool

    def expression(self) -> str:
        spread, prefix = tokenizable(self.text), self.prefix
        if ending := _UNSPACED_END.search(self.text):
            # The indexed run may go on past this word: a last lone character starts a pair, or is in the pair before.
            spread = tokenizable(self.text[: ending.end(1)]).rstrip()
            if len(ending[1]) == 1:
                prefix = True
            else:
                spread = spread[:-1]
        return f'"{spread}"' + ("*" if prefix else "")


class Query(NamedTuple):
    """Every group must match, each through any one of its terms, and no excluded term may."""

    groups: list[list[Term]]
    excluded: list[Term]

    def expression(self, columns: tuple[str, ...]) -> str:
        wanted = " AND ".join(f"({_any_of(group)})" for group in self.groups)
        unwanted = f" NOT ({_any_of(self.excluded)})" if self.excluded else ""
        return f"{{{' '.join(columns)}}} : (({wanted}){unwanted})"


def parse_query(typed: str) -> Query:
    query = Query([], [])
    either = False
    for minus, phrase, word, star in _TERM.findall(_UNUSABLE.sub(" ", unicodedata.normalize("NFC", typed))):
        term = Term(phrase or word.rstrip("*"), bool(star) or word.endswith("*"))
        if word == "OR" and not minus and query.groups and not either:
            either = True
        elif not any(character.isalnum() for character in term.text):
            continue
        elif minus and not word.startswith("-"):
            query.excluded.append(term)
        elif either:
            query.groups[-1].append(term)
            either = False
        else:
            query.groups.append([term])
    return query


def _any_of(terms: list[Term]) -> str:
    return " OR ".join(term.expression() for term in terms)
