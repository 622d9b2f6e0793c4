import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from moorage import Archive, Sessions
from moorage.archive import inventory
from moorage.archive.database import open_database
from moorage.core.home import Home
from moorage.fixtures.answer_scripts import held
from moorage.sessions.browser.cdp import Browser
from support.commands import wait_until
from support.web_ai import VENDORS, add_session, edit, failure, in_tab, only_thread, site_tabs

pytestmark = pytest.mark.browser


@pytest.mark.parametrize(
    ("vendor", "options", "chosen"),
    [
        ("chatgpt", {}, None),
        ("chatgpt", {"model": "pro"}, "power 4"),
        ("chatgpt", {"effort": "high"}, "power 2"),
        ("gemini", {}, None),
        ("gemini", {"model": "flash"}, "Flash"),
        ("gemini", {"model": "deepthink"}, "Deep think"),
        ("grok", {"model": "beta"}, "Grok 4.3"),
    ],
)
def test_the_model_is_chosen_only_when_asked(sites, sessions, vendor, options, chosen):
    sessions.send("hello", vendor=vendor, **options)
    assert sites[vendor].sent[0]["model"] == chosen


def test_the_older_picker_works_too(chatgpt, sessions):
    chatgpt.traps.old_picker = True
    sessions.send("hello", model="thinking")
    assert chatgpt.sent[0]["model"] == "Thinking"


@pytest.mark.parametrize("vendor", VENDORS)
def test_every_file_is_uploaded(sites, sessions, vendor, tmp_path):
    files = {"notes <1>.txt": "one", "b.md": "two"}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    sessions.send("hello", vendor=vendor, files=[tmp_path / name for name in files])
    assert sites[vendor].sent[0]["files"] == files


def test_work_send_sets_power_and_speed(chatgpt, sessions, moorage):
    result = moorage.json("web-ai", "work", "send", "--prompt", "Do it", "--power", "3", "--speed", "fast")
    assert {key: chatgpt.sent[0][key] for key in ("surface", "model", "fast")} == {
        "surface": "Work",
        "model": "power 2",
        "fast": True,
    }
    assert (result["status"], result["model"], result["effort"]) == ("work-sent", "GPT-5.6 Sol", "Medium")
    assert result["taskId"] == only_thread(chatgpt).id
    assert sessions.poll(result["sessionId"])["answerText"] == "You said: Do it"


def test_a_retried_request_joins_its_first_run(chatgpt, sessions, moorage):
    first = moorage.run("web-ai", "send", "--prompt", "hello", "--request-id", "k").stdout
    assert sessions.query("hello", request_id="k")["sessionId"] in first
    assert (len(chatgpt.sent), len(site_tabs())) == (1, 1)
    assert "another prompt" in failure(sessions.send, "other", request_id="k").message


def test_a_request_that_failed_before_its_click_can_be_retried(chatgpt, sessions):
    chatgpt.traps.gate = "login"
    failure(sessions.send, "hello", request_id="k")
    chatgpt.traps.gate = None
    assert sessions.send("hello", request_id="k")["status"] == "sent"


def test_reuse_tab_sends_in_the_open_tab_but_not_while_it_is_answering(chatgpt, sessions, release):
    chatgpt.script = held(release)
    first = sessions.send("one")["sessionId"]
    assert failure(sessions.send, "two", reuse_tab=True).code == "provider.busy"
    release.set()
    sessions.poll(first)
    assert sessions.query("two", reuse_tab=True)["answerText"] == "You said: two"
    assert len(site_tabs()) == 1


@pytest.mark.parametrize("vendor", VENDORS)
def test_stop_keeps_the_partial_text_and_never_passes_it_off_as_whole(sites, sessions, moorage, release, vendor):
    sites[vendor].answer, sites[vendor].script = lambda _: "First half second one", held(release)
    session = sessions.send("hello", vendor=vendor)["sessionId"]
    assert sessions.poll(session, timeout=1)["status"] == "timeout"
    stopped = sessions.stop(session)
    assert (stopped["ok"], stopped["status"], stopped["answerText"]) == (True, "aborted", "First half")
    assert only_thread(sites[vendor]).stops == 1
    assert moorage.json("web-ai", "poll", "--session", session, status=1)["status"] == "aborted"


def test_an_answer_that_the_user_stops_in_geminis_page_is_not_taken_for_whole(sites, sessions, store, release):
    sites["gemini"].answer, sites["gemini"].script = lambda _: "First half second one", held(release)
    session = sessions.send("hello", vendor="gemini")["sessionId"]
    press = """(button => (button?.click(), Boolean(button)))(document.querySelector('[aria-label="Stop response"]'))"""
    wait_until(lambda: in_tab(store.get(session).target_id, press), "the stop button")
    result = sessions.poll(session)
    assert (result["ok"], result["status"], result["answerText"].strip()) == (False, "aborted", "First half")


def test_a_poller_does_not_take_an_answer_that_is_being_stopped_for_whole(chatgpt, sessions, store):
    session = sessions.send("hello")["sessionId"]
    edit(store, session, stopRequested=True)
    assert sessions.poll(session)["status"] == "aborted"


def test_a_query_whose_send_outlasts_its_timeout_does_not_wait_on(chatgpt, sessions, release):
    chatgpt.script = held(release)
    assert sessions.query("hello", timeout=0)["status"] == "timeout"


def test_a_chat_prompt_is_not_sent_to_work(chatgpt, sessions):
    sessions.poll(sessions.send_work("Do it", power=1)["sessionId"])
    assert failure(sessions.send, "hello", reuse_tab=True).code == "capability.unsupported"


