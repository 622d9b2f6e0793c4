"""`backup` and `restore`."""

import random
import shutil
import zipfile

import pytest

from moorage import MoorageError
from support.archives import SMALL_EXPORT, Bench, damage_raw, fates, stored_file
from support.export_files import zipped
from support.export_records import FILE_A, FILE_B, PNG, chatgpt, claude, claude_turn, gemini, image, multimodal, node


@pytest.fixture
def target(tmp_path):
    return tmp_path / "backups" / "backup"


def refusal(action, *arguments):
    with pytest.raises(MoorageError) as raised:
        action(*arguments)
    return raised.value


def test_restore_merges_and_deletes_nothing(filled, other_archive, target):
    other_archive.take(chatgpt("c", "own"), claude("b", "narwhal", "horn", "newer"))
    filled.backup(target)
    restored = other_archive.restore(target)
    assert (fates(restored), restored["files"]) == ({"new": 1, "unchanged": 1}, 1)
    assert (other_archive.ids(), other_archive.ids(account="work")) == (["a", "b", "c"], ["a", "b"])
    assert other_archive.texts("b")[-1] == "newer"


def test_backup_never_replaces_another_file(filled):
    for target in (filled.downloads / "export.zip", filled.home / "archive.sqlite3", filled.downloads):
        with pytest.raises(MoorageError, match="is not a moorage backup"):
            filled.backup(target, replace=True)


@pytest.mark.parametrize(
    ("members", "lacking"),
    [
        ({"conversations.json": [chatgpt("c", "own")]}, "2 raw records and 1 file"),
        ({"conversations.json": SMALL_EXPORT["conversations.json"]}, "0 raw records and 1 file"),
        (SMALL_EXPORT | {"conversations.json": SMALL_EXPORT["conversations.json"][:1]}, "1 raw record and 0 files"),
    ],
)
def test_backup_from_the_wrong_home_keeps_the_earlier_one(filled, other_archive, target, members, lacking):
    filled.backup(target)
    good = target.read_bytes()
    other_archive.take_zip(members)
    error = refusal(other_archive.backup, target)
    assert (error.code, lacking in error.message) == ("backup.would-lose-data", True)
    assert [path.read_bytes() for path in target.parent.iterdir()] == [good]
    other_archive.restore(target)
    assert other_archive.backup(target)["ok"]


def test_the_replace_flag_replaces_a_fuller_backup(other_archive, moorage, target):
    other_archive.take(chatgpt("c", "own"))
    other_archive.backup(target)
    assert "--replace" in moorage.error("backup", target)["message"]
    assert moorage.json("backup", target, "--replace")["conversations"] == 0


def test_what_was_forgotten_may_leave_the_backup(filled, other_archive, target):
    filled.take_file([gemini("ask", "answer")], "MyActivity.json")
    filled.backup(target)
    filled.forget("a", *filled.ids(provider="gemini"))
    assert fates(filled.restore(target)) == {"unchanged": 1, "skipped": 2}
    assert filled.backup(target)["ok"]
    other_archive.restore(target)
    assert (other_archive.ids(), other_archive.state()["files"]) == (["b"], {})


def test_a_chat_that_is_allowed_again_is_not_dropped_from_the_backup(filled, target):
    filled.backup(target)
    filled.forget("a")
    filled.allow_again("a")
    assert refusal(filled.backup, target).code == "backup.would-lose-data"


DAMAGE = [
    (damage_raw, "conversation a"),
    (lambda archive: stored_file(archive).write_bytes(b"x"), FILE_A),
    (lambda archive: stored_file(archive).unlink(), FILE_A),
]


@pytest.mark.parametrize(("damage", "named"), DAMAGE)
def test_a_damaged_archive_is_backed_up_in_part(filled, other_archive, moorage, target, damage, named):
    damage(filled)
    [problem] = moorage.json("backup", target, status=3)["problems"]
    assert named in problem["message"]
    assert "The backup does not have it" in problem["message"]
    other_archive.restore(target)
    assert (other_archive.texts("b"), other_archive.problems()) == (["narwhal", "horn"], [])


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize(("damage", "named"), DAMAGE)
def test_the_last_good_copy_is_carried_over_from_the_earlier_backup(filled, target, damage, named, replace):
    filled.backup(target)
    filled.take(chatgpt("c", "newer"))
    whole = filled.state()
    damage(filled)
    result = filled.backup(target, replace=replace)
    [problem] = result["problems"]
    assert (result["ok"], result["conversations"], named in problem["message"]) == (False, 3, True)
    filled.restore(target)
    assert (filled.state(), filled.problems()) == (whole, [])


def test_a_damaged_earlier_backup_is_moved_aside(filled, target):
    filled.backup(target)
    cut = target.read_bytes()[:-100]
    target.write_bytes(cut)
    assert [warning["code"] for warning in filled.backup(target)["warnings"]] == ["earlier-backup-damaged"]
    assert target.with_name("backup.damaged-1").read_bytes() == cut
    assert filled.restore(target)["ok"]


def test_a_file_that_changes_during_the_backup_leaves_the_earlier_one(filled, target):
    filled.backup(target)
    good = target.read_bytes()
    error = refusal(filled.backup, target, lambda *_: stored_file(filled).write_bytes(b"x"))
    assert error.code == "backup.source-damaged"
    assert [path.read_bytes() for path in target.parent.iterdir()] == [good]


