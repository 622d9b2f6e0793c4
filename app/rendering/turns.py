"""Selects one branch of a conversation's tree, and groups its messages into the turns that a reader sees."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from moorage.archive.views import MessageView, has_content


class Fork(NamedTuple):
    """The versions of a message, oldest first, and the index of the one that is shown."""

    versions: list[str]
    shown: int


@dataclass
class Turn:
    by_user: bool
    # This includes empty messages, so that a link to one finds its turn.
    messages: list[MessageView] = field(default_factory=list)
    forks: list[Fork] = field(default_factory=list)

    @property
    def shown(self) -> list[MessageView]:
        return [message for message in self.messages if has_content(message)]

    @property
    def runs(self) -> list[tuple[bool, list[MessageView]]]:
        """Group consecutive messages by whether they are hidden."""
        return [(hidden, list(run)) for hidden, run in groupby(self.shown, lambda message: message["hidden"])]

    @property
    def main(self) -> MessageView:
        """The message whose model and time are shown for the turn."""
        return next((message for message in self.shown if not message["hidden"]), self.messages[-1])


class Tree:
    def __init__(self, messages: Iterable[MessageView]) -> None:
        """`messages` must be all messages of a conversation, in depth-first order."""
        self.by_id = {message["id"]: message for message in messages}
        self.children: dict[str | None, list[str]] = defaultdict(list)
        for message in self.by_id.values():
            self.children[message["parentId"]].append(message["id"])

    def branch(self, through: str | None = None) -> list[MessageView]:
        """The branch that the site shows, or the one through a message, which goes on by the newest replies."""
        message = self.by_id.get(through or "")
        if message is None or message["onCurrentBranch"]:
            return [message for message in self.by_id.values() if message["onCurrentBranch"]]
        while replies := self.children[message["id"]]:
            message = self.by_id[replies[-1]]
        branch = []
        while message is not None:
            branch.append(message)
            message = self.by_id.get(message["parentId"] or "")
        return branch[::-1]

    def other_branches(self) -> Iterator[list[MessageView]]:
        """Yield every message that is off the current branch once, in chains of parent and reply."""
        run: list[MessageView] = []
        for message in self.by_id.values():
            if message["onCurrentBranch"]:
                continue
            if run and message["parentId"] != run[-1]["id"]:
                yield run
                run = []
            run.append(message)
        if run:
            yield run

    def shown_before(self, message: MessageView) -> str | None:
        """Return the nearest ancestor that is not empty."""
        parent = self.by_id.get(message["parentId"] or "")
        while parent and not has_content(parent):
            parent = self.by_id.get(parent["parentId"] or "")
        return parent["id"] if parent else None

    def turns(self, branch: Iterable[MessageView]) -> list[Turn]:
        turns: list[Turn] = []
        # Empty messages and the site's own context have no speaker, so they join the next message's turn.
        waiting = Turn(by_user=False)
        for message in branch:
            waiting.messages.append(message)
            if len(versions := self.children[message["parentId"]]) > 1:
                waiting.forks.append(Fork(versions, versions.index(message["id"])))
            if message["kind"] == "context" or not has_content(message):
                continue
            waiting.by_user = message["role"] == "user"
            if (
                turns
                and turns[-1].by_user == waiting.by_user
                and not waiting.forks
                and not _is_another_prompt(turns[-1], message)
            ):
                turns[-1].messages += waiting.messages
            else:
                turns.append(waiting)
            waiting = Turn(by_user=False)
        return [*turns, waiting] if waiting.forks or waiting.shown else turns


def _is_another_prompt(turn: Turn, message: MessageView) -> bool:
    return turn.by_user and not message["hidden"] and not turn.main["hidden"]
