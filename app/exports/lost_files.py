"""Lets an export continue when the archive's copy of an attachment is missing or damaged."""

from collections.abc import Callable
from pathlib import Path

from moorage.archive import file_store
from moorage.archive.views import AttachmentView, ConversationView


def stored_files(conversation: ConversationView) -> list[tuple[str, Path]]:
    """Return the name and the path of each attachment that the archive should have."""
    files = [file for message in conversation["messages"] for file in message["attachments"]]
    return [(file["name"], Path(file["path"])) for file in files + conversation["otherAttachments"] if file["path"]]


def digest_of(stored: Path) -> str:
    """The archive names each file by the SHA-256 of its content."""
    return stored.name.partition(".")[0]


def is_intact(stored: Path) -> bool:
    return file_store.is_intact(stored, digest_of(stored))


def without_lost_files(conversation: ConversationView, is_present: Callable[[Path], bool]) -> ConversationView:
    return {
        **conversation,
        "messages": [
            {**message, "attachments": marked_if_lost(message["attachments"], is_present)}
            for message in conversation["messages"]
        ],
        "otherAttachments": marked_if_lost(conversation["otherAttachments"], is_present),
    }


def marked_if_lost(files: list[AttachmentView], is_present: Callable[[Path], bool]) -> list[AttachmentView]:
    """Return the files, with those that fail the check marked as unavailable."""
    return [
        file if file["path"] is None or is_present(Path(file["path"])) else {**file, "available": False, "path": None}
        for file in files
    ]
