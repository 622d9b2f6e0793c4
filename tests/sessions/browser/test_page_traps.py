"""Ways in which a page can look finished before it is, or unfinished after.

Each synthetic ChatGPT page also has a hidden fallback textarea, an image-only file input, "Stop" labels on dictation
and read-aloud, a Copy button on user turns and code blocks, and a reasoning panel that stays.
"""

import pytest

from moorage.fixtures.answer_scripts import Frame, held, lingers_on, rewrites_at_the_same_length, starts_late
from moorage.sessions import following
from support.commands import wait_until
from support.web_ai import MARKDOWN, VENDORS, close_tab, edit, failure, only_thread

pytestmark = pytest.mark.browser
FINAL = "You said: hello"


@pytest.mark.parametrize(
    "frame",
    [
        pytest.param(Frame("I will think about it.", stop_button=False), id="a settled preamble"),
        pytest.param(Frame("Y", stop_button=False, action_bar=True), id="a one-letter stub"),
        pytest.param(Frame("Pro thinking…", stop_button=False, action_bar=True), id="a placeholder"),
        pytest.param(Frame("You said", action_bar=True), id="the bar beside the stop button"),
        pytest.param(
            Frame("You said", stop_button=False, action_bar=True, shimmer=True), id="the bar beside a shimmer"
        ),
    ],
)
def test_is_not_taken_for_the_answer(chatgpt, sessions, frame):
    chatgpt.script = lingers_on(frame, 3)
    assert sessions.query("hello")["answerText"] == FINAL


def test_same_length_rewrites_start_the_clock_again(chatgpt, sessions):
    chatgpt.script = rewrites_at_the_same_length
    assert sessions.query("hello")["answerText"] == FINAL


def test_answer_now_left_at_the_end_is_neither_a_placeholder_nor_part_of_the_answer(chatgpt, sessions):
    chatgpt.answer, chatgpt.traps.copy_button_dead = lambda _: "It is 42.\n\nAnswer now", True
    assert sessions.query("hello")["answerText"] == "It is 42."


def test_a_real_answer_that_is_just_pro(chatgpt, sessions):
    chatgpt.answer = lambda _: "Pro"
    assert sessions.query("Which plan?")["answerText"] == "Pro"


@pytest.mark.parametrize("vendor", VENDORS)
def test_reasoning_that_stays_and_page_furniture_are_left_out_of_the_dom_fallback(sites, sessions, vendor):
    sites[vendor].answer, sites[vendor].traps.copy_button_dead = lambda _: MARKDOWN, True
    result = sessions.query("hello", vendor=vendor)
    assert (result["answerText"], result["answerArtifact"]["capturedBy"]) == (MARKDOWN, "dom-fallback")


@pytest.mark.parametrize("vendor", VENDORS)
def test_the_previous_answer_and_its_bar_are_not_ours_and_nor_is_the_next(sites, sessions, moorage, vendor):
    site = sites[vendor]
    site.answer = lambda _: f"Answer {len(site.sent)}"
    first = sessions.send("again", vendor=vendor)["sessionId"]
    wait_until(lambda: only_thread(site).turns[-1].frame.action_bar)
    site.script = starts_late
    assert sessions.query("again", session=first)["answerText"] == "Answer 2"
    assert sessions.poll(first)["answerText"] == "Answer 1"
    shown = moorage.json("show", only_thread(site).id)["messages"]
    assert [message["text"] for message in shown] == ["again", "Answer 1", "again", "Answer 2"]


def test_virtualised_history_that_keeps_the_count_level(chatgpt, sessions):
    chatgpt.traps.turns_mounted = 2
    first = sessions.query("one")["sessionId"]
    assert sessions.query("two", session=first)["answerText"] == "You said: two"


def test_history_that_loads_late_after_a_reload(chatgpt, sessions, store):
    first = sessions.send("hello")["sessionId"]
    close_tab(store.get(first).target_id)
    chatgpt.traps.history_delay_seconds = 3
    chatgpt.answer = lambda _: "The second"
    assert sessions.query("hello", url=store.get(first).conversation_url)["answerText"] == "The second"
    close_tab(store.all()[-1].target_id)
    assert sessions.resume(first, navigate=True)["answerText"] == FINAL


@pytest.mark.parametrize(
    "holding", ["I'm on it. Responses with Deep Think can take some time.", "Generating your response…"]
)
def test_deep_thinks_holding_text_is_waited_out_but_an_answer_may_quote_it(sites, sessions, holding):
    sites["gemini"].script = lingers_on(Frame(holding, stop_button=False, action_bar=True), 3)
    sites["gemini"].answer = lambda _: 'It means "check back later".'
    assert sessions.query("hello", vendor="gemini")["answerText"] == 'It means "check back later".'


