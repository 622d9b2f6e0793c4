"""Progress notes and continued answers, and that slim and full copies of a chat merge to the richer one."""

import json
from itertools import permutations

import pytest

from support.archives import Bench
from support.export_records import T0, chatgpt, node, slim

CITE = "\ue200cite\ue202turn0search3\ue201"
CUT_OFF = {"finish_details": {"type": "max_tokens"}}
RECAP = {"content_type": "reasoning_recap", "content": "Thought for 12s"}


def answer(key, content, **fields):
    return node(key, "assistant", content, **fields)


def in_every_order(tmp_path, *records):
    """The chat's messages, which must not depend on the order of the imports."""
    results = []
    for number, order in enumerate(permutations(records)):
        with Bench(tmp_path / str(number)) as archive:
            for record in order:
                archive.take(record)
            assert archive.problems() == []
            results.append(archive.get("c")["messages"])
    assert all(result == results[0] for result in results)
    return results[0]


def texts(messages):
    return [message["text"] for message in messages]


@pytest.mark.parametrize(
    ("nodes", "shown"),
    [
        ((answer("a", "Looking"), answer("b", "Still"), answer("r", RECAP)), []),
        ((answer("a", "Said", end_turn=True), answer("r", RECAP)), ["Said"]),
        ((answer("a", "Long. " * 200), answer("r", RECAP)), ["Long. " * 200]),
        ((answer("r0", RECAP), answer("a", "Said"), answer("r", RECAP)), ["Said"]),
        ((answer("a", "Said"), node("u", "user", "More"), answer("r", RECAP)), ["Said", "More"]),
    ],
    ids=["notes", "end of a turn", "long text", "after the thinking", "earlier turn"],
)
def test_only_notes_before_the_end_of_the_thinking_are_hidden(archive, nodes, shown):
    archive.take(chatgpt("c", "q", *nodes, answer("z", "Answer")))
    assert archive.texts("c") == ["q", *shown, "Answer"]


@pytest.mark.parametrize(("channel", "shown"), [("final", ["Note"]), ("commentary", [])])
def test_channel_of_a_full_record_wins_over_the_guess(tmp_path, channel, shown):
    full = chatgpt("c", "q", answer("a", "Note", channel=channel), answer("r", RECAP), answer("z", "Answer"))
    assert texts(in_every_order(tmp_path, full, slim(full, update_time=T0 + 99))) == ["q", *shown, "Answer"]


@pytest.mark.parametrize("slim_time", [T0, T0 + 99], ids=["slim is older", "slim is newer"])
def test_slim_and_full_copies_merge_to_the_richer_text(tmp_path, slim_time):
    page = {"type": "grouped_webpages", "items": [{"title": "Tides", "url": "https://sea.example"}]}
    source = '{@body const xs = ["Sextant"]}\n<box gap={2}><text>Pack</text></box>'
    chart = {"widget_type": "chart", "content": {"data": [{"n": 1}]}}
    widget = f"\ue200genui\ue202{json.dumps({'chart': {}})}\ue201"
    full = chatgpt(
        "c",
        "q",
        answer("a", f"A{CITE} B{CITE}", metadata={"content_references": [{**page, "matched_text": CITE}]}),
        answer("b", source, metadata={"model_dil_v2": {"fallbackMarkdown": "# Pack"}}),
        answer("d", widget, metadata={"content_references": [{"matched_text": widget, "data": chart}]}),
    )
    poorer = slim(full, update_time=slim_time)
    poorer["mapping"]["a"]["message"]["metadata"] = {"content_references": [page]}
    messages = in_every_order(tmp_path, full, poorer)
    link = "([Tides](https://sea.example))"
    assert texts(messages) == ["q", f"A {link} B {link}", "# Pack", "| n |\n| --- |\n| 1 |"]
    assert not any(message["earlierTexts"] for message in messages)


@pytest.mark.parametrize(
    ("parts", "whole"),
    [
        (("One, tw", "o, ", "three."), "One, two, three."),
        (
            ("```js\na = <A", ' b="c"/>\n<D e="f"/>', f"\n```\nDone.{CITE}"),
            '```js\na = <A b="c"/>\n<D e="f"/>\n```\nDone.',
        ),
        (("```js\na\n", "```js\nb\n", "```"), "```js\na\nb\n```"),
    ],
    ids=["prose", "code", "code block opened again"],
)
def test_continued_answer_reads_as_one_however_its_versions_arrive(tmp_path, parts, whole):
    cut = answer("a", parts[0], metadata=CUT_OFF), answer("b", parts[1], metadata=CUT_OFF)
    finished = chatgpt("c", "q", *cut, answer("z", parts[2]), node("u", "user", "Thanks"))
    versions = chatgpt("c", "q", cut[0]), chatgpt("c", "q", *cut), slim(finished)
    messages = in_every_order(tmp_path, *versions)
    assert texts(messages) == ["q", whole, "Thanks"]
    assert messages[1]["earlierTexts"] == []


def test_slim_export_alone_shows_by_an_open_code_block_that_an_answer_goes_on(archive):
    archive.take(slim(chatgpt("c", "q", answer("a", "```\nsu"), answer("b", "m\n```"), answer("z", "Separate"))))
    assert archive.texts("c") == ["q", "```\nsum\n```", "Separate"]


def test_of_two_continuations_the_open_one_is_joined_and_the_other_is_kept(archive):
    archive.take(
        chatgpt("c", answer("a", "One, ", metadata=CUT_OFF), answer("x", "deux"), answer("y", "two", parent="a"))
    )
    assert (archive.texts("c"), archive.message("c", "x")["text"]) == (["One, two"], "deux")


def test_two_versions_of_a_continued_answer_in_one_file_merge_like_two_imports(archive):
    cut = answer("a", "One, ", metadata=CUT_OFF)
    archive.take(chatgpt("c", cut, answer("b", "tw")), chatgpt("c", cut, answer("b", "two"), update_time=T0 + 99))
    assert (archive.texts("c"), archive.problems()) == (["One, two"], [])
