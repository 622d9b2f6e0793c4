"""Finds the tab that holds a session, and opens one only when asked to and only at a safe URL."""

import re
import time
from contextlib import suppress
from typing import Literal, NamedTuple

from moorage.core.times import parse_time
from moorage.sessions.browser import chrome
from moorage.sessions.browser.cdp import Browser, Json, Target
from moorage.sessions.browser.page import Page, wait_for
from moorage.sessions.errors import SessionError
from moorage.sessions.store.reading import Record
from moorage.sessions.store.writing import Ledger, is_finished, is_ours, page_turn_id, sort_key, summary_of
from moorage.sessions.vendors import vendor_named
from moorage.sessions.vendors.vendor import Vendor

SECONDS_FOR_A_SEND = 90
_SECONDS_FOR_HISTORY = 30
_BARE_ORIGIN = re.compile(r"https?://[^/?#]+/*([?#].*)?")


class Bound(NamedTuple):
    record: Record
    tab: Target
    strategy: Literal["existing-tab", "recovered", "new-tab"]


def page_of(browser: Browser, vendor: Vendor, target_id: str) -> Page:
    return Page(browser, target_id, vendor.title, vendor.selectors)


def safe_url(vendor: Vendor, record: Record) -> str | None:
    return next(
        (url for url in (record.get("conversationUrl"), record.get("originalUrl")) if vendor.conversation_id(url)), None
    )


def conversation_id_of(record: Record) -> str | None:
    vendor = vendor_named(record.get("vendor"))
    return vendor.conversation_id(safe_url(vendor, record))


def anchor_of(record: Record, *, just_sent: bool = False) -> Json:
    """What page.js needs to find this session's turn."""
    count = summary_of(record).get("assistantCount")
    return {
        "id": page_turn_id(record),
        "words": record.get("userTurnWords"),
        "prompt": record.get("prompt") if is_ours(record) else None,
        "before": record.get("turnsBefore"),
        "answersBefore": count if isinstance(count, int) else 0,
        "justSent": just_sent,
    }


def open_conversation(browser: Browser, vendor: Vendor, url: object) -> Json:
    if not isinstance(url, str) or vendor.conversation_id(url) is None:
        return {"opened": False, "reason": "unsafe-conversation-url"}
    return {"opened": True, "targetId": browser.open_tab(url).id}


def bind(browser: Browser, ledger: Ledger, record: Record, *, navigate: bool) -> Bound:
    vendor = vendor_named(record.get("vendor"))
    running = browser.is_running()
    if not running and not chrome.may_start():
        _fail_if_never_sent(ledger, record)
        raise browser.unreachable()
    tabs = browser.tabs() if running else []
    own = next((tab for tab in tabs if tab.id == record.get("targetId")), None)
    wanted = conversation_id_of(record)
    if own and wanted and vendor.conversation_id(own.url) == wanted:
        return Bound(record, own, "existing-tab")
    if own and not is_ours(record) and not wanted and _was_reused(ledger, record):
        own = None
    if own and not wanted and vendor.is_at(own.url) and _may_hold_turn(browser, vendor, record, own):
        if vendor.conversation_id(own.url) and record.get("userTurnId", True):
            record = ledger.update(record["sessionId"], conversationUrl=own.url)
        return Bound(record, own, "existing-tab")
    if other := next((tab for tab in tabs if wanted and vendor.conversation_id(tab.url) == wanted), None):
        return Bound(_rebound(ledger, record, other.id), other, "recovered")
    if not wanted:
        _fail_if_never_sent(ledger, record)
        raise _nowhere_to_go(browser, vendor, record)
    if not navigate:
        message = (
            f"No tab shows session {record['sessionId']} any more. "
            "Pass --navigate to open its conversation in a new one."
        )
        raise SessionError("cdp.target-mismatch", message, conversationUrl=safe_url(vendor, record))

    chrome.ensure_running(browser, ledger.store.folder)
    url = safe_url(vendor, record) or ""
    tab = Target(open_conversation(browser, vendor, url)["targetId"], url)
    if not _holds_turn(browser, vendor, record, tab, _SECONDS_FOR_HISTORY):
        with suppress(SessionError):
            browser.close_tab(tab.id)
        message = f"{url} does not show this session's prompt. The chat may be deleted, or belong to another account."
        raise SessionError("cdp.target-mismatch", message, reason="conversation-mismatch")
    return Bound(_rebound(ledger, record, tab.id), tab, "new-tab")


def _was_reused(ledger: Ledger, record: Record) -> bool:
    """agbrowse takes idle tabs for new chats, and its records have nothing by which to tell their own turn."""
    return any(
        other.get("targetId") == record.get("targetId") and sort_key(other) > sort_key(record) for other in ledger.all()
    )


def _may_hold_turn(browser: Browser, vendor: Vendor, record: Record, tab: Target) -> bool:
    # Until its commit is on record, a send may still be under way in that tab; the poll then decides.
    uncommitted = is_ours(record) and not record.get("userTurnId")
    return uncommitted or _holds_turn(
        browser, vendor, record, tab, 1, if_silent=vendor.conversation_id(tab.url) is None
    )


def _holds_turn(
    browser: Browser, vendor: Vendor, record: Record, tab: Target, seconds: float, *, if_silent: bool = False
) -> bool:
    answered = False

    def attempt() -> bool:
        nonlocal answered
        view = page.look(anchor_of(record), max(3, seconds))
        answered |= view is not None
        if view is None or view["user"] is not None:
            return view is not None
        page.refuse_if_blocked(view)
        return False

    with page_of(browser, vendor, tab.id) as page:
        return bool(wait_for(attempt, seconds)) or (if_silent and not answered)


def _rebound(ledger: Ledger, record: Record, target_id: str) -> Record:
    state = record.get("tabState")
    state = state if isinstance(state, dict) else {}
    tab_state = {**state, "recoveryCount": (state.get("recoveryCount") or 0) + 1}
    return ledger.update(record["sessionId"], targetId=target_id, tabState=tab_state)


def _fail_if_never_sent(ledger: Ledger, record: Record) -> None:
    age = time.time() - (parse_time(record.get("createdAt")) or 0)
    if record.get("targetId") is None and age < SECONDS_FOR_A_SEND:
        # Its sender may still be starting the browser.
        return
    if (
        is_ours(record)
        and record.get("status") != "failed"
        and not record.get("userTurnId")
        and not conversation_id_of(record)
    ):
        message = "The tab went away before the prompt was seen in it."
        ledger.fail(record["sessionId"], "provider.commit-not-verified", message)


def _nowhere_to_go(browser: Browser, vendor: Vendor, record: Record) -> SessionError:
    target = record.get("conversationUrl") or record.get("originalUrl")
    is_work = summary_of(record).get("surface") == "work" or record.get("responseContract") == "work"
    advice = f"so no tab was opened. Look for the chat in {vendor.title}'s own history."
    if is_work and not is_finished(record) and _BARE_ORIGIN.fullmatch(str(target)):
        return SessionError("provider.work-reattach-unverified", f"This Work task's own URL was never seen, {advice}")
    message = f"This session's tab is gone, and no safe URL for it is stored, {advice}"
    return SessionError("cdp.target-mismatch", message, **open_conversation(browser, vendor, target))
