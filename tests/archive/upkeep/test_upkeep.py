"""`verify`, `reindex`, `backup`, `restore` and `export`."""

import json
import zipfile

import pytest

from moorage import Archive, MoorageError
from moorage.importer import providers
from support.archives import fates, warnings
from support.export_files import as_bytes, zipped
from support.export_records import FILE_A, PNG, T0, chatgpt, claude, image, multimodal, node, slim

A = chatgpt("a", node("q", "user", multimodal(image(FILE_A), "walrus")), "tusks")
B = claude("b", "narwhal", "horn")
EXPORT = {"conversations.json": [A, B], f"{FILE_A}.dat": PNG}


@pytest.fixture
def filled(archive):
    archive.take_file(zipped(EXPORT), "export.zip", account="work")
    return archive


def stored_file(archive):
    [path] = archive.home.glob("files/*/*")
    return path


def damage_raw(archive):
    archive.sql("UPDATE records SET body = substr(body, 1, 40) WHERE conversation_id = 'a'")


def test_verify_counts_what_it_checked(filled):
    assert filled.verify() == {
        "ok": True,
        "rawRecords": 2,
        "files": 1,
        "conversations": 2,
        "problems": [],
        "warnings": [],
    }


@pytest.mark.parametrize(
    ("statement", "code"),
    [
        ("UPDATE messages SET text = 'seal' WHERE text = 'walrus'", "conversation-differs"),
        ("UPDATE messages SET text = CAST(x'ff' AS TEXT) WHERE text = 'walrus'", "conversation-differs"),
        ("UPDATE messages SET citations = '[' WHERE text = 'walrus'", "conversation-differs"),
        ("DELETE FROM messages WHERE text = 'tusks'", "conversation-differs"),
        ("UPDATE messages SET text = CAST(text AS BLOB)", "database-damaged"),
        ("UPDATE model_use SET answers = 9", "conversation-differs"),
        ("UPDATE conversations SET transcript_length = 9", "conversation-differs"),
        ("DELETE FROM attachments", "conversation-differs"),
        ("UPDATE conversations SET newest_record = x'00'", "conversation-differs"),
        ("DELETE FROM conversations WHERE conversation_id = 'a'", "conversation-missing"),
        ("INSERT INTO search (search) VALUES ('delete-all')", "index-differs"),
        ("INSERT INTO search (rowid, user) VALUES (1, 'seal')", "index-differs"),
        ("UPDATE search_docsize SET sz = x'0000000000'", "index-differs"),
    ],
)
def test_verify_finds_damaged_rows_and_reindex_repairs_them(filled, statement, code):
    before = filled.state()
    filled.sql(statement)
    assert code in filled.problems()
    assert filled.reindex()["conversations"] == 2
    assert (filled.problems(), filled.state(), filled.found("walrus")) == ([], before, ["a"])


@pytest.mark.parametrize("repair", ["import", "restore"])
@pytest.mark.parametrize(
    ("damage", "code"),
    [
        (damage_raw, "record-damaged"),
        (lambda archive: archive.sql("DELETE FROM records WHERE conversation_id = 'a'"), "record-missing"),
        (lambda archive: stored_file(archive).write_bytes(PNG[:-1] + b"x"), "file-damaged"),
        (lambda archive: stored_file(archive).unlink(), "file-damaged"),
        (lambda archive: archive.sql("DELETE FROM files"), "file-damaged"),
    ],
)
def test_verify_finds_damaged_originals_and_its_advice_repairs_them(filled, tmp_path, damage, code, repair):
    before = filled.state()
    filled.backup(tmp_path / "backup")
    damage(filled)
    assert filled.problems() == [code]
    if repair == "import":
        filled.take_zip(EXPORT)
    else:
        filled.restore(tmp_path / "backup")
    assert (filled.problems(), filled.state()) == ([], before)


def test_verify_finds_a_corrupt_index_and_reindex_repairs_it(filled):
    filled.sql("UPDATE search_data SET block = zeroblob(40) WHERE id > 10")
    # Newer versions of SQLite notice it themselves.
    assert filled.problems() in (["index-differs"], ["database-damaged"])
    filled.reindex()
    assert (filled.problems(), filled.found("walrus")) == ([], ["a"])


@pytest.mark.parametrize(
    ("sound", "garbled"),
    [
        (b"sqlite_autoindex_runs_1", b"sqli\xf4e_autoindex_runs_1"),
        (b"gpt_id TEXT", b"gqt_id TEXT"),
        (b"export.zip: conv", b"\xe5xport.zip: conv"),
        (b"version\x04", b"versiom\x04"),
        (b'"outcome": ', b'"outcome"; '),
    ],
)
def test_flipped_bits_in_the_database_are_a_clear_error(filled, sound, garbled):
    filled.close()
    path = filled.home / "archive.sqlite3"
    path.write_bytes(path.read_bytes().replace(sound, garbled))
    with pytest.raises(MoorageError, match="is damaged"), Archive(filled.home) as reopened:
        reopened.verify()


