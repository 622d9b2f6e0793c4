"""Rebuilds canvas documents of 2024 and 2025, whose text exists only as a series of tool calls."""

import math
import re
import time
from functools import partial

from moorage.archive.documents import Edit, Splice, apply_edits
from moorage.archive.model import Message, Notice
from moorage.importer.providers.chatgpt.markers import resolve_answer, resolve_excerpt
from moorage.importer.providers.documents import Workspace
from moorage.importer.providers.fields import JsonObject, embedded, first_string, obj, objects, string
from moorage.importer.providers.threads import parents_first

_CREATE, _UPDATE = "canmore.create_textdoc", "canmore.update_textdoc"
# The patterns come from the file, so their time, their size once compiled, and their output are all bounded.
_SECONDS_PER_RECORD = 1.0
_SECONDS_PER_UPDATE = 0.005
_MAX_REPEATS = 100_000
_MAX_CHARACTERS = 2_000_000
_MAX_CHANGED_CHARACTERS = 20_000_000
# What one replacement takes in memory apart from its text.
_SPLICE_OVERHEAD = 100
_GROUP_REFERENCE = re.compile(r"\\(\d)|\\g<(\w+)>")


class _ReplayError(Exception):
    pass


def replay_canvas(messages: dict[str, Message], sources: dict[str, JsonObject], notices: list[Notice]) -> None:
    """Turn each call that creates or updates a canvas into a visible message with the document or its change."""
    calls = {key for key, source in sources.items() if source.get("recipient") in (_CREATE, _UPDATE)}
    if not calls:
        return
    # The tool's reply says which document a call was about.
    document_ids = {
        messages[key].parent_id: first_string(obj(obj(source.get("metadata")).get("canvas")), "textdoc_id")
        for key, source in sorted(sources.items())
        if messages[key].parent_id in calls
    }
    workspace = Workspace()
    editor = _Editor(workspace)
    for key in parents_first({key: message.parent_id for key, message in messages.items()}):
        message = messages[key]
        workspace.enter(key, message.parent_id)
        if key not in calls:
            continue
        call, document_id = obj(embedded(message.source_text)), document_ids.get(key) or key
        try:
            if sources[key]["recipient"] == _CREATE:
                _create(workspace, document_id, call)
            else:
                document_id = document_id if workspace.get(document_id) else workspace.last_changed() or document_id
                editor.update(document_id, call)
        except _ReplayError as error:
            notice = f"The canvas change in message {key} was not applied: {error}. `show --all` has the call."
            notices.append(Notice("canvas-not-replayed", notice))
            continue
        metadata = obj(sources[key].get("metadata"))
        message.text = workspace.show(document_id, partial(resolve_excerpt, metadata=metadata, notices=notices))
        message.citations = resolve_answer("", metadata, []).citations
        message.documents = workspace.versions()
        message.kind, message.hidden = "document", False
        message.detail += 1


def _create(workspace: Workspace, document_id: str, call: JsonObject) -> None:
    if not isinstance(call.get("content"), str):
        raise _ReplayError("it holds no document")
    family, _, language = string(call.get("type")).partition("/")
    workspace.write(document_id, string(call.get("name")), language if family == "code" else None, call["content"])


class _Editor:
    """Applies the updates of one record, within the limits for a record."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._seconds_left = _SECONDS_PER_RECORD
        self._characters_left = _MAX_CHANGED_CHARACTERS

    def update(self, document_id: str, call: JsonObject) -> None:
        """Apply all of the call's updates, or none."""
        updates = objects(call.get("updates"))
        if not updates:
            raise _ReplayError("it holds no update")
        before = self._workspace.get(document_id)
        content = before.content if before else ""
        edits, is_rewritten = [], False
        for update in updates:
            pattern, replacement = string(update.get("pattern")), string(update.get("replacement"))
            if pattern == ".*":
                content, is_rewritten = replacement, True
            else:
                edits.append(self._edit(pattern, replacement, content, every=bool(update.get("multiple"))))
                content = apply_edits(content, edits[-1:])
        if before and not is_rewritten:
            self._workspace.edit(document_id, *edits)
        else:
            title, language = (before.version.title, before.version.language) if before else ("", None)
            self._workspace.write(document_id, title, language, content)

    def _edit(self, pattern: str, replacement: str, content: str, *, every: bool) -> Edit:
        import regex  # Unlike `re`, it can give up after a time. It is slow to load, and seldom needed.

        repeats = math.prod(max(1, int(count[:9])) for count in re.findall(r"\{\s*(\d+)", pattern))
        if self._seconds_left <= 0 or repeats > _MAX_REPEATS:
            raise _ReplayError("its pattern takes too long")
        splices = []
        size = len(content)
        started = time.process_time()
        try:
            for found in regex.finditer(pattern, content, regex.DOTALL | regex.MULTILINE, timeout=self._seconds_left):
                # Only group references are expanded: other backslashes belong to the code that is being written.
                pieces = _GROUP_REFERENCE.split(replacement) if found.re.groups else [replacement]
                if size + len(replacement) + len(pieces) // 3 * len(found[0]) > _MAX_CHARACTERS + len(found[0]):
                    raise _ReplayError("the document would grow too large")
                names = (number or name for number, name in zip(pieces[1::3], pieces[2::3], strict=True))
                groups = [found[int(name) if name.isdigit() else name] or "" for name in names]
                inserted = "".join(text + group for text, group in zip(pieces[::3], [*groups, ""], strict=True))
                size += len(inserted) - len(found[0])
                self._characters_left -= len(inserted) + len(found[0]) + _SPLICE_OVERHEAD
                if self._characters_left < 0:
                    raise _ReplayError("the conversation's changes would grow too large")
                splices.append(Splice(found.start(), found[0], inserted))
                if not every:
                    break
        except TimeoutError:
            self._seconds_left = 0
            raise _ReplayError("its pattern takes too long") from None
        except (regex.error, IndexError, RecursionError, OverflowError, MemoryError):
            raise _ReplayError("its pattern is not valid") from None
        finally:
            self._seconds_left -= time.process_time() - started
        if not splices:
            raise _ReplayError("its pattern matches nothing in the document")
        self._seconds_left += _SECONDS_PER_UPDATE
        # A pattern can ask to be matched from the end.
        return sorted(splices, key=lambda splice: (splice.start, len(splice.removed)))
