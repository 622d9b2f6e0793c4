"""Rebuilds canvas documents of 2024 and 2025, whose text exists only as a series of tool calls."""

import re
from functools import partial

from moorage.archive.documents import Edit, Splice, apply_edits
from moorage.archive.model import Message, Notice
from moorage.importer.providers.chatgpt.markers import resolve_answer, resolve_excerpt
from moorage.importer.providers.chatgpt.patterns import PatternError, Steps, find_all
from moorage.importer.providers.documents import Workspace
from moorage.importer.providers.fields import JsonObject, embedded, first_string, obj, objects, string
from moorage.importer.providers.threads import parents_first

_CREATE, _UPDATE = "canmore.create_textdoc", "canmore.update_textdoc"
# The patterns come from the file, so their work and their output are bounded.
_STEPS_PER_RECORD = 3_000_000
_STEPS_PER_UPDATE = 30_000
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
        except (_ReplayError, PatternError) as error:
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
        self._steps = Steps(_STEPS_PER_RECORD)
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
        # Only group references are expanded: other backslashes belong to the code that is being written.
        pieces = _GROUP_REFERENCE.split(replacement)
        names = [number or name for number, name in zip(pieces[1::3], pieces[2::3], strict=True)]
        splices = []
        size = len(content)
        # One pattern that takes too long must not stop the simple ones after it.
        self._steps.left = max(self._steps.left, 0) + _STEPS_PER_UPDATE
        for start, end, groups in find_all(pattern, content, self._steps):
            texts, spans = [replacement], []
            if "1" in groups:
                if not groups.keys() >= set(names):
                    raise _ReplayError("its replacement is not valid")
                texts, spans = pieces[::3], [groups[name] for name in names]
            length = sum(map(len, texts)) + sum(last - first for first, last in spans)
            size += length - (end - start)
            if size > _MAX_CHARACTERS:
                raise _ReplayError("the document would grow too large")
            self._characters_left -= length + (end - start) + _SPLICE_OVERHEAD * len(texts)
            if self._characters_left < 0:
                raise _ReplayError("the conversation's changes would grow too large")
            parts = zip(texts, [*spans, (0, 0)], strict=True)
            inserted = "".join(text + content[first:last] for text, (first, last) in parts)
            splices.append(Splice(start, content[start:end], inserted))
            if not every:
                break
        if not splices:
            raise _ReplayError("its pattern matches nothing in the document")
        return splices
