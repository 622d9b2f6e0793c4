import time

import pytest

from moorage.core.times import iso_time
from moorage.sessions.vendors.selectors import load_selectors
from support.web_ai import edit, failure, only_thread, wait_for_text


@pytest.fixture
def overrides(home):
    home.mkdir()
    return home / "selectors.toml"


def test_an_override_replaces_only_its_own_entry_even_as_notepad_saves_it(overrides):
    overrides.write_bytes("\ufeff[grok]\r\nend = '.done'\r\n[grok.text]\r\nlogin = 'Anmelden'\r\n".encode())
    changed, built_in = load_selectors("grok", overrides), load_selectors("grok", None)
    assert (changed.css, changed.text["login"]) == (built_in.css | {"end": [".done"]}, "Anmelden")
    assert load_selectors("gemini", overrides) == load_selectors("gemini", None)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[grok\n", "line 1"),
        ("[claude]\n", "claude is not a section"),
        ("end = ['a']", "end is not a section"),
        ("[grok]\nned = ['a']", "no selector called ned"),
        ("[grok]\nend = [1]", "must be a list"),
        ("[chatgpt.routes]\nsned = '/a'", "sned"),
    ],
)
def test_a_mistake_in_the_file_is_named(overrides, content, cause):
    overrides.write_text(content)
    message = failure(load_selectors, "chatgpt", overrides).message
    assert (str(overrides) in message, cause in message) == (True, True)


@pytest.mark.browser
def test_doctor_names_a_stale_selector_and_the_user_repairs_it(sites, sessions, store, moorage, overrides):
    assert sessions.status("gemini")["status"] == "blocked"
    sites["gemini"].traps.renamed = ("response-footer", "answer-foot")
    session = sessions.send("A zyxwv secret", vendor="gemini")["sessionId"]
    wait_for_text(store, session, "You said: A zyxwv secret")
    edit(store, session, lastResponseCharCount=len("You said: A zyxwv secret"), lastGrewAt=iso_time(time.time() - 90))
    result = sessions.poll(session, timeout=0)
    assert (result["status"], "changed its site" in result["error"]) == ("unknown", True)
    report = moorage.run("doctor", status=1).stdout
    assert all(part in report for part in (".response-footer.complete", str(overrides), "div.answer-foot.complete"))
    assert ("zyxwv" in report, only_thread(sites["gemini"]).id in report) == (False, False)

    overrides.write_text("[gemini]\nend = ['.answer-foot:nope']")
    assert str(overrides) in failure(sessions.poll, session).message
    overrides.write_text("[gemini]\nend = ['.answer-foot.complete']")
    assert sessions.poll(session)["answerText"] == "You said: A zyxwv secret"
    assert (sessions.status("gemini")["staleSelectors"], sessions.status("gemini")["outline"]) == ({}, [])
