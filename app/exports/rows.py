"""Conversations as one flat table, for CSV and Parquet."""

from collections.abc import Iterator, Mapping
from typing import Any

from moorage.archive.views import ConversationView

# Each column, and the key that it has in a conversation or in a message.
_OF_CONVERSATION = {
    "provider": "provider",
    "conversation_id": "conversationId",
    "title": "title",
    "url": "url",
    "project": "project",
    "accounts": "accounts",
    "conversation_created_at": "createdAt",
    "conversation_updated_at": "updatedAt",
}
_OF_MESSAGE = {
    "position": "position",
    "message_id": "id",
    "parent_id": "parentId",
    "role": "role",
    "kind": "kind",
    "hidden": "hidden",
    "on_current_branch": "onCurrentBranch",
    "created_at": "createdAt",
    "model": "model",
    "text": "text",
    "attachments": "attachments",
    "citations": "citations",
}
COLUMNS = (*_OF_CONVERSATION, *_OF_MESSAGE)


def rows(conversation: ConversationView) -> Iterator[dict[str, Any]]:
    """One for each message. A conversation without any still has a row, so that it is not lost."""
    shared = _pick(conversation, _OF_CONVERSATION)
    for position, message in enumerate(conversation["messages"]):
        yield shared | _pick({**message, "position": position}, _OF_MESSAGE)
    if not conversation["messages"]:
        yield shared | dict.fromkeys(_OF_MESSAGE)


def _pick(view: Mapping[str, object], keys: dict[str, str]) -> dict[str, Any]:
    return {column: view[key] for column, key in keys.items()}
