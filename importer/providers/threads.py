"""Linking steps that several providers share."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from moorage.archive.model import Message, MessageKind


class Step(NamedTuple):
    """Hidden work inside a source message."""

    role: str
    kind: MessageKind
    text: str


def with_steps(message: Message, steps: list[Step]) -> list[Message]:
    """The steps as hidden messages of their own, linked in before the message that they came from."""
    parts = []
    for number, step in enumerate((step for step in steps if step.text.strip()), 1):
        part = Message(
            id=f"{message.id}#{number}",
            parent_id=message.parent_id,
            role=step.role,
            text=step.text,
            kind=step.kind,
            hidden=True,
            created_at=message.created_at,
            model=message.model,
            part_of=message.id,
        )
        message.parent_id = part.id
        parts.append(part)
    return [*parts, message]


def chained(ids: list[str]) -> dict[str, str | None]:
    """Parent links for messages that follow one another."""
    return {node: parent for parent, node in pairwise([None, *ids]) if node is not None}


def parents_first(parents: Mapping[str, str | None]) -> list[str]:
    """Every id, depth first, so that each comes after its parent where the links allow that."""
    children = defaultdict(list)
    for node, parent in parents.items():
        children[parent].append(node)
    ordered = []
    stack = [node for node, parent in parents.items() if parent not in parents][::-1]
    while stack:
        ordered.append(stack.pop())
        stack += reversed(children[ordered[-1]])
    return ordered + sorted(parents.keys() - set(ordered))
