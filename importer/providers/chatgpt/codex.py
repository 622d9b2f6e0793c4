"""Codex cloud tasks, from codex.json in a ChatGPT export. They have no times."""

from moorage.archive.model import Attachment, Citation, Conversation, Message, Notice, UnreadableError
from moorage.importer.providers import markdown
from moorage.importer.providers.chatgpt.files import asset_id_of_pointer
from moorage.importer.providers.chatgpt.markers import resolve_answer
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
    strings,
)
from moorage.importer.providers.threads import Step, with_steps
from moorage.importer.providers.widgets import readable


def is_task(record: JsonObject) -> bool:
    return any("input_items" in turn or "output_items" in turn for turn in objects(record.get("turns")))


def read_task(record: JsonObject) -> Conversation:
    turns = {required_id(turn, "id"): turn for turn in objects(record.get("turns"))}
    if not turns:
        raise UnreadableError("it has no turns")
    notices: list[Notice] = []
    messages: list[Message] = []
    previous = None
    for key, turn in turns.items():
        # Only answers name the turn before them. Several attempts at one prompt are branches.
        named = first_string(turn, "previous_turn_id")
        messages += _Turn(turn, notices).messages(key, named if named in turns else previous)
        previous = key
    return Conversation(
        provider="chatgpt",
        id=required_id(record, "id"),
        title=first_string(record, "title"),
        messages=messages,
        current_id=previous,
        notices=notices,
    )


class _Turn:
    def __init__(self, turn: JsonObject, notices: list[Notice]) -> None:
        self._role = role_of(turn.get("role"))
        self._notices = notices
        self._shown: list[str] = []
        self._files: list[Attachment] = []
        self._steps = [Step("user", "context", string(turn.get("custom_instructions")))]
        for item in (*objects(turn.get("input_items")), *objects(turn.get("output_items"))):
            self._read_item(item)

    def messages(self, key: str, parent: str | None) -> list[Message]:
        text = paragraphs(*self._shown)
        citations: tuple[Citation, ...] = ()
        if self._role != "user":
            text, citations, *_ = resolve_answer(text, {}, self._notices)
        message = Message(key, parent, self._role, text, attachments=tuple(self._files), citations=citations)
        return with_steps(message, self._steps)

    def _read_item(self, item: JsonObject) -> None:
        match item.get("type", "message"):
            case "message":
                parts = objects(item.get("content"))
                self._shown.append("".join(map(self._read_part, parts)) or string(item.get("content")))
            case "pr":
                self._shown.append(
                    markdown.document(string(item.get("pr_title")), string(item.get("pr_message")), None)
                )
                self._read_diff(item)
            case "follow_up_diff" | "output_diff" | "pre_apply_patch":
                self._read_diff(item)
            case "pull_request_info":
                self._shown.append(markdown.document(string(item.get("title")), string(item.get("body")), None))
            case "image_asset_pointer":
                self._read_part(item)
            case "partial_repo_snapshot":
                self._steps += (Step("tool", "file_text", _excerpts(file)) for file in objects(item.get("files")))
            case "ide_context" | "prior_conversation":
                self._steps.append(Step("tool", "tool_result", all_text(item)))
            case unknown:
                self._notices.append(Notice("unknown-content-type", string(unknown) or "(unnamed item)"))
                self._shown.append(readable(item))

    def _read_diff(self, item: JsonObject) -> None:
        change = obj(item.get("output_diff")) or item
        texts = (change.get("commit_message"), item.get("pre_apply_patch"), item.get("patch"), change.get("diff"))
        self._steps.append(Step("tool", "tool_result", paragraphs(*texts)))

    def _read_part(self, part: JsonObject) -> str:
        if pointer := first_string(part, "asset_pointer"):
            self._files.append(Attachment(asset_id_of_pointer(pointer)))
            return ""
        match part.get("content_type", "text"):
            case "text":
                return string(part.get("text"))
            case "repo_file_citation":
                lines = dict.fromkeys(str(part[key]) for key in ("line_range_start", "line_range_end") if part.get(key))
                place = ":".join(filter(None, (string(part.get("path")), "-".join(lines))))
                return f" ({markdown.escaped(place)})"
            case "terminal_chunk_citation":
                # The output that it points at is not in the export.
                return ""
            case unknown:
                self._notices.append(Notice("unknown-content-type", string(unknown) or "(unnamed part)"))
                return f"\n\n{readable(part)}\n\n"


def _excerpts(file: JsonObject) -> str:
    ranges = ("\n".join(strings(lines.get("content"))) for lines in objects(file.get("line_range_contents")))
    return paragraphs(file.get("path"), file.get("contents"), *ranges)
