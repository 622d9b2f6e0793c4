"""Writes the formats that have one page for each conversation: Markdown and HTML."""

import os
import shutil
from collections.abc import Iterable
from functools import partial
from pathlib import Path, PurePosixPath

from moorage.archive.views import AttachmentView, ConversationView, Summary
from moorage.core.private_files import output_file, remove_dead_drafts
from moorage.exports.lost_files import without_lost_files
from moorage.exports.names import attachment_name, key_of
from moorage.exports.note import write_note
from moorage.exports.report import Exported
from moorage.exports.sealed_pages import Folder, PageStatus, write_page
from moorage.rendering.document import write_document, write_index

_ATTACHMENTS = "attachments"
_INDEX = "index.html"


def write_notes(
    conversations: Iterable[ConversationView], target: Path, report: Exported, *, one_file: bool, everything: bool
) -> None:
    attachments = (target.parent if one_file else target) / _ATTACHMENTS
    folder = None if one_file else Folder(target, ".md")
    remove_dead_drafts(attachments)

    def copy(page: Path, file: AttachmentView) -> PurePosixPath | None:
        if file["path"] is None:
            return None
        stored = Path(file["path"])
        copied = attachments / attachment_name(file["name"], stored)
        # The name has the digest in it, so a file of that name is this one, or the user's version of it.
        if not os.path.lexists(copied):
            with stored.open("rb") as source, output_file(copied, clean_up=False) as destination:
                shutil.copyfileobj(source, destination)
            report["copiedFiles"] += 1
        return PurePosixPath(Path(os.path.relpath(copied, page.parent)).as_posix())

    for conversation in conversations:
        path = folder.place(conversation) if folder else target
        write = partial(
            write_note, _report_lost_files(conversation, report), locate=partial(copy, path), everything=everything
        )
        _count(report, path, write_page(path, key_of(conversation), write))


def write_documents(
    conversations: Iterable[ConversationView],
    target: Path,
    report: Exported,
    *,
    one_file: bool,
    everything: bool,
    archived: Iterable[Summary],
) -> None:
    """The index lists each of `archived` that has a page, so that exports with different filters add up."""
    folder = None if one_file else Folder(target, ".html")
    for conversation in conversations:
        path = folder.place(conversation) if folder else target
        write = partial(write_document, _report_lost_files(conversation, report), everything=everything)
        _count(report, path, write_page(path, key_of(conversation), write))
    if folder:
        pages = ((summary, folder.find(summary)) for summary in archived)
        entries = ((summary, page.relative_to(target).as_posix()) for summary, page in pages if page)
        status = write_page(target / _INDEX, "index", partial(write_index, entries))
        if status not in ("written", "unchanged"):
            _count(report, target / _INDEX, status)


def _count(report: Exported, path: Path, status: PageStatus) -> None:
    if status == "written" or status == "unchanged":
        report[status] += 1
    else:
        report["kept"].append({"path": str(path), "reason": status})
        report["ok"] &= status != "foreign"


def _report_lost_files(conversation: ConversationView, report: Exported) -> ConversationView:
    conversation, lost = without_lost_files(conversation)
    report["lostFiles"] += lost
    report["ok"] &= not lost
    return conversation
