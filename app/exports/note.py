"""A conversation as a Markdown note with YAML front matter."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import IO
from urllib.parse import quote

from moorage.archive.views import AttachmentView, ConversationView, MessageView, unlinked_sources
from moorage.core.sanitising import one_line
from moorage.exports.inert_inline import link_target, literal
from moorage.exports.inert_markdown import inert_markdown
from moorage.exports.names import IMAGE_SUFFIXES
from moorage.rendering.transcript import message_heading

# Gives the path from the note to a copy of the file, or None if there is no copy.
Locator = Callable[[AttachmentView], PurePosixPath | None]
# YAML forbids the last three. The others are live in a viewer that takes front matter for Markdown.
_ESCAPED_IN_YAML = re.compile("[<\\[`$%\ufeff\ufffe\uffff]")


def write_note(conversation: ConversationView, file: IO[bytes], *, locate: Locator, everything: bool) -> None:
    blocks = [_front_matter(conversation), f"# {literal(conversation['title'] or 'Untitled')}"]
    for message in conversation["messages"]:
        blocks += _message_blocks(message, locate)
        for earlier in message["earlierTexts"] if everything else ():
            blocks += ["### An earlier version of this message", inert_markdown(earlier)]
    if conversation["otherAttachments"]:
        blocks.append("## Other files of this conversation")
        blocks += (_attachment(other, locate) for other in conversation["otherAttachments"])
    file.write(("\n\n".join(filter(None, blocks)) + "\n").encode())


def _front_matter(conversation: ConversationView) -> str:
    properties = {
        "title": _yaml(conversation["title"]),
        "aliases": _yaml_list([conversation["title"]]),
        "provider": _yaml(conversation["provider"]),
        "conversationId": _yaml(conversation["conversationId"]),
        "url": _yaml(conversation["url"]),
        # Unquoted, so that they are read as times.
        "created": conversation["createdAt"],
        "updated": conversation["updatedAt"],
        "project": _yaml(conversation["project"]),
        "models": _yaml_list([message["model"] for message in conversation["messages"]]),
        "accounts": _yaml_list([*conversation["accounts"]]),
    }
    return "\n".join(["---", *(f"{name}: {value}" for name, value in properties.items() if value), "---"])


def _yaml(text: str | None) -> str | None:
    """A JSON string is a YAML string too."""
    if not text:
        return None
    quoted = json.dumps(one_line(text, len(text)), ensure_ascii=False)
    return _ESCAPED_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", quoted)


def _yaml_list(texts: list[str | None]) -> str | None:
    items = ", ".join(filter(None, map(_yaml, dict.fromkeys(texts))))
    return f"[{items}]" if items else None


def _message_blocks(message: MessageView, locate: Locator) -> Iterator[str]:
    yield f"## {literal(message_heading(message))}"
    yield inert_markdown(message["text"])
    yield from (_attachment(file, locate) for file in message["attachments"])
    if sources := unlinked_sources(message):
        yield "Sources:"
        yield "\n".join(f"- [{literal(source['title'])}]({link_target(source['url'])})" for source in sources)


def _attachment(file: AttachmentView, locate: Locator) -> str:
    name = literal(file["name"])
    if path := locate(file):
        return f"{'!' if path.suffix in IMAGE_SUFFIXES else ''}[{name}]({quote(str(path))})"
    return f"File: {name} ({'not included' if file['available'] else 'not in the archive'})"
