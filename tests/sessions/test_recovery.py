import pytest

from moorage.sessions.browser.cdp import Browser
from support.commands import wait_until
from support.web_ai import close_tab, failure, go_to, only_thread, site_tabs

pytestmark = pytest.mark.browser
both_ways = pytest.mark.parametrize("navigate", [False, True])


@pytest.fixture
def sent(chatgpt, sessions, ledger):
    return ledger.get(sessions.send("hello")["sessionId"])


def rewrite(ledger, drop=(), **fields):
    """Past the gate, as another program would."""
    with ledger.store.changing() as [record]:
        record |= fields
        for key in drop:
            del record[key]


@both_ways
def test_a_tab_that_is_alive_on_its_conversation_is_used(chatgpt, sessions, sent, navigate):
    result = sessions.reattach(sent["sessionId"], navigate=navigate)
    assert (result["strategy"], result["targetId"], chatgpt.page_loads) == ("existing-tab", sent["targetId"], ["/"])
    assert Browser().tabs()[0].id == sent["targetId"]


@both_ways
@pytest.mark.parametrize("stored", [None, "https://chatgpt.com/c/WEB:1"])
def test_a_live_tab_without_a_stored_durable_url_is_used_and_its_url_saved(
    chatgpt, sessions, ledger, sent, navigate, stored
):
    rewrite(ledger, conversationUrl=stored)
    assert sessions.reattach(sent["sessionId"], navigate=navigate)["strategy"] == "existing-tab"
    assert (ledger.get(sent["sessionId"])["conversationUrl"], chatgpt.page_loads) == (sent["conversationUrl"], ["/"])


def test_a_live_tab_without_a_stored_url_is_not_used_if_it_shows_another_chat_with_the_same_prompt(
    sessions, ledger, sent
):
    rewrite(ledger, conversationUrl=None)
    go_to(sent["targetId"], sessions.send("hello")["url"])
    assert failure(sessions.resume, sent["sessionId"], navigate=True).code == "cdp.target-mismatch"
    assert ledger.get(sent["sessionId"])["conversationUrl"] is None


@both_ways
def test_another_tab_that_shows_the_conversation_is_bound(sessions, sent, navigate):
    other = Browser().open_tab(sent["conversationUrl"] + "?model=x")
    close_tab(sent["targetId"])
    wait_until(lambda: site_tabs().get(other.id) == other.url)
    result = sessions.reattach(sent["sessionId"], navigate=navigate)
    assert (result["strategy"], result["targetId"], len(site_tabs())) == ("recovered", other.id, 1)


def test_a_tab_that_is_elsewhere_is_left_alone_and_navigate_opens_a_new_one(sessions, ledger, sent, moorage):
    go_to(sent["targetId"], "https://grok.com/")
    refused = moorage.json("web-ai", "reattach", sent["sessionId"], status=1)
    assert (refused["status"], "--navigate" in refused["warnings"][0]) == ("reattach-mismatch", True)
    assert (site_tabs(), ledger.get(sent["sessionId"])) == ({sent["targetId"]: "https://grok.com/"}, sent)

    opened = sessions.reattach(sent["sessionId"], navigate=True)
    assert opened["strategy"] == "new-tab"
    assert site_tabs() == {sent["targetId"]: "https://grok.com/", opened["targetId"]: sent["conversationUrl"]}
    assert ledger.get(sent["sessionId"])["tabState"]["recoveryCount"] == 1


def test_a_new_tab_that_does_not_hold_our_turn_is_refused_and_the_url_is_kept(
    chatgpt, sessions, ledger, sent, monkeypatch
):
    monkeypatch.setattr("moorage.sessions.recovery._SECONDS_FOR_HISTORY", 2)
    close_tab(sent["targetId"])
    chatgpt.threads.clear()
    assert "does not show this session's prompt" in failure(sessions.resume, sent["sessionId"], navigate=True).message
    assert ledger.get(sent["sessionId"]) == sent


@both_ways
@pytest.mark.parametrize(
    ("vendor", "url"),
    [
        ("chatgpt", "https://chatgpt.com/c/WEB:7c1e2d3f"),
        ("chatgpt", "https://chatgpt.com/"),
        ("chatgpt", None),
        ("gemini", "https://gemini.google.com/app"),
        ("gemini", "https://grok.com/app/0123456789abcdef"),
        ("grok", "http://grok.com/c/1"),
    ],
)
def test_no_tab_is_created_without_a_safe_url(sites, sessions, ledger, navigate, vendor, url):
    record, _ = ledger.create(vendor, "https://chatgpt.com/", userTurnId="u")
    rewrite(ledger, conversationUrl=url)
    result = sessions.reattach(record["sessionId"], navigate=navigate)
    assert (result["ok"], result["opened"], result["reason"]) == (False, False, "unsafe-conversation-url")
    assert (site_tabs(), ledger.get(record["sessionId"])["conversationUrl"]) == ({}, url)


@pytest.mark.parametrize("url", [None, "https://chatgpt.com/"])
def test_the_work_guard_refuses_a_root_or_null_url_with_a_root_original_url(sites, sessions, ledger, url):
    record, _ = ledger.create("chatgpt", "https://chatgpt.com/", userTurnId="u", envelopeSummary={"surface": "work"})
    rewrite(ledger, conversationUrl=url)
    assert failure(sessions.resume, record["sessionId"], navigate=True).code == "provider.work-reattach-unverified"
    assert site_tabs() == {}


def test_another_programs_record_resumes_by_its_answer_count_with_a_warning(chatgpt, sessions, ledger, sent):
    sessions.poll(sent["sessionId"])
    second = ledger.get(sessions.send("second", session=sent["sessionId"])["sessionId"])
    with ledger.store.changing() as records:
        ours = ("prompt", "userTurnId", "turnsBefore", "writtenBy", "follows")
        records[:] = [{key: value for key, value in second.items() if key not in ours}]
    result = sessions.resume(second["sessionId"])
    assert (result["answerText"], result["warnings"][0].split(":")[0]) == ("You said: second", "unverified")
    assert len(only_thread(chatgpt).turns) == 4


def test_a_legacy_baseline_is_the_last_fallback(sessions, ledger, sent):
    Browser().show_tab(sent["targetId"])
    wait_until(lambda: Browser().is_showing(sent["targetId"]))
    ledger.store.path.unlink()
    result = sessions.poll()
    assert (result["answerText"], result["usedFallbacks"]) == ("You said: hello", ["legacy-baseline"])


def test_another_programs_count_leaves_out_empty_answers(chatgpt, sessions, ledger):
    chatgpt.answer = lambda prompt: "" if prompt == "empty" else f"To {prompt}"
    first = sessions.send("empty")["sessionId"]
    wait_until(lambda: only_thread(chatgpt).turns[-1].frame.action_bar)
    sessions.query("old", session=first)
    last = sessions.send("new", session=first)["sessionId"]
    ledger.update(last, writtenBy=None, envelopeSummary={"assistantCount": 1})
    assert sessions.resume(last)["answerText"] == "To new"


def test_another_programs_record_does_not_adopt_a_tab_that_was_taken_for_a_later_chat(sessions, ledger, sent):
    theirs = {"targetId": sent["targetId"], "writtenBy": None, "createdAt": "2026-01-01T00:00:00.000Z"}
    earlier, _ = ledger.create("chatgpt", "https://chatgpt.com/", **theirs)
    assert failure(sessions.resume, earlier["sessionId"]).code == "cdp.target-mismatch"
