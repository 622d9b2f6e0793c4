"""Follows a session to its end: in the foreground for `web-ai watch`, or as a watcher inside `moorage serve`.

A watcher and its notifications are stored in their session's record, and hold no chat text. The store's lock therefore
makes each notification unique, and whatever removes a session removes them too.
"""

import threading
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import NamedTuple, NotRequired, TypedDict

from moorage.core.sanitising import one_line
from moorage.core.sites import site_title
from moorage.core.times import iso_time
from moorage.sessions import desktop
from moorage.sessions.agbrowse import Result, WatcherSummary
from moorage.sessions.errors import SessionError
from moorage.sessions.following import grant_read
from moorage.sessions.record import Notification, Session, Watcher, new_ulid
from moorage.sessions.runtime import Runtime, default_deadline
from moorage.sessions.store.sessions import SessionStore

_EXCERPT_LENGTH = 200
_SECONDS_BETWEEN_TRIES = 2
# The deadline may have passed while nothing was watching, although the answer has long been on the page.
_SECONDS_FOR_A_LAST_LOOK = 10
# The user can fix these by opening the chat again or by signing in, and the site keeps writing the answer meanwhile.
_UNREACHABLE = (
    "cdp.unreachable",
    "cdp.target-mismatch",
    "provider.work-reattach-unverified",
    "provider.login-required",
    "provider.bot-check",
    "provider.rate-limited",
)
_COMPLETED, _FAILED = "web-ai.answer.completed", "web-ai.answer.failed"
# For each way in which a watcher can end: the type of its notification, and the title of its pop-up.
_ENDINGS = {
    "complete": (_COMPLETED, "{site} has answered"),
    "aborted": (_FAILED, "{site}'s answer was stopped"),
    "error": (_FAILED, "{site} gave no answer"),
    "timeout": (_FAILED, "{site} has not answered in time"),
    "unknown": (_FAILED, "{site}'s answer cannot be found"),
    "stale": ("web-ai.session.stale", "A {site} session cannot be reached"),
}


class Ending(NamedTuple):
    status: str
    reason: str | None = None


class NotificationSummary(TypedDict):
    eventId: str
    type: str | None
    status: str | None
    createdAt: str | None
    reason: str | None
    deliveredAt: NotRequired[str | None]
    error: NotRequired[str]
    sessionId: str
    vendor: str | None
    conversationUrl: str | None
    answerExcerpt: str | None


class WatchResult(TypedDict):
    ok: bool
    status: str
    sessionId: str
    final: Result
    eventsPrinted: bool


def watch_in_rounds(
    runtime: Runtime,
    session: Session,
    on_event: Callable[[dict[str, object]], None],
    *,
    until: float | None,
    round_seconds: float,
    interval: float,
    max_rounds: int | None,
    navigate: bool,
) -> WatchResult:
    """Poll in rounds, and report each round to `on_event`."""
    until = until or default_deadline(session)
    grant_read(runtime.store, session)

    def report(kind: str, status: str, **details: object) -> None:
        event = {"capturedAt": iso_time(time.time()), "sessionId": session.id, "type": f"watch.{kind}"}
        on_event({**event, "status": status, **details})

    report("start", "watching", intervalMs=round(interval * 1000), pollTimeoutSec=round_seconds)
    for iteration in count(1):
        round_end = min(until, time.time() + round_seconds)
        current = runtime.store.get(session.id)
        result = runtime.poll(current, round_end, navigate=navigate, marks_timeout=round_end == until)
        status, terminal = result["status"], result["status"] != "polling"
        about = {"vendor": result["vendor"], "url": result["url"], "warnings": result["warnings"]}
        report("tick", status, iteration=iteration, terminal=terminal, **about)
        if terminal:
            report(status, status, terminal=True, vendor=result["vendor"])
            break
        if iteration == max_rounds:
            status = "watch-once" if max_rounds == 1 else "watch-max-iterations"
            report("max-iterations", status)
            break
        time.sleep(max(0, min(interval, until - time.time())))
    final = result | {"terminal": terminal}
    return {"ok": result["ok"], "status": status, "sessionId": session.id, "final": final, "eventsPrinted": True}


def add_watcher(
    store: SessionStore, session_id: str, home: Path, until: float | None, *, navigate: bool
) -> WatcherSummary:
    """Adding a watcher again changes only the deadline while it is running, and nothing once it has an answer."""
    with store.editing(session_id) as session:
        if not session.watcher.is_running and session.watcher.status not in ("complete", "aborted"):
            watcher = session.watcher = Watcher({})
            watcher.status, watcher.started_at = "running", time.time()
            watcher.home, watcher.may_navigate = str(home), navigate
            if not session.is_finished:
                session.deadline = default_deadline(session)
        if until and session.is_watched_by(home) and not session.is_finished:
            session.deadline = until
    if not session.is_watched_by(home):
        message = f"That session already has a watcher in the home {session.watcher.home}. Use that home."
        raise SessionError("watcher.already-running", message)
    return watcher_summary(grant_read(store, session))


