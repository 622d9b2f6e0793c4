"""ChatGPT's tools, follow-ups in one command, and closing the tab."""

from pathlib import Path

import pytest

from moorage.fixtures.answer_scripts import held
from moorage.fixtures.chat_markup import IMAGE, RESEARCH, SEARCH
from moorage.fixtures.chat_thread import CITED_PAGE
from moorage.fixtures.chatgpt_answers import GENERATED_IMAGE
from moorage.sessions.vendors import chatgpt as chatgpt_vendor
from support.commands import wait_until
from support.web_ai import failure, only_thread, site_tabs, transcript

browser = pytest.mark.browser


@browser
def test_web_search_is_switched_on_and_the_tab_is_closed(either_page, sessions):
    either_page.traps.language = "zh-CN" if either_page.markup.rebuilt else "en"
    result = sessions.query("Web search: when is high tide?", web_search=True, close_tab=True)
    assert [(sent["prompt"], sent["tool"]) for sent in either_page.sent] == [("Web search: when is high tide?", SEARCH)]
    assert (result["ok"], result["citations"], either_page.record_reads) == (True, [CITED_PAGE], [200])
    wait_until(lambda: not site_tabs(), "the tab to close")


@browser
def test_nothing_is_sent_if_the_tool_does_not_come_on(chatgpt, sessions, home, monkeypatch):
    home.mkdir(exist_ok=True)
    (home / "selectors.toml").write_text("[chatgpt.text]\nsearchRow = '^Create image'")
    monkeypatch.setattr(chatgpt_vendor, "wait_for", lambda attempt, _: attempt())
    assert (failure(sessions.send, "Tide?", web_search=True).code, chatgpt.sent) == ("provider.tool-unavailable", [])


@browser
@pytest.mark.parametrize("reads_fail_with", [None, 404], ids=["from the record", "from the page"])
def test_the_image_is_saved_by_whichever_process_collects_it(
    chatgpt, sessions, moorage, tmp_path, monkeypatch, reads_fail_with
):
    chatgpt.routes.reads_fail_with = reads_fail_with
    monkeypatch.chdir(tmp_path)
    session = sessions.send("Draw a boat", output_image="new/boat.png")["sessionId"]
    monkeypatch.chdir(tmp_path.parent)
    result, image = moorage.json("web-ai", "resume", session), tmp_path / "new" / "boat.png"
    assert (chatgpt.sent[0]["tool"], result["images"], image.read_bytes()) == (IMAGE, [str(image)], GENERATED_IMAGE)
    assert result["answerText"].endswith(f"![Generated image 1]({image})")
    image.write_bytes(b"edited")
    assert (sessions.poll(session)["images"], image.read_bytes()) == ([str(image)], b"edited")


@browser
def test_an_image_that_is_missing_is_not_ok_and_keeps_the_tab_for_a_retry(chatgpt, sessions, tmp_path):
    session, image = (
        sessions.send("Draw a boat", output_image=tmp_path / "a.png", close_tab=True)["sessionId"],
        tmp_path / "a.png",
    )
    files = wait_until(lambda: dict(chatgpt.backend.files), "the image")
    chatgpt.backend.files.clear()
    result = sessions.poll(session)
    assert (result["ok"], "Poll again" in result["error"], image.exists(), len(site_tabs())) == (False, True, False, 1)
    chatgpt.backend.files.update(files)
    assert sessions.poll(session)["images"] == [str(image)]

    text_only = sessions.poll(sessions.send("Describe a boat")["sessionId"], output_image=tmp_path / "b.png")
    assert (text_only["ok"], text_only["answerText"], text_only["images"]) == (False, "You said: Describe a boat", [])


@browser
def test_a_research_ends_with_its_report_and_costs_one_read(either_page, sessions, home):
    site = either_page
    site.answer, site.routes.holds_research = lambda _: "# Tides\n\nThe report.", True
    session = sessions.send("Study tides", research="deep")["sessionId"]
    wait_until(lambda: not only_thread(site).answering, "the note that the research has started")
    assert (sessions.poll(session, timeout=2)["status"], site.record_reads) == ("timeout", [])
    site.finish_research(only_thread(site))
    result = sessions.poll(session)
    assert (result["ok"], result["answerText"], site.record_reads) == (True, "# Tides\n\nThe report.", [200])
    assert (site.sent[0]["tool"], "# Tides\n\nThe report." in transcript(home, result["url"])) == (RESEARCH, True)


@browser
def test_the_page_alone_never_passes_for_a_report(page_only, sessions):
    result = sessions.query("Study tides", research="deep")
    assert (result["status"], result["recoverable"], "answerText" in result) == ("unknown", True, False)


@browser
def test_follow_ups_go_into_one_chat_and_a_repeated_command_sends_nothing(chatgpt, moorage, sessions, home):
    flags = ["--prompt", "One", "--follow-up", "Two", "--follow-up", "Three", "--request-id", "r", "--close-tab"]
    result = moorage.json("web-ai", "query", *flags)
    assert (result["answerText"], result["followUpCount"], result["finalStatus"]) == ("You said: Three", 2, "complete")
    assert [(turn["index"], turn["prompt"], turn["answer"]) for turn in result["turns"]] == [
        (0, "Two", "You said: Two"),
        (1, "Three", "You said: Three"),
    ]
    assert transcript(home, result["url"])[::2] == ["One", "Two", "Three"]
    wait_until(lambda: not site_tabs(), "the tab to close")
    assert sessions.query("One", follow_ups=["Two", "Three"], request_id="r")["turns"] == result["turns"]
    assert (len(chatgpt.sent), sessions.poll(result["firstSessionId"])["answerText"]) == (3, "You said: One")


@browser
def test_a_refused_follow_up_keeps_the_earlier_answer_and_ends_the_series(chatgpt, sessions):
    def answer(prompt):
        chatgpt.routes.stream_error = "conversation_too_large"
        return "First"

    chatgpt.answer = answer
    result = sessions.query("One", follow_ups=["Two", "Three"])
    assert (result["ok"], result["finalStatus"], result["answerText"]) == (False, "partial", "First")
    assert [(turn["status"], bool(turn["sessionId"])) for turn in result["turns"]] == [("failed", True)]
    assert (len(chatgpt.sent), "1 of the 2 follow-ups" in result["warnings"][-1]) == (2, True)


@browser
def test_a_tab_that_a_follow_up_needs_stays_open_and_stop_takes_a_deadline(chatgpt, sessions, moorage, release):
    first = sessions.query("One")["sessionId"]
    chatgpt.script = held(release)
    second = sessions.send("Two", session=first)["sessionId"]
    assert sessions.poll(first, close_tab=True)["ok"]
    assert "has passed" in failure(sessions.stop, second, deadline="2020-01-01T00:00:00Z").message
    assert moorage.json("web-ai", "stop", "--session", second, "--deadline", "1m", "--new-tab")["status"] == "aborted"


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"web_search": True, "research": "deep"}, "only one of"),
        ({"research": "wide"}, "Use --research deep"),
        ({"research": "deep", "follow_ups": ["And?"]}, "with --session"),
        ({"follow_ups": ["And?", " "]}, "The prompt is empty"),
        ({"vendor": "grok", "web_search": True}, "only in ChatGPT"),
        ({"output_image": Path(__file__).parent}, "cannot be written"),
        ({"output_image": Path(__file__, "out.png")}, "cannot be written"),
        ({"output_image": ""}, "cannot be written"),
    ],
)
def test_a_request_that_cannot_work_is_refused_before_anything_is_sent(sessions, store, options, advice):
    assert advice in failure(sessions.query, "Why?", **options).message
    assert store.all() == []
