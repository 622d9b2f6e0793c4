"""Rebuilds canvas documents of 2024 and 2025, whose text exists only as a series of tool calls."""

import math
import re
import time
from typing import NamedTuple

from moorage.archive.model import Message, Notice
from moorage.importer.providers import markdown
from moorage.importer.providers.chatgpt.markers import resolve_markers
from moorage.importer.providers.fields import JsonObject, embedded, first_string, obj, objects, string
from moorage.importer.providers.threads import parents_first

_CREATE, _UPDATE = "canmore.create_textdoc", "canmore.update_textdoc"
# The patterns come from the file, so their time, their size once compiled, and their output are all bounded.
_SECONDS_PER_RECORD = 1.0
_MOST_REPEATS = 100_000
_MOST_CHARACTERS = 2_000_000
_MOST_CHARACTERS_PER_RECORD = 20_000_000
_GROUP_REFERENCE = re.compile(r"\\(\d)|\\g<(\w+)>")


class _Canvas(NamedTuple):
    name: str
    language: str | None
    content: str


class _ReplayError(Exception):
    pass


def replay_canvas(messages: list[Message], sources: dict[str, JsonObject], notices: list[Notice]) -> None:
    """Turn each call that creates or updates a canvas into a visible message with the document as it then stood."""
    calls = {key for key, source in sources.items() if source.get("recipient") in (_CREATE, _UPDATE)}
    if not calls:
        return
    by_id = {message.id: message for message in messages}
    # The tool's reply says which document a call was about.
    document_ids = {
        by_id[key].parent_id: first_string(obj(obj(source.get("metadata")).get("canvas")), "textdoc_id")
        for key, source in sorted(sources.items())
        if by_id[key].parent_id in calls
    }
    editor = _Editor()
    # Each branch has its own documents; the one touched last is last.
    open_after: dict[str | None, dict[str, _Canvas]] = {}
    for key in parents_first({message.id: message.parent_id for message in messages}):
        message = by_id[key]
        open_after[key] = canvases = open_after.get(message.parent_id, {})
        if key not in calls:
            continue
        call = obj(embedded(message.source_text))
        try:
            if sources[key]["recipient"] == _CREATE:
                document_id, canvas = document_ids.get(key) or key, _created(call)
            else:
                named = document_ids.get(key) or ""
                document_id = named if named in canvases else next(reversed(canvases), named)
                canvas = editor.updated(canvases.get(document_id, _Canvas("", None, "")), call)
        except _ReplayError as error:
            notice = f"The canvas change in message {key} was not applied: {error}. `show --all` has the call."
            notices.append(Notice("canvas-not-replayed", notice))
            continue
        open_after[key] = {
            **{other: held for other, held in canvases.items() if other != document_id},
            document_id: canvas,
        }
        document = markdown.document(canvas.name, canvas.content, canvas.language)
        message.text, message.citations, _ = resolve_markers(document, obj(sources[key].get("metadata")), "assistant")
        message.kind, message.hidden = "document", False
        message.detail += 1


def _created(call: JsonObject) -> _Canvas:
    if not isinstance(call.get("content"), str):
        raise _ReplayError("it holds no document")
    family, _, language = string(call.get("type")).partition("/")
    return _Canvas(string(call.get("name")), language if family == "code" else None, call["content"])


class _Editor:
    def __init__(self) -> None:
        self._seconds_left = _SECONDS_PER_RECORD
        self._characters_left = _MOST_CHARACTERS_PER_RECORD

    def updated(self, canvas: _Canvas, call: JsonObject) -> _Canvas:
        updates = objects(call.get("updates"))
        if not updates:
            raise _ReplayError("it holds no update")
        content = canvas.content
        for update in updates:
            pattern, replacement = string(update.get("pattern")), string(update.get("replacement"))
            if pattern == ".*":
                content = replacement
            else:
                content = self._substitute(pattern, replacement, content, every=bool(update.get("multiple")))
        if len(content) > self._characters_left:
            raise _ReplayError("the document's versions would grow too large")
        self._characters_left -= len(content)
        return canvas._replace(content=content)

    def _substitute(self, pattern: str, replacement: str, content: str, *, every: bool) -> str:
        import regex  # Unlike `re`, it can give up after a time. It is slow to load, and seldom needed.

        repeats = math.prod(max(1, int(count[:9])) for count in re.findall(r"\{\s*(\d+)", pattern))
        if self._seconds_left <= 0 or repeats > _MOST_REPEATS:
            raise _ReplayError("its pattern takes too long")
        size = len(content)

        def expand(found: regex.Match[str]) -> str:
            nonlocal size
            # Only group references are expanded: other backslashes belong to the code that is being written.
            text = replacement
            if found.re.groups:
                size += len(_GROUP_REFERENCE.findall(replacement)) * len(found[0])
                if size <= _MOST_CHARACTERS:
                    text = _GROUP_REFERENCE.sub(lambda ref: found[_group_key(ref[1] or ref[2])] or "", replacement)
            size += len(text)
            if size > _MOST_CHARACTERS:
                raise _ReplayError("the document would grow too large")
            return text

        started = time.process_time()
        try:
            flags = regex.DOTALL | regex.MULTILINE
            content, count = regex.subn(
                pattern, expand, content, count=0 if every else 1, flags=flags, timeout=self._seconds_left
            )
        except TimeoutError:
            self._seconds_left = 0
            raise _ReplayError("its pattern takes too long") from None
        except (regex.error, IndexError, RecursionError, OverflowError, MemoryError):
            raise _ReplayError("its pattern is not valid") from None
        self._seconds_left -= time.process_time() - started
        if count == 0:
            raise _ReplayError("its pattern matches nothing in the document")
        return content


def _group_key(name: str) -> int | str:
    return int(name) if name.isdigit() else name
