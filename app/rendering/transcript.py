"""A conversation as the pieces that `show` prints, whether plain or rendered."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from moorage.archive.views import AttachmentView, ConversationView, MessageView, unlinked_sources
from moorage.core.sanitising import one_line, sanitise


class Piece(NamedTuple):
    kind: Literal["title", "prompt", "answer", "version", "markdown", "remark"]
    text: str


_PLAIN_PREFIXES = {"title": "# ", "prompt": "\n## ", "answer": "\n## ", "version": "\n### "}


def pieces(conversation: ConversationView, *, everything: bool) -> Iterator[Piece]:
    yield Piece("title", one_line(conversation["title"] or "(untitled)", 1000))
    day = (conversation["createdAt"] or "")[:10]
    facts = (conversation["provider"], day, conversation["project"], conversation["url"])
    yield Piece("remark", one_line(" · ".join(filter(None, facts)), 1000))
    for message in conversation["messages"]:
        yield Piece("prompt" if message["role"] == "user" else "answer", one_line(message_heading(message)))
        if message["text"]:
            yield Piece("markdown", sanitise(message["text"]))
        yield from map(_attachment, message["attachments"])
        for source in unlinked_sources(message):
            yield Piece("remark", one_line(f"Source: {source['title']} <{source['url']}>", 2000))
        for earlier in message["earlierTexts"] if everything else ():
            yield Piece("version", "An earlier version of this message")
            yield Piece("markdown", sanitise(earlier))
    if conversation["otherAttachments"]:
        yield Piece("answer", "Other files of this conversation")
        yield from map(_attachment, conversation["otherAttachments"])


def plain_lines(conversation: ConversationView, *, everything: bool) -> Iterator[str]:
    return (_PLAIN_PREFIXES.get(kind, "") + text for kind, text in pieces(conversation, everything=everything))


def _attachment(file: AttachmentView) -> Piece:
    return Piece("remark", f"[File: {one_line(file['name'])}, {sanitise(file['path'] or 'not in the archive')}]")


_SPEAKERS = {"user": "You", "assistant": "Assistant", "tool": "Tool", "system": "System"}


def message_heading(message: MessageView) -> str:
    parts = (
        _SPEAKERS.get(message["role"], message["role"]),
        message["model"],
        f"hidden {message['kind'].replace('_', ' ')}" if message["hidden"] else None,
        None if message["onCurrentBranch"] else "on another branch",
    )
    return " · ".join(filter(None, parts))
