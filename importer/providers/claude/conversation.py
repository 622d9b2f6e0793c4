"""Claude's conversations, from the official export or the web app."""

import json
import re
from pathlib import PurePosixPath

from moorage.archive.documents import Splice
from moorage.archive.model import ROLES, Attachment, Citation, Conversation, Message, Notice, UnreadableError
from moorage.archive.tree import newest_leaf
from moorage.core.times import parse_time
from moorage.importer.providers import markdown
from moorage.importer.providers.documents import Workspace
from moorage.importer.providers.fields import (
    JsonObject,
    all_text,
    first_string,
    obj,
    objects,
    paragraphs,
    required_id,
    role_of,
    string,
)
from moorage.importer.providers.threads import Step, chained, parents_first, with_steps

_ROOT = "00000000-0000-4000-8000-000000000000"
_INLINE_TAG = re.compile(r"<(antThinking|antArtifact)\b([^<>]*)>(.*?)(?:</\1>|\Z)", re.DOTALL)
_DEVICE_NOTICE = re.compile(r"```\n[^\n`]*not (?:yet )?supported on your current device[^\n`]*\n```\n*")


def is_conversation(record: JsonObject) -> bool:
    return "chat_messages" in record


def read_conversation(record: JsonObject) -> Conversation:
    conversation_id = required_id(record, "uuid")
    if not isinstance(record["chat_messages"], list):
        raise UnreadableError("its chat_messages is not a list")
    listed = objects(record["chat_messages"])
    sources = {first_string(source, "uuid") or f"message-{number}": source for number, source in enumerate(listed)}
    linked = any(source.get("parent_message_uuid") not in (None, _ROOT) for source in listed)
    parents = {key: _parent(source) for key, source in sources.items()} if linked else chained(_in_order(sources))

    notices: list[Notice] = []
    if len(sources) < len(record["chat_messages"]):
        notice = "An entry of chat_messages is no message, or repeats an id. It is kept in the raw record."
        notices.append(Notice("message-unreadable", notice))
    messages: list[Message] = []
    workspace = Workspace()
    for key in parents_first(parents):
        workspace.enter(key, parents[key])
        turn = _Turn(sources[key], workspace, notices)
        messages += turn.messages(key, parents[key], first_string(record, "model"))
    return Conversation(
        provider="claude",
        id=conversation_id,
        title=first_string(record, "name"),
        messages=messages,
        created_at=parse_time(record.get("created_at")),
        updated_at=parse_time(record.get("updated_at")),
        # Exports name no leaf, so the newest branch stands for the one that was open.
        current_id=first_string(record, "current_leaf_message_uuid") or newest_leaf(messages),
        project_id=first_string(record, "project_uuid"),
        links_guessed=not linked,
        notices=notices,
    )


def _parent(source: JsonObject) -> str | None:
    parent = first_string(source, "parent_message_uuid")
    return None if parent == _ROOT else parent


def _in_order(sources: dict[str, JsonObject]) -> list[str]:
    """The array's order is not reliable, and a prompt can have the same time as its reply."""
    if all(isinstance(source.get("index"), int) for source in sources.values()):
        return sorted(sources, key=lambda key: sources[key]["index"])
    times = {key: parse_time(source.get("created_at")) or 0 for key, source in sources.items()}
    if not all(times.values()) or (len(set(times.values())) == 1 and len(times) > 2):
        return list(sources)
    return sorted(sources, key=lambda key: (times[key], role_of(sources[key].get("sender")) != "user"))


