import json

import pytest

from moorage.fixtures.chatgpt import TEAM
from moorage.fixtures.chatgpt_records import Chat
from support.commands import wait_until
from support.web_ai import add_session, failure, site_tabs

pytest_plugins = ["support.receiver_fixtures"]
NEW_TURN = ["More", "You said: More"]


@pytest.fixture
def imported(archive, tmp_path):
    def import_record(record):
        (tmp_path / "export.json").write_text(json.dumps([record]))
        archive.import_paths(tmp_path / "export.json", account="work")
        return archive.conversations()["conversations"][0]["conversationId"]

    return import_record


@pytest.fixture
def site(page_only):
    """With a record, the whole chat is archived. These tests are about placing a turn that came from the page."""
    return page_only


@pytest.fixture
def chat(site):
    chat = Chat("Boat", 1.7e9).user("Name a boat.").assistant("Pistachio.")
    site.backend.chats[chat.id] = chat
    return chat


def texts(archive, conversation):
    return [message["text"] for message in archive.get(conversation)["messages"]]


@pytest.mark.browser
def test_an_image_that_ends_the_old_transcript_stays_in_it(chat, imported, sessions, archive):
    imported(chat.user("Draw it.").draw("file_00c0ffee").record())
    before = archive.get(chat.id)["messages"]
    assert before[-1]["attachments"]
    for _ in range(2):
        result = sessions.continue_conversation(f"https://chatgpt.com/c/{chat.id}", "More", request_id="once")
        assert result["warnings"] == []
    assert archive.get(chat.id)["messages"][:-2] == before
    assert texts(archive, chat.id)[-2:] == NEW_TURN


@pytest.mark.browser
def test_turns_that_the_archive_lacks_are_told_of_and_fall_into_place_later(chat, imported, sessions, archive):
    first_answer = chat.leaf
    chat.regenerate("Samphire.").leaf = first_answer
    imported(chat.record())
    chat.user("From my phone.").assistant("Noted.")
    assert "that the archive lacks" in sessions.continue_conversation(chat.id, "More")["warnings"][0]
    assert texts(archive, chat.id) == ["Name a boat.", "Pistachio.", *NEW_TURN]
    imported(chat.record())
    assert texts(archive, chat.id) == ["Name a boat.", "Pistachio.", "From my phone.", "Noted.", *NEW_TURN]


@pytest.mark.browser
def test_a_gemini_chat_that_a_session_began_reads_on_through_several_turns(sites, sessions, archive):
    url = sessions.query("One", vendor="gemini")["url"]
    for prompt in ("Two", "Three"):
        sessions.continue_conversation(url, prompt, reuse_tab=True)
    assert texts(archive, url.rpartition("/")[2])[::2] == ["One", "Two", "Three"]


@pytest.mark.browser
@pytest.mark.parametrize("fate", ["deleted", "in another account"])
def test_a_chat_that_the_site_does_not_show_gets_no_prompt(site, chat, imported, sessions, fate):
    imported(chat.record())
    if fate == "deleted":
        del site.backend.chats[chat.id]
    else:
        chat.workspace = TEAM
    message = failure(sessions.continue_conversation, chat.id, "More").message
    assert all(part in message for part in ("nothing was sent", "deleted", "another account", "'work'"))
    assert site.sent == []
    wait_until(lambda: not site_tabs(), "the tab to close")


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (
            {"uuid": "0a1b", "name": "Hi", "chat_messages": [{"uuid": "m", "sender": "human", "text": "Hi"}]},
            "https://claude.ai/chat/0a1b",
        ),
        ({"header": "Gemini Apps", "title": "Prompted Hi", "time": "2026-01-31T09:00:00Z"}, "Google Takeout"),
        (Chat("Odd id", 1.7e9).user("Hi").record() | {"conversation_id": "WEB:1"}, "safe to open"),
    ],
)
def test_a_chat_without_a_live_page_says_why_and_leaves_no_session(record, cause, imported, sessions, store):
    error = failure(sessions.continue_conversation, imported(record), "More")
    assert (error.code, cause in error.message, store.all()) == ("continue.no-live-page", True, [])


def test_an_unknown_chat_and_an_empty_prompt_are_refused_before_any_browser(imported, sessions, moorage):
    assert moorage.error("continue", "nothing", "--prompt", "More")["errorCode"] == "conversation.not-found"
    known = imported(Chat("Boat", 1.7e9).user("Hi").record())
    assert moorage.error("continue", known, "--no-wait")["errorCode"] == "input.prompt-missing"
    assert failure(sessions.send, "More", conversation=known, url="https://chatgpt.com/").code == "input.invalid"


@pytest.mark.parametrize(
    ("vendor", "url"),
    [
        ("chatgpt", "https://chatgpt.com/g/g-p-1-plans/c/0a1b"),
        ("gemini", "https://gemini.google.com/app/0a1b"),
        ("gemini", "https://gemini.google.com/u/1/gem/coach/0a1b?hl=de"),
        ("grok", "https://grok.com/c/0a1b?rid=1"),
        ("grok", "https://grok.com/chat/0a1b"),
    ],
)
def test_show_accepts_every_url_that_continue_accepts(vendor, url, sessions, store, archive):
    sessions.poll(add_session(store, vendor, url, status="complete", prompt="Hi", answer="Hello"))
    assert texts(archive, url) == ["Hi", "Hello"]
    # It gets as far as the browser, which is not running.
    assert failure(sessions.continue_conversation, url, "More").code == "cdp.unreachable"
    assert (store.all()[-1].vendor, store.all()[-1].conversation_id) == (vendor, "0a1b")
