"""What Claude's export holds beside its chats: projects and memories."""

from moorage.archive.model import Conversation, ConversationKind, Message
from moorage.core.times import parse_time
from moorage.importer.providers import markdown
from moorage.importer.providers.fields import (
    JsonObject,
    all_text,
    first_string,
    obj,
    objects,
    required_id,
    string,
)
from moorage.importer.providers.threads import chained


def is_project(record: JsonObject) -> bool:
    has_documents = any("filename" in doc and "content" in doc for doc in objects(record.get("docs")))
    return "uuid" in record and (has_documents or "prompt_template" in record or {"docs", "creator"} <= record.keys())


def read_project(record: JsonObject) -> Conversation:
    sections = [
        _section("description", "Description", record.get("description")),
        _section("instructions", "Instructions", record.get("prompt_template")),
        *(
            _section(first_string(doc, "uuid") or f"doc-{number}", string(doc.get("filename")), doc.get("content"))
            for number, doc in enumerate(objects(record.get("docs")))
        ),
    ]
    return _in_sequence(record, required_id(record, "uuid"), "project", first_string(record, "name"), sections)


def is_memory(record: JsonObject) -> bool:
    return any(key in record for key in ("conversations_memory", "project_memories", "memory_files"))


def read_memory(record: JsonObject) -> Conversation:
    sections = [
        _section("conversations", "From conversations", record.get("conversations_memory")),
        *(
            _section(f"project-{project}", f"Project {project}", all_text(text))
            for project, text in sorted(obj(record.get("project_memories")).items())
        ),
        *(
            _section(f"file-{file.get('path')}", string(file.get("path")), file.get("content"))
            for file in objects(record.get("memory_files"))
        ),
    ]
    memory_id = f"memory-{first_string(record, 'account_uuid') or 'claude'}"
    return _in_sequence(record, memory_id, "memory", "Claude's memory", sections)


def _section(key: str, title: str, content: object) -> Message:
    return Message(key, None, "user", markdown.document(title, string(content), None) if content else "", "document")


def _in_sequence(
    record: JsonObject, record_id: str, kind: ConversationKind, title: str | None, messages: list[Message]
) -> Conversation:
    by_id = {message.id: message for message in messages}
    for key, parent in chained(list(by_id)).items():
        by_id[key].parent_id = parent
    return Conversation(
        provider="claude",
        id=record_id,
        title=title,
        messages=list(by_id.values()),
        kind=kind,
        created_at=parse_time(record.get("created_at")),
        updated_at=parse_time(record.get("updated_at")),
        current_id=next(reversed(by_id), None),
        links_guessed=True,
    )
