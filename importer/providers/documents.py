"""Replays the calls with which a model writes and edits documents. archive/documents.py says what is then shown."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from moorage.archive.documents import Abridged, DocumentVersion, Edit, Splice, apply_edits
from moorage.importer.providers import markdown

# A document of up to this many characters is always shown whole.
_SHORT_DOCUMENT = 1000
_CONTEXT_CHARACTERS = 80
# One pattern can match thousands of times.
_SPLICES_SHOWN = 20


class Document(NamedTuple):
    version: DocumentVersion
    content: str


@dataclass(slots=True)
class _Visit:
    """What one message did, and what is needed to take it back."""

    message_id: str | None
    versions: list[DocumentVersion] = field(default_factory=list)
    # For each version, the document that it replaced whole. It is None for an edit and for a new document.
    replaced: list[Document | None] = field(default_factory=list)


class Workspace:
    """The documents as they stand at one message of a conversation.

    Call `enter` for every message, in the order of `threads.parents_first`. Moving to another branch undoes the edits
    of the branch that is left, so only one copy of each document is in memory, however many branches there are.
    """

    def __init__(self) -> None:
        self._documents: dict[str, Document] = {}
        self._path: list[_Visit] = []
        # Each document's versions in the current message, with the diff of each edit.
        self._changes: dict[str, list[tuple[DocumentVersion, str]]] = defaultdict(list)

    def enter(self, message_id: str, parent_id: str | None) -> None:
        while self._path and self._path[-1].message_id != parent_id:
            self._undo(self._path.pop())
        self._path.append(_Visit(message_id))
        self._changes.clear()

    def get(self, key: str) -> Document | None:
        return self._documents.get(key)

    def last_changed(self) -> str | None:
        """The key of the document that this branch changed last."""
        return next((visit.versions[-1].key for visit in reversed(self._path) if visit.versions), None)

    def write(self, key: str, title: str, language: str | None, content: str) -> None:
        """Create a document, or replace all of it. `language` is None for prose."""
        self._add(DocumentVersion(key, title, language, len(content), content), content, self.get(key), "")

    def edit(self, key: str, *edits: Edit) -> None:
        """Make one new version of an existing document. Each edit applies to the result of the one before it."""
        before, content = self._documents[key]
        hunks: list[str] = []
        for edit in edits:
            hunks += _hunks(content, edit)
            content = apply_edits(content, [edit])
        version = DocumentVersion(key, before.title, before.language, len(content), before, edits)
        self._add(version, content, None, "\n\n".join(hunks))

    def show(self, key: str, finish: Callable[[str], str] = str) -> str:
        """The Markdown for all that the current message did to a document. Put it in the message's text unchanged.

        `finish` is applied to that Markdown, and to the whole document if that later takes its place.
        """
        version, content = self._documents[key]
        render = partial(_render, version.title, version.language, finish)
        changes = self._changes[key]
        diff = "\n\n".join(hunks for _, hunks in changes)
        was_written = any(isinstance(changed.base, str) for changed, _ in changes)
        if was_written or len(content) <= max(_SHORT_DOCUMENT, len(diff)):
            return render(content)
        text = finish(markdown.document(f"{version.title} (edited)", diff, "diff"))
        version.abridged = Abridged(text, render)
        return text

    def versions(self) -> tuple[DocumentVersion, ...]:
        """What the current message made, for `Message.documents`."""
        return tuple(self._path[-1].versions)

    def _add(self, version: DocumentVersion, content: str, replaced: Document | None, hunks: str) -> None:
        self._documents[version.key] = Document(version, content)
        self._path[-1].versions.append(version)
        self._path[-1].replaced.append(replaced)
        self._changes[version.key].append((version, hunks))

    def _undo(self, visit: _Visit) -> None:
        for version, replaced in zip(reversed(visit.versions), reversed(visit.replaced), strict=True):
            content = self._documents.pop(version.key).content
            if isinstance(version.base, DocumentVersion):
                replaced = Document(version.base, apply_edits(content, map(_inverse, reversed(version.edits))))
            if replaced:
                self._documents[version.key] = replaced


def _render(title: str, language: str | None, finish: Callable[[str], str], content: str) -> str:
    return finish(markdown.document(title, content, language))


def _inverse(edit: Edit) -> Edit:
    splices, shift = [], 0
    for start, removed, inserted in edit:
        splices.append(Splice(start + shift, inserted, removed))
        shift += len(inserted) - len(removed)
    return splices


def _hunks(content: str, edit: Edit) -> Iterator[str]:
    """Each replacement as lines of a diff. Some of the line around it is included, so that its words are whole."""
    for start, removed, inserted in edit[:_SPLICES_SHOWN]:
        end = start + len(removed)
        before = content[max(0, start - _CONTEXT_CHARACTERS) : start].rpartition("\n")[2]
        after = content[end : end + _CONTEXT_CHARACTERS].partition("\n")[0]
        if len(before) == _CONTEXT_CHARACTERS:
            before = "…" + before.split(" ", 1)[-1]
        if len(after) == _CONTEXT_CHARACTERS:
            after = after.rsplit(" ", 1)[0] + "…"
        sides = (("-", before + removed + after), ("+", before + inserted + after))
        yield "\n".join(f"{sign} {line}" for sign, text in sides for line in text.split("\n"))
    if len(edit) > _SPLICES_SHOWN:
        yield f"… and {len(edit) - _SPLICES_SHOWN:,} more"
