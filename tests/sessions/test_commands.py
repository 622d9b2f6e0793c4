import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from moorage import Archive
from moorage.archive import inventory
from moorage.archive.database_file import open_database
from moorage.core.home import Home
from moorage.fixtures.answer_scripts import held
from moorage.sessions.browser.cdp import Browser
from support.commands import wait_until
from support.web_ai import add_session, edit, failure, only_thread, site_tabs

pytestmark = pytest.mark.browser


@pytest.mark.parametrize(
    ("vendor", "options", "chosen"),
    [("chatgpt", {}, None), ("chatgpt", {"model": "pro"}, "power 4"), ("grok", {"model": "beta"}, "Grok 4.3")],
)
def test_the_model_is_chosen_only_when_asked(sites, sessions, vendor, options, chosen):
    sessions.send("hello", vendor=vendor, **options)
    assert sites[vendor].sent[0]["model"] == chosen


def test_the_oldest_picker_works_too(old_page, sessions):
    old_page.traps.old_picker = True
    sessions.send("hello", model="thinking")
    assert old_page.sent[0]["model"] == "Thinking"


def test_work_send_prints_the_task(chatgpt, moorage):
    result = moorage.json("web-ai", "work", "send", "--prompt", "Do it", "--power", "3", "--speed", "fast")
    assert (result["status"], result["power"], result["speed"], result["effort"]) == ("work-sent", 3, "fast", "Medium")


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


def test_a_poller_does_not_take_an_answer_that_is_being_stopped_for_whole(page_only, sessions, store):
    session = sessions.send("hello")["sessionId"]
    edit(store, session, stopRequested=True)
    assert sessions.poll(session)["status"] == "aborted"


def test_a_query_whose_send_outlasts_its_timeout_does_not_wait_on(chatgpt, sessions, release):
    chatgpt.script = held(release)
    assert sessions.query("hello", timeout=0)["status"] == "timeout"


def test_a_stop_that_does_not_work_says_so(chatgpt, sessions, store, release, monkeypatch):
    monkeypatch.setattr("moorage.sessions.runtime._SECONDS_TO_STOP", 0.5)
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
    assert sessions.watch(session, poll_timeout=0.1, max_iterations=1)["status"] == "watch-once"
    assert failure(sessions.watch, session, vendor="grok").code == "watcher.vendor-mismatch"
    release.set()
    *events, final = moorage.run("web-ai", "watch", "--session", session, "--json").stdout.split("\n", 3)
    assert [json.loads(event)["type"] for event in events] == ["watch.start", "watch.tick", "watch.complete"]
    assert json.loads(final)["final"]["answerText"] == "You said: hello"


def test_status_finds_nothing_wrong_with_a_page_that_works(either_page, sessions):
    sessions.query("hello")
    status = wait_until(lambda: (seen := sessions.status())["capabilityState"] == "ok" and seen, "the page to catch up")
    assert (status["status"], status["warnings"]) == ("ready", [])
    assert "unknown" not in [capability["state"] for capability in status["capabilities"]]


def test_a_turn_shows_once_when_its_chat_is_imported_later_and_overrides_nothing(page_only, sessions, home, tmp_path):
    chatgpt = page_only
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
