"""What a job costs, counted in bytes, pages, steps and syncs. benchmarks/archive_growth.py measures the time."""

import os
import random
import shutil

import pytest

from moorage.archive.search import index
from moorage.importer import providers, record_intake
from support.archives import Bench
from support.export_files import as_bytes, zipped
from support.export_records import chatgpt

DICE = random.Random(1)
TURNS = [DICE.randbytes(3000).hex(" ", 3) for _ in range(24)]
VERSIONS = [chatgpt("a", *TURNS[:length]) for length in range(3, len(TURNS) + 1)]
RAW = sorted(map(as_bytes, VERSIONS))


@pytest.fixture(scope="module")
def synced_home(tmp_path_factory):
    with Bench(tmp_path_factory.mktemp("synced") / "home") as archive:
        for version in VERSIONS:
            archive.take(version)
    return archive.home


@pytest.fixture
def synced(synced_home, home):
    with Bench(shutil.copytree(synced_home, home)) as archive:
        yield archive


def test_versions_together_cost_little_more_than_the_newest_and_come_back_exactly(synced, other_archive):
    other_archive.take(VERSIONS[-1])
    size = "SELECT sum(length(body)) FROM records"
    assert synced.sql(size)[0][0] < 1.2 * other_archive.sql(size)[0][0]
    assert synced.sql("SELECT count(*) FROM dbstat WHERE name = 'records' AND pagetype = 'leaf'")[0][0] <= 2
    assert (synced.raw_records(), synced.texts("a"), synced.problems()) == (RAW, TURNS, [])


def test_one_more_version_is_the_only_one_that_is_read(synced, monkeypatch):
    parse, parsed = providers.parse, []
    monkeypatch.setattr(providers, "parse", lambda raw, name: parsed.append(raw) or parse(raw, name))
    synced.take(chatgpt("a", *TURNS, "more"))
    assert (parsed, synced.texts("a")[-1]) == ([], "more")


@pytest.mark.parametrize("seed", range(3))
def test_any_order_gives_the_same_conversation(synced, other_archive, seed):
    edited = chatgpt("a", TURNS[0], "an earlier wording", *TURNS[2:12], update_time=1)
    synced.take(edited)
    for version in random.Random(seed).sample([*VERSIONS, edited], len(VERSIONS) + 1):
        other_archive.take(version)
    assert (other_archive.state(), other_archive.problems()) == (synced.state(), [])


@pytest.mark.parametrize("size_rank", [0, 1, 10, len(VERSIONS) - 1])
@pytest.mark.parametrize(
    "damage", ["UPDATE records SET body = x'00'", "UPDATE records SET base = x'00'", "DELETE FROM records"]
)
def test_one_damaged_version_costs_no_other(synced, other_archive, tmp_path, damage, size_rank):
    [(size,)] = synced.sql("SELECT size FROM records ORDER BY size DESC LIMIT 1 OFFSET ?", size_rank)
    synced.sql(f"{damage} WHERE size = ?", size)
    synced.backup(tmp_path / "backup")
    other_archive.restore(tmp_path / "backup")
    assert set(other_archive.raw_records()) >= {raw for raw in RAW if len(raw) != size}
    assert other_archive.texts("a") == TURNS


def test_verify_finds_a_damaged_spare_copy_and_reindex_repairs_it(synced):
    synced.sql("UPDATE spare_bodies SET body = x'00'")
    assert synced.problems() == ["record-damaged"]
    synced.reindex()
    assert (synced.problems(), synced.raw_records()) == ([], RAW)


def test_a_damaged_saved_merge_is_ignored(synced):
    assert synced.sql("UPDATE saved_merges SET state = substr(state, 1, 500) RETURNING 1")
    synced.take(chatgpt("a", *TURNS, "more"))
    assert (synced.texts("a"), synced.problems()) == ([*TURNS, "more"], [])


def test_a_restored_chat_is_small_too(synced, tmp_path):
    synced.backup(tmp_path / "backup")
    with Bench(tmp_path / "restored") as restored:
        restored.restore(tmp_path / "backup")
        size = "SELECT sum(length(body)) FROM records"
        assert restored.state() == synced.state()
        assert restored.sql(size)[0][0] < 1.2 * synced.sql(size)[0][0]


def test_forget_leaves_no_spare_copy_and_no_saved_merge(synced):
    synced.forget("a")
    assert [synced.sql(f"SELECT * FROM {table}") for table in ("records", "spare_bodies", "saved_merges")] == [[]] * 3


def test_a_small_import_takes_no_more_steps_in_a_large_archive(archive, other_archive):
    def steps(bench, size):
        bench.take(*(chatgpt(f"c{number}", "hello", update_time=number + 1) for number in range(size)))
        counted = []
        bench._store.db.set_progress_handler(lambda: counted.append(1), 10)
        bench.take(chatgpt("new", "hello"))
        next(bench.summaries(limit=20))
        return len(counted)

    assert steps(archive, 1500) < 1.5 * steps(other_archive, 30)


def test_a_listing_in_batches_equals_the_whole_one(archive, moorage, monkeypatch):
    monkeypatch.setattr("moorage.archive.summaries._BATCH_SIZE", 2)
    archive.take(*(chatgpt(f"c{number}", "hello", update_time=number % 3) for number in range(7)))
    for page in ({}, {"limit": 3, "offset": 2}, {"limit": 0}, {"limit": 10**30, "offset": 6}, {"offset": 10**30}):
        assert list(archive.summaries(**page)) == archive.conversations(**page)["conversations"]
    assert moorage.json("list") == archive.conversations()
    assert moorage.json("list", "--limit", "0") == {"total": 7, "conversations": []}


def test_merging_the_index_reuses_its_pages(archive, monkeypatch):
    monkeypatch.setattr(record_intake, "_BATCH_ENTRIES", 1)
    monkeypatch.setattr(index, "_PAGES_PER_MERGE_STEP", 20)
    letters = [chr(code) for code in range(0x4E00, 0x9FA6)]
    archive.take(*(chatgpt(f"c{n}", "".join(random.Random(n).choices(letters, k=4000))) for n in range(40)))
    [(free,)], [(pages,)] = archive.sql("PRAGMA freelist_count"), archive.sql("PRAGMA page_count")
    assert archive.sql("SELECT count(DISTINCT segid) FROM search_idx")[0][0] <= 32
    assert free < pages / 10


def test_an_attachment_costs_little_more_than_one_sync(archive, monkeypatch):
    for prefix in range(256):
        (archive.home / "files" / f"{prefix:02x}").mkdir(parents=True)
    files = {f"file_{number:032x}.dat": str(number).encode() for number in range(1000)}
    export = archive.file(zipped({"conversations.json": [chatgpt("c", "hi")], **files}), "export.zip")
    syncs, statements = [], []
    monkeypatch.setattr(os, "fsync", syncs.append)
    archive._store.db.set_trace_callback(statements.append)
    assert archive.import_paths(export)["attachments"]["stored"] == 1000
    assert 1000 < len(syncs) + statements.count("COMMIT") < 1400
