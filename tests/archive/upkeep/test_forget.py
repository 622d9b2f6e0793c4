import base64
import random
import sqlite3
from contextlib import closing

import pytest

from moorage import MoorageError
from moorage.archive import database
from moorage.archive.upkeep import forget
from support.archives import fates, warnings
from support.export_files import as_bytes, save, zipped
from support.export_records import FILE_A, FILE_B, PNG, T0, chatgpt, claude, image, multimodal, node

SECRET = "zqxjkvsecretwvu"
DOOMED = "d00d0000-0000-4000-8000-000000000001"
QUESTION = "aaa10000-0000-4000-8000-000000000002"
CANVAS = "6700aaaabbbbccccddddeeeeffff0000"


def doomed(*more, **fields):
    upload = {"attachments": [{"id": FILE_A, "name": f"{SECRET}.txt"}]}
    question = node(QUESTION, "user", f"My password is {SECRET}", metadata=upload)
    canvas = node("t", "tool", SECRET, metadata={"canvas": {"textdoc_id": CANVAS}})
    return chatgpt(DOOMED, question, canvas, *more, title=f"About {SECRET}", **fields)


def bystanders():
    words = base64.b32encode(random.Random(1).randbytes(100_000)).decode()
    return [chatgpt(f"kept{n}", " ".join(words[n * 800 + at :][:8] for at in range(0, 800, 8))) for n in range(200)]


EXPORT = {
    "conversations.json": [doomed(), chatgpt("kept", "walrus")],
    f"{FILE_A}-{SECRET}.txt": SECRET.encode(),
    f"{FILE_B}.dat": PNG + SECRET.encode(),
    f"{DOOMED}/audio/{SECRET}.wav": b"RIFF" + SECRET.encode(),
    "conversation_asset_file_names.json": {f"{FILE_A}.dat": f"{SECRET}.txt"},
    "library_files.json": [{"file_id": FILE_B, "file_name": SECRET, "origination_thread_id": DOOMED}],
    "message_feedback.json": [{"conversation_id": DOOMED, "content": SECRET}, {"conversation_id": "kept"}],
    "model_comparisons.json": [{"input": {"messages": [{"id": QUESTION, "text": SECRET}]}}],
    f"textdocs/{CANVAS}.json": {"content": SECRET},
}


def cut_off(record):
    """It ends before the record's own id."""
    whole = as_bytes([chatgpt("kept", "walrus"), record])
    return whole[: whole.rindex(b'"current_node"')]


def places_with_secret(archive):
    # The index stores a word without the start that it shares with the word before.
    trace = SECRET[3:].encode()
    places = [
        path.name for path in archive.home.rglob("*") if path.is_file() and trace in bytes(path) + path.read_bytes()
    ]
    return places + ["a raw record" for raw in archive.raw_records() if trace in raw]


def remains_in_pages(archive, bodies):
    """Compressed records cannot be searched for text, so their very bytes are sought."""
    stored = b"".join(path.read_bytes() for path in archive.home.glob("archive.sqlite3*"))
    return sum(body[20:60] in stored for body in bodies)


def test_no_file_keeps_a_trace_of_the_secret(archive, moorage):
    archive.take(*bystanders()[:100])
    archive.take_zip(EXPORT)
    archive.take(doomed(f"more {SECRET}", update_time=T0 + 99), *bystanders()[100:])
    archive.take_file(cut_off(doomed("a version that never came whole")))
    archive.take_file(as_bytes([doomed(), doomed(mapping=None), doomed()]).replace(b'"weight": 1.0', b'"weight": x', 1))
    save(archive.home / "receiver/stages/offer/bytes", [doomed()])
    save(archive.home / "scratch/.draft-of-a-killed-import", SECRET.encode())
    bodies = [body for (body,) in archive.sql("SELECT body FROM records WHERE conversation_id = ?", DOOMED)]
    assert {"bytes", "a raw record", "archive.sqlite3-wal"} <= set(places_with_secret(archive))
    assert remains_in_pages(archive, bodies)

    # In another process, while this one holds the archive open: no closing connection tidies the log away.
    result = moorage.json("forget", "d00d", "--yes")

    assert (places_with_secret(archive), remains_in_pages(archive, bodies)) == ([], 0)
    assert (result["conversations"], result["messages"], result["files"]) == (1, 3, 3)
    assert (len(archive.ids()), archive.found("walrus"), archive.problems()) == (201, ["kept"], [])
    assert archive.raw_records("side") == [b'{"conversation_id": "kept"}']


def test_free_pages_are_cleared_where_sqlite_is_built_not_to_zero_them(archive):
    archive._store.db.execute("PRAGMA secure_delete = OFF")
    archive.take(doomed(f"{SECRET} " * 20_000), *bystanders())
    archive.forget(DOOMED)
    assert places_with_secret(archive) == []


def test_forget_works_beside_a_running_receiver(archive, serve):
    archive.take_zip(EXPORT)
    archive.forget(DOOMED)
    assert (places_with_secret(archive), serve.process.poll()) == ([], None)


