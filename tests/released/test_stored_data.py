"""What users stored with a release opens whole. The files in format-N/ never change; a new format adds a folder."""

import json
from pathlib import Path

from moorage import Archive, Sessions
from moorage.archive.migrations import MIGRATIONS
from support.export_files import save
from support.export_records import PNG, chatgpt


def narrowed(now, then):
    """`now` without the keys that were added since `then`."""
    if isinstance(then, dict):
        return {key: narrowed(now[key], value) for key, value in then.items()}
    if isinstance(then, list):
        return [narrowed(*pair) for pair in zip(now, then, strict=True)]
    return now


def assert_whole(archive, home, stored):
    then = json.loads((stored / "contents.json").read_bytes())
    conversations = list(archive.iterate(everything=True, kind=None))
    for file in (file for chat in conversations for message in chat["messages"] for file in message["attachments"]):
        if file["available"]:
            assert Path(file["path"]).read_bytes() == PNG
            file["path"] = "HOME/" + Path(file["path"]).relative_to(home).as_posix()
    assert narrowed({"conversations": conversations, "runs": archive.runs()}, then) == then
    assert archive.verify()["problems"] == []


def test_each_format_has_its_sample():
    samples = {path.name for path in Path(__file__).parent.glob("format-*")}
    assert samples == {f"format-{number}" for number in range(1, len(MIGRATIONS) + 1)}


def test_an_archive_opens_whole_and_rebuilds_to_the_same(stored, home):
    with Archive.open(home) as archive:
        assert_whole(archive, home, stored)
        archive.reindex()
        assert_whole(archive, home, stored)


def test_its_index_still_finds_and_still_lets_go(stored, home, tmp_path):
    with Archive.open(home) as archive:
        for query in ("pumpernickel", "c++ os.path foo_bar --force", "数据 strasse naive 🙂", "tides", "salty"):
            assert archive.search(query)["total"] == 1, query
        archive.forget("code-1")
        assert (archive.search("c++")["total"], archive.verify()["problems"]) == (0, [])
        again = archive.import_paths(save(tmp_path / "again.json", [chatgpt("regret-1", "A secret.")]))
        assert again["conversations"]["skipped"] == 1


def test_a_backup_restores_whole(stored, tmp_path):
    with Archive.open(tmp_path / "other") as archive:
        archive.restore(stored / "backup.moorage")
        assert_whole(archive, tmp_path / "other", stored)


def test_a_session_store_opens_whole(stored, home):
    then = json.loads((stored / "web-ai-sessions.json").read_bytes())["sessions"]
    sessions = Sessions(home)
    assert narrowed(sessions.list()["sessions"], then) == then
    assert sessions.poll(then[0]["sessionId"])["answerText"] == "You said: Why is the sea salty?"
    # A watcher belongs to the home that it was started for. Listing them does not touch that home.
    watchers = Sessions(then[1]["watcher"]["home"]).watchers()["watchers"]
    assert [watcher["sessionId"] for watcher in watchers] == [then[1]["sessionId"]]
