import pytest

from moorage import Archive
from moorage.archive.model import NOT_COLLECTED
from moorage.fixtures.answer_scripts import held
from moorage.fixtures.chat_markup import GEMINI, GEMINI_CURRENT, GEMINI_OTHER_ACCOUNT
from support.web_ai import MARKDOWN, failure, only_thread, transcript, wait_for_text

pytestmark = pytest.mark.browser
both = pytest.mark.parametrize("vendor", ["gemini", "grok"])


@pytest.mark.parametrize(
    ("markup", "models"),
    [
        pytest.param(GEMINI, {"flash": "Flash", "deepthink": "Deep think"}, id="old"),
        pytest.param(GEMINI_CURRENT, {"flash": "Flash", "deepthink": "Deep think"}, id="current"),
        pytest.param(GEMINI_OTHER_ACCOUNT, {"flash-lite": "Flash-Lite", "pro": "Pro"}, id="other account"),
    ],
)
def test_geminis_models_are_chosen_by_label_even_with_another_tool_on(sites, sessions, store, markup, models):
    site = sites["gemini"]
    site.markup, site.traps.active_tool = markup, None if markup is GEMINI else "Canvas"
    for model in models:
        wait_for_text(
            store, sessions.send(model, vendor="gemini", model=model, reuse_tab=True)["sessionId"], f"said: {model}"
        )
    assert [sent["model"] for sent in site.sent] == list(models.values())


@both
def test_in_another_language_a_turn_is_busy_stops_and_ends(sites, sessions, store, release, vendor):
    site = sites[vendor]
    site.answer, site.script, site.traps.language = lambda _: "First half second one", held(release), "zh-CN"
    session = sessions.send("hello", vendor=vendor, model="pro" if vendor == "gemini" else "heavy")["sessionId"]
    wait_for_text(store, session, "First half")
    assert failure(sessions.send, "more", session=session).code == "provider.busy"
    stopped = sessions.stop(session)
    assert (stopped["ok"], stopped["status"], stopped["answerText"].strip()) == (True, "aborted", "First half")
    assert (only_thread(site).stops, sessions.poll(session)["ok"]) == (1, False)

    release.set()
    site.answer = lambda _: MARKDOWN
    assert sessions.query("more", session=session)["answerText"] == MARKDOWN


def test_an_answer_that_the_user_stops_in_geminis_page_is_aborted(sites, sessions, store, release):
    sites["gemini"].answer, sites["gemini"].script = lambda _: "First half second one", held(release)
    session = sessions.send("hello", vendor="gemini")["sessionId"]
    wait_for_text(store, session, "First half")
    sites["gemini"].press_stop(only_thread(sites["gemini"]))
    result = sessions.poll(session)
    assert (result["ok"], result["status"], result["answerText"].strip()) == (False, "aborted", "First half")


@both
def test_uploads_are_archived_with_their_turn_and_forgotten_with_it(
    sites, dead_copy_button, sessions, home, tmp_path, vendor
):
    site, files = sites[vendor], {"notes <1>.txt": "zyxwv", "b.md": "two"}
    site.answer, site.traps.upload_seconds = lambda _: MARKDOWN, 0.05
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    session = sessions.send("hello", vendor=vendor, files=[tmp_path / name for name in files], account="home")
    assert site.sent[0]["files"] == files
    (tmp_path / "b.md").write_text("changed since")
    result = sessions.poll(session["sessionId"])
    assert (result["answerText"], result["answerArtifact"]["capturedBy"]) == (MARKDOWN, "dom-fallback")
    with Archive.open(home) as archive:
        chat = archive.get(result["url"])
        attached = [(file["name"], file["available"]) for file in chat["messages"][0]["attachments"]]
        assert (attached, chat["accounts"]) == ([("notes <1>.txt", True), ("b.md", False)], ["home"])
        archive.forget(result["url"])
    assert [path for path in home.rglob("*") if path.is_file() and b"zyxwv" in path.read_bytes()] == []


@both
def test_an_uncollected_turn_is_marked_until_it_is_collected(sites, sessions, store, home, vendor):
    site = sites[vendor]
    site.answer = lambda _: f"Answer {len(site.sent)}"
    first = sessions.send("again", vendor=vendor)["sessionId"]
    wait_for_text(store, first, "Answer 1")
    second = sessions.query("again", session=first)
    assert (second["answerText"], [first in warning for warning in second["warnings"]]) == ("Answer 2", [True])
    assert transcript(home, second["url"]) == ["again", NOT_COLLECTED, "again", "Answer 2"]

    assert sessions.poll(first)["answerText"] == "Answer 1"
    with Archive.open(home) as archive:
        chat = archive.get(second["url"])
        assert archive.verify()["ok"]
    assert [message["text"] for message in chat["messages"]] == ["again", "Answer 1", "again", "Answer 2"]
    assert NOT_COLLECTED not in repr(chat)


def test_turns_that_were_sent_without_moorage_get_a_warning(sites, sessions):
    thread = sites["gemini"].send_from_another_device("By hand")
    [warning] = sessions.query("More", url=f"https://gemini.google.com/app/{thread.id}")["warnings"]
    assert "missing from the archive" in warning
