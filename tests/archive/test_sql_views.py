import re
from pathlib import Path

import pytest

from support.export_records import FILE_A, FILE_B, PNG, chatgpt, claude, image, multimodal, node

GUIDE = (Path(__file__).parents[2] / "docs" / "sql.md").read_text(encoding="utf-8")


@pytest.fixture
def filled(archive):
    chat = chatgpt(
        "c",
        node("asked", "user", multimodal(image(FILE_A), image(FILE_B)), create_time=1_700_000_000.123),
        node("left", "assistant", "first try"),
        node("call", "assistant", "print(1)", parent="asked", recipient="python"),
        node("empty", "assistant", ""),
        node("kept", "assistant", "second try", metadata={"model_slug": "o3"}),
    )
    archive.take_zip({"conversations.json": [chat], f"{FILE_A}-cat.png": PNG})
    archive.take(claude("d", "hello"))
    return archive


def test_views_have_the_documented_columns(filled):
    documented = re.findall(r"^\| `(chat\w+)` \|.*\| (`.*`) \|$", GUIDE, re.MULTILINE)
    assert {name: ["provider", "conversation_id", *re.findall(r"\w+", columns)] for name, columns in documented} == {
        name: [column[1] for column in filled.sql(f"PRAGMA table_info({name})")]
        for (name,) in filled.sql("SELECT name FROM sqlite_master WHERE type = 'view'")
    }


def test_documented_examples_give_what_they_say(filled):
    assert [filled.sql(example) for example in re.findall(r"```sql\n(.*?)```", GUIDE, re.DOTALL)] == [
        [("About c", 2), ("About d", 1)],
        [("2023-11", 2)],
        [("About c", "first try")],
        [("About c", FILE_B)],
    ]


@pytest.mark.parametrize(("view", "everything"), [("chat_transcripts", False), ("chat_messages", True)])
def test_message_views_agree_with_show(filled, view, everything):
    query = (
        f"SELECT message_id, role, model, created_at, text FROM {view} WHERE conversation_id = 'c' ORDER BY position"
    )
    shown = filled.get("c", everything=everything)["messages"]
    assert filled.sql(query) == [(m["id"], m["role"], m["model"], m["createdAt"], m["text"]) for m in shown]


def test_attachment_leads_to_its_bytes(filled):
    [(name, media_type, size, path)] = filled.sql(
        "SELECT name, media_type, size, path FROM chat_attachments WHERE size"
    )
    assert (name, media_type, size, (filled.home / path).read_bytes()) == ("cat.png", "image/png", len(PNG), PNG)
