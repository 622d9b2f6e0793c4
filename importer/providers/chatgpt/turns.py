"""What only the neighbouring messages reveal: progress notes, continued answers and the results of a search."""

from collections.abc import Iterator

from moorage.archive.model import Message
from moorage.importer.providers.chatgpt.markers import resolve_answer
from moorage.importer.providers.fields import JsonObject, obj
from moorage.importer.providers.markup_syntax import open_fence
from moorage.importer.providers.threads import parents_first

# Progress notes are a sentence or two. A longer text is shown, because hiding an answer is the worse mistake.
_LONGEST_NOTE = 1000
_MAX_STEPS_BACK = 200


def earlier_metadata(key: str, sources: dict[str, JsonObject], parents: dict[str, str | None]) -> Iterator[JsonObject]:
    """The metadata of the messages between the prompt and this message, nearest first."""
    for _ in range(_MAX_STEPS_BACK):
        key = parents[key] or ""
        if key not in sources or obj(sources[key].get("author")).get("role") == "user":
            return
        yield obj(sources[key].get("metadata"))


def hide_progress_notes(messages: dict[str, Message], sources: dict[str, JsonObject]) -> None:
    """Exports name no channel, but what the model says before a turn's first "Thought for 12s" is thinking."""
    recaps = {
        key
        for key, message in messages.items()
        if message.kind == "reasoning" and obj(sources[key].get("content")).get("content_type") == "reasoning_recap"
    }
    seen: set[str] = set()
    for recap in sorted(recaps):
        notes = []
        message = messages.get(messages[recap].parent_id or "")
        while message and message.role != "user" and message.id not in recaps and message.id not in seen:
            seen.add(message.id)
            source = sources.get(message.id, {})
            is_said_to_be_an_answer = source.get("channel") or source.get("end_turn") or message.attachments
            if _is_answer(message) and not is_said_to_be_an_answer and len(message.text) <= _LONGEST_NOTE:
                notes.append(message)
            message = messages.get(message.parent_id or "")
        if not message or message.id not in recaps:
            for note in notes:
                note.kind, note.hidden = "reasoning", True


def prepare_continuations(messages: dict[str, Message], sources: dict[str, JsonObject]) -> None:
    """Handle an answer that was cut off inside a code block. The archive joins the parts after merging."""
    follows = {
        key: message.parent_id
        for key, message in messages.items()
        if (parent := messages.get(message.parent_id or "")) and _is_answer(parent) and _is_answer(message)
    }
    # For each answer, the first line of the code block in which it ends, or "".
    open_at_end: dict[str, str] = {}
    for key in parents_first(follows):
        message, parent = messages[key], messages[follows[key] or ""]
        if not parent.cut_off and "finish_details" in obj(sources[parent.id].get("metadata")):
            continue
        if parent.id not in open_at_end:
            open_at_end[parent.id] = open_fence(parent.source_text or "")
        if not (fence := open_at_end[parent.id]):
            continue
        # A slim export does not say why an answer ended, but no finished answer ends inside a code block.
        parent.detail += not parent.cut_off
        parent.cut_off = True
        text = message.source_text or ""
        # The model sometimes opens the code block again. A fence without a language could also be closing it.
        text = fence + (text.removeprefix(fence) if fence.strip("`~\n") else text)
        message.text = resolve_answer(text, obj(sources[key].get("metadata")), []).text.removeprefix(fence)
        message.detail += 1
        open_at_end[key] = open_fence(text)


def _is_answer(message: Message) -> bool:
    return message.role == "assistant" and message.kind == "text" and not message.hidden
