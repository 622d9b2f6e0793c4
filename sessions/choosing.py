"""Which session a command means when it names none."""

from typing import NamedTuple

from moorage.sessions.agbrowse import BaselineStore, find_baseline
from moorage.sessions.browser.cdp import Browser
from moorage.sessions.errors import SessionError
from moorage.sessions.recovery import conversation_id_of
from moorage.sessions.store.reading import Record
from moorage.sessions.store.writing import Ledger, is_active
from moorage.sessions.vendors.vendor import Vendor


class Choice(NamedTuple):
    record: Record
    # The ids among which it was merely the latest.
    among: list[str]
    # A legacy baseline is in no session store, so it brings a ledger of its own.
    own_ledger: Ledger | None = None


def choose_session(browser: Browser, ledger: Ledger, vendor: Vendor) -> Choice:
    records = ledger.all(vendor.name)
    active = [record for record in records if is_active(record)]
    tabs = browser.tabs() if browser.is_running() else []
    if current := next((tab for tab in tabs if vendor.is_at(tab.url) and browser.is_showing(tab.id)), None):
        showing = vendor.conversation_id(current.url)
        on_tab = [record for record in active if record.get("targetId") == current.id]
        if fitting := on_tab or [record for record in active if showing and conversation_id_of(record) == showing]:
            return Choice(fitting[-1], [])
        if not records and (baseline := find_baseline(ledger.store, vendor.name, current.url)):
            store = BaselineStore(ledger.store, baseline, current.id)
            return Choice(store.record, [], Ledger(store))
    if not records:
        raise SessionError(
            "input.session-not-found", f"There is no {vendor.title} session yet. Begin with `moorage web-ai send`."
        )
    return Choice((active or records)[-1], [record["sessionId"] for record in active] if len(active) > 1 else [])