def follow_to_end(runtime: Runtime, session_id: str, cancel: threading.Event) -> Ending | None:
    """Run a watcher. Returns None if it was cancelled, or if another process has ended it."""
    store = runtime.store
    session = store.get(session_id)
    may_navigate = session.watcher.may_navigate
    last_look_ends = time.time() + _SECONDS_FOR_A_LAST_LOOK
    while session.watcher.is_running:
        deadline = session.deadline or 0
        if session.is_ours and session.status == "failed" and session.turns_before is None:
            return Ending("error", (session.last_error and session.last_error.message) or "The prompt was not sent.")
        is_stale = bool(session.watcher.reason)
        # A watcher never starts a browser, and opens a tab only once. The user may have closed either on purpose.
        navigate = may_navigate and is_stale and runtime.browser.is_running()
        may_navigate &= not navigate
        will_navigate_next = may_navigate and not is_stale
        try:
            if is_stale:
                session = runtime.check_reachable(session, navigate=navigate)
                _set_stale_reason(store, session_id, None)
            return _ending_of(runtime.poll(session, max(deadline, last_look_ends), navigate=False))
        except SessionError as error:
            if cancel.is_set():
                return None
            if error.code not in _UNREACHABLE:
                return Ending("error", error.message)
            if time.time() >= deadline and not will_navigate_next:
                return Ending("stale", error.message)
            if store.get(session_id).watcher.reason != error.message:
                _set_stale_reason(store, session_id, error.message)
        if cancel.wait(0 if will_navigate_next else _SECONDS_BETWEEN_TRIES):
            break
        session = store.get(session_id)
    return None


def notify(store: SessionStore, session_id: str, ending: Ending) -> NotificationSummary | None:
    """End the watcher and notify the user. Returns None if another process has already done so.

    The notification is stored before it is shown. A kill in between loses the pop-up, but can never repeat it.
    """
    now, (event_type, title) = time.time(), _ENDINGS[ending.status]
    with store.editing(session_id) as session:
        watcher = session.watcher
        if not watcher.is_running:
            return None
        watcher.status, watcher.reason, watcher.ended_at = ending.status, ending.reason, now
        session.stale_at = (session.stale_at or now) if ending.status == "stale" else None
        new = Notification({})
        new.event_id, new.type, new.status = new_ulid(now), event_type, "pending"
        new.created_at, new.reason = now, ending.reason
        session.notifications = [*session.notifications, new]

    if not desktop.is_wanted():
        new.status = "skipped"
    else:
        body = notification_summary(session, new)["answerExcerpt"] or ending.reason or ""
        if failure := desktop.show(title.format(site=site_title(session.vendor or "chat site")), body):
            new.status, new.error = "failed", failure
        else:
            new.status, new.delivered_at = "sent", time.time()
    with store.editing(session_id) as session:
        session.notifications = [new if one.event_id == new.event_id else one for one in session.notifications]
    return notification_summary(session, new)


def watcher_summary(session: Session) -> WatcherSummary:
    watcher = session.watcher
    return {
        "sessionId": session.id,
        "vendor": session.vendor,
        "deadlineAt": iso_time(session.deadline),
        "staleAt": iso_time(session.stale_at),
        "status": watcher.status,
        "startedAt": iso_time(watcher.started_at),
        "endedAt": iso_time(watcher.ended_at),
        "reason": watcher.reason,
    }


def notification_summary(session: Session, notification: Notification) -> NotificationSummary:
    has_answer = session.is_finished and notification.type == _COMPLETED
    summary: NotificationSummary = {
        "eventId": notification.event_id,
        "type": notification.type,
        "status": notification.status,
        "createdAt": iso_time(notification.created_at),
        "reason": notification.reason,
        "sessionId": session.id,
        "vendor": session.vendor,
        "conversationUrl": session.conversation_url,
        "answerExcerpt": one_line(session.answer or "", _EXCERPT_LENGTH) if has_answer else None,
    }
    if notification.delivered_at:
        summary["deliveredAt"] = iso_time(notification.delivered_at)
    if notification.error:
        summary["error"] = notification.error
    return summary


def _set_stale_reason(store: SessionStore, session_id: str, reason: str | None) -> None:
    """Mark the watcher as stale, or as running again if `reason` is None."""
    with store.editing(session_id) as session:
        if session.watcher.is_running:
            session.watcher.status, session.watcher.reason = "stale" if reason else "running", reason
            session.stale_at = (session.stale_at or time.time()) if reason else None


def _ending_of(result: Result) -> Ending:
    reasons = {
        "aborted": "The answer was stopped or cut off, so it is incomplete.",
        "unknown": result.get("error"),
        "timeout": f"The time ran out. Keep waiting with: moorage web-ai sessions resume {result['sessionId']}",
    }
    sentences = filter(None, (reasons.get(result["status"]), *result["warnings"]))
    return Ending(result["status"], " ".join(sentences) or None)
