"""The text that the full-text index is given for a conversation.

The index stores no text, so removing a conversation means handing it the very same text again. What these
functions return is therefore part of the archive's format: change it only with a migration that rebuilds the index.
"""

import re
import unicodedata

from moorage.archive.model import ROLES, Conversation, Message

# Scripts that put no spaces between words (Thai, Lao, Burmese, Khmer, kana, Han), and Hangul, which glues endings on.
UNSPACED = (
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3\u3005\u3041-\u3096\u309d\u309e"
    "\u30a1-\u30fa\u30fc-\u30fe\u3400-\u4dbf\u4e00-\u9fcc\uac00-\ud7a3\uf900-\ufa6d\uff66-\uff9f\U00020000-\U0003134a"
)
# SQLite's tables predate most emoji and take them for letters, which would glue them to the next word.
_EMOJI = "\U0001f000-\U0001faff\ufe0e\ufe0f\u20e3"
_SPECIAL = re.compile(f"([{UNSPACED}]+)|[{_EMOJI}]")
# A token that no query holds, so that a phrase cannot match across two messages.
_BETWEEN_MESSAGES = " \U000f0000 "


def tokenizable(text: str) -> str:
    """`text` with each unspaced run as its overlapping pairs, then its last character: 数据库 is 数据 据库 库."""
    return text if text.isascii() else _SPECIAL.sub(_spread, unicodedata.normalize("NFC", text))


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
    return tokenizable(conversation.title or ""), *(_BETWEEN_MESSAGES.join(texts[role]) for role in ROLES)


def _spread(match: re.Match[str]) -> str:
    run = match[1] or ""
    return f" {' '.join([run[start : start + 2] for start in range(len(run))])} "
