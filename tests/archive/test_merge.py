import json

import pytest

from support.archives import fates
from support.export_records import FILE_A, T0, chatgpt, image, multimodal, node, slim

LATER = T0 + 1000


@pytest.fixture(params=[1, -1], ids=["in order", "reversed"])
def take_each(request, archive):
    def take(*records):
        for record in records[:: request.param]:
            archive.take(record)
        assert archive.problems() == []

    return take


def test_older_export_never_removes_newer_messages(archive):
    archive.take(chatgpt("c", "one", "two", "three", title="Renamed"))
    assert fates(archive.take(chatgpt("c", "one", title="First title"))) == {"unchanged": 1}
    assert (archive.texts("c"), archive.get("c")["title"]) == (["one", "two", "three"], "Renamed")


def test_conversation_that_a_later_export_lacks_stays(archive):
    archive.take(chatgpt("old", "hi"))
    archive.take(chatgpt("new", "hi"))
    assert archive.ids() == ["new", "old"]


def test_slim_export_adds_its_turns_and_keeps_the_tool_work_in_place(archive, take_each):
    cite = "\ue200cite\ue202turn0search0\ue201"
    metadata = {"model_slug": "o3", "content_references": [{"matched_text": cite, "url": "https://a.example"}]}
    start = ("ask", node("call", "assistant", "run()", recipient="python"), node("out", "tool", "42"))
    answer = node("a", "assistant", f"It is 42.{cite}", metadata=metadata)
    take_each(chatgpt("c", *start, answer), slim(chatgpt("c", *start, answer, "thanks")))
    messages = archive.get("c", everything=True)["messages"]
    assert [(m["id"], m["onCurrentBranch"]) for m in messages] == [
        (key, True) for key in ("m0", "call", "out", "a", "m4")
    ]
    answer = archive.message("c", "a")
    assert answer["text"] == "It is 42. ([a.example](https://a.example))"
    assert (answer["model"], answer["earlierTexts"]) == ("o3", [])


def test_closing_image_outlives_a_slim_export_that_ends_before_it(archive, take_each):
    full = chatgpt("c", "draw", node("picture", "tool", multimodal(image(FILE_A))))
    take_each(full, slim(full, update_time=LATER))
    assert [message["id"] for message in archive.get("c")["messages"]] == ["m0", "picture"]


def test_branch_follows_the_newest_version(archive, take_each):
    edited = chatgpt("c", "ask", node("other", "assistant", "second try"), update_time=LATER)
    take_each(chatgpt("c", "ask", "first try", "go on"), edited)
    assert archive.texts("c") == ["ask", "second try"]
    assert archive.texts("c", everything=True) == ["ask", "first try", "go on", "second try"]


def test_changed_text_keeps_its_earlier_version_searchable(archive, take_each):
    take_each(chatgpt("c", "ask", "walrus"), chatgpt("c", "ask", "narwhal", update_time=LATER))
    answer = archive.message("c", "m1")
    assert (answer["text"], answer["earlierTexts"]) == ("narwhal", ["walrus"])
    assert archive.found("walrus narwhal") == ["c"]


def test_emptied_message_does_not_replace_its_text(archive, take_each):
    take_each(chatgpt("c", "ask", "answer"), chatgpt("c", "ask", "", update_time=LATER))
    assert archive.texts("c") == ["ask", "answer"]


@pytest.mark.parametrize("length", range(1, 5))
def test_finished_answer_beats_one_caught_midway_at_the_same_update_time(archive, take_each, length):
    midway = node("m1", "assistant", "Whole answer"[:length], status="in_progress")
    take_each(chatgpt("c", "ask", midway), chatgpt("c", "ask", "Whole answer"))
    assert archive.texts("c")[1] == "Whole answer"


def test_every_edit_of_a_writing_block_is_kept(archive, take_each):
    def edited(content, update_time, **metadata):
        metadata["writing_blocks"] = {"1": {"content": content}}
        block = node("a", "assistant", '<WritingBlock id="1">draft</WritingBlock>', metadata=metadata)
        return chatgpt("c", block, update_time=update_time)

    take_each(edited("first edit", T0), edited("second edit", LATER, model_slug="gpt-6"))
    message = archive.message("c", "a")
    assert (message["text"], message["earlierTexts"]) == ("second edit", ["draft", "first edit"])


def test_reexport_that_differs_in_key_order_or_noise_is_unchanged_and_both_are_kept(archive):
    record = chatgpt("c", "ask", "one", node("retry", "assistant", "two", parent="m0"))
    reordered = json.loads(json.dumps(record), object_pairs_hook=lambda pairs: dict(reversed(pairs)))
    archive.take(record)
    assert fates(archive.take(reordered | {"safe_urls": ["https://a.example"]})) == {"unchanged": 1}
    assert len(archive.raw_records()) == 2


def test_same_conversation_twice_in_one_file(archive):
    report = archive.take(chatgpt("c", "one"), chatgpt("c", "one"), chatgpt("c", "one", "walrus"))
    assert fates(report) == {"new": 1, "unchanged": 1, "updated": 1}
    assert (archive.found("walrus"), archive.problems()) == (["c"], [])
