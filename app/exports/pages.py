"""The formats with one page for each conversation: Markdown and HTML."""

import io
import os
import shutil
from collections.abc import Iterable
from functools import partial
from pathlib import Path, PurePosixPath

from moorage.archive.views import AttachmentView, ConversationView, Summary
from moorage.core.private_files import output_file, remove_drafts
from moorage.exports.names import attachment_name, key_of
from moorage.exports.note import note
from moorage.exports.report import Exported
from moorage.exports.sealed_pages import Fate, Folder, write_page

_ATTACHMENTS = "attachments"
_INDEX = "index.html"


def write_notes(
    conversations: Iterable[ConversationView], target: Path, report: Exported, *, one_file: bool, everything: bool
) -> None:
    attachments = (target.parent if one_file else target) / _ATTACHMENTS
    folder = None if one_file else _swept_folder(target, ".md")
    remove_drafts(attachments)

    def copy(page: Path, file: AttachmentView) -> PurePosixPath | None:
        if file["path"] is None:
            return None
        stored = Path(file["path"])
        copied = attachments / attachment_name(file["name"], stored)
        # The name has the digest in it, so a file of that name is this one, or the user's version of it.
        if not os.path.lexists(copied):
            if not stored.exists():
                return None
            with stored.open("rb") as source, output_file(copied) as destination:
                shutil.copyfileobj(source, destination)
            report["copiedFiles"] += 1
        return PurePosixPath(Path(os.path.relpath(copied, page.parent)).as_posix())

    for conversation in conversations:
        path = folder.place(conversation) if folder else target
        content = note(conversation, partial(copy, path), everything=everything)
        _note_lost_files(conversation, report)
        _count(report, path, write_page(path, key_of(conversation), content))


def write_documents(
    conversations: Iterable[ConversationView],
    target: Path,
    report: Exported,
    *,
    one_file: bool,
    archived: Iterable[Summary],
) -> None:
    """The index lists each of `archived` that has a page, so that exports with different filters add up."""
    from moorage.rendering.document import write_index

    folder = None if one_file else _swept_folder(target, ".html")
    for conversation in conversations:
        path = folder.place(conversation) if folder else target
        _note_lost_files(conversation, report)
        _count(report, path, write_page(path, key_of(conversation), document(conversation)))
    if folder:
        index = io.BytesIO()
        pages = ((summary, folder.find(summary)) for summary in archived)
        write_index(((summary, page.relative_to(target).as_posix()) for summary, page in pages if page), index)
        fate = write_page(target / _INDEX, "index", index.getvalue())
        if fate not in ("written", "unchanged"):
            _count(report, target / _INDEX, fate)


def document(conversation: ConversationView) -> bytes:
    from moorage.rendering.document import write_document

    page = io.BytesIO()
    write_document(conversation, page)
    return page.getvalue()


def _swept_folder(root: Path, suffix: str) -> Folder:
    remove_drafts(root)
    return Folder(root, suffix)


def _count(report: Exported, path: Path, fate: Fate) -> None:
    if fate == "written" or fate == "unchanged":
        report[fate] += 1
    else:
        report["kept"].append({"path": str(path), "reason": fate})


def _note_lost_files(conversation: ConversationView, report: Exported) -> None:
    in_messages = (file for message in conversation["messages"] for file in message["attachments"])
    for file in (*in_messages, *conversation["otherAttachments"]):
        if file["path"] and not Path(file["path"]).exists():
            report["lostFiles"].append(file["name"])
            report["ok"] = False
