import gzip
import json
from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage import MoorageError
from moorage.importer.reading import limits
from support.archives import Bench, fates, warnings
from support.export_files import as_bytes, zipped
from support.export_records import (
    FILE_A,
    T0,
    chatgpt,
    claude,
    claude_turn,
    gemini,
    grok,
    grok_response,
    image,
    iso,
    multimodal,
    node,
)

A, B = chatgpt("a", "größer 🙂", "数据库"), chatgpt("b", "beta")
TAKEOUT_PAGE = b'<html><head><title>My Activity</title></head><div class="mdl-grid">'


@pytest.mark.parametrize(
    ("name", "content", "what", "advice"),
    [
        ("chat.html", b"<html><script>var jsonData = [];", "viewer page", "Give the export's ZIP"),
        ("MyActivity.html", TAKEOUT_PAGE, "no Gemini activity", "choose My Activity"),
        (
            "t.zip",
            zipped({"Takeout/My Activity/Gemini Apps/MyActivity.html": TAKEOUT_PAGE}),
            "no Gemini activity",
            "choose My Activity",
        ),
        ("conversations.json", b"", "is empty", "Give the ZIP"),
        ("conversations.json", b"[]", "nothing in it", "right account"),
        ("conversations.json", b"[{}, {}]", "nothing in it", "right account"),
        ("e.zip", zipped({"chat.html": b"<html>", "conversations.json": []}), "nothing in it", "right account"),
        ("package.json", b'{"name": "left-pad", "id": 1}', "JSON, but holds no conversations", "Give the ZIP"),
        ("user.json", b'{"id": "user-1"}', "JSON, but holds no conversations", "Give the ZIP"),
        ("settings.ini", b"[section]\nkey = 1\n", "neither JSON nor a ZIP", "Give the ZIP"),
        ("pasted.json", b"```json\n" + as_bytes([A]), "other text before its JSON", "Remove that"),
        ("edited.json", b'{"id": "a", "mapping": {},}', "not valid JSON at byte 2", "Download it again"),
        ("scan.pdf", b"%PDF-1.7\n\xff\xfe", "neither JSON nor a ZIP", "Give the ZIP"),
        ("export.zip", b"<!DOCTYPE html><title>Link expired</title>", "a web page", "Give the ZIP"),
        ("takeout.tgz", gzip.compress(b"x"), "not a ZIP", "Unpack it"),
        ("photos.zip", zipped({"cat.jpg": b"\xff\xd8"}), "It holds cat.jpg", "Give the ZIP"),
        ("empty.zip", zipped({}), "It is empty", "Give the ZIP"),
        ("conversations.json", as_bytes([A])[:200], "cut off at byte 200", "Download it again"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_file_is_named_with_what_to_give_instead(archive, name, content, what, advice):
    error = archive.refusal(content, name)
    assert error.code == "import.no-conversations"
    assert all(part in error.message for part in (name, what, advice)), error.message
    assert archive.raw_records() == []
    assert [run["outcome"] for run in archive.runs()] == ["failed"]


def test_backup_is_sent_to_restore(archive, tmp_path):
    archive.backup(tmp_path / "backup")
    assert "`moorage restore`" in archive.refusal((tmp_path / "backup").read_bytes(), "backup").message


def test_missing_path_stops_the_run_before_it_begins(archive):
    with pytest.raises(MoorageError, match=r"Cannot read .*gone\.zip: No such file"):
        archive.import_paths(archive.file([A]), archive.downloads / "gone.zip")
    assert archive.ids() == []


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("package.json", b'{"a": 1}'),
        ("t.zip", zipped({"Takeout/My Activity/Gemini Apps/MyActivity.html": TAKEOUT_PAGE})),
    ],
    ids=["json", "takeout"],
)
def test_wrong_file_beside_a_right_one_makes_the_run_partial(archive, name, content):
    report = archive.import_paths(archive.file(content, name), archive.file([A]))
    assert (report["outcome"], fates(report)) == ("partial", {"new": 1})
    assert name in report["warnings"][0]["message"]


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize(
    "bad",
    [
        b'"just text"',
        b'{"id": "x", "title": "stub", "mapping": null}',
        b'{"id": "x", "mapping": {"n": 5}}',
        b'{"title": "no id", "mapping": {}}',
        b'{"uuid": "x", "chat_messages": 3}',
        b'{"id": "x", "mapping": {"n": oops}}',
        b'{"id": "x", "mapping": {}, "deep": ' + b"[" * 600 + b"]" * 600 + b"}",
        b'{"id": "x", "mapping": {}, "deep": ' + b"[" * 100_000 + b"]" * 100_000 + b"}",
    ],
    ids=lambda bad: bad[:44].decode() + str(len(bad)),
)
def test_bad_record_is_kept_raw_and_named_and_costs_no_other(archive, bad, place):
    entries = [as_bytes(A), as_bytes(B)]
    entries.insert(place, bad)
    content = b"[" + b",\n".join(entries) + b"]"
    report = archive.take_file(content)
    assert (report["outcome"], fates(report)) == ("partial", {"new": 2, "failed": 1})
    assert f"entry {place + 1}, at byte {content.index(bad):,}," in warnings(report)["record-unreadable"]
    [kept] = archive.raw_records("unreadable")
    assert kept.startswith(bad)


def test_cut_off_file_gives_its_whole_records_and_keeps_the_rest_raw(archive):
    content = as_bytes([A, B])[:-40]
    report = archive.take_file(content)
    assert (report["outcome"], fates(report)) == ("partial", {"new": 1, "failed": 1})
    assert f"cut off at byte {len(content):,}" in warnings(report)["cut-off"]
    assert archive.raw_records("unreadable") == [as_bytes(B)[:-39]]


def test_file_cut_between_two_records_is_partial_too(archive):
    report = archive.take_file(as_bytes([A])[:-1] + b",")
    assert (report["outcome"], fates(report), *warnings(report)) == ("partial", {"new": 1}, "cut-off")


def with_times(record, spell):
    def respell(fields):
        return {k: spell(v) if k.endswith("_time") and v else v for k, v in fields.items()}

    return json.loads(json.dumps(record), object_hook=respell)


PRETTY = json.dumps([A, B], indent="\t", ensure_ascii=False, sort_keys=True)
SAVED = {
    "bom": PRETTY.encode("utf-8-sig"),
    "utf-16": PRETTY.encode("utf-16"),
    "utf-16 without bom": PRETTY.encode("utf-16-le"),
    "crlf": PRETTY.replace("\n", "\r\n").encode(),
    "nul padding": PRETTY.encode() + bytes(3000),
    "milliseconds": with_times([A, B], lambda seconds: seconds * 1000),
    "iso times": with_times([A, B], iso),
}


@pytest.mark.parametrize("name", SAVED)
def test_file_as_people_save_it_reads_like_the_clean_one(archive, other_archive, name):
    archive.take(A, B)
    report = other_archive.take_file(SAVED[name])
    assert (report["outcome"], report["warnings"]) == ("complete", [])
    assert other_archive.views() == archive.views()
    assert fates(archive.take_file(SAVED[name])) == {"unchanged": 2}


def test_lone_surrogates_and_nul_cost_one_character_and_stay_in_the_raw_record(archive):
    record = chatgpt("c", "before\ud83d after\0 end \\u0000", title="t\udc00")
    archive.take(record, B)
    assert archive.texts("c") == ["before\ufffd after\ufffd end \\u0000"]
    assert archive.found("end") == ["c"]
    assert as_bytes(record) in archive.raw_records()


@pytest.mark.parametrize("word", ["größer", "café", "naïve", "señor", "Ångström", "déjà"])
def test_copy_in_a_legacy_encoding_is_flagged_and_the_original_repairs_it(archive, word):
    text = json.dumps([chatgpt("c", word)], ensure_ascii=False)
    assert "not-utf8" in warnings(archive.take_file(text.encode("cp1252")))
    archive.take_file(text.encode())
    assert archive.texts("c") == [word]


@pytest.mark.parametrize(
    ("links", "current", "code"),
    [
        ({"m0": "m3"}, "m3", "parent-cycle"),
        ({"m2": "m2"}, "m3", "parent-cycle"),
        ({"m2": "gone"}, "m3", "parent-missing"),
        ({"m0": "gone"}, "m3", "parent-missing"),
        ({}, None, "current-node-missing"),
        ({}, "gone", "current-node-missing"),
    ],
)
@pytest.mark.parametrize("timed", [True, False])
def test_broken_tree_gives_the_whole_transcript_and_a_warning(archive, links, current, code, timed):
    record = chatgpt("c", "one", "two", "three", "four", current_node=current)
    record = record if timed else with_times(record, lambda _: None)
    for key, parent in links.items():
        record["mapping"][key]["parent"] = parent
    report = archive.take(record)
    assert archive.texts("c") == ["one", "two", "three", "four"]
    assert [(warning["code"], warning["conversationId"]) for warning in report["warnings"]] == [(code, "c")]
    assert archive.problems() == []


def test_edits_whose_common_parent_is_missing_stay_separate_branches(archive):
    first, second = node("first", "user", "draft", parent="gone"), node("second", "user", "edited", parent="gone")
    archive.take(chatgpt("c", first, "reply", second, "new reply"))
    assert archive.texts("c") == ["edited", "new reply"]


def test_conversation_with_a_title_and_no_messages_is_kept(archive):
    report = archive.take(chatgpt("c", mapping={}, current_node="gone"), claude("d"), claude("untitled", name=""))
    assert (fates(report), archive.ids(), len(archive.raw_records("side"))) == ({"new": 2, "skipped": 1}, ["c", "d"], 1)
    assert archive.problems() == []


def test_record_past_the_size_limit_is_refused_alone(archive, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", 100_000)
    report = archive.take(A, chatgpt("huge", "x" * 5_000_000), B)
    assert (report["outcome"], fates(report)) == ("partial", {"new": 2, "failed": 1})
    assert "keep the export" in warnings(report)["record-too-large"]


def test_nesting_up_to_the_limit_is_read_and_brackets_in_text_do_not_count(archive):
    record = as_bytes(chatgpt("c", "[" * 5000))[:-1] + b', "deep": ' + b"[" * 499 + b"]" * 499 + b"}"
    assert fates(archive.take_file(record)) == {"new": 1}


def test_endless_nesting_is_refused(archive):
    assert "nests deeper than the limit of 500" in archive.refusal(b"[" * 3_000_000).message


def test_zips_nest_three_deep_and_no_deeper(archive):
    three = zipped({"2.zip": zipped({"3.zip": zipped({"conversations.json": [A]})})})
    assert archive.refusal(zipped({"1.zip": three}), "export.zip").code == "import.limit"
    assert fates(archive.take_file(three, "export.zip")) == {"new": 1}


def test_zip_that_would_expand_beyond_any_export_is_refused_before_it_is_unpacked(archive):
    inner = bytearray(zipped({"conversations.json": [A]}))
    size_field = inner.index(b"PK\x01\x02") + 24
    inner[size_field : size_field + 4] = (4_000_000_000).to_bytes(4, "little")
    error = archive.refusal(zipped({"part.zip": bytes(inner)}), "export.zip")
    assert (error.code, archive.raw_records()) == ("import.limit", [])
    assert "would unpack to 4.0 GB" in error.message


def test_warnings_past_the_limit_are_counted(archive, monkeypatch):
    monkeypatch.setattr(limits, "WARNINGS", 3)
    report = archive.take(A, *range(10))
    assert warnings(report)["more-warnings"].startswith("7 more warnings")
    assert len(archive.raw_records("unreadable")) == 10


CITED = {
    "content_references": [{"matched_text": "【1†a】", "items": [{"url": "https://a.example"}]}],
    "citations": [{}],
}
ARTIFACT = {"type": "tool_use", "name": "artifacts", "input": {"id": "x", "command": "create", "content": "a"}}
RICH = [
    chatgpt(
        "c",
        node("q", "user", multimodal(image(FILE_A), "hi"), metadata={"attachments": [{"id": FILE_A, "name": "a"}]}),
        node("doc", "assistant", '{"content": "a"}', recipient="canmore.create_textdoc"),
        node("a", "assistant", "so【1†a】", metadata=CITED),
    ),
    claude("c", "hi", claude_turn("m1", "assistant", "so", ARTIFACT, parent_message_uuid="m0", files=[{}])),
    grok(
        "c", grok_response("q", "human", "hi"), grok_response("a", "assistant", "so", "q", card_attachments_json=["{}"])
    ),
    gemini("hi", "<p>so</p>", attachedFiles=["a.png"]),
]
ODD_VALUES = [None, True, 0, -1, T0, 1e308, 10**30, "", "q", "a", "m1", "\ud83d", [], [None], [[]], {}, {"": {}}]


def places_in(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(inner, dict | list):
            yield from places_in(inner)


@settings(max_examples=60)
@given(st.randoms(use_true_random=False))
def test_records_with_odd_values_anywhere_are_kept_and_leave_a_sound_archive(tmp_path_factory, random):
    records = deepcopy(RICH) + deepcopy(RICH)
    for record in records:
        for holder, key in random.sample(list(places_in(record)), 2):
            holder[key] = deepcopy(random.choice(ODD_VALUES))
    with Bench(tmp_path_factory.mktemp("odd") / "home") as archive:
        # The two Gemini entries count once if they are still of the same conversation.
        assert archive.take(B, *records)["conversations"]["found"] in (len(records), 1 + len(records))
        assert set(archive.raw_records()) == set(map(as_bytes, (B, *records)))
        assert archive.texts("b") == ["beta"]
        assert len(archive.views()) == archive.stats()["conversations"]
        assert archive.problems() == []
