"""How the turns that agbrowse sent get into the archive. Its records have no prompt and no message ids."""

import json

import pytest

from moorage import Archive
from moorage.core.times import iso_time
from moorage.fixtures.chatgpt_records import Chat
from support.commands import wait_until
from support.web_ai import add_session, close_tab, only_thread, transcript

URL = "https://chatgpt.com/c/abc"
ONLY_OURS = ("prompt", "userTurnId", "turnsBefore", "writtenBy", "follows", "recordReads")


def answered(store, answer, at, url=URL, **stored):
    fields = {"status": "complete", "answer": answer, "writtenBy": None, "createdAt": iso_time(at)}
    return add_session(store, "chatgpt", url, **fields | stored)


def title(home, url=URL):
    with Archive.open(home) as archive:
        return archive.get(url)["title"]


def test_a_poll_archives_a_follow_up_below_the_earlier_answer(sessions, store, home):
    answered(store, "Pistachio.", 1.7e9)
    second = answered(store, "Or Walnut.", 1.7e9 + 60)
    assert "without its prompt" in sessions.poll(second)["warnings"][-1]
    assert (transcript(home, URL), title(home)) == (["Pistachio.", "Or Walnut."], "Pistachio.")
    assert sessions.prune()["removed"] == 2
    assert transcript(home, URL) == ["Pistachio.", "Or Walnut."]


def test_the_order_of_archiving_does_not_matter(sessions, store, home):
    answered(store, "Or Walnut.", 1.7e9 + 60)
    sessions.prune()
    answered(store, "Pistachio.", 1.7e9)
    sessions.prune()
    assert (transcript(home, URL), title(home)) == (["Pistachio.", "Or Walnut."], "Pistachio.")


def test_a_follow_up_goes_below_an_imported_chat_and_an_imported_answer_is_not_repeated(
    sessions, store, home, tmp_path
):
    chat = Chat("Boat", 1.7e9).user("Name a boat.").assistant("**Pistachio**.")
    url = f"https://chatgpt.com/c/{chat.id}"
    (tmp_path / "export.json").write_text(json.dumps([chat.record()]))
    with Archive.open(home) as archive:
        archive.import_paths(tmp_path / "export.json")
    answered(store, "Pistachio.", 1.7e9, url)
    answered(store, "Pistachio.", 1.8e9 - 1e7, url)
    sessions.prune(older_than=0)
    assert (transcript(home, url), title(home, url)) == (["Name a boat.", "**Pistachio**.", "Pistachio."], "Boat")
    with Archive.open(home) as archive:
        assert archive.stats()["messages"] == 3


def test_the_follow_ups_inside_one_record_are_archived_with_their_prompts(sessions, store, home):
    turns = [
        {"index": 0, "prompt": "Another?", "answer": "Walnut.", "sentAt": iso_time(1.7e9 + 60)},
        {"index": 1, "prompt": "One more?", "answer": "Pecan.", "sentAt": iso_time(1.7e9 + 120)},
    ]
    sessions.poll(answered(store, "Pecan.", 1.7e9, turns=turns, followUpCount=2))
    assert transcript(home, URL) == ["Another?", "Walnut.", "One more?", "Pecan."]


@pytest.mark.browser
@pytest.mark.parametrize("vendor", ["chatgpt", "gemini", "grok"])
def test_the_prompt_is_taken_from_the_chat_if_that_can_be_opened(sites, sessions, store, home, vendor):
    session = store.get(sessions.send("Name a boat.", vendor=vendor)["sessionId"])
    theirs = {key: value for key, value in session.stored.items() if key not in ONLY_OURS}
    with store.file.changing() as records:
        records[:] = [theirs | {"status": "complete", "answer": "You said: Name a boat."}]
    wait_until(lambda: not only_thread(sites[vendor]).answering, "the answer")
    close_tab(session.target_id)
    result = sessions.poll(session.id, navigate=True)
    assert len(result["warnings"]) == 1
    sessions.prune(older_than=0)
    assert transcript(home, result["url"]) == ["Name a boat.", "You said: Name a boat."]
    with Archive.open(home) as archive:
        everything = archive.get(result["url"], everything=True)["messages"]
    assert sum("Name a boat." in message["text"] for message in everything) == 2
