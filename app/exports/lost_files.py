"""Lets an export continue when an attachment is missing from the archive's folder."""

from pathlib import Path

from moorage.archive.views import AttachmentView, ConversationView


def without_lost_files(conversation: ConversationView) -> tuple[ConversationView, list[str]]:
    """Return the conversation with the missing files marked as unavailable, and their names."""
    lost = []

    def checked(file: AttachmentView) -> AttachmentView:
        if file["path"] is None or Path(file["path"]).exists():
            return file
        lost.append(file["name"])
        return {**file, "available": False, "path": None}

    return {
        **conversation,
        "messages": [{**m, "attachments": list(map(checked, m["attachments"]))} for m in conversation["messages"]],
        "otherAttachments": list(map(checked, conversation["otherAttachments"])),
    }, lost
