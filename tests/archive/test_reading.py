from datetime import date

import pytest

from moorage import MoorageError
from moorage.importer.run import import_paths
from support.export_files import zipped
from support.export_records import T0, chatgpt, claude, node

DAY = 86400


@pytest.fixture
def filled(archive):
    answer = node("a", "assistant", "walrus", metadata={"model_slug": "o3"})
    records = [
        chatgpt("abc-1", "walrus", answer, gizmo_id="g-p-1"),
        chatgpt("abc-12", "walrus", create_time=T0 + DAY, update_time=T0 + 5 * DAY),
    ]
    archive.take_file(records, account="work")
    archive.take_file([records[0], claude("xyz", "walrus")], account="home")
    return archive


def test_list_is_newest_first_and_pages(filled):
    listing = filled.conversations(limit=2, offset=1)
    assert (listing["total"], [one["conversationId"] for one in listing["conversations"]]) == (3, ["abc-1", "xyz"])


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"provider": "claude"}, "xyz"),
        ({"account": "work"}, "abc-1 abc-12"),
        ({"account": "home", "provider": "chatgpt"}, "abc-1"),
        ({"project": "g-p-1"}, "abc-1"),
        ({"model": "O3"}, "abc-1"),
        ({"since": "2023-11-17"}, "abc-12"),
        ({"until": date(2023, 11, 14)}, "abc-1 xyz"),
        ({"until": "2023-11-14T23:00:00+01:00"}, ""),
    ],
    ids=str,
)
def test_filters_narrow_lists_and_searches_alike(filled, filters, expected):
    assert filled.ids(**filters) == filled.found("walrus", **filters) == expected.split()


def test_ambiguous_date_is_refused(filled):
    with pytest.raises(MoorageError, match="Use 2026-01-31"):
        filled.conversations(since="01/02/2024")


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ("abc-1", "abc-1"),
        ("x", "xyz"),
        ("claude:xyz", "xyz"),
        ("https://chatgpt.com/g/g-p-1-garden/c/abc-12?model=o3", "abc-12"),
        ("https://claude.ai/chat/xyz", "xyz"),
    ],
)
def test_conversation_is_named_by_id_prefix_or_url(filled, reference, expected):
    assert filled.get(reference)["conversationId"] == expected


@pytest.mark.parametrize(("reference", "code"), [("abc", "ambiguous"), ("%", "not-found"), ("", "not-found")])
def test_name_that_fits_several_or_none_is_an_error(filled, reference, code):
    with pytest.raises(MoorageError) as raised:
        filled.get(reference)
    assert raised.value.code == f"conversation.{code}"


def test_url_is_given_only_when_it_is_safe_to_open(archive):
    archive.take(chatgpt("abc-1", "hi"), chatgpt("WEB:1", "hi"), claude("../settings", "hi"))
    assert {view["conversationId"]: view["url"] for view in archive} == {
        "abc-1": "https://chatgpt.com/c/abc-1",
        "WEB:1": None,
        "../settings": None,
    }


def test_transfer_is_logged_under_its_senders_names_not_its_stage(archive, moorage):
    bundle = {"extractor": {"name": "extension", "version": "1.0"}, "file": {"name": "chats.zip", "sha256": "ab" * 32}}
    stage = archive.file(zipped({"conversations.json": [chatgpt("c", "hi")]}), "bytes")
    report = import_paths(archive._store, [stage], bundle=bundle, sent_as=bundle["file"]["name"])
    assert (report["method"], report["bundle"], report["sources"][0]["path"]) == ("extension", bundle, "chats.zip")
    assert f"Sent by: extension 1.0, SHA-256 {'ab' * 32}" in moorage.run("runs", report["runId"]).stdout


def test_runs_keep_each_report_with_its_source(archive):
    first, second = archive.take(chatgpt("c", "hi"), 7), archive.take_file([claude("d", "hi")], "claude.json")
    assert archive.runs() == [second, first]
    assert archive.run(first["runId"][:8]) == first
    path = archive.downloads / "claude.json"
    assert second["sources"] == [{"path": str(path), "bytes": path.stat().st_size}]
    assert archive.sql("SELECT run_id, source FROM records WHERE conversation_id = 'd'") == [
        (second["runId"], path.name)
    ]
