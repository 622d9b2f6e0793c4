"""Gemini's entries in Google Takeout's My Activity.

Takeout has no conversation ids, so each entry, one prompt and its answer, is a conversation. Grouping by time would
join unrelated chats, and would group differently in the next export.
"""

import hashlib
import re
import unicodedata
from pathlib import PurePosixPath

from moorage.archive.model import Attachment, Conversation, Message, NoConversationError, Notice, UnreadableError
from moorage.core.times import iso_time, parse_time
from moorage.importer.providers.fields import JsonObject, objects, paragraphs, string, strings
from moorage.importer.providers.provider import ExportedFile, Format, Provider

_PROMPTED = re.compile(r"Prompted(\s|$)")
_TITLE_LENGTH = 80
_OTHER_ACTIVITY = Notice("not-a-prompt", "Gemini activity that is not a prompt, such as feedback. It is kept raw.")


def is_activity(record: JsonObject) -> bool:
    products = [string(record.get("header")), *strings(record.get("products"))]
    return "time" in record and any("Gemini" in product or product == "Bard" for product in products)


def _is_other_activity(record: JsonObject) -> bool:
    """Feedback, settings and the like. In another language they cannot be told from a prompt without an answer."""
    english = record.get("header") in ("Gemini Apps", "Bard")
    title = string(record.get("title")).strip()
    return english and title.isascii() and not _PROMPTED.match(title) and not record.get("safeHtmlItem")


def read_activity(record: JsonObject) -> Conversation:
    from markdownify import markdownify

    if _is_other_activity(record):
        raise NoConversationError(_OTHER_ACTIVITY)
    asked_at = parse_time(record["time"])
    if asked_at is None:
        raise UnreadableError("its time cannot be read")
    title = string(record.get("title")).strip()
    prompt = _PROMPTED.sub("", title, count=1) if _PROMPTED.match(title) else title
    names = dict.fromkeys([*strings(record.get("attachedFiles")), *strings([record.get("imageFile")])])
    files = tuple(Attachment(_asset_id(name), name) for name in names)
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


def _asset_id(name: str) -> str:
    """Takeout often gives a file a different extension from the one that its entry names."""
    return f"gemini/{PurePosixPath(name).stem}"


def _diagnose(name: str, text: str) -> str | None:
    if text.startswith("<") and (name.replace(" ", "") == "MyActivity.html" or "mdl-" in text or "My Activity" in text):
        return (
            "is Google Takeout's HTML. Export again from Takeout: under My Activity, "
            "choose Gemini Apps, and set the format of activity records to JSON."
        )
    return None


PROVIDER = Provider(
    formats=(Format("gemini-activity", is_activity, read_activity),),
    typical_keys=("safeHtmlItem",),
    conversation_files=re.compile(r"(^|/)Gemini[^/]*/My ?Activity\.(json|html)$"),
    viewer_pages=("archive_browser.html",),
    exported_file=lambda path: ExportedFile(_asset_id(path), certain=False),
    diagnose=_diagnose,
    libraries=("markdownify", "beautifulsoup4"),
)
