"""Matches the regular expressions of canvas edits, and gives up after a fixed number of steps.

They come from the file, and one can backtrack for years. `re` cannot be stopped, a time limit would make the transcript
depend on the machine's speed, and RE2 has no lookahead, which the model uses. So the backtracking is done and counted
here, and `re` matches only the pieces that cannot backtrack.
"""

import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

Span = tuple[int, int]
# A position in the text, and what each group has captured on the way there.
_State = tuple[int, tuple[Span | None, ...]]
# Gives each state in which a part of a pattern can end, in the order in which `re` would try them.
_Part = Callable[[_State], Iterable[_State]]
# What every match of a part holds, in order, for `re` to search for. None stands for anything else.
_Pieces = list[re.Pattern[str] | None]

_CHARACTER = (
    r"\[\^?+\]?+(?:[^\\\]]|\\.)*+\]|\\(?:x..|u.{4}|U.{8}|N\{[^{}]*+\}|0[0-7]{0,2}|[0-7]{3}|[^\dAbBZz])|[^\\\[()|^$]"
)
_POSITION = r"[$^]|\\[AbBZz]"
_TOKEN = re.compile(
    rf"(?P<repeat>(?:[*+?]|\{{(?:\d++,?+\d*+|,\d*+)\}})\??)|(?P<character>{_CHARACTER})"
    rf"|(?P<position>{_POSITION}|\(\?<[=!](?:(?![*+?{{])(?:{_CHARACTER}|{_POSITION}))*+\))|\\(?P<reference>\d\d?)"
    r"|(?P<flags>\(\?[aimsu]++\))|(?P<open>\((?:\?P<\w++>|\?[=!]|\?[ims-]*+:|(?!\?)))|(?P<end>[|)])|(?P<other>.)",
    re.DOTALL,
)
_REPEATS = {"*": "{0,}", "+": "{1,}", "?": "{0,1}"}
_MAX_DEPTH = 20
_MAX_GROUPS = 100
# Each repetition of a group stays in memory until the match ends.
_MAX_REPETITIONS = 100_000
# These two make a step take about the same time, whatever it does.
_TOKENS_PER_STEP = 16
_CHARACTERS_PER_STEP = 50


class PatternError(Exception):
    pass


class Found(NamedTuple):
    start: int
    end: int
    # By number and by name. A group that took no part in the match is empty.
    groups: dict[str, Span]


class Steps:
    """The work that may still be done."""

    def __init__(self, left: int) -> None:
        self.left = left

    def take(self, characters: int = 0) -> None:
        self.left -= 1 + characters // _CHARACTERS_PER_STEP
        if self.left < 0:
            raise PatternError("its pattern takes too long")


def find_all(pattern: str, text: str, steps: Steps) -> Iterator[Found]:
    """What `re.finditer` finds with the flags DOTALL and MULTILINE."""
    try:
        # `re` warns of sets, such as [[a], that a later version may read differently.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            return _Search(pattern, text, steps).matches()
    except (re.error, ValueError, OverflowError, RecursionError):
        raise PatternError("its pattern is not valid") from None