def test_a_nearly_full_home_is_backed_up_without_a_copy_in_it(filled, other_archive, target, monkeypatch):
    usage = shutil.disk_usage(filled.home)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    drafts = []
    filled.backup(target, lambda *_: drafts.extend(filled.home.rglob(".draft-*")))
    assert (drafts, fates(other_archive.restore(target))) == ([], {"new": 2})


def with_member(backup, suffix, content):
    with zipfile.ZipFile(backup) as source:
        return zipped({name: content if name.endswith(suffix) else source.read(name) for name in source.namelist()})


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda backup: backup.read_bytes()[:-100], "restore.bad-backup"),
        (lambda backup: backup.read_bytes().replace(b"IHDR", b"IHDX"), "restore.bad-backup"),
        (lambda backup: with_member(backup, ".png", b"other"), "restore.bad-backup"),
        (lambda backup: with_member(backup, ".sqlite3", b"other"), "restore.bad-backup"),
        (lambda backup: with_member(backup, ".json", {"format": 2}), "archive.too-new"),
        (lambda _: zipped(SMALL_EXPORT), "restore.bad-backup"),
    ],
)
def test_bad_backup_restores_nothing(filled, other_archive, target, spoil, code):
    # This file is stored before the damaged one is reached.
    filled.take_zip({"conversations.json": [chatgpt("c", node("q", "user", multimodal(image(FILE_B))))], FILE_B: b"1"})
    filled.backup(target)
    assert refusal(other_archive.restore, filled.file(spoil(target), "spoilt")).code == code
    assert other_archive.state() == {"views": [], "raw": [], "files": {}}


@pytest.fixture(params=["deleted", "emptied", "deleted with its locks", "deleted from a home of format 1"])
def lost(request, filled, target):
    """The state that the archive had before it lost its database."""
    filled.backup(target)
    whole = filled.state()
    filled.close()
    database = filled.home / "archive.sqlite3"
    if request.param == "emptied":
        database.write_bytes(b"")
    else:
        database.unlink()
    for path in filled.home.glob({"locks": "*.lock", "1": "about-*"}.get(request.param.split()[-1], "nothing")):
        path.unlink()
    return whole


def test_a_lost_database_is_reported_and_a_restore_brings_it_back(lost, home, target):
    good = target.read_bytes()
    with Bench(home) as archive:
        assert refusal(archive.restore, archive.file(with_member(target, ".png", b"x"), "spoilt")).stage == "input"
        for action, *arguments in ([archive.verify], [archive.backup, target], [archive.take, chatgpt("c", "hi")]):
            error = refusal(action, *arguments)
            assert (error.code, "moorage restore" in error.message) == ("archive.missing", True)
        assert target.read_bytes() == good
        assert fates(archive.restore(target)) == {"new": 2}
        assert (archive.state(), archive.problems()) == (lost, [])


@pytest.mark.parametrize("lost", ["deleted"], indirect=True)
def test_starting_again_keeps_the_backup_and_the_files_that_survived(lost, filled, moorage, target):
    assert moorage.error("verify")["errorCode"] == "archive.missing"
    moorage.run("import", "--start-again", filled.file([chatgpt("c", "hi")]))
    with Bench(moorage.home) as archive:
        assert [warning["code"] for warning in archive.verify()["warnings"]] == ["files-unlisted"]
        assert refusal(archive.backup, target).code == "backup.would-lose-data"
        assert (archive.forget("c")["files"], stored_file(archive).read_bytes()) == (0, PNG)


def test_starting_again_leaves_a_database_that_is_not_lost_alone(filled, moorage, start_serve):
    before = moorage.json("list")
    start_serve(0, "--start-again")
    assert moorage.json("list") == before
    assert before["total"] > 0


def test_a_restore_stores_a_pasted_text_once(archive, other_archive, target):
    pasted = {"file_name": "paste.txt", "extracted_content": "walrus"}
    archive.take(claude("a", claude_turn("q", "human", "see", attachments=[pasted])))
    archive.backup(target)
    other_archive.restore(target)
    assert (other_archive.state(), other_archive.verify()["warnings"]) == (archive.state(), [])


@pytest.mark.parametrize("copy", [0, -1])
def test_a_zeroed_page_in_one_copy_of_a_long_record_stops_neither_backup_nor_reindex(archive, target, copy):
    turns = [random.Random(turn).randbytes(30_000).hex() for turn in range(3)]
    archive.take(*(chatgpt("a", *turns[:length]) for length in (1, 2, 3)))
    whole, [(body,)] = archive.state(), archive.sql("SELECT body FROM spare_bodies WHERE base IS NULL")
    archive.reindex()
    archive.close()
    path = archive.home / "archive.sqlite3"
    content = bytearray(path.read_bytes())
    start = (content.index, content.rindex)[copy](body[40_000:40_032]) // 16384 * 16384
    content[start : start + 16384] = bytes(16384)
    path.write_bytes(content)
    with Bench(archive.home) as damaged:
        assert damaged.problems() == ["database-damaged"]
        assert damaged.backup(target)["ok"]
        damaged.reindex()
        assert (damaged.state(), damaged.problems()) == (whole, [])