def test_damaged_record_costs_no_other_and_is_repaired_one_export_at_a_time(filled):
    newer = slim(A, update_time=T0 + 99)
    filled.take(newer)
    damage_raw(filled)
    report = filled.take(A, chatgpt("c", "hi"))
    assert (fates(report), *warnings(report)) == ({"new": 1, "failed": 1}, "stored-record-damaged")
    assert filled.take(newer)["outcome"] == "complete"
    assert filled.problems() == []


@pytest.mark.parametrize("damage", [damage_raw, lambda archive: archive.sql("DELETE FROM records")])
def test_reindex_never_trades_the_last_readable_copy_for_a_damaged_record(filled, damage):
    damage(filled)
    with pytest.raises(MoorageError, match="restore a backup"):
        filled.reindex()
    assert filled.found("walrus") == ["a"]


def test_reindex_recovers_records_that_an_earlier_release_could_not_read(archive, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.delitem(providers._FORMATS, "claude-conversation")
        assert fates(archive.take(A, B, 7)) == {"new": 1, "failed": 2}
    assert archive.reindex() == {"ok": True, "conversations": 2, "recovered": 1, "unreadableRecords": 1}
    assert (archive.found("narwhal"), archive.problems()) == (["b"], [])


def test_restore_merges_and_deletes_nothing(filled, other_archive, tmp_path):
    other_archive.take(chatgpt("c", "own"), claude("b", "narwhal", "horn", "newer"))
    filled.backup(tmp_path / "backup")
    restored = other_archive.restore(tmp_path / "backup")
    assert (fates(restored), restored["files"]) == ({"new": 1, "unchanged": 1}, 1)
    assert (other_archive.ids(), other_archive.ids(account="work")) == (["a", "b", "c"], ["a", "b"])
    assert other_archive.texts("b")[-1] == "newer"


@pytest.mark.parametrize("damage", [damage_raw, lambda archive: stored_file(archive).write_bytes(b"x")])
def test_failed_backup_leaves_the_earlier_one(filled, tmp_path, damage):
    target = tmp_path / "backups" / "backup"
    filled.backup(target)
    filled.backup(target)
    good = target.read_bytes()
    damage(filled)
    with pytest.raises(MoorageError, match="No backup was made"):
        filled.backup(target)
    assert [path.read_bytes() for path in target.parent.iterdir()] == [good]


def test_backup_never_replaces_another_file(filled):
    for target in (filled.downloads / "export.zip", filled.home / "archive.sqlite3", filled.downloads):
        with pytest.raises(MoorageError, match="is not a moorage backup"):
            filled.backup(target)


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
        (lambda _: zipped(EXPORT), "restore.bad-backup"),
    ],
)
def test_bad_backup_restores_nothing(filled, other_archive, tmp_path, spoil, code):
    filled.backup(tmp_path / "backup")
    with pytest.raises(MoorageError) as raised:
        other_archive.restore(filled.file(spoil(tmp_path / "backup"), "spoilt"))
    assert (raised.value.code, other_archive.raw_records()) == (code, [])


def test_export_gives_each_newest_record_byte_for_byte_and_says_what_it_lacks(archive, other_archive, tmp_path):
    full = chatgpt("a", "ask", node("out", "tool", "42"), node("a", "assistant", "42"))
    newest = slim(full, update_time=T0 + 99)
    archive.take(newest, full, B)
    exported = archive.export("original", tmp_path / "out.json")
    written = (tmp_path / "out.json").read_bytes()
    assert json.loads(written) == [newest, B]
    assert as_bytes(newest) in written
    assert (exported["providers"], exported["fullerInArchive"]) == (["chatgpt", "claude"], 1)
    assert fates(other_archive.import_paths(tmp_path / "out.json")) == {"new": 2}


def test_export_takes_names_and_filters(filled, tmp_path):
    for arguments, filters in ((["b"], {}), ([], {"provider": "claude"})):
        filled.export("original", tmp_path / "out.json", *arguments, **filters)
        assert json.loads((tmp_path / "out.json").read_bytes()) == [B]
    with pytest.raises(MoorageError, match="nothing was written"):
        filled.export("original", tmp_path / "none.json", "b", provider="chatgpt")


def test_export_replaces_neither_the_archive_nor_a_file_that_was_not_named(filled):
    original = filled.file([B])
    for target in (filled.home / "archive.sqlite3", original.parent):
        with pytest.raises(MoorageError) as raised:
            filled.export("original", target)
        assert raised.value.code == "export.bad-target"
    assert original.read_bytes() == as_bytes([B])
