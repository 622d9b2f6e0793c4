"""`verify`, `reindex` and `export`."""

import json
import shutil
from contextlib import suppress

import pytest

from moorage import Archive, MoorageError
from moorage.archive.migrations import MIRRORED_TABLES, PRIMARY_TABLES
from moorage.importer import providers
from support.archives import SMALL_EXPORT, Bench, damage_raw, fates, stored_file, warnings
from support.export_files import as_bytes
from support.export_records import FILE_A, PNG, T0, chatgpt, node, slim

A, B = SMALL_EXPORT["conversations.json"]


def test_verify_counts_what_it_checked(filled):
    assert filled.verify() == {
        "ok": True,
        "rawRecords": 2,
        "files": 1,
        "conversations": 2,
        "filesMissing": 0,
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
        filled.take_zip(SMALL_EXPORT)
    else:
        filled.restore(tmp_path / "backup")
    assert (filled.problems(), filled.state()) == ([], before)


def test_a_garbled_format_name_does_not_make_a_record_unreadable(filled):
    whole = filled.state()
    filled.sql("UPDATE records SET format = 'chatgpt-convers'")
    filled.sql("DELETE FROM messages")
    filled.reindex()
    assert (filled.state(), filled.problems()) == (whole, [])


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
        (b'"outcome": ', b'"outcome"; '),
    ],
)
def test_flipped_bits_in_the_database_are_a_clear_error(filled, sound, garbled):
    filled.close()
    path = filled.home / "archive.sqlite3"
    path.write_bytes(path.read_bytes().replace(sound, garbled))
    with pytest.raises(MoorageError, match="is damaged"), Archive(filled.home) as reopened:
        reopened.verify()


def test_verify_finds_a_flipped_bit_in_the_tree_of_the_index(archive):
    archive.take(*(chatgpt(f"c{n}", " ".join(f"w{n}x{word}" for word in range(2000))) for n in range(5)))
    [(term,)] = archive.sql("SELECT term FROM search_idx WHERE length(term) > 3 LIMIT 1")
    archive.sql("UPDATE search_idx SET pgno = pgno + 2 WHERE term = ?", term)
    assert archive.problems() in (["index-differs"], ["database-damaged"])
    archive.reindex()
    assert archive.problems() == []


def test_a_zeroed_page_of_anything_but_the_originals_is_found_and_rebuilt(filled, tmp_path):
    whole = filled.state()
    only_copies = {"records", "spare_bodies", "files"}
    roots = filled.sql("SELECT name, rootpage FROM sqlite_master WHERE rootpage")
    filled.close()
    for name, page in roots:
        if name not in only_copies:
            home = shutil.copytree(filled.home, tmp_path / name)
            with (home / "archive.sqlite3").open("r+b") as file:
                file.seek((page - 1) * 16384)
                file.write(bytes(16384))
            with Bench(home) as archive:
                with suppress(MoorageError):
                    assert archive.problems(), name
                assert archive.backup(home / "backup")["conversations"] == 2
                is_lost = name in set(PRIMARY_TABLES) - set(MIRRORED_TABLES)
                assert len(archive.reindex()["warnings"]) == is_lost, name
                assert (archive.state(), archive.problems(), archive.found("walrus")) == (whole, [], ["a"]), name


def test_a_flipped_bit_in_the_link_from_a_message_to_its_file_is_found_and_repaired(filled):
    whole = filled.state()
    filled.close()
    path = filled.home / "archive.sqlite3"
    path.write_bytes(path.read_bytes().replace(f"{FILE_A}sha256".encode(), f"{FILE_A}sha257".encode()))
    with Bench(filled.home) as archive:
        assert archive.problems() == ["database-damaged"]
        archive.reindex()
        assert (archive.state(), archive.problems()) == (whole, [])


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
    assert archive.reindex() == {"ok": True, "conversations": 2, "recovered": 1, "unreadableRecords": 1, "warnings": []}
    assert (archive.found("narwhal"), archive.problems()) == (["b"], [])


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
