import pytest

from moorage.sessions.browser.cdp import Browser
from support.commands import wait_until
from support.web_ai import add_session, close_tab, edit, failure, go_to, only_thread, site_tabs

pytestmark = pytest.mark.browser
both_ways = pytest.mark.parametrize("navigate", [False, True])


@pytest.fixture
def sent(chatgpt, sessions, store):
    """A session whose tab has reached its conversation's URL."""
    result = sessions.send("hello")
    wait_until(lambda: result["url"] in site_tabs().values(), "the chat's URL")
    return edit(store, result["sessionId"], tabUrlPending=False)


def rewrite(store, drop=(), **fields):
    """Past the gate, as another program would."""
    with store.file.changing() as [record]:
        record |= fields
        for key in drop:
            del record[key]


def test_a_tab_that_is_alive_on_its_conversation_is_used(chatgpt, sessions, sent):
    result = sessions.reattach(sent.id, navigate=True)
    assert (result["strategy"], result["targetId"], chatgpt.page_loads) == ("existing-tab", sent.target_id, ["/"])
    assert Browser().tabs()[0].id == sent.target_id


@pytest.mark.parametrize(("stored", "navigate"), [(None, False), ("https://chatgpt.com/c/WEB:1", True)])
def test_a_live_tab_without_a_stored_durable_url_is_used_and_its_url_saved(
    chatgpt, sessions, store, sent, navigate, stored
):
    rewrite(store, conversationUrl=stored)
    assert sessions.reattach(sent.id, navigate=navigate)["strategy"] == "existing-tab"
    assert (store.get(sent.id).conversation_url, chatgpt.page_loads) == (sent.conversation_url, ["/"])


def test_a_live_tab_without_a_stored_url_is_not_used_if_it_shows_another_chat_with_the_same_prompt(
    sessions, store, sent
):
    rewrite(store, conversationUrl=None)
    go_to(sent.target_id, sessions.send("hello")["url"])
    assert failure(sessions.resume, sent.id, navigate=True).code == "cdp.target-mismatch"
    assert store.get(sent.id).conversation_url is None


@both_ways
def test_another_tab_that_shows_the_conversation_is_bound(sessions, sent, navigate):
    other = Browser().open_tab(sent.conversation_url + "?model=x")
    close_tab(sent.target_id)
    wait_until(lambda: site_tabs().get(other.id) == other.url)
    result = sessions.reattach(sent.id, navigate=navigate)
    assert (result["strategy"], result["targetId"], len(site_tabs())) == ("recovered", other.id, 1)


def test_a_tab_that_is_elsewhere_is_left_alone_and_navigate_opens_a_new_one(sessions, store, sent, moorage):
    go_to(sent.target_id, "https://grok.com/")
    refused = moorage.json("web-ai", "reattach", sent.id, status=1)
    assert (refused["status"], "--navigate" in refused["warnings"][0]) == ("reattach-mismatch", True)
    assert (site_tabs(), store.get(sent.id).stored) == ({sent.target_id: "https://grok.com/"}, sent.stored)

    opened = sessions.reattach(sent.id, navigate=True)
    assert opened["strategy"] == "new-tab"
    assert site_tabs() == {sent.target_id: "https://grok.com/", opened["targetId"]: sent.conversation_url}
    assert store.get(sent.id).recovery_count == 1


def test_a_new_tab_that_does_not_hold_our_turn_is_refused_and_the_url_is_kept(
    chatgpt, sessions, store, sent, monkeypatch
):
    monkeypatch.setattr("moorage.sessions.recovery._SECONDS_FOR_HISTORY", 0.5)
    close_tab(sent.target_id)
    chatgpt.backend.chats.clear()
    assert "does not show this session's prompt" in failure(sessions.resume, sent.id, navigate=True).message
    assert store.get(sent.id).stored == sent.stored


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
def test_no_tab_is_created_without_a_safe_url(sites, sessions, store, navigate, vendor, url):
    record = store.get(add_session(store, vendor, "https://chatgpt.com/", userTurnId="u"))
    rewrite(store, conversationUrl=url)
    result = sessions.reattach(record.id, navigate=navigate)
    assert (result["ok"], result["opened"], result["reason"]) == (False, False, "unsafe-conversation-url")
    assert (site_tabs(), store.get(record.id).conversation_url) == ({}, url)


@pytest.mark.parametrize("url", [None, "https://chatgpt.com/"])
def test_the_work_guard_refuses_a_root_or_null_url_with_a_root_original_url(sites, sessions, store, url):
    record = store.get(
        add_session(store, "chatgpt", "https://chatgpt.com/", userTurnId="u", envelopeSummary={"surface": "work"})
    )
    rewrite(store, conversationUrl=url)
    assert failure(sessions.resume, record.id, navigate=True).code == "provider.work-reattach-unverified"
    assert site_tabs() == {}


def test_another_programs_record_resumes_by_its_answer_count_with_a_warning(chatgpt, sessions, store, sent):
    sessions.poll(sent.id)
    second = store.get(sessions.send("second", session=sent.id)["sessionId"])
    with store.file.changing() as records:
        ours = ("prompt", "userTurnId", "turnsBefore", "writtenBy", "follows")
        records[:] = [{key: value for key, value in second.stored.items() if key not in ours}]
    result = sessions.resume(second.id)
    assert (result["answerText"], result["warnings"][0].split(":")[0]) == ("You said: second", "unverified")
    assert len(only_thread(chatgpt).turns) == 4


def test_a_legacy_baseline_is_the_last_fallback(sessions, store, sent):
    Browser().show_tab(sent.target_id)
    wait_until(lambda: Browser().is_showing(sent.target_id))
    store.file.path.unlink()
    result = sessions.poll()
    assert (result["answerText"], result["usedFallbacks"]) == ("You said: hello", ["legacy-baseline"])


def test_another_programs_count_leaves_out_empty_answers(old_page, sessions, store):
    chatgpt = old_page
    chatgpt.answer = lambda prompt: "" if prompt == "empty" else f"To {prompt}"
    first = sessions.send("empty")["sessionId"]
    wait_until(lambda: only_thread(chatgpt).turns[-1].frame.action_bar)
    sessions.query("old", session=first)
    last = sessions.send("new", session=first)["sessionId"]
    edit(store, last, writtenBy=None, envelopeSummary={"assistantCount": 1})
    assert sessions.resume(last)["answerText"] == "To new"


def test_another_programs_record_does_not_adopt_a_tab_that_was_taken_for_a_later_chat(sessions, store, sent):
    theirs = {"targetId": sent.target_id, "writtenBy": None, "createdAt": "2026-01-01T00:00:00.000Z"}
    earlier = store.get(add_session(store, "chatgpt", "https://chatgpt.com/", **theirs))
    assert failure(sessions.resume, earlier.id).code == "cdp.target-mismatch"
