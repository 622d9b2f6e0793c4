"""Exports one conversation into memory, for a browser to download."""

import io

from moorage.archive.model import Key
from moorage.archive.views import ConversationView, MessageView, has_content
from moorage.core.errors import InputError
from moorage.exports.lost_files import is_intact, without_lost_files
from moorage.exports.names import page_name
from moorage.exports.note import write_note
from moorage.exports.tables import write_csv, write_jsonl
from moorage.exports.targets import SUFFIXES
from moorage.rendering.document import write_document

DOWNLOAD_FORMATS = ("markdown", "html", "jsonl", "csv")


def download(conversation: ConversationView, format: str) -> tuple[str, bytes]:
    """Return a safe file name and what `export` writes without `--all`. `conversation` must have all messages."""
    transcript: ConversationView = {**conversation, "messages": list(filter(_is_shown, conversation["messages"]))}
    file = io.BytesIO()
    if format == "markdown":
        write_note(transcript, file, locate=lambda _: None, everything=False)
    elif format == "html":
        write_document(without_lost_files(conversation, is_intact), file)
    elif format == "jsonl":
        write_jsonl([transcript], file)
    elif format == "csv":
        write_csv([transcript], file)
    else:
        raise InputError("export.bad-format", f"{format!r} cannot be downloaded. Use {', '.join(DOWNLOAD_FORMATS)}.")
    key = Key(conversation["provider"], conversation["conversationId"])
    return page_name(key, conversation["title"], SUFFIXES[format]), file.getvalue()


def _is_shown(message: MessageView) -> bool:
    return message["onCurrentBranch"] and not message["hidden"] and has_content(message)
