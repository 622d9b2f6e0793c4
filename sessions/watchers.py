"""Follows one session to its end with nobody waiting for it, and then notifies once."""

import threading
import time
from typing import NamedTuple

from moorage.core.times import iso_time, parse_time
from moorage.sessions import desktop, notifications
from moorage.sessions.errors import SessionError
from moorage.sessions.runtime import Runtime
from moorage.sessions.store.reading import Record
from moorage.sessions.store.writing import Ledger, is_ours
from moorage.sessions.vendors import VENDORS

_SECONDS_BETWEEN_TRIES = 2
# The deadline may have passed while nothing was watching, with the answer long since on the page.
_SECONDS_FOR_A_LAST_LOOK = 10
# The user can mend these, by opening the chat again or by signing in, while the site goes on with the answer.
_OUT_OF_REACH = (
    "cdp.unreachable",
    "cdp.target-mismatch",
    "provider.work-reattach-unverified",
    "provider.login-required",
    "provider.bot-check",
    "provider.rate-limited",
)
_HEADLINES = {
    "complete": "{site} has answered",
    "aborted": "{site}'s answer was stopped",
    "error": "{site} gave no answer",
    "timeout": "{site} has not answered in time",
    "stale": "A {site} session is out of reach",
}


class Ending(NamedTuple):
    status: str
    reason: str | None = None


def follow_to_end(runtime: Runtime, ledger: Ledger, session_id: str, cancel: threading.Event) -> Ending | None:
    """None if it was cancelled, or is not being watched any more."""
    record = ledger.get(session_id)
    may_navigate = bool(notifications.watcher_of(record).get("navigate"))
    last_look_ends = time.time() + _SECONDS_FOR_A_LAST_LOOK
    while notifications.is_being_watched(record):
        deadline = parse_time(record.get("deadlineAt")) or 0
        if is_ours(record) and record["status"] == "failed" and not record.get("turnsBefore"):
            return Ending("error", (record.get("lastError") or {}).get("message") or "The prompt was not sent.")
        stale_because = notifications.watcher_of(record).get("reason")
        # It never starts a browser, and opens a tab only once: the user may have closed either on purpose.
        navigate = may_navigate and bool(stale_because) and runtime.browser.is_running()
        may_navigate &= not navigate
        has_a_way_left = may_navigate and not stale_because
        try:
            if stale_because:
                record = runtime.find_tab(record, navigate=navigate)
                notifications.mark_stale(ledger, session_id, None)
            return _ending_of(runtime.poll(record, max(deadline, last_look_ends), navigate=False))
        except SessionError as error:
            if cancel.is_set():
                return None
            if error.code not in _OUT_OF_REACH:
                return Ending("error", error.message)
            if time.time() >= deadline and not has_a_way_left:
                return Ending("stale", error.message)
            if notifications.watcher_of(ledger.get(session_id)).get("reason") != error.message:
                notifications.mark_stale(ledger, session_id, error.message)
        if cancel.wait(0 if has_a_way_left else _SECONDS_BETWEEN_TRIES):
            break
        record = ledger.get(session_id)
    return None


def notify(ledger: Ledger, session_id: str, ending: Ending) -> Record | None:
    """It is stored before it is shown, so a kill in between costs the pop-up, and never repeats it."""
    notification = notifications.end_watcher(ledger, session_id, *ending)
    if notification is None:
        return None
    outcome: Record = {"status": "skipped"}
    if desktop.is_wanted():
        vendor = VENDORS.get(str(notification["vendor"]))
        headline = _HEADLINES[ending.status].format(site=vendor.title if vendor else "chat site")
        failure = desktop.show(headline, notification["answerExcerpt"] or ending.reason or "")
        delivered = {"status": "sent", "deliveredAt": iso_time(time.time())}
        outcome = {"status": "failed", "error": failure} if failure else delivered
    notifications.note_delivery(ledger, notification, outcome)
    return notification | outcome


def _ending_of(result: Record) -> Ending:
    reasons = {
        "aborted": "The answer was stopped, so it is not whole.",
        "timeout": f"The time ran out. Go on with: moorage web-ai sessions resume {result['sessionId']}",
    }
    said = filter(None, (reasons.get(result["status"]), *result["warnings"]))
    return Ending(result["status"], " ".join(said) or None)
