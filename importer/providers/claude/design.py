"""Chats from Claude Design. They are put into the shape of an ordinary conversation, so that one reader serves both."""

from collections.abc import Iterator

from moorage.archive.model import Conversation
from moorage.importer.providers.claude.conversation import read_conversation
from moorage.importer.providers.fields import JsonObject, all_text, first_string, obj, objects, string
from moorage.importer.providers.widgets import readable


def is_design_chat(record: JsonObject) -> bool:
    if "uuid" not in record or not isinstance(record.get("messages"), list):
        return False
    contents = [obj(message.get("content")) for message in objects(record["messages"])]
    return any("contentBlocks" in one or "role" in one for one in contents) if contents else "project" in record


def read_design_chat(record: JsonObject) -> Conversation:
    turns = [turn for number, source in enumerate(objects(record["messages"])) for turn in _turns(number, source)]
    # The site calls nearly every chat "Chat".
    names = (obj(record.get("project")).get("name"), first_string(record, "title", "name"))
    title = ": ".join(name for name in map(string, names) if name and name != "Chat") or names[1]
    ordered = [turn | {"index": index} for index, turn in enumerate(turns)]
    return read_conversation(record | {"name": title, "chat_messages": ordered})


def _turns(number: int, source: JsonObject) -> Iterator[JsonObject]:
    """One message, or several if the user spoke while Claude was working."""
    key = first_string(source, "uuid", "id") or f"message-{number}"
    content = obj(source.get("content")) or {"content": source.get("content")}
    role = first_string(source, "role", "sender") or first_string(content, "role")
    turn = _turn(key, role, source.get("created_at"), content)
    blocks = objects(content.get("contentBlocks"))
    for at, block in enumerate(blocks):
        if block.get("type") != "user_interjection":
            turn["content"] += _blocks(block)
            continue
        said = obj(block.get("message"))
        moment = said.get("timestamp") or source.get("created_at")
        interjection = _turn(f"{key}/interjection-{at}", "user", moment, said)
        yield from (turn, interjection | {"content": [_text(said.get("content"))]})
        turn = _turn(f"{key}/resumed-{at}", role, moment, {})
    # `content` repeats the text blocks, run together.
    if not any(block.get("type") == "text" for block in blocks):
        turn["content"].append(_text(content.get("content")))
    turn["content"] += [_text(content.get(form)) for form in ("questionRecord", "questionReceipt")]
    turn["content"].append({"type": "tool_result", "content": all_text(content.get("turnChanges"))})
    yield turn


def _turn(key: str, role: str | None, moment: object, content: JsonObject) -> JsonObject:
    files = [
        {"file_name": file.get("name"), "extracted_content": file.get("content")}
        for file in objects(content.get("attachments"))
    ]
    return {"uuid": key, "sender": role, "created_at": moment, "content": [], "attachments": files}


def _text(value: object) -> JsonObject:
    return {"type": "text", "text": value if isinstance(value, str) else readable(value)}


def _blocks(block: JsonObject) -> list[JsonObject]:
    if block.get("type") == "thinking":
        return [{"type": "thinking", "thinking": first_string(block, "text", "thinking")}]
    if block.get("type") == "tool_call":
        call = obj(block.get("toolCall"))
        return [call | {"type": "tool_use"}, {"type": "tool_result", "content": all_text(call.get("output"))}]
    return [block]
