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
from moorage.sessions.record import Session
from moorage.sessions.store.sessions import SessionStore
from moorage.sessions.vendors import vendor_named
from moorage.sessions.vendors.vendor import Vendor

SECONDS_FOR_A_SEND = 90
_SECONDS_FOR_HISTORY = 30
_BARE_ORIGIN = re.compile(r"https?://[^/?#]+/*([?#].*)?")


class FoundTab(NamedTuple):
    session: Session
    tab: Target
    strategy: Literal["existing-tab", "recovered", "new-tab"]


def find_tab(browser: Browser, store: SessionStore, session: Session, *, navigate: bool) -> FoundTab:
    vendor = vendor_named(session.vendor)
    site = vendor.site
    running = browser.is_running()
    if not running and not chrome.may_start():
        _fail_if_never_sent(store, session)
        raise browser.unreachable()
    tabs = browser.tabs() if running else []
    own = next((tab for tab in tabs if tab.id == session.target_id), None)

    if (url := session.safe_url) is None:
        if own is None or not _may_hold_turn(browser, store, vendor, session, own):
            _fail_if_never_sent(store, session)
            raise _no_safe_url(vendor, session)
        if site.conversation_id(own.url) and not session.is_unconfirmed:
            with store.editing(session.id) as session:
                session.conversation_url = own.url
        return FoundTab(session, own, "existing-tab")

    showing = [tab for tab in tabs if site.conversation_id(tab.url) == session.conversation_id]
    if own and own in showing:
        return FoundTab(session, own, "existing-tab")
    if showing:
        return FoundTab(_move_to_tab(store, session, showing[0]), showing[0], "recovered")
    if not navigate:
        message = f"No tab shows session {session.id} any more. Pass --navigate to open its conversation in a new tab."
        raise SessionError("cdp.target-mismatch", message, conversationUrl=url)

    chrome.ensure_running(browser, store.folder)
    tab = browser.open_tab(url)
    if not _holds_turn(browser, vendor, session, tab, _SECONDS_FOR_HISTORY):
        with suppress(SessionError):
            browser.close_tab(tab.id)
        message = f"{url} does not show this session's prompt. The chat may be deleted, or belong to another account."
        raise SessionError("cdp.target-mismatch", message, reason="conversation-mismatch")
    return FoundTab(_move_to_tab(store, session, tab), tab, "new-tab")


def _may_hold_turn(browser: Browser, store: SessionStore, vendor: Vendor, session: Session, tab: Target) -> bool:
    """Whether the session's own tab can be used although no conversation URL is stored."""
    if not vendor.site.is_at(tab.url) or (not session.is_ours and _tab_was_reused(store, session)):
        return False
    # The send may still be under way in that tab. The poll will find out.
    if session.is_unconfirmed:
        return True
    return _holds_turn(browser, vendor, session, tab, 1, if_unresponsive=vendor.site.conversation_id(tab.url) is None)


def _tab_was_reused(store: SessionStore, session: Session) -> bool:
    """agbrowse reuses idle tabs for new chats, and its records have nothing that identifies their own turn."""
    return any(other.target_id == session.target_id and other.sort_key > session.sort_key for other in store.all())


def _holds_turn(
    browser: Browser, vendor: Vendor, session: Session, tab: Target, seconds: float, *, if_unresponsive: bool = False
) -> bool:
    responded = False

    def shows_prompt() -> bool:
        nonlocal responded
        if (view := page.look(anchor_of(session), max(3, seconds))) is None:
            return False
        responded = True
        if view.prompt is None:
            page.raise_if_blocked(view)
        return view.prompt is not None

    with vendor.page(browser, tab.id) as page:
        return bool(wait_for(shows_prompt, seconds)) or (if_unresponsive and not responded)


def _move_to_tab(store: SessionStore, session: Session, tab: Target) -> Session:
    with store.editing(session.id) as session:
        session.target_id = tab.id
        session.recovery_count += 1
    return session


def _fail_if_never_sent(store: SessionStore, session: Session) -> None:
    # The sender may still be starting the browser.
    if session.target_id is None and time.time() - (session.created_at or 0) < SECONDS_FOR_A_SEND:
        return
    if session.is_unconfirmed and session.status != "failed" and not session.conversation_id:
        store.fail(session.id, "provider.commit-not-verified", "The tab was closed before the prompt appeared in it.")


def _no_safe_url(vendor: Vendor, session: Session) -> SessionError:
    advice = f"so no tab was opened. Look for the chat in {vendor.site.title}'s own history."
    if session.is_work and not session.is_finished and _BARE_ORIGIN.fullmatch(session.url or ""):
        return SessionError("provider.work-reattach-unverified", f"This Work task's URL was never seen, {advice}")
    message = f"This session's tab is gone, and no safe URL is stored for it, {advice}"
    return SessionError("cdp.target-mismatch", message, opened=False, reason="unsafe-conversation-url")
