"""A conversation as one record tells it, or as all of its records tell it together."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

ROLES = ("user", "assistant", "tool", "system")

# Projects and memories are stored like chats, but stay out of counts, lists and plain searches.
ConversationKind = Literal["chat", "project", "memory"]
# "context" is what the site adds to every chat: custom instructions, memory and system text.
MessageKind = Literal["text", "document", "reasoning", "tool_call", "tool_result", "file_text", "context"]


class Attachment(NamedTuple):
    asset_id: str
    name: str | None = None
    media_type: str | None = None


class Citation(NamedTuple):
    title: str
    url: str


class Notice(NamedTuple):
    """Something the user should hear about a conversation."""

    code: str
    message: str


@dataclass(slots=True)
class Message:
    id: str
    parent_id: str | None
    role: str
    text: str
    kind: MessageKind = "text"
    hidden: bool = False
    created_at: float | None = None
    model: str | None = None
    attachments: tuple[Attachment, ...] = ()
    citations: tuple[Citation, ...] = ()
    # Set on a step (reasoning, a tool call) that was split off the source message with this id.
    part_of: str | None = None
    earlier_texts: tuple[str, ...] = ()
    on_path: bool = False
    # The text before metadata was applied, and how many details it added beside files and sources.
    # Slim exports drop metadata, and these two let the merge tell a poorer copy from a changed one.
    source_text: str | None = field(default=None, compare=False)
    detail: int = field(default=0, compare=False)

    @property
    def in_transcript(self) -> bool:
        return self.on_path and not self.hidden and bool(self.text or self.attachments)


@dataclass(slots=True)
class Conversation:
    provider: str
    id: str
    title: str | None
    messages: list[Message]
    kind: ConversationKind = "chat"
    created_at: float | None = None
    updated_at: float | None = None
    current_id: str | None = None
    project_id: str | None = None
    gpt_id: str | None = None
    # Files that the export ties to this conversation but to none of its messages.
    loose_attachments: tuple[Attachment, ...] = ()
    # The record names no parents, so its links come from the order of its messages.
    links_guessed: bool = field(default=False, compare=False)
    # Read off a live page by the session runtime, so it fills gaps and overrides nothing.
    provisional: bool = field(default=False, compare=False)
    # Answers caught while they were being written, and garbled bytes. Of two equally new versions, the sounder wins.
    flaws: int = field(default=0, compare=False)
    notices: list[Notice] = field(default_factory=list, compare=False)

    def asset_ids(self) -> set[str]:
        in_messages = (file for message in self.messages for file in message.attachments)
        return {file.asset_id for file in (*in_messages, *self.loose_attachments)}


# Reads a raw record. The importer supplies it, because the archive knows no provider's format.
Parser = Callable[[bytes], Conversation]
