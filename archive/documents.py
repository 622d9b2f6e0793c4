"""Documents that a model writes and then edits, such as Claude's artifacts and ChatGPT's canvases.

A message that edits a long document shows only the change, so that cost follows the input. That text depends on
nothing after the message, so it is the same in every export. The last version in the transcript is put in whole only
after the exports have been merged, because only then is it known which version is the last.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from moorage.archive.model import Conversation


class Splice(NamedTuple):
    """One replacement. `start` is the position of `removed` in the text before the edit."""

    start: int
    removed: str
    inserted: str


# Replacements that are made at the same time, in the order of their positions. They must not overlap.
Edit = Sequence[Splice]


class Abridged(NamedTuple):
    """The part of a message's text that shows only a change, and how to turn the whole content into such a part."""

    text: str
    render: Callable[[str], str]


@dataclass(slots=True, eq=False)
class DocumentVersion:
    # The same for all versions of one document.
    key: str
    title: str
    # None for prose.
    language: str | None
    characters: int
    # The content as it was written, or the version that `edits` apply to.
    base: "str | DocumentVersion" = field(repr=False)
    edits: Sequence[Edit] = ()
    abridged: Abridged | None = None

    def content(self) -> str:
        newest_first: list[Edit] = []
        source: str | DocumentVersion = self
        while not isinstance(source, str):
            newest_first += reversed(source.edits)
            source = source.base
        return apply_edits(source, reversed(newest_first))


def apply_edits(content: str, edits: Iterable[Edit]) -> str:
    for edit in edits:
        pieces, at = [], 0
        for start, removed, inserted in edit:
            pieces += [content[at:start], inserted]
            at = start + len(removed)
        content = "".join([*pieces, content[at:]])
    return content


def show_last_versions(conversation: "Conversation") -> None:
    """Show each document whole where the transcript last changes it. The conversation must be arranged."""
    last = {
        version.key: (message, version)
        for message in conversation.messages
        if message.documents and message.on_path
        for version in message.documents
    }
    for message, version in last.values():
        if version.abridged:
            message.text = message.text.replace(version.abridged.text, version.abridged.render(version.content()), 1)
