"""What the session tests share."""

import json
from contextlib import closing

import pytest

from moorage import Archive, MoorageError
from moorage.sessions.browser.cdp import Browser, Connection
from moorage.sessions.record import Session, new_session
from support.commands import wait_until

VENDORS = ["chatgpt", "gemini", "grok"]
MARKDOWN = (
    "# Plan\n\nSome *emphasis*, `code_span` and [a link](https://example.com/a_b). 한글 😀\n\n"
    '```python\ndef f(x):\n    if x:\n\n        return "a\\\\b"\n```\n\n- one\n- two\n\n1.2s\n\nThe end.'
)


def site_tabs():
    return {tab.id: tab.url for tab in Browser().tabs() if tab.url != "about:blank"}


def close_tab(target_id):
    Browser().close_tab(target_id)
    wait_until(lambda: target_id not in site_tabs(), "the tab to close")


def in_tab(target_id, expression):
    with closing(Connection(Browser().port, f"page/{target_id}")) as tab:
        return tab.call("Runtime.evaluate", {"expression": expression})["result"].get("value")


def go_to(target_id, url):
    with closing(Connection(Browser().port, f"page/{target_id}")) as tab:
        tab.call("Page.navigate", {"url": url})
    wait_until(lambda: site_tabs().get(target_id) == url, "the tab to move")


def failure(call, *arguments, **options):
    with pytest.raises(MoorageError) as raised:
        call(*arguments, **options)
    return raised.value


def only_thread(site):
    [thread] = site.threads.values()
    return thread


def add_session(store, vendor, url, **stored):
    """Store a session with these JSON keys, and return its id."""
    return store.add(Session(new_session(vendor, url).stored | stored)).id


def edit(store, session_id, **stored):
    with store.editing(session_id) as session:
        session.stored.update(stored)
    return session


def wait_for_text(store, session_id, text):
    """Wait until the session's tab shows `text`, so that a poll is certain to see it."""
    expression = f"document.body.innerText.includes({json.dumps(text)})"
    wait_until(lambda: in_tab(store.get(session_id).target_id, expression), f"the page to show {text!r}")


def transcript(home, conversation):
    with Archive.open(home) as archive:
        return [message["text"] for message in archive.get(conversation)["messages"]]
