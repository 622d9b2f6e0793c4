"""Reading a conversation one page at a time."""

import sqlite3

from moorage.api.paged_conversation import paged_conversation
from moorage.core.home import Home
from moorage.rendering.turns import Tree
from moorage.serve.panel.reader import page_of
from support.export_records import FILE_A, T0, chatgpt, image, multimodal, node


def page(home, reference, message=None, start=None):
    with paged_conversation(Home(home), reference) as chat:
        return page_of(chat, message, start, None)


def texts(turns):
    return [message["text"] for turn in turns for message in turn.shown]


def test_pages_have_the_same_turns_as_the_whole_conversation(archive, home):
    archive.take(
        chatgpt(
            "forks",
            node("picture", "user", multimodal(image(FILE_A))),
            node("old", "assistant", "An abandoned answer"),
            node("empty", "assistant", "", parent="picture"),
            node("call", "assistant", "lookup()", recipient="python"),
            node("new", "assistant", "The answer"),
            node("thanks", "user", "Thanks"),
        )
    )
    tree = Tree(archive.get("forks", everything=True)["messages"])
    for message in (None, *tree.by_id):
        assert page(home, "forks", message).turns == tree.turns(tree.branch(message))


def test_a_later_page_reads_only_its_own_messages(archive, home, monkeypatch):
    archive.take(chatgpt("long", *(f"Message {number}" for number in range(1000))))
    page(home, "long")
    rows = []

    class Counting(sqlite3.Row):
        def __init__(self, *_):
            rows.append(self)

    monkeypatch.setattr(sqlite3, "Row", Counting)
    assert texts(page(home, "long", start=500).turns) == [f"Message {number}" for number in range(500, 530)]
    assert 30 <= len(rows) < 60


def test_a_page_follows_an_import_that_came_after_the_page_before(archive, home):
    archive.take(chatgpt("growing", "One", "Two"))
    assert texts(page(home, "growing").turns) == ["One", "Two"]
    archive.take(chatgpt("growing", "One", "Two", "Three", update_time=T0 + 100))
    assert texts(page(home, "growing").turns) == ["One", "Two", "Three"]