def test_a_broken_stream_is_mended_by_one_reload(chatgpt, sessions, release):
    chatgpt.script = held(release)
    session = sessions.send("hello")["sessionId"]
    chatgpt.break_stream(only_thread(chatgpt))
    wait_until(lambda: not only_thread(chatgpt).breaks)
    release.set()
    assert sessions.poll(session)["answerText"] == FINAL
    assert (len(chatgpt.page_loads), len(chatgpt.sent)) == (2, 1)


def test_after_sleep_the_tab_is_reloaded_once(chatgpt, sessions, release, monkeypatch):
    chatgpt.script = held(release)
    session = sessions.send("hello")["sessionId"]
    # Now every gap between two looks counts as sleep.
    monkeypatch.setattr(following, "_SECONDS_ASLEEP", 0)
    assert sessions.poll(session, timeout=3)["status"] == "timeout"
    assert len(chatgpt.page_loads) == 2


@pytest.mark.parametrize("vendor", VENDORS)
@pytest.mark.parametrize(("gate", "code"), [("bot-check", "provider.bot-check"), ("login", "provider.login-required")])
def test_a_gate_has_its_own_error(sites, sessions, store, vendor, gate, code):
    sites[vendor].traps.gate = gate
    assert failure(sessions.send, "hello", vendor=vendor).code == code
    assert [(record.status, record.last_error.code) for record in store.all()] == [("failed", code)]


def test_a_composer_alone_does_not_prove_a_login(chatgpt, sessions):
    chatgpt.traps.guest_composer = True
    assert failure(sessions.send, "hello").code == "provider.login-required"


@pytest.mark.parametrize("ignores_typing", [False, True])
def test_a_draft_is_replaced_and_the_prompt_is_read_back(sites, sessions, ignores_typing):
    sites["grok"].traps.draft, sites["grok"].traps.editor_ignores_typing = "an old draft", ignores_typing
    prompt = 'a "quote", </script>, ${x} and 😀'
    sessions.send(prompt, vendor="grok")
    assert [sent["prompt"] for sent in sites["grok"].sent] == [prompt]


def test_a_later_turn_with_the_same_words_is_not_taken_for_ours_once_that_has_left_the_page(chatgpt, sessions):
    chatgpt.traps.turns_mounted = 2
    first = sessions.send("continue")["sessionId"]
    wait_until(lambda: only_thread(chatgpt).turns[-1].frame.action_bar)
    sessions.query("continue", session=first)
    assert sessions.poll(first, timeout=3)["status"] == "timeout"


def test_gemini_finds_our_turn_when_fewer_old_turns_are_loaded(sites, sessions, store):
    first = sessions.query("one", vendor="gemini")["sessionId"]
    sessions.query("two", session=first)
    third = sessions.send("three", session=first)["sessionId"]
    close_tab(store.get(third).target_id)
    sites["gemini"].traps.turns_mounted = 4
    assert sessions.resume(third, navigate=True)["answerText"] == "You said: three"


@pytest.mark.parametrize("vendor", VENDORS)
def test_a_prompt_that_the_page_shows_as_markdown_is_known_as_ours(sites, sessions, vendor):
    sites[vendor].traps.prompts_as_markdown, sites[vendor].answer = True, lambda _: "Done"
    prompt = "Do:\n1. read [this](https://example.com/a)\n2. fix ![it](x.png) &amp; go"
    assert sessions.query(prompt, vendor=vendor)["answerText"] == "Done"


def test_a_page_that_is_slow_to_acknowledge_an_upload_is_not_clicked_twice(chatgpt, sessions, tmp_path):
    (tmp_path / "a.txt").write_text("A")
    chatgpt.traps.seconds_to_acknowledge = 6
    sessions.send("hello", files=[tmp_path / "a.txt"])
    assert len(chatgpt.sent) == 1


def test_a_stall_is_noticed_across_short_polls(chatgpt, sessions, store, release):
    chatgpt.script = held(release)
    session = sessions.send("hello")["sessionId"]
    wait_until(lambda: sessions.poll(session, timeout=1) and store.get(session).answer_length)
    edit(store, session, lastGrewAt="2020-01-01T00:00:00.000Z")
    wait_until(lambda: sessions.poll(session, timeout=1) and len(chatgpt.page_loads) == 2, "the reload")
