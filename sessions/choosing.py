"""Decides which session a command means when the user names none."""

from typing import NamedTuple

from moorage.sessions.agbrowse import store_for_baseline
from moorage.sessions.browser.cdp import Browser
from moorage.sessions.errors import SessionError
from moorage.sessions.record import Session
from moorage.sessions.store.sessions import SessionStore
from moorage.sessions.vendors.vendor import Vendor


class Choice(NamedTuple):
    session: Session
    # The store that holds the session. For an agbrowse baseline, it is an in-memory one.
    store: SessionStore
    # The ids of all active sessions, if there are several and this one was chosen only for being the latest.
    candidates: list[str]


def choose_session(browser: Browser, store: SessionStore, vendor: Vendor) -> Choice:
    site = vendor.site
    sessions = store.all(site.name)
    active = [session for session in sessions if session.is_active]
    tabs = browser.tabs() if browser.is_running() else []
    if current := next((tab for tab in tabs if site.is_at(tab.url) and browser.is_showing(tab.id)), None):
        showing = site.conversation_id(current.url)
        in_tab = [session for session in active if session.target_id == current.id]
        if matching := in_tab or [session for session in active if showing and session.conversation_id == showing]:
            return Choice(matching[-1], store, [])
        if not sessions and (baseline := store_for_baseline(store, site.name, current.url, current.id)):
            return Choice(baseline.all()[0], baseline, [])
    if not sessions:
        raise SessionError(
            "input.session-not-found", f"There is no {site.title} session yet. Start one with `moorage web-ai send`."
        )
    return Choice((active or sessions)[-1], store, [session.id for session in active] if len(active) > 1 else [])