class _Turn:
    """One source message, read into what the site shows and the steps that it folds away."""

    def __init__(self, source: JsonObject, workspace: Workspace, notices: list[Notice]) -> None:
        self._workspace = workspace
        self._source = source
        self._notices = notices
        self._role = role_of(source.get("sender"))
        if self._role not in ROLES:
            notices.append(Notice("unknown-role", self._role))
        # Keyed so that an artifact that is changed several times in one turn shows once, as it ended.
        self._shown: dict[object, str] = {}
        self._steps: list[Step] = []
        self._citations: list[Citation] = []
        # Where there are blocks, `text` is a lossy copy of them with the thinking mixed in.
        for block in objects(source.get("content")) or [{"type": "text", "text": source.get("text")}]:
            self._read_block(block)

    def messages(self, key: str, parent: str | None, model: str | None) -> list[Message]:
        files = {}
        for number, pasted in enumerate(objects(self._source.get("attachments"))):
            name = first_string(pasted, "file_name") or "pasted text"
            text = first_string(pasted, "extracted_content")
            self._steps.append(Step(self._role, "file_text", paragraphs(name, text) if text else ""))
            files[f"{key}/attachment-{number}"] = name
        for number, file in enumerate(objects(self._source.get("files"))):
            files[f"{key}/file-{number}"] = first_string(file, "file_name") or "file"
        message = Message(
            id=key,
            parent_id=parent,
            role=self._role,
            text=paragraphs(
                *(self._workspace.show(key) if isinstance(key, str) else text for key, text in self._shown.items())
            ),
            documents=self._workspace.versions(),
            created_at=parse_time(self._source.get("created_at")),
            model=model if self._role == "assistant" else None,
            attachments=tuple(Attachment(f"claude/{asset_id}", name) for asset_id, name in files.items()),
            citations=tuple(dict.fromkeys(self._citations)),
        )
        return with_steps(message, self._steps)

    def _read_block(self, block: JsonObject) -> None:
        match block.get("type"):
            case "text":
                self._read_text(string(block.get("text")))
                urls = (
                    obj(entry.get("details")).get("url") or entry.get("url")
                    for entry in objects(block.get("citations"))
                )
                self._citations += [source for url in urls if (source := markdown.citation(None, url))]
            case "voice_note":
                self._show(markdown.document(string(block.get("title")), string(block.get("text")), None))
            case "thinking":
                summaries = (entry.get("summary") for entry in objects(block.get("summaries")))
                self._steps.append(
                    Step("assistant", "reasoning", string(block.get("thinking")) or paragraphs(*summaries))
                )
            case "tool_use":
                if not self._read_artifact_call(string(block.get("name")), obj(block.get("input"))):
                    arguments = json.dumps(block.get("input"), ensure_ascii=False, sort_keys=True)
                    self._steps.append(Step("assistant", "tool_call", f"{string(block.get('name'))} {arguments}"))
            case "tool_result":
                content = block.get("content")
                results = (item.get(key) for item in objects(content) for key in ("title", "url", "text"))
                self._steps.append(Step("tool", "tool_result", paragraphs(content, *results)))
            case "token_budget":
                pass
            case unknown:
                # Hidden, because the site injects such blocks into the user's turn, and they are not the user's words.
                self._notices.append(Notice("unknown-content-type", string(unknown) or "(unnamed block)"))
                prose = {key: value for key, value in block.items() if not key.endswith("timestamp")}
                self._steps.append(Step("tool", "tool_result", all_text(prose)))

    def _read_text(self, text: str) -> None:
        if self._role == "user":
            self._show(text)
            return
        at = 0
        for tag in _INLINE_TAG.finditer(text):
            self._show(text[at : tag.start()].strip())
            at = tag.end()
            if tag[1] == "antThinking":
                self._steps.append(Step("assistant", "reasoning", tag[3].strip()))
            else:
                attributes = markdown.tag_attributes(tag[2])
                self._create(attributes.get("identifier", ""), attributes, tag[3])
        self._show(_DEVICE_NOTICE.sub("", text[at:]).strip())

    def _read_artifact_call(self, tool: str, call: JsonObject) -> bool:
        """Apply a call that writes an artifact or a file. False if it is another call, or cannot be applied."""
        key = string(call.get("id" if tool == "artifacts" else "path"))
        known = self._workspace.get(key)
        old = string(call.get("old_str"))
        if tool == "artifacts" and isinstance(call.get("content"), str) and call.get("command") != "update":
            self._create(key, call, call["content"])
        elif tool == "create_file" and isinstance(call.get("file_text"), str):
            path = PurePosixPath(key)
            self._workspace.write(key, path.name, None if path.suffix == ".md" else path.suffix[1:], call["file_text"])
        elif tool in ("artifacts", "str_replace") and known and old and (start := known.content.find(old)) >= 0:
            self._workspace.edit(key, [Splice(start, old, string(call.get("new_str")))])
        else:
            return False
        self._shown[key] = ""
        return True

    def _create(self, key: str, details: JsonObject, content: str) -> None:
        known = self._workspace.get(key)
        title, language = (known.version.title, known.version.language) if known else ("", "")
        media_type = string(details.get("type"))
        language = markdown.artifact_language(media_type, string(details.get("language"))) if media_type else language
        self._workspace.write(key, string(details.get("title")) or title, language, content)
        self._shown[key] = ""

    def _show(self, text: str) -> None:
        self._shown[len(self._shown)] = text
