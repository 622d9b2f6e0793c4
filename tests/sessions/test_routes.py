"""The routes that send and steer a prompt, called with what cli-jaw's client sends (browser-web-ai.ts)."""

import time

import pytest

from moorage.core.times import parse_time
from moorage.fixtures.answer_scripts import held
from support.lines import request
from support.receivers import Panel
from support.web_ai import add_session, close_tab

pytest_plugins = ["support.receiver_fixtures"]
ALWAYS_SENT = {"vendor": "chatgpt", "attachmentPolicy": "inline-only", "contextFromFiles": [], "contextExclude": []}


@pytest.fixture
def call(receiver):
    return lambda route, body=None, status=200: Panel(receiver).call(f"browser/web-ai/{route}", body, status)


@pytest.mark.browser
def test_a_prompt_is_sent_watched_reattached_and_stopped(chatgpt, call, store, release, archive):
    long_prompt = "한" * 9000
    first = call("query", ALWAYS_SENT | {"prompt": long_prompt, "timeout": "60", "inlineOnly": True})
    assert (first["status"], chatgpt.sent[0]["prompt"]) == ("complete", long_prompt)
    assert archive.stats()["conversations"] == 1
    assert call("status?vendor=chatgpt")["status"] == "ready"

    close_tab(store.get(first["sessionId"]).target_id)
    assert call("reattach", {"session": first["sessionId"]})["status"] == "reattach-mismatch"
    assert call(f"status?vendor=chatgpt&session={first['sessionId']}&navigate=true")["strategy"] == "new-tab"

    chatgpt.script = held(release)
    follow_up = {"prompt": "And?", "session": first["sessionId"], "requestId": "once"}
    session = call("send", follow_up)["sessionId"]
    assert (call("send", follow_up)["sessionId"], len(chatgpt.sent)) == (session, 2)
    assert call(f"watch?session={session}&notify=false&timeout=0.1")["status"] == "timeout"
    watcher = call(f"watch?vendor=chatgpt&session={session}&notify=true&timeout=9000")["watcher"]
    assert (watcher["status"], parse_time(watcher["deadlineAt"]) > time.time() + 8000) == ("running", True)
    assert call("stop", ALWAYS_SENT | {"session": session})["status"] == "aborted"


def test_a_parameter_that_would_be_ignored_is_refused(call, store):
    session = add_session(store, "chatgpt", "https://chatgpt.com/c/abc", status="complete", answer="Done")
    for route, body, advice in [
        (f"poll?session={session}&requireSourceAudit=true", None, "requireSourceAudit. Check the `citations`"),
        (f"watch?session={session}&pollIntervalSeconds=30", None, "Leave it out"),
        ("sessions?statsu=complete", None, "statsu"),
        ("watchers", {"session": session, "navigat": True}, "navigat"),
        ("send", {"prompt": "Why?", "conversationId": "abc"}, "conversationId"),
        ("query", {"prompt": "Why?", "filePath": __file__}, "do not read or write local files"),
        ("send", {"prompt": "Why?", "contextFromFiles": [__file__]}, "do not read or write local files"),
        ("send", {"prompt": "x" * 1024**2}, "larger than"),
    ]:
        assert advice in call(route, body, 400)["error"]["message"]
    assert len(store.all()) == 1
    assert call(f"poll?session={session}&allowCopyMarkdownFallback=true&requireSourceAudit=false")["ok"]


@pytest.mark.parametrize("route", ["send", "query"])
def test_the_cookie_of_the_panels_page_cannot_send(receiver, store, route):
    panel = Panel(receiver)
    page = {"Cookie": f"moorage={panel.token}", "Origin": panel.origin, "Authorization": "Bearer guessed"}
    base = f"{panel.path}api/browser/web-ai"
    assert request(panel.port, "GET", f"{base}/sessions", **page).status == 200
    assert request(panel.port, "POST", f"{base}/{route}", {"prompt": "Why?"}, **page).status == 401
    assert store.all() == []
