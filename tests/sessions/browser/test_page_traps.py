"""Reading and operating pages that are built to mislead. test_ending.py has the cases of timing.

Each synthetic ChatGPT page also has decoys: a hidden text box or a cached chat, an image-only file input, "Stop" labels
on other buttons, Copy buttons on prompts and code blocks, and reasoning that stays after the answer.
"""

import pytest

from moorage.fixtures.answer_scripts import Frame, Stepped, held
from moorage.sessions import composing
from moorage.sessions.browser.answer_text import markdown_of
from moorage.sessions.browser.cdp import Browser
from moorage.sessions.browser.view import anchor_of
from moorage.sessions.vendors import VENDORS
from support.commands import wait_until
from support.web_ai import close_tab, edit, failure, only_thread, wait_for_text

pytestmark = pytest.mark.browser
FINAL = "You said: hello"


@pytest.mark.parametrize("vendor", VENDORS)
def test_the_view_reports_each_sign_of_an_unfinished_answer(sites, sessions, store, vendor):
    steps = sites[vendor].script = Stepped()
    session = store.get(sessions.send("hello", vendor=vendor)["sessionId"])

    def signs(text):
        wait_for_text(store, session.id, text)
        with VENDORS[vendor].page(Browser(), session.target_id) as page:
            view = page.view(anchor_of(session))
        return view.answer.text.strip(), view.has_stop_button, view.answer.has_end_marker, view.answer.busy

    steps.show(Frame("A preamble", stop_button=False))
    assert signs("A preamble")[:3] == ("A preamble", False, False)
    steps.show(Frame("Half", action_bar=True, shimmer=True))
    assert signs("Half") == ("Half", True, True, True)
    steps.finish()
    assert signs(FINAL) == (FINAL, False, True, False)


def test_status_lines_are_not_part_of_an_answer():
    assert markdown_of("<p>Thought for 1m 5s</p><p>It is 42.</p><p>Answer now</p>") == "It is 42."


def test_history_that_loads_late_is_waited_for(page_only, sessions, store):
    thread = page_only.send_from_another_device("hello")
    page_only.wait_for_end(thread)
    page_only.traps.history_delay_seconds, page_only.answer = 0.7, lambda _: "The second"
    result = sessions.query("hello", url=f"https://chatgpt.com/c/{thread.id}")
    assert (result["answerText"], store.get(result["sessionId"]).turns_before.prompts) == ("The second", 1)


def test_a_broken_stream_is_repaired_by_one_reload(page_only, sessions, store, release):
    page_only.script = held(release)
    session = sessions.send("hello")["sessionId"]
    wait_until(lambda: sessions.poll(session, timeout=0) and not store.get(session).tab_url_is_pending, "the URL")
    page_only.break_stream(only_thread(page_only))
    wait_until(lambda: not only_thread(page_only).breaks)
    release.set()
    assert sessions.poll(session)["answerText"] == FINAL
    assert (len(page_only.page_loads), len(page_only.sent)) == (2, 1)


@pytest.mark.parametrize(
    ("vendor", "gate", "code"),
    [("chatgpt", "bot-check", "provider.bot-check"), ("gemini", "login", "provider.login-required")],
)
def test_a_gate_has_its_own_error(sites, sessions, store, vendor, gate, code):
    sites[vendor].traps.gate = gate
    assert failure(sessions.send, "hello", vendor=vendor).code == code
    assert [(session.status, session.last_error.code) for session in store.all()] == [("failed", code)]


def test_a_composer_alone_does_not_prove_a_login(chatgpt, sessions):
    chatgpt.traps.guest_composer = True
    assert failure(sessions.send, "hello").code == "provider.login-required"


@pytest.mark.parametrize("ignores_typing", [False, True])
def test_a_draft_is_replaced_and_the_prompt_is_read_back(sites, sessions, ignores_typing):
    sites["grok"].traps.draft, sites["grok"].traps.editor_ignores_typing = "an old draft", ignores_typing
    prompt = 'a "quote", </script>, ${x} and 😀'
    sessions.send(prompt, vendor="grok")
    assert [sent["prompt"] for sent in sites["grok"].sent] == [prompt]


def test_without_a_send_button_ctrl_enter_sends_where_enter_only_adds_a_line(chatgpt, sessions, home, monkeypatch):
    monkeypatch.setattr(composing, "_SECONDS_FOR_SEND_BUTTON", 0)
    home.mkdir()
    (home / "selectors.toml").write_text("[chatgpt]\nsend = []")
    sessions.send("hello")
    assert [sent["prompt"].strip() for sent in chatgpt.sent] == ["hello"]


def test_gemini_finds_our_turn_when_fewer_old_turns_are_loaded(sites, sessions, store):
    thread = sites["gemini"].send_from_another_device("one")
    sites["gemini"].wait_for_end(thread)
    sites["gemini"].wait_for_end(sites["gemini"].send_from_another_device("two", thread))
    third = sessions.send("three", url=f"https://gemini.google.com/app/{thread.id}")["sessionId"]
    close_tab(store.get(third).target_id)
    sites["gemini"].traps.turns_mounted = 4
    assert sessions.resume(third, navigate=True)["answerText"] == "You said: three"


def test_a_prompt_that_the_page_shows_as_markdown_is_recognised(sites, sessions):
    sites["gemini"].traps.prompts_as_markdown, sites["gemini"].answer = True, lambda _: "Done"
    prompt = "Do:\n1. read [this](https://example.com/a)\n2. fix ![it](x.png) &amp; go"
    assert sessions.query(prompt, vendor="gemini")["answerText"] == "Done"


def test_a_page_that_is_slow_to_acknowledge_an_upload_is_not_clicked_twice(sites, sessions, tmp_path, monkeypatch):
    monkeypatch.setattr(composing, "_SECONDS_BETWEEN_CLICKS", 0.2)
    (tmp_path / "a.txt").write_text("A")
    sites["grok"].traps.seconds_to_acknowledge = 1
    sessions.send("hello", vendor="grok", files=[tmp_path / "a.txt"])
    assert len(sites["grok"].sent) == 1


def test_a_stall_is_noticed_across_short_polls(sites, sessions, store, release):
    sites["grok"].script = held(release)
    session = sessions.send("hello", vendor="grok")["sessionId"]
    wait_until(lambda: sessions.poll(session, timeout=0) and store.get(session).answer_length)
    edit(store, session, lastGrewAt="2020-01-01T00:00:00.000Z")
    wait_until(lambda: sessions.poll(session, timeout=0) and len(sites["grok"].page_loads) == 2, "the reload")
