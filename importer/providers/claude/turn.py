"""Reads the blocks and files of one Claude message."""

import hashlib
import json
import re
from pathlib import PurePosixPath

from moorage.archive.documents import Splice
from moorage.archive.model import ROLES, Attachment, Citation, Message, Notice
from moorage.core.times import parse_time
from moorage.importer.providers import markdown, markup
from moorage.importer.providers.claude.cards import card_text
from moorage.importer.providers.documents import Workspace
from moorage.importer.providers.elements import split_at_elements
from moorage.importer.providers.fields import (
    JsonObject,
    all_text,
    first_string,
    obj,
    objects,
    paragraphs,
    role_of,
    string,
)
from moorage.importer.providers.threads import Step, with_steps
from moorage.importer.providers.widgets import readable

# The export puts one of these where the site shows a tool call.
DEVICE_NOTICE = re.compile(
    r"```\n(?:This block is not (?:yet )?supported on your current device(?: yet)?"
    r"|Viewing artifacts created via [^\n`]{1,100} supported on mobile)\.?\n```"
)
_NAMED_LIKE_A_STEP = re.compile("tool|thinking|reasoning|injected")
# The export has only the text that was extracted from such a file.
_NOT_PLAIN_TEXT = (".doc", ".docx", ".epub", ".odt", ".pdf", ".ppt", ".pptx", ".rtf", ".xls", ".xlsx")


class Turn:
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
        blocks = [one for one in objects(source.get("content")) if one.get("type") != "text" or one.get("text")]
        for block in blocks or [{"type": "text", "text": source.get("text")}]:
            self._read_block(block)

    def messages(self, key: str, parent: str | None, model: str | None) -> list[Message]:
        attachments, texts = self._files(key)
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
            attachments=attachments,
            file_texts=texts,
            citations=tuple(dict.fromkeys(self._citations)),
        )
        return with_steps(message, self._steps)

    def _files(self, key: str) -> tuple[tuple[Attachment, ...], tuple[tuple[str, str], ...]]:
        """The message's files, and the text of those that the record holds, by asset id."""
        files, texts = [], {}
        for number, pasted in enumerate(objects(self._source.get("attachments"))):
            name = first_string(pasted, "file_name") or "pasted text"
            if text := first_string(pasted, "extracted_content"):
                self._steps.append(Step(self._role, "file_text", paragraphs(name, text)))
                asset_id = f"claude/text-{hashlib.sha256(text.encode()).hexdigest()}"
                texts[asset_id] = text
                files.append(Attachment(asset_id, f"{name}.txt" if name.lower().endswith(_NOT_PLAIN_TEXT) else name))
            else:
                files.append(Attachment(f"claude/{key}/attachment-{number}", name))
        # Newer exports list each of those in `files` as well.
        listed = {file.name for file in files}
        for number, file in enumerate(objects(self._source.get("files"))):
            name = string(file.get("file_name"))
            if (name or "pasted text") not in listed:
                files.append(Attachment(f"claude/{key}/file-{number}", name or "file"))
        return tuple(files), tuple(texts.items())

    def _read_block(self, block: JsonObject) -> None:
        match block.get("type"):
            case "text":
                self._read_text(string(block.get("text")))
                self._cite(block.get("citations"))
            case "voice_note":
                self._show(markdown.document(string(block.get("title")), string(block.get("text")), None))
            case "thinking":
                summaries = (entry.get("summary") for entry in objects(block.get("summaries")))
                self._steps.append(Step("assistant", "reasoning", paragraphs(block.get("thinking"), *summaries)))
            case "tool_use":
                self._read_call(string(block.get("name")), block.get("input"))
            case "tool_result":
                content = block.get("content")
                results = (item.get(key) for item in objects(content) for key in ("title", "name", "url", "text"))
                self._steps.append(Step("tool", "tool_result", paragraphs(content, *results)))
            case "injected_prompt_block":
                self._steps.append(Step("system", "context", string(block.get("prompt"))))
            case "token_budget":
                pass
            case _:
                self._read_unknown_block(block)

    def _read_unknown_block(self, block: JsonObject) -> None:
        name = string(block.get("type"))
        self._notices.append(Notice("unknown-content-type", name or "(unnamed block)"))
        is_encoded = obj(block.get("source")).get("type") == "base64"
        prose = {
            key: value
            for key, value in block.items()
            if not key.endswith("timestamp") and not (is_encoded and key == "source")
        }
        # The site injects blocks into the user's turn, and those are not the user's words.
        if self._role == "user" or _NAMED_LIKE_A_STEP.search(name):
            self._steps.append(Step("tool", "tool_result", all_text(prose)))
        else:
            self._show(readable(prose))

    def _read_text(self, text: str) -> None:
        if self._role == "user":
            self._show(text)
            return
        for piece in split_at_elements(text, "antThinking", "antArtifact"):
            if isinstance(piece, str):
                for prose in DEVICE_NOTICE.split(piece):
                    self._show(markup.clean(prose, self._notices).strip())
            elif piece.name == "antThinking":
                self._steps.append(Step("assistant", "reasoning", piece.body.strip()))
            else:
                self._create(piece.attributes.get("identifier", ""), piece.attributes, piece.body)

    def _cite(self, listed: object) -> None:
        for entry in objects(listed):
            url = obj(entry.get("details")).get("url") or entry.get("url")
            if source := markdown.citation(entry.get("title"), url):
                self._citations.append(source)

    def _read_call(self, tool: str, call: object) -> None:
        self._cite(obj(call).get("md_citations"))
        if not self._read_artifact_call(tool, obj(call)):
            self._show(card_text(tool, obj(call), self._notices))
            arguments = json.dumps(call, ensure_ascii=False, sort_keys=True)
            self._steps.append(Step("assistant", "tool_call", f"{tool} {arguments}"))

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
