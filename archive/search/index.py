"""The text that the full-text index is given for a conversation.

The index stores no text, so removing a conversation means handing it the very same text again. What these
functions return is therefore part of the archive's format: change it only with a migration that rebuilds the index.
"""

from moorage.archive.model import ROLES, Conversation, Message
from moorage.archive.search.tokens import BETWEEN_MESSAGES, tokenizable


def column_of(message: Message) -> str:
    if message.kind == "context":
        return "system"
    return message.role if message.role in ROLES else "tool"


def searchable_text(message: Message) -> str:
    if not message.attachments and not message.earlier_texts:
        return message.text
    names = (attachment.name for attachment in message.attachments if attachment.name)
    return "\n".join((message.text, *names, *message.earlier_texts))


def index_columns(conversation: Conversation) -> tuple[str, ...]:
    """One index row holds a whole conversation, so the words of a query may lie in different messages."""
    texts: dict[str, list[str]] = {role: [] for role in ROLES}
    for message in conversation.messages:
        if text := searchable_text(message):
            texts[column_of(message)].append(tokenizable(text))
    return tokenizable(conversation.title or ""), *(BETWEEN_MESSAGES.join(texts[role]) for role in ROLES)