def test_neither_imports_nor_restores_bring_it_back_until_it_is_allowed(archive, tmp_path):
    archive.take_zip(EXPORT)
    archive.backup(tmp_path / "backup")
    before = archive.state()
    archive.forget(f"https://chatgpt.com/c/{DOOMED}")

    assert fates(archive.take_zip(EXPORT)) == {"unchanged": 1, "skipped": 1}
    assert fates(archive.restore(tmp_path / "backup")) == {"unchanged": 1, "skipped": 1}
    report = archive.take_file(cut_off(doomed("a later version")))
    assert (fates(report), *warnings(report)) == ({"unchanged": 1, "skipped": 1}, "cut-off", "forgotten")
    assert places_with_secret(archive) == []

    archive.allow_again(DOOMED)
    archive.take_zip(EXPORT)
    assert archive.state() == before


def test_restored_archive_remembers_what_was_forgotten(archive, other_archive, tmp_path):
    archive.take_zip(EXPORT)
    archive.forget(DOOMED)
    archive.backup(tmp_path / "backup")
    other_archive.restore(tmp_path / "backup")
    other_archive.take_zip(EXPORT)
    assert places_with_secret(other_archive) == []


def test_branched_copy_is_named_and_keeps_the_file_that_it_shares(archive):
    shared = node(QUESTION, "user", multimodal(image(FILE_A), "Look"))
    records = [chatgpt("original", shared), chatgpt("copy", shared, "more"), chatgpt("unrelated", "Look")]
    archive.take_zip({"conversations.json": records, f"{FILE_A}.dat": PNG, f"{FILE_B}.dat": b"nobody's"})
    result = archive.forget("original")
    assert result["branchedCopies"] == ["copy"]
    assert all(place in " ".join(result["mayRemain"]) for place in ("copy", "1 stored file", "Backups and exports"))
    assert archive.files_of("copy")[0][2] == PNG
    assert fates(archive.take(*records[1:])) == {"unchanged": 2}


def test_side_data_that_merely_shares_a_word_with_a_message_id_stays(archive):
    project = {"uuid": "p", "name": "Garden", "prompt_template": "Be organic"}
    archive.take_zip({"projects.json": [project], "user_settings.json": [{"instructions": "on"}]})
    archive.forget("p")
    assert archive.raw_records() == [b'{"instructions": "on"}']


def test_one_wrong_name_erases_nothing(archive):
    archive.take(chatgpt("ab", "hi"), claude("ac", "hi"))
    for wrong in ("a", "zz", ""):
        with pytest.raises(MoorageError):
            archive.forget("ab", wrong)
    assert archive.ids() == ["ab", "ac"]


def test_same_command_finishes_a_forget_that_was_stopped(archive, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    archive.take_zip(EXPORT)
    with monkeypatch.context() as stopping, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        stopping.setattr(forget, "_delete_forgotten_files", stop)
        archive.forget("d00d")
    assert places_with_secret(archive)
    archive.forget("d00d")
    assert places_with_secret(archive) == []


def test_forget_says_so_when_a_reader_keeps_the_log_from_being_cleared(archive, monkeypatch):
    archive.take_zip(EXPORT)
    monkeypatch.setattr(database, "WAIT_FOR_LOCK_SECONDS", 0)
    with closing(sqlite3.connect(archive.home / "archive.sqlite3")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM records").fetchall()
        with pytest.raises(MoorageError, match=r"stopped half-way.*Another program"):
            archive.forget(DOOMED)
    archive.forget(DOOMED)
    assert places_with_secret(archive) == []


def test_forget_and_reindex_are_refused_while_an_import_runs(archive, monkeypatch):
    monkeypatch.setattr(database, "WAIT_FOR_LOCK_SECONDS", 0.05)
    archive.take_zip(EXPORT)
    refusals = []

    def meanwhile(*_):
        with type(archive)(archive.home) as second:
            for command in (second.reindex, lambda: second.forget(DOOMED)):
                with pytest.raises(MoorageError) as raised:
                    command()
                refusals.append(raised.value.code)

    archive.take_file(zipped({"conversations.json": [chatgpt("c", "hi")]}), progress=meanwhile)
    assert set(refusals) == {"archive.busy"}


def test_forgetting_a_chat_does_not_block_another_providers_chat_with_the_same_id(archive):
    archive.take(chatgpt("same", "walrus"), claude("same", "narwhal"))
    archive.forget("chatgpt:same")
    report = archive.take(chatgpt("same", "walrus"), claude("same", "narwhal", "horn"))
    assert (fates(report), archive.texts("same")) == ({"skipped": 1, "updated": 1}, ["narwhal", "horn"])
    archive.forget("claude:same")
    archive.allow_again("claude:same")
    assert fates(archive.take(chatgpt("same", "walrus"), claude("same", "narwhal"))) == {"skipped": 1, "new": 1}
    assert archive.summary("same")["provider"] == "claude"
