"""Selects what the panel shows of a conversation: one branch, and one page of its turns."""

from typing import NamedTuple

from moorage.archive.views import MessageView
from moorage.rendering.turns import Tree, Turn

TURNS_PER_PAGE = 30
_TURNS_BEFORE_TARGET = 6


class Page(NamedTuple):
    turns: list[Turn]
    # The index of the first turn on this page, the index after its last, and the number of turns on the branch.
    start: int
    end: int
    total: int
    target: Turn | None
    leaf: MessageView | None


def page_of(tree: Tree, message: str | None, start: int | None, end: int | None) -> Page:
    """The turns from `start`, or up to `end`, or else around `message`, on the branch through that message."""
    branch = tree.branch(message)
    turns = tree.turns(branch)
    at = next((n for n, turn in enumerate(turns) if any(one["id"] == message for one in turn.messages)), None)
    if at is None and turns and message in tree.by_id:
        at = len(turns) - 1
    if start is None:
        start = max(0, (at or 0) - _TURNS_BEFORE_TARGET if end is None else end - TURNS_PER_PAGE)
    end = min(len(turns), start + TURNS_PER_PAGE if end is None else end)
    return Page(
        turns[start:end], start, end, len(turns), None if at is None else turns[at], branch[-1] if branch else None
    )
