"""Turns messages with parent links into a sound tree in reading order. No recursion: real trees are thousands deep."""

import math
from collections import defaultdict

from moorage.archive.model import Conversation, Message, Notice

Children = dict[str | None, list[Message]]


def arrange(conversation: Conversation) -> None:
    """Repair broken links, sort the messages depth first, and mark the chain that leads to the current leaf."""
    by_id = {message.id: message for message in conversation.messages}
    children = _children(conversation.messages)
    ordered = _below(None, children)
    if len(ordered) < len(by_id):
        _reattach(conversation, by_id, ordered)
        children = _children(conversation.messages)
        ordered = _below(None, children)
    conversation.messages = ordered

    if not ordered:
        conversation.current_id = None
    elif conversation.current_id not in by_id:
        conversation.current_id = newest_leaf(ordered)
        notice = "The record does not say which branch was open, so the transcript follows the newest one."
        conversation.notices.append(Notice("current-node-missing", notice))
    step = conversation.current_id
    while step is not None:
        by_id[step].on_path = True
        step = by_id[step].parent_id


def newest_leaf(messages: list[Message]) -> str | None:
    parents = {message.parent_id for message in messages}
    leaves = [message for message in messages if message.id not in parents] or messages
    return max(leaves, key=_age).id if leaves else None


def _age(message: Message) -> tuple[float, str]:
    return message.created_at or 0, message.id


def _children(messages: list[Message]) -> Children:
    children: Children = defaultdict(list)
    for message in messages:
        children[message.parent_id].append(message)
    for siblings in children.values():
        if len(siblings) > 1:
            siblings.sort(key=_age, reverse=True)
    return children


def _below(top: str | None, children: Children) -> list[Message]:
    ordered = []
    stack = list(children.get(top, ()))
    while stack:
        message = stack.pop()
        ordered.append(message)
        stack.extend(children.get(message.id, ()))
    return ordered


def _reattach(conversation: Conversation, by_id: dict[str, Message], rooted: list[Message]) -> None:
    """Hang each cut-off part under the newest leaf that is older than it, so that a transcript reads on."""
    dangling = [m for m in conversation.messages if m.parent_id is not None and m.parent_id not in by_id]
    looping = _cycle_heads(conversation, by_id)
    for code, fault, heads in (
        ("parent-missing", "names a parent that is not in the record", dangling),
        ("parent-cycle", "is its own ancestor", looping),
    ):
        if heads:
            notice = f"Message {min(heads, key=_age).id} {fault}, so it was placed by its time."
            conversation.notices.append(Notice(code, notice))

    heads = sorted(dangling + looping, key=_age)
    lost_parents = [head.parent_id for head in heads]
    for head in heads:
        head.parent_id = None
    children = _children(conversation.messages)
    leaves = {message.id: message for message in rooted if message.id not in children}
    # Messages that lost the same parent are siblings, and stay so.
    stand_ins: dict[str | None, str | None] = {}
    for head, lost in zip(heads, lost_parents, strict=True):
        if lost not in stand_ins:
            older = [leaf for leaf in leaves.values() if (leaf.created_at or 0) <= (head.created_at or math.inf)]
            stand_ins[lost] = leaves.pop(max(older, key=_age).id).id if older else None
        head.parent_id = stand_ins[lost]
        leaves |= {m.id: m for m in (head, *_below(head.id, children)) if m.id not in children}


def _cycle_heads(conversation: Conversation, by_id: dict[str, Message]) -> list[Message]:
    """The message whose link closes each cycle. The current leaf is walked first, so its chain stays whole."""
    heads = []
    walk_of: dict[str, str] = {}
    starts = sorted(conversation.messages, key=lambda m: (m.id == conversation.current_id, _age(m)), reverse=True)
    for start in starts:
        message: Message | None = start
        while message is not None and message.id not in walk_of:
            walk_of[message.id] = start.id
            if walk_of.get(message.parent_id or "") == start.id:
                heads.append(message)
            message = by_id.get(message.parent_id or "")
    return heads
