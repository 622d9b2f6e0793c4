"""The one place where sessions are created and updated, and so the place of the gate on ChatGPT's URLs."""

import os
import re
import time
from collections.abc import Callable

from moorage.core.sites import SITES, extract_durable_conversation_id
from moorage.core.times import iso_time, parse_time
from moorage.sessions.errors import SessionError
from moorage.sessions.store.reading import Record, Store

_CROCKFORD = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_HAS_ANSWER = ("complete", "completed", "aborted")
_STORED_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", re.ASCII)
_BY_PLACE = "turn-"


def new_ulid(now: float) -> str:
    number = int(now * 1000) << 80 | int.from_bytes(os.urandom(10))
    return "".join(_CROCKFORD[number >> shift & 31] for shift in range(125, -1, -5))


def is_ours(record: Record) -> bool:
    return record.get("writtenBy") == "moorage"


def is_finished(record: Record) -> bool:
    return record.get("status") in _HAS_ANSWER and isinstance(record.get("answer"), str)


def is_active(record: Record) -> bool:
    deadline = parse_time(record.get("deadlineAt"))
    return record.get("status") in ("sent", "polling") and (deadline is None or deadline > time.time())


def summary_of(record: Record) -> Record:
    summary = record.get("envelopeSummary")
    return summary if isinstance(summary, dict) else {}


def turn_id_by_place(earlier_prompts: int) -> str:
    """The `userTurnId` on a page whose turns have no ids."""
    return f"{_BY_PLACE}{earlier_prompts}"


def page_turn_id(record: Record) -> str | None:
    """The site's own id of the session's prompt, if it has one."""
    turn_id = record.get("userTurnId")
    return turn_id if isinstance(turn_id, str) and not turn_id.startswith(_BY_PLACE) else None


def sort_key(record: Record) -> str:
    """Ids cannot order records: older ones are UUIDs."""
    created = record.get("createdAt")
    if not (isinstance(created, str) and _STORED_TIME.fullmatch(created)):
        created = iso_time(parse_time(created)) or ""
    return f"{created}|{record.get('sessionId')}"


class Ledger:
    def __init__(self, store: Store) -> None:
        self.store = store

    def all(self, vendor: str | None = None, status: str | None = None) -> list[Record]:
        """Oldest first."""
        fitting = (
            r for r in self.store.read() if vendor in (None, r.get("vendor")) and status in (None, r.get("status"))
        )
        return sorted(fitting, key=sort_key)

    def get(self, session_id: str) -> Record:
        return _find(self.store.read(), session_id)

    def create(self, vendor: str, url: str, **fields: object) -> tuple[Record, bool]:
        """The record, and whether it is new. With a `requestId`, an earlier run of that request is given instead."""
        now = time.time()
        stamp = iso_time(now)
        record: Record = {
            "sessionId": new_ulid(now),
            "vendor": vendor,
            "createdAt": stamp,
            "updatedAt": stamp,
            **dict.fromkeys(("deadlineAt", "targetId", "tabId")),
            "tabState": {"createdAt": stamp, "lastActiveAt": stamp, "recoveryCount": 0, "closeCount": 0},
            "originalUrl": url,
            **dict.fromkeys(("conversationUrl", "promptHash")),
            "envelopeSummary": {},
            "status": "sent",
            **dict.fromkeys(("answer", "lastError")),
            "warnings": [],
            **dict.fromkeys(("lastDomHash", "lastAxHash")),
            "lastStreamingState": "unknown",
            "lastResponseCharCount": 0,
            "trace": [],
            "artifacts": [],
            **dict.fromkeys(("prompt", "userTurnId")),
            "writtenBy": "moorage",
        }
        record |= _gated(vendor, {"conversationUrl": url, **fields})
        with self.store.changing() as records:
            if earlier := _same_request(records, record):
                return earlier, False
            records.append(record)
        return record, True

    def update(self, session_id: str, **changes: object) -> Record:
        return self.change(session_id, lambda _: changes)

    def change(self, session_id: str, decide: Callable[[Record], Record]) -> Record:
        """An update that depends on the record as it is under the lock."""
        with self.store.changing() as records:
            record = _find(records, session_id)
            changes = decide(record)
            # A slower process must not take an answer back.
            if is_finished(record):
                changes = {key: value for key, value in changes.items() if key not in ("status", "answer", "lastError")}
            record |= _gated(record.get("vendor"), changes) | {"updatedAt": iso_time(time.time())}
        return record

    def fail(self, session_id: str, code: str, message: str) -> None:
        self.update(session_id, status="failed", lastError={"errorCode": code, "message": message})


def _gated(vendor: object, changes: Record) -> Record:
    """A ChatGPT URL that is not durable is no news, so the last good one stays."""
    if vendor != "chatgpt" or "conversationUrl" not in changes:
        return changes
    url = changes["conversationUrl"]
    conversation_id = extract_durable_conversation_id(url)
    if conversation_id is None:
        return {key: value for key, value in changes.items() if key != "conversationUrl"}
    is_clean = url.isascii() and url.isprintable() and " " not in url
    return {**changes, "conversationUrl": url if is_clean else SITES["chatgpt"].conversation_url(conversation_id)}


def _find(records: list[Record], session_id: str) -> Record:
    for record in records:
        if isinstance(record, dict) and record.get("sessionId") == session_id:
            return record
    message = f"No session has the id {session_id}. See `moorage web-ai sessions list`."
    raise SessionError("input.session-not-found", message)


def _same_request(records: list[Record], new: Record) -> Record | None:
    for record in records:
        if not new.get("requestId") or not isinstance(record, dict) or record.get("requestId") != new["requestId"]:
            continue
        # One that ended before its click has sent nothing, and may be tried again.
        if not record.get("turnsBefore"):
            record["status"] = "failed"
            continue
        if record.get("promptHash") != new["promptHash"]:
            message = (
                f"--request-id {new['requestId']} was used for another prompt, in {record['sessionId']}. Use a new one."
            )
            raise SessionError("input.invalid", message)
        return record
    return None
