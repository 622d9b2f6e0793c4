"""Finds a session's turn in ChatGPT's record of the conversation, and tells from its end marks whether it has ended.

Turning the messages into text is left to the importer.
"""

import json
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from moorage.core.times import parse_time
from moorage.sessions.record import Session

_Object = dict[str, Any]
# "absent" means that the record lacks the prompt, and "unclear" that the record or its marks have an unknown form.
Progress = Literal["complete", "incomplete", "unfinished", "researching", "absent", "unclear"]
_CUT_SHORT = ("interrupted", "max_tokens")


class RecordedTurn(NamedTuple):
    progress: Progress
    prompt_id: str = ""
    # Every message between the prompt and the next one.
    message_ids: tuple[str, ...] = ()
    # The answer is the report of a deep research. `message_ids` then has only that.
    is_report: bool = False


def find_turn(record: str, session: Session) -> RecordedTurn:
    if (chat := _Chat.parse(record)) is None:
        return RecordedTurn("unclear")
    prompt_id = session.site_prompt_id if session.site_prompt_id in chat.nodes else _find_by_text(chat, session)
    if prompt_id is None:
        return RecordedTurn("absent")
    following = chat.branch_below(prompt_id)
    next_prompt = next((at for at, key in enumerate(following) if _is_prompt(chat.message(key))), None)
    keys = following[:next_prompt]
    progress = _progress([chat.message(key) for key in keys])
    # ChatGPT ends the turn with a note that the research has started, and adds the report to an earlier message.
    for key in reversed(keys):
        if (research := _research_in(chat.message(key))) is None:
            continue
        if _part(research, "report_message"):
            return RecordedTurn("complete", prompt_id, (key,), is_report=True)
        has_ended = research.get("status") in ("failed", "rate_limited") or research.get("research_stopped_at")
        return RecordedTurn("incomplete" if has_ended else "researching", prompt_id, tuple(keys))
    # The chat has moved on, so this answer will never be finished.
    if progress == "unfinished" and next_prompt is not None:
        progress = "incomplete"
    return RecordedTurn(progress, prompt_id, tuple(keys))


def last_prompt(record: str) -> str | None:
    """The text of the last prompt on the chat's current branch."""
    chat = _Chat.parse(record)
    messages = map(chat.message, reversed(chat.current_branch)) if chat else ()
    return next((_text(message) for message in messages if _is_prompt(message)), None)


class _Chat:
    def __init__(self, nodes: _Object, current: object) -> None:
        self.nodes = nodes
        # A dict keeps the order, and ends the walk if the links form a loop.
        upwards: dict[str, None] = {}
        while isinstance(current, str) and current in nodes and current not in upwards:
            upwards[current] = None
            current = _part(nodes, current).get("parent")
        self.current_branch = list(reversed(upwards))

    @classmethod
    def parse(cls, record: str) -> "_Chat | None":
        try:
            document = json.loads(record)
        except (ValueError, RecursionError):
            return None
        nodes = _part(document, "mapping") if isinstance(document, dict) else {}
        return cls(nodes, document.get("current_node")) if nodes else None

    def message(self, key: str) -> _Object:
        return _part(self.nodes, key, "message")

    def branch_below(self, key: str) -> list[str]:
        """The current branch if it passes through `key`, and otherwise the newest one."""
        if key in self.current_branch:
            return self.current_branch[self.current_branch.index(key) + 1 :]
        newest_child = {
            str(_part(self.nodes, child).get("parent")): child for child in sorted(self.nodes, key=self._age)
        }
        below = []
        while child := newest_child.pop(key, None):
            below.append(key := child)
        return below

    def _age(self, key: str) -> float:
        return parse_time(self.message(key).get("create_time")) or 0


def _find_by_text(chat: _Chat, session: Session) -> str | None:
    """For a prompt whose id was never seen. An earlier prompt can have the same text, so the time must match too."""
    if session.site_prompt_id or session.clicked_at is None:
        return None
    wanted = "".join((session.prompt or "").split())
    for key in chat.current_branch:
        message = chat.message(key)
        is_new = (parse_time(message.get("create_time")) or 0) >= session.clicked_at
        if is_new and _is_prompt(message) and "".join(_text(message).split()) == wanted:
            return key
    return None


def _progress(messages: list[_Object]) -> Progress:
    written = [message for message in messages if _role(message) in ("assistant", "tool") and not _is_hidden(message)]
    if not written:
        return "unfinished"
    last = written[-1]
    metadata = _part(last, "metadata")
    reason = _part(metadata, "finish_details").get("type")
    if (
        reason in _CUT_SHORT
        or last.get("status") == "finished_partial_completion"
        or metadata.get("reasoning_status") == "reasoning_cancelled"
    ):
        return "incomplete"
    if last.get("status") == "in_progress":
        return "unfinished"
    # A turn that draws an image ends with the tool's message, which has no end mark.
    if last.get("end_turn") is True or (_role(last) == "tool" and _has_generated_image(last)):
        return "complete"
    is_answer = (
        _role(last) == "assistant"
        and last.get("recipient") in (None, "all")
        and last.get("channel") in (None, "final")
        and "parts" in _part(last, "content")
    )
    if not is_answer or last.get("end_turn") is False:
        return "unfinished"
    return "complete" if reason == "stop" else "unclear"


def _research_in(message: _Object) -> _Object | None:
    """The state of the deep research that this tool message started, if it did."""
    app = _part(message, "metadata", "chatgpt_sdk")
    state = app.get("widget_state")
    if isinstance(state, str):
        with suppress(ValueError, RecursionError):
            state = json.loads(state)
    state = state if isinstance(state, dict) else {}
    names = " ".join(str(app.get(key)) for key in ("resource_name", "attribution_id", "resolved_pineapple_uri"))
    return state if "report_message" in state or "deep research" in names.lower().replace("_", " ") else None


def _part(holder: _Object, *keys: str) -> _Object:
    """The nested object, or an empty one if it is missing or is not an object."""
    for key in keys:
        value = holder.get(key)
        holder = value if isinstance(value, dict) else {}
    return holder


def _role(message: _Object) -> object:
    return _part(message, "author").get("role")


def _is_hidden(message: _Object) -> bool:
    return bool(_part(message, "metadata").get("is_visually_hidden_from_conversation"))


def _is_prompt(message: _Object) -> bool:
    return _role(message) == "user" and not _is_hidden(message)


def _content_parts(message: _Object) -> list[object]:
    parts = _part(message, "content").get("parts")
    return parts if isinstance(parts, list) else []


def _text(message: _Object) -> str:
    return "".join(part for part in _content_parts(message) if isinstance(part, str))


def _has_generated_image(message: _Object) -> bool:
    details = (_part(part, "metadata") for part in _content_parts(message) if isinstance(part, dict))
    return any(metadata.get("dalle") or metadata.get("generation") for metadata in details)
