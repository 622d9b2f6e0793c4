"""Watchers and their notifications as the store has them.

Both lie in their session's record and hold no chat text. So the store's lock makes each notification unique, and
whatever removes a session removes them too.
"""

import time
from pathlib import Path

from moorage.core.sanitising import one_line
from moorage.core.times import iso_time
from moorage.sessions.errors import SessionError
from moorage.sessions.store.reading import Record
from moorage.sessions.store.writing import Ledger, is_finished, new_ulid

_EXCERPT_LENGTH = 200
_TYPE_OF_ENDING = {
    "complete": "web-ai.answer.completed",
    "aborted": "web-ai.answer.failed",
    "error": "web-ai.answer.failed",
    "timeout": "web-ai.answer.failed",
    "stale": "web-ai.session.stale",
}


def watcher_of(record: Record) -> Record:
    watcher = record.get("watcher")
    return watcher if isinstance(watcher, dict) else {}


def is_watched_for(home: Path, record: Record) -> bool:
    """Homes can share one store, and an answer belongs in the archive of the home that asked for it."""
    return watcher_of(record).get("home") == str(home)


def is_being_watched(record: Record) -> bool:
    return "startedAt" in watcher_of(record) and not watcher_of(record).get("endedAt")


def start_watcher(ledger: Ledger, session_id: str, home: Path, deadline: float, *, navigate: bool) -> Record:
    """Asking again changes nothing while the watcher runs, or once it has told of the answer."""

    def start(record: Record) -> Record:
        if is_being_watched(record) or watcher_of(record).get("status") in ("complete", "aborted"):
            return {}
        watcher = {"status": "running", "startedAt": iso_time(time.time()), "home": str(home), "navigate": navigate}
        return {"watcher": watcher, **({} if is_finished(record) else {"deadlineAt": iso_time(deadline)})}

    record = ledger.change(session_id, start)
    if not is_watched_for(home, record):
        other = watcher_of(record).get("home")
        raise SessionError("watcher.already-running", f"That session has a watcher in the home {other}. Ask there.")
    return record


def mark_stale(ledger: Ledger, session_id: str, reason: str | None) -> None:
    """Without a reason, the mark is taken off."""

    def mark(record: Record) -> Record:
        if not is_being_watched(record):
            return {}
        return {
            "watcher": watcher_of(record) | {"status": "stale" if reason else "running", "reason": reason},
            "staleAt": (record.get("staleAt") or iso_time(time.time())) if reason else None,
        }

    ledger.change(session_id, mark)


def end_watcher(ledger: Ledger, session_id: str, ending: str, reason: str | None) -> Record | None:
    """The new notification, or None if another process has ended this watcher."""
    now = time.time()
    event_id = new_ulid(now)

    def end(record: Record) -> Record:
        if not is_being_watched(record):
            return {}
        new = {"eventId": event_id, "type": _TYPE_OF_ENDING[ending], "status": "pending", "createdAt": iso_time(now)}
        return {
            "watcher": watcher_of(record) | {"status": ending, "reason": reason, "endedAt": iso_time(now)},
            "staleAt": (record.get("staleAt") or iso_time(now)) if ending == "stale" else None,
            "notifications": [*_stored_notifications(record), new | {"reason": reason}],
        }

    return next((one for one in notification_views(ledger.change(session_id, end)) if one["eventId"] == event_id), None)


def note_delivery(ledger: Ledger, notification: Record, outcome: Record) -> None:
    def note(record: Record) -> Record:
        stored = _stored_notifications(record)
        return {
            "notifications": [one | outcome if one["eventId"] == notification["eventId"] else one for one in stored]
        }

    ledger.change(notification["sessionId"], note)


def watcher_view(record: Record) -> Record:
    watcher = watcher_of(record)
    return {
        **{key: record.get(key) for key in ("sessionId", "vendor", "deadlineAt", "staleAt")},
        **{key: watcher.get(key) for key in ("status", "startedAt", "endedAt", "reason")},
    }


def notification_views(record: Record) -> list[Record]:
    about = {key: record.get(key) for key in ("sessionId", "vendor", "conversationUrl")}
    excerpt = one_line(record["answer"], _EXCERPT_LENGTH) if is_finished(record) else None
    return [
        one | about | {"answerExcerpt": excerpt if one.get("type") == _TYPE_OF_ENDING["complete"] else None}
        for one in _stored_notifications(record)
    ]


def _stored_notifications(record: Record) -> list[Record]:
    stored = record.get("notifications")
    return [one for one in stored if isinstance(one, dict) and "eventId" in one] if isinstance(stored, list) else []
