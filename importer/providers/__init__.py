"""Tells by its content which kind of record this is, and reads it. To add a provider, add its rows to FORMATS."""

from collections.abc import Callable
from typing import NamedTuple

from moorage.archive.model import Conversation, Notice
from moorage.importer.providers import claude, claude_side, gemini, grok, session_turn
from moorage.importer.providers.chatgpt import conversation as chatgpt
from moorage.importer.providers.fields import Record
from moorage.importer.reading.decoding import UnreadableError, decode, is_utf8


class Format(NamedTuple):
    # None if the record itself names it.
    provider: str | None
    fits: Callable[[Record], bool]
    read: Callable[[Record], Conversation]


FORMATS = (
    Format("chatgpt", chatgpt.is_conversation, chatgpt.read_conversation),
    Format("chatgpt", chatgpt.is_paginated, chatgpt.read_paginated),
    Format("chatgpt", chatgpt.is_project, chatgpt.read_project),
    Format("claude", claude.is_conversation, claude.read_conversation),
    Format("claude", claude_side.is_design_chat, claude_side.read_design_chat),
    Format("claude", claude_side.is_project, claude_side.read_project),
    Format("claude", claude_side.is_memory, claude_side.read_memory),
    Format("grok", grok.is_conversation, grok.read_conversation),
    Format("gemini", gemini.is_activity, gemini.read_activity),
    Format(None, session_turn.is_turn, session_turn.read_turn),
)
_NOT_UTF8 = Notice(
    "not-utf8", "Some of its bytes are not UTF-8 and show as \ufffd. Import the file as it was downloaded."
)


def format_of(value: object) -> Format | None:
    return next((known for known in FORMATS if known.fits(value)), None) if isinstance(value, dict) else None


def read(value: object, raw: bytes) -> Conversation:
    """`value` is what `raw` decodes to."""
    known = format_of(value)
    if known is None or not isinstance(value, dict):
        raise UnreadableError("it is not a conversation in any known format")
    try:
        conversation = known.read(value)
    except (TypeError, AttributeError, LookupError, ValueError, ArithmeticError, RecursionError) as error:
        # No vendor publishes a schema, and a shape that nobody foresaw must cost only its own record.
        raise UnreadableError(f"it has a shape that moorage does not know ({type(error).__name__})") from error
    times = [message.created_at for message in conversation.messages if message.created_at]
    conversation.created_at = conversation.created_at or min(times, default=conversation.updated_at)
    conversation.updated_at = conversation.updated_at or max(times, default=conversation.created_at)
    if not is_utf8(raw):
        conversation.flaws += 1
        conversation.notices.append(_NOT_UTF8)
    return conversation


def parse(raw: bytes) -> Conversation:
    return read(decode(raw), raw)


def is_record(raw: bytes) -> bool:
    try:
        return format_of(decode(raw)) is not None
    except UnreadableError:
        return False
