"""Finds the tab that shows a session. It opens a new tab only when asked to, and only at a safe URL."""

import re
import time
from contextlib import suppress
from typing import Literal, NamedTuple

from moorage.sessions.browser import chrome
from moorage.sessions.browser.cdp import Browser, Target
from moorage.sessions.browser.page import wait_for
from moorage.sessions.browser.view import anchor_of
from moorage.sessions.errors import SessionError
from moorage.sessions.record import Failure, Session
from moorage.sessions.store.sessions import SessionStore
from moorage.sessions.vendors import vendor_named
from moorage.sessions.vendors.vendor import Vendor

SECONDS_FOR_A_SEND = 90
_SECONDS_FOR_HISTORY = 30
_BARE_ORIGIN = re.compile(r"https?://[^/?#]+/*([?#].*)?")
_Finding = Literal["shown", "absent", "left-to-the-record", "no-response"]


class FoundTab(NamedTuple):
    session: Session
    tab: Target
    strategy: Literal["existing-tab", "recovered", "new-tab"]


def find_tab(browser: Browser, store: SessionStore, session: Session, *, navigate: bool) -> FoundTab:
    vendor = vendor_named(session.vendor)
    site = vendor.site
    running = browser.is_running()
    if not running and not chrome.may_start():
        _mark_if_unconfirmed(store, session)
        raise browser.unreachable()
    tabs = browser.tabs() if running else []
    own = next((tab for tab in tabs if tab.id == session.target_id), None)

    if (url := session.safe_url) is None:
        if own is None or not _may_hold_turn(store, vendor, session, own):
            _mark_if_unconfirmed(store, session)
            raise _no_safe_url(vendor, session)
        # The send may still be under way in that tab. The poll will find out.
        if session.is_unconfirmed:
            return FoundTab(session, own, "existing-tab")
        found = _look_for_turn(browser, vendor, session, own, 1)
        if found == "absent" or (found == "no-response" and site.conversation_id(own.url)):
            raise _no_safe_url(vendor, session)
        if found == "shown" and site.conversation_id(own.url):
            with store.editing(session.id) as session:
                session.conversation_url = own.url
        return FoundTab(session, own, "existing-tab")

    showing = [tab for tab in tabs if site.conversation_id(tab.url) == session.conversation_id]
    if own and own in showing:
        if session.tab_url_is_pending:
            session = _move_to_tab(store, session, own)
        return FoundTab(session, own, "existing-tab")
    if showing:
        return FoundTab(_move_to_tab(store, session, showing[0]), showing[0], "recovered")
    if own and session.tab_url_is_pending and site.is_at(own.url) and not site.conversation_id(own.url):
        return FoundTab(session, own, "existing-tab")
    if not navigate:
        message = f"No tab shows session {session.id} any more. Pass --navigate to open its conversation in a new tab."
        raise SessionError("cdp.target-mismatch", message, conversationUrl=url)

    chrome.ensure_running(browser, store.folder)
    tab = browser.open_tab(url)
    if _look_for_turn(browser, vendor, session, tab, _SECONDS_FOR_HISTORY) in ("absent", "no-response"):
        with suppress(SessionError):
            browser.close_tab(tab.id)
        message = f"{url} does not show this session's prompt. The chat may be deleted, or belong to another account."
        raise SessionError("cdp.target-mismatch", message, reason="conversation-mismatch")
    return FoundTab(_move_to_tab(store, session, tab), tab, "new-tab")


def _may_hold_turn(store: SessionStore, vendor: Vendor, session: Session, tab: Target) -> bool:
    """agbrowse reuses idle tabs for new chats, and its records have nothing that identifies their own turn."""
    later = (other for other in store.all() if other.sort_key > session.sort_key)
    was_reused = not session.is_ours and any(other.target_id == tab.id for other in later)
    return vendor.site.is_at(tab.url) and not was_reused


def _look_for_turn(browser: Browser, vendor: Vendor, session: Session, tab: Target, seconds: float) -> _Finding:
    finding: _Finding = "no-response"

    def is_decided() -> bool:
        nonlocal finding
        if (view := page.look(anchor_of(session), max(3, seconds))) is None:
            return False
        finding = "shown" if view.prompt else "absent"
        if view.prompt:
            return True
        page.raise_if_blocked(view)
        # ChatGPT shows only a few turns, and its markup may have changed. Its record will show whether it has the turn.
        wanted = session.conversation_id
        may_be_the_chat = vendor.site.conversation_id(view.url) == wanted if wanted else not view.turns
        if vendor.has_backend and session.is_ours and may_be_the_chat and view.loaded and view.composer is not None:
            finding = "left-to-the-record"
        return finding != "absent"

    with vendor.page(browser, tab.id) as page:
        wait_for(is_decided, seconds)
    return finding


def _move_to_tab(store: SessionStore, session: Session, tab: Target) -> Session:
    """Bind the session to a tab that is at its conversation's URL."""
    with store.editing(session.id) as session:
        if session.target_id != tab.id:
            session.target_id = tab.id
            session.recovery_count += 1
        if session.tab_url_is_pending:
            session.conversation_url, session.tab_url_is_pending = tab.url, False
    return session


def _mark_if_unconfirmed(store: SessionStore, session: Session) -> None:
    """The session's tab is gone, so a send that was never confirmed must not stay `sent`."""
    # The sender may still be starting the browser.
    if session.target_id is None and time.time() - (session.created_at or 0) < SECONDS_FOR_A_SEND:
        return
    if not session.is_unconfirmed or session.status in ("failed", "unknown") or session.conversation_id:
        return
    if session.turns_before is None:
        store.fail(session.id, "provider.commit-not-verified", "The tab was closed before the prompt was sent.")
    else:
        message = "The tab was closed just after Send was pressed. The prompt may have been sent."
        store.mark_unknown(session.id, Failure("provider.commit-not-verified", message))


def _no_safe_url(vendor: Vendor, session: Session) -> SessionError:
    advice = f"so no tab was opened. Look for the chat in {vendor.site.title}'s own history."
    if session.is_work and not session.is_finished and _BARE_ORIGIN.fullmatch(session.url or ""):
        return SessionError("provider.work-reattach-unverified", f"This Work task's URL was never seen, {advice}")
    message = f"This session's tab is gone, and no safe URL is stored for it, {advice}"
    return SessionError("cdp.target-mismatch", message, opened=False, reason="unsafe-conversation-url")
