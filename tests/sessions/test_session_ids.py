"""How a command finds the session that a user names, and what it says about later ones."""

import pytest

from moorage.core.times import iso_time
from support.web_ai import add_session, failure

CHAT = "https://chatgpt.com/c/abc"


def answered(store, minute, url=CHAT, vendor="chatgpt", **fields):
    stored = {"status": "complete", "prompt": "Asked", "answer": f"Answer {minute}", **fields}
    return add_session(store, vendor, url, createdAt=iso_time(1.8e9 + 60 * minute), **stored)


@pytest.mark.parametrize("command", ["poll", "resume", "stop", "watch", "add_watcher"])
def test_a_result_about_an_earlier_prompt_names_the_latest_session_of_its_chat(sessions, store, command):
    def result_for(session):
        result = getattr(sessions, command)(session)
        return result.get("final", result)

    first = answered(store, 1)
    assert "newerSessionId" not in result_for(first)
    answered(store, 2, follows=first)
    latest = answered(store, 3, url="https://chatgpt.com/g/g-1/c/abc", writtenBy=None)
    answered(store, 4, status="failed", answer=None, follows=latest)
    answered(store, 5, url="https://chatgpt.com/c/other")
    answered(store, 6, url="https://grok.com/c/abc", vendor="grok")
    result = result_for(first)
    assert (result["newerSessionId"], latest in result["warnings"][-1]) == (latest, True)
    assert "newerSessionId" not in result_for(latest)


def test_the_command_line_warns_also_when_the_chat_has_no_url(moorage, store):
    first = answered(store, 1, url="https://chatgpt.com/")
    second = answered(store, 2, url="https://chatgpt.com/", follows=first)
    third = answered(store, 3, url="https://chatgpt.com/", follows=second)
    answered(store, 4, url="https://chatgpt.com/")
    for command in ("poll", "watch"):
        done = moorage.run("web-ai", command, "--session", first)
        assert (done.stdout, third in done.stderr) == ("Answer 1\n", True)


def test_a_session_is_named_by_the_start_of_its_id(sessions, store):
    for minute, session_id in enumerate(["01AAA", "01AAAB", "01BXYZ"]):
        answered(store, minute, url=f"{CHAT}{minute}", sessionId=session_id)
    assert sessions.poll("01b")["sessionId"] == sessions.stop("01B")["sessionId"] == "01BXYZ"
    assert sessions.watch("01B")["sessionId"] == sessions.add_watcher("01B")["watcher"]["sessionId"] == "01BXYZ"
    assert sessions.show("01AAA")["session"]["sessionId"] == "01AAA"
    ambiguous = failure(sessions.show, "01A")
    assert (ambiguous.code, ambiguous.evidence["candidates"]) == ("session.target-ambiguous", ["01AAA", "01AAAB"])
    assert failure(sessions.show, "").code == failure(sessions.show, "XYZ").code == "input.session-not-found"


def test_the_list_ends_each_line_with_the_start_of_the_prompt(moorage, sessions, store):
    wrapped = sessions.render("Why\nblue?", system="Be terse", output="A list")["rendered"]["composerText"]
    for minute, prompt in enumerate([wrapped, "\x1b[2J" + "long " * 100, None]):
        answered(store, minute, prompt=prompt)
    endings = [line.partition(CHAT)[2] for line in moorage.run("web-ai", "sessions", "list").stdout.splitlines()]
    assert endings == ["  Why blue?", "  \ufffd[2J" + "long " * 9 + "…", ""]
