"""The whole loop: sync a chat, continue it on the site, and sync again."""

import pytest

from moorage import Archive
from moorage.fixtures.chatgpt_records import Chat
from moorage.fixtures.chatgpt_whole import WholeChatGPT
from moorage.fixtures.sites import serve_sites
from support.extension_user import User

pytestmark = pytest.mark.browser


@pytest.fixture
def user(playwright, tmp_path, site, home, monkeypatch):
    with serve_sites(WholeChatGPT(site).hosts()) as sites:
        person = User(playwright, tmp_path, sites, home, has_granted_hosts=True)
        monkeypatch.setenv("CDP_PORT", str(person.chromium.port))
        yield person
        person.chromium.kill()


def test_a_continued_chat_shows_its_new_turn_exactly_once_after_the_next_sync(add, site, user, serve, moorage, home):
    chat, other = add(
        Chat("Boat", 1.7e9).user("Name a boat.").assistant("Pistachio.").regenerate("Samphire."),
        Chat("Other", 1.6e9).user("Hello.").assistant("Hello to you."),
    )
    assert user.run(serve, remember=True)["fetched"] == 2

    result = moorage.json("continue", chat.id[:8], "--prompt", "And a dinghy?")
    assert (result["status"], result["answerText"], result["warnings"]) == ("complete", "You said: And a dinghy?", [])
    transcript = ["Name a boat.", "Samphire.", "And a dinghy?", "You said: And a dinghy?"]
    assert [message["text"] for message in moorage.json("show", chat.id)["messages"]] == transcript

    user.page.bring_to_front()
    user.press("Start")
    assert user.finish(serve)["already archived"] == 2

    chat.user("And a kayak?").assistant("Sorrel.")
    transcript += ["And a kayak?", "Sorrel."]
    site.reads.clear()
    user.press("Start")
    assert user.finish(serve)["fetched"] == 1
    assert (site.reads[chat.id], site.reads[other.id]) == (1, 0)
    with Archive.open(home) as archive:
        shown = archive.get(chat.id)["messages"]
        assert ([message["text"] for message in shown], shown[3]["model"]) == (transcript, "gpt-6")
        everything = [message["text"] for message in archive.get(chat.id, everything=True)["messages"]]
        assert sorted(everything) == sorted([*transcript, "Pistachio.", "Weighing it up"])
        assert (archive.stats()["conversations"], archive.verify()["ok"]) == (2, True)
