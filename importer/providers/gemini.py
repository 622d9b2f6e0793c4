"""Gemini's entries in Google Takeout's My Activity.

Takeout has no conversation ids, so each entry, one prompt and its answer, is a conversation. Grouping by time would
join unrelated chats, and would group differently in the next export.
"""

import hashlib
import re
import unicodedata

from moorage.archive.model import Attachment, Conversation, Message
from moorage.core.times import iso_time, parse_time
from moorage.importer.asset_ids import takeout_asset_id
from moorage.importer.providers.fields import Record, objects, paragraphs, string, strings
from moorage.importer.reading.decoding import UnreadableError

_PROMPTED = re.compile(r"Prompted(\s|$)")
_TITLE_LENGTH = 80


def is_activity(record: Record) -> bool:
    products = [string(record.get("header")), *strings(record.get("products"))]
    return "time" in record and any("Gemini" in product or product == "Bard" for product in products)


def is_other_activity(record: Record) -> bool:
    """Feedback, settings and the like. In another language they cannot be told from a prompt without an answer."""
    english = record.get("header") in ("Gemini Apps", "Bard")
    title = string(record.get("title")).strip()
    return english and title.isascii() and not _PROMPTED.match(title) and not record.get("safeHtmlItem")


def read_activity(record: Record) -> Conversation:
    from markdownify import markdownify

    asked_at = parse_time(record["time"])
    if asked_at is None:
        raise UnreadableError("its time cannot be read")
    title = string(record.get("title")).strip()
    prompt = _PROMPTED.sub("", title, count=1) if _PROMPTED.match(title) else title
    names = dict.fromkeys([*strings(record.get("attachedFiles")), *strings([record.get("imageFile")])])
    files = tuple(Attachment(takeout_asset_id(name), name) for name in names)
    messages = [Message("prompt", None, "user", prompt, created_at=asked_at, attachments=files)]
    if page := paragraphs(*(item.get("html") for item in objects(record.get("safeHtmlItem")))):
        answer = markdownify(page, heading_style="ATX", bullets="-", escape_underscores=False).strip()
        messages.append(Message("answer", "prompt", "assistant", answer, created_at=asked_at))
    line = unicodedata.normalize("NFC", " ".join(prompt.split()))
    return Conversation(
        provider="gemini",
        id=hashlib.sha256(f"{iso_time(asked_at)} {line}".encode()).hexdigest()[:24],
        title=(line if len(line) <= _TITLE_LENGTH else line[: _TITLE_LENGTH - 1] + "…") or None,
        messages=messages,
        current_id=messages[-1].id,
    )