def test_a_stop_that_does_not_work_says_so(chatgpt, sessions, store, release, monkeypatch):
    monkeypatch.setattr("moorage.sessions.runtime._SECONDS_TO_STOP", 2)
    chatgpt.script, chatgpt.traps.stop_button_dead = held(release), True
    session = sessions.send("hello")["sessionId"]
    assert failure(sessions.stop, session).code == "provider.stop-not-verified"
    assert (store.get(session).status, store.get(session).stop_requested) == ("sent", True)


def test_without_an_id_the_current_tab_decides_and_else_the_latest_with_a_warning(sites, sessions, store):
    older, middle, _ = (sessions.send(prompt)["sessionId"] for prompt in ("older", "middle", "latest"))
    Browser().show_tab(next(tab.id for tab in Browser().tabs() if tab.url == "about:blank"))
    wait_until(lambda: not any(map(Browser().is_showing, site_tabs())), "the tabs to be hidden")
    assert failure(sessions.stop).code == "session.target-ambiguous"
    latest = sessions.poll()
    assert (latest["answerText"], "3 sessions are active" in latest["warnings"][0]) == ("You said: latest", True)
    Browser().show_tab(store.get(older).target_id)
    wait_until(lambda: list(filter(Browser().is_showing, site_tabs())) == [store.get(older).target_id])
    assert sessions.poll()["sessionId"] == older
    assert store.get(middle).status == "sent"


def test_watch_reports_each_round_and_the_end(chatgpt, sessions, moorage, release):
    chatgpt.script = held(release)
    session = sessions.send("hello")["sessionId"]
    assert sessions.watch(session, poll_timeout=0.5, max_iterations=1)["status"] == "watch-once"
    assert failure(sessions.watch, session, vendor="grok").code == "watcher.vendor-mismatch"
    release.set()
    *events, final = moorage.run("web-ai", "watch", "--session", session, "--json").stdout.split("\n", 3)
    assert [json.loads(event)["type"] for event in events] == ["watch.start", "watch.tick", "watch.complete"]
    assert json.loads(final)["final"]["answerText"] == "You said: hello"


def test_status_and_doctor_name_the_selectors_that_no_longer_match(chatgpt, sessions, moorage):
    assert sessions.status()["status"] == "blocked"
    sessions.query("hello")
    assert (sessions.status()["status"], sessions.status()["staleSelectors"]) == ("ready", {})
    assert moorage.json("doctor")["ok"]

    Browser().close_tab(next(iter(site_tabs())))
    chatgpt.traps.renamed = ("turn-action-button", "turn-tool")
    assert sessions.query("hello", timeout=5)["status"] == "timeout"
    assert set(moorage.json("web-ai", "status", status=1)["staleSelectors"]) == {"end", "copy"}
    assert "copy-turn-action-button" in moorage.run("doctor", status=1).stdout


def test_a_turn_shows_once_when_its_chat_is_imported_later_and_overrides_nothing(chatgpt, sessions, home, tmp_path):
    first = sessions.query("hello")["sessionId"]
    thread = only_thread(chatgpt)
    assert inventory.wanted(open_database(Home(home)), "chatgpt", {thread.id: 1.0}, files=False) == [thread.id]
    asked, answered = (turn.id for turn in thread.turns)
    nodes = [
        (asked, None, "user", "hello"),
        ("step", asked, "tool", "work"),
        (answered, "step", "assistant", "As the site has it"),
    ]
    mapping = {
        key: {
            "parent": parent,
            "message": {"author": {"role": role}, "content": {"content_type": "text", "parts": [text]}},
        }
        for key, parent, role, text in nodes
    }
    record = {
        "id": thread.id,
        "title": "Real title",
        "update_time": 1.7e9,
        "current_node": answered,
        "mapping": mapping,
    }
    (tmp_path / "chat.json").write_text(json.dumps(record))
    with Archive.open(home) as archive:
        archive.import_paths(tmp_path / "chat.json")
        sessions.query("more", session=first)
        shown = archive.get(thread.id)
        assert [m["text"] for m in shown["messages"]] == ["hello", "As the site has it", "more", "You said: more"]
        assert (shown["title"], shown["messages"][1]["parentId"]) == ("Real title", "step")
        assert [run["method"] for run in archive.runs()] == ["session", "file", "session"]
        assert archive.verify()["ok"]


def test_forget_erases_the_stored_prompt_and_answer(chatgpt, sessions, store, home, moorage):
    kept = sessions.send("harmless")["sessionId"]
    url = sessions.query("the zyxwv secret")["url"]
    assert moorage.json("forget", url, "--yes")["sessions"] == 1
    assert [record.id for record in store.all()] == [kept]
    files = [path for folder in (home, store.folder) for path in folder.rglob("*") if path.is_file()]
    assert [path for path in files if b"zyxwv" in path.read_bytes()] == []


def test_a_complete_session_is_polled_without_a_browser(chatgpt, sessions, chromium, home):
    session = sessions.query("hello")["sessionId"]
    chromium.kill()
    assert Sessions(home).poll(session)["answerText"] == "You said: hello"


def test_retries_at_the_same_moment_send_once(chatgpt, moorage):
    with ThreadPoolExecutor(3) as pool:
        results = list(
            pool.map(lambda _: moorage.json("web-ai", "query", "--prompt", "hi", "--request-id", "k"), range(3))
        )
    assert (len({result["sessionId"] for result in results}), len(chatgpt.sent)) == (1, 1)


def test_a_retry_sends_if_the_first_sender_was_killed_before_its_click(chatgpt, sessions, store):
    killed = store.get(add_session(store, "chatgpt", "https://chatgpt.com/", requestId="k", prompt="hello"))
    assert sessions.send("hello", request_id="k")["sessionId"] != killed.id
    assert (len(chatgpt.sent), store.get(killed.id).status) == (1, "failed")
