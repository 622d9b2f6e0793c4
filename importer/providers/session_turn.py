"""A prompt and its answer as the session runtime read them from a live page."""

from moorage.archive.model import NOT_COLLECTED, Attachment, Conversation, Message
from moorage.core.times import parse_time
from moorage.importer.providers.fields import JsonObject, first_string, objects, required_id, string
from moorage.importer.providers.provider import Format

FORMAT = "moorage-session-turn-v1"
_TITLE_LENGTH = 80


def is_turn(record: JsonObject) -> bool:
    return record.get("format") == FORMAT


def read_turn(record: JsonObject) -> Conversation:
    parent, prompt = first_string(record, "parentId"), first_string(record, "prompt")
    messages = []
    # Another program's session keeps no prompt.
    if prompt:
        files = tuple(
            Attachment(required_id(file, "id"), first_string(file, "name")) for file in objects(record.get("files"))
        )
        asked_at = parse_time(record.get("askedAt"))
        messages.append(
            Message(required_id(record, "promptId"), parent, "user", prompt, created_at=asked_at, attachments=files)
        )
        parent = messages[0].id
    text = NOT_COLLECTED if record.get("answer") is None else string(record["answer"])
    answer = Message(required_id(record, "answerId"), parent, "assistant", text)
    # An answer may be collected days later, and after a later one, so it is dated by its prompt.
    answer.created_at = parse_time(record.get("askedAt"))
    opens_the_chat = record.get("parentId") is None
    return Conversation(
        provider=required_id(record, "provider"),
        id=required_id(record, "conversationId"),
        title=(" ".join((prompt or answer.text).split())[:_TITLE_LENGTH] or None) if opens_the_chat else None,
        messages=[*messages, answer],
        current_id=answer.id,
        links_guessed=True,
        provisional=True,
    )


TURN = Format("session-turn", is_turn, read_turn, lambda record: first_string(record, "conversationId"))