class _Search:
    def __init__(self, pattern: str, text: str, steps: Steps) -> None:
        self._text, self._steps = text, steps
        self._whole = re.compile(pattern, re.DOTALL | re.MULTILINE)
        # The next token is the last one.
        self._tokens = [(found.lastgroup, found[0]) for found in _TOKEN.finditer(pattern + ")")][::-1]
        self._groups_opened = 0
        if self._whole.groups > _MAX_GROUPS:
            raise PatternError("its pattern has too many groups")

    def matches(self) -> Iterator[Found]:
        # The parts refer to this object. If it kept them, the cycle would hold each version of the text in memory.
        return self._matches(*self._read_group(()))

    def _matches(self, part: _Part, pieces: _Pieces) -> Iterator[Found]:
        # Without this, `.*absent` would be tried from every position to every other.
        if any(piece and not before and self._find(piece, 0) < 0 for before, piece in pairwise(pieces)):
            return
        first = next(iter(pieces), None)
        at, empty_at = 0, -1
        while at <= len(self._text):
            if first and (at := self._find(first, at)) < 0:
                return
            ends = part((at, (None,) * (self._whole.groups + 1)))
            if state := next((state for state in ends if state[0] != empty_at), None):
                end, captured = state
                groups = {str(number): span or (0, 0) for number, span in enumerate(((at, end), *captured[1:]))}
                yield Found(at, end, groups | {name: groups[str(n)] for name, n in self._whole.groupindex.items()})
                at, empty_at = end, end if end == at else -1
            else:
                at += 1

    def _find(self, piece: re.Pattern[str], at: int) -> int:
        found = piece.search(self._text, at)
        self._steps.take((found.start() if found else len(self._text)) - at)
        return found.start() if found else -1

    def _read_group(self, scopes: tuple[str, ...]) -> tuple[_Part, _Pieces]:
        """Read up to the group's closing bracket. `scopes` are the openings of the groups that enclose this place."""
        if len(scopes) > _MAX_DEPTH:
            raise PatternError("its pattern has too many groups")
        branches: list[list[_Part]] = [[]]
        pieces: _Pieces = []
        while (token := self._tokens.pop())[1] != ")":
            if token[1] == "|":
                branches.append([])
            elif token[0] != "flags":
                part, its_pieces = self._read_part(*token, scopes)
                branches[-1].append(part)
                pieces += its_pieces
        if len(branches) == 1:
            return self._sequence(branches[0]), pieces
        sequences = [self._sequence(parts) for parts in branches]
        return lambda state: (end for sequence in sequences for end in sequence(state)), [None]

    def _read_part(self, kind: str | None, source: str, scopes: tuple[str, ...]) -> tuple[_Part, _Pieces]:
        pieces: _Pieces = [None]
        if kind == "character" and self._tokens[-1][0] == "repeat":
            return self._repeated_character(self._compile(f"{source}*", scopes), *self._read_repeat()), [None]
        if kind in ("character", "position"):
            for _ in range(_TOKENS_PER_STEP - 1):
                if self._tokens[-1][0] not in ("character", "position") or self._tokens[-2][0] == "repeat":
                    break
                source += self._tokens.pop()[1]
            piece = self._compile(source, scopes)
            part = self._fixed(piece)
            # A long lookbehind would do uncounted work at every position.
            pieces = [piece if len(source) <= 8 * _TOKENS_PER_STEP else None]
        elif kind == "reference" and not self._whole.flags & re.IGNORECASE and "i" not in "".join(scopes):
            part = self._reference(int(source[1:]))
        elif kind != "open":
            raise PatternError("its pattern uses syntax that moorage does not support")
        elif source in ("(?=", "(?!"):
            part = _lookahead(self._read_group((*scopes, "(?:"))[0], source == "(?=")
        elif source.endswith(":"):
            part, pieces = self._read_group((*scopes, source))
        else:
            self._groups_opened = number = self._groups_opened + 1
            body, pieces = self._read_group((*scopes, "(?:"))
            part = _captured(body, number)
        if self._tokens[-1][0] == "repeat":
            return self._repeated(part, *self._read_repeat()), [None]
        return part, pieces

    def _read_repeat(self) -> tuple[int, int, bool]:
        """The least and the most repetitions, and whether few are preferred."""
        source = self._tokens.pop()[1]
        counts = _REPEATS.get(source[0], source).strip("{}?").split(",")
        return int(counts[0] or 0), int(counts[-1] or sys.maxsize), source[1:].endswith("?")

    def _compile(self, source: str, scopes: tuple[str, ...]) -> re.Pattern[str]:
        return re.compile("".join(scopes) + source + ")" * len(scopes), self._whole.flags)

    def _fixed(self, piece: re.Pattern[str]) -> _Part:
        def ends(state: _State) -> Iterable[_State]:
            self._steps.take(len(piece.pattern))
            found = piece.match(self._text, state[0])
            return [(found.end(), state[1])] if found else []

        return ends

    def _reference(self, number: int) -> _Part:
        def ends(state: _State) -> Iterator[_State]:
            at, captured = state
            if span := captured[number]:
                self._steps.take(span[1] - span[0])
                if self._text.startswith(self._text[span[0] : span[1]], at):
                    yield at + span[1] - span[0], captured

        return ends

    def _sequence(self, parts: list[_Part]) -> _Part:
        def ends(state: _State) -> Iterator[_State]:
            choices = [iter([state])]
            while choices:
                if (reached := next(choices[-1], None)) is None:
                    choices.pop()
                    continue
                self._steps.take()
                if len(choices) > len(parts):
                    yield reached
                else:
                    choices.append(iter(parts[len(choices) - 1](reached)))

        return ends

    def _repeated_character(self, run: re.Pattern[str], least: int, most: int, is_lazy: bool) -> _Part:
        def ends(state: _State) -> Iterable[_State]:
            at, captured = state
            found = run.match(self._text, at, at + min(most, len(self._text)))
            positions = range(at + least, (found.end() if found else at) + 1)
            self._steps.take(positions.stop - at)
            return ((end, captured) for end in (positions if is_lazy else reversed(positions)))

        return ends

    def _repeated(self, body: _Part, least: int, most: int, is_lazy: bool) -> _Part:
        def ends(state: _State) -> Iterator[_State]:
            # Each entry is where a repetition began, and the ends of it that have not been tried.
            repetitions = [(state, iter([state]))]
            while repetitions:
                self._steps.take()
                count = len(repetitions) - 1
                if count > _MAX_REPETITIONS:
                    raise PatternError("its pattern takes too long")
                began, untried = repetitions[-1]
                if (reached := next(untried, None)) is None:
                    repetitions.pop()
                    if count > least and not is_lazy:
                        yield began
                    continue
                if count >= least and is_lazy:
                    yield reached
                # An empty repetition is the last one.
                may_repeat = count < most and (count <= least or reached[0] > began[0])
                repetitions.append((reached, iter(body(reached) if may_repeat else ())))

        return ends


def _captured(body: _Part, number: int) -> _Part:
    return lambda state: (
        (end, (*captured[:number], (state[0], end), *captured[number + 1 :])) for end, captured in body(state)
    )


def _lookahead(body: _Part, must_match: bool) -> _Part:
    def ends(state: _State) -> Iterable[_State]:
        reached = next(iter(body(state)), None)
        return [(state[0], (reached or state)[1])] if bool(reached) == must_match else []

    return ends
