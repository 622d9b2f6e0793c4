"""One conversation as one file in memory, for a browser to save."""

import io

from moorage.archive.views import ConversationView, MessageView
from moorage.core.errors import InputError
from moorage.exports.csv_file import write_csv
from moorage.exports.jsonl_file import write_jsonl
from moorage.exports.names import page_name
from moorage.exports.note import note
from moorage.exports.pages import document
from moorage.exports.targets import SUFFIXES

DOWNLOAD_FORMATS = ("markdown", "html", "jsonl", "csv")


def download(conversation: ConversationView, format: str) -> tuple[str, bytes]:
    """A safe file name, and what `export` would write without `--all`. `conversation` has all its messages."""
    transcript: ConversationView = {**conversation, "messages": list(filter(_is_shown, conversation["messages"]))}
    file = io.BytesIO()
    if format == "markdown":
        file.write(note(transcript, lambda _: None, everything=False))
    elif format == "html":
        file.write(document(conversation))
    elif format == "jsonl":
        write_jsonl([transcript], file)
    elif format == "csv":
        write_csv([transcript], file)
    else:
        raise InputError("export.bad-format", f"{format!r} cannot be downloaded. Use {', '.join(DOWNLOAD_FORMATS)}.")
    return page_name(conversation, SUFFIXES[format]), file.getvalue()


def _is_shown(message: MessageView) -> bool:
    return message["onCurrentBranch"] and not message["hidden"] and bool(message["text"] or message["attachments"])
