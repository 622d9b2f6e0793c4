import json
import os
import zipfile

import pytest

from moorage import MoorageError
from support.archives import fates, warnings
from support.export_files import as_bytes, manifest_of, unpacked, zipped
from support.export_records import FILE_A, PNG, chatgpt, claude, image, multimodal, node

A = chatgpt("a", node("q", "user", multimodal(image(FILE_A), "alpha")))
B = chatgpt("b", "beta")
SHARDS = {"conversations-000.json": [A], "conversations-001.json": [B], f"{FILE_A}-cat.png": PNG}
EXPORT = {
    **SHARDS,
    "export_manifest.json": manifest_of(SHARDS),
    "chat.html": b"<html><script>var jsonData = []</script>",
    "user.json": {"id": "user-1", "email": "someone@example.com"},
    "shared_conversations.json": [{"id": "share", "conversation_id": "a", "title": "About a"}],
    "sectioned_conversations.json": [],
}
REZIPPED = {f"My export/{name}": content for name, content in EXPORT.items()} | {
    "__MACOSX/My export/._conversations-000.json": b"\x00\x05\x16\x07",
    "My export/.DS_Store": b"\x00\x00\x00\x01Bud1",
}
PORTAL = {
    "report.html": b"<html>",
    "User Online Activity/Files_ab12-files-0001.zip": zipped({f"{FILE_A}-cat.png": PNG}),
    "User Online Activity/Conversations__ab12-chatgpt-0001-part-0001.zip": zipped({"conversations-000.json": [A]}),
    "User Online Activity/Conversations__ab12-chatgpt-0001-part-0002.zip": zipped({"conversations-001.json": [B]}),
}


def assert_whole(archive, report):
    assert (report["outcome"], fates(report), warnings(report)) == ("complete", {"new": 2}, {})
    assert archive.files_of("a") == [("cat.png", "image/png", PNG)]


@pytest.mark.parametrize(
    "content",
    [
        as_bytes([A, B]),
        as_bytes({"conversations": [A, B]}),
        as_bytes(A) + b"\n" + as_bytes(B) + b"\n",
        as_bytes([A]) + b"\n" + as_bytes([B]),
        as_bytes([[A], [B]]),
    ],
    ids=["array", "wrapped", "lines", "joined shards", "array of shards"],
)
def test_json_layouts(archive, content):
    report = archive.take_file(content, "named anyhow.txt")
    assert (report["outcome"], archive.ids()) == ("complete", ["a", "b"])
    assert archive.raw_records() == sorted([as_bytes(A), as_bytes(B)])


def test_one_bare_record(archive):
    assert fates(archive.take_file(B)) == {"new": 1}


@pytest.mark.parametrize(
    "content",
    [
        zipped(EXPORT),
        zipped(EXPORT, zip64=True),
        zipped(EXPORT, streamed=True, method=zipfile.ZIP_STORED),
        zipped(REZIPPED),
        zipped({name.replace("/", "\\"): content for name, content in REZIPPED.items()}),
        zipped(PORTAL),
    ],
    ids=["sharded", "zip64", "streamed", "re-zipped on a Mac", "backslashes", "privacy portal"],
)
def test_zip_layouts(archive, content):
    assert_whole(archive, archive.take_file(content, "download"))


def test_zip_with_more_members_than_fit_without_zip64(archive):
    junk = {f"__MACOSX/{number}": b"" for number in range(66_000)}
    assert_whole(archive, archive.take_zip(junk | EXPORT, method=zipfile.ZIP_STORED))


@pytest.mark.parametrize("members", [EXPORT, REZIPPED, PORTAL], ids=["export", "with junk", "portal"])
def test_unpacked_folder(archive, members):
    assert_whole(archive, archive.import_paths(unpacked(archive.downloads, members)))


def test_progress_is_told_while_inner_zips_are_unpacked_and_ends_at_the_total(archive):
    told = []
    archive.take_file(zipped(PORTAL), "export.zip", progress=lambda *pair: told.append(pair))
    inner_sizes = [len(content) for name, content in PORTAL.items() if name.endswith(".zip")]
    assert told[:3] == [(size, size) for size in inner_sizes]
    assert told[3:] == sorted(told[3:])
    assert told[-1][0] == told[-1][1]


def test_parts_given_together_in_any_order(archive):
    folder = unpacked(archive.downloads, PORTAL) / "User Online Activity"
    assert_whole(archive, archive.import_paths(*sorted(folder.iterdir(), reverse=True)))


def test_shell_pattern_over_an_unpacked_export(archive):
    report = archive.import_paths(*unpacked(archive.downloads, EXPORT).iterdir())
    assert (report["outcome"], fates(report), report["otherRecords"]) == ("complete", {"new": 2}, 2)
    assert archive.files_of("a") == [("cat.png", "image/png", PNG)]


def test_more_paths_than_a_process_may_have_open(archive):
    resource = pytest.importorskip("resource")
    paths = [archive.file(chatgpt(f"c{number}", "hi"), f"{number}.json") for number in range(300)]
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, before[1]))
    try:
        assert fates(archive.import_paths(*paths)) == {"new": 300}
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


@pytest.mark.skipif(os.name == "nt", reason="needs /dev/fd")
def test_zip_from_a_pipe(archive):
    reading, writing = os.pipe()
    os.write(writing, zipped(EXPORT))
    os.close(writing)
    assert_whole(archive, archive.import_paths(f"/dev/fd/{reading}"))
    os.close(reading)


def test_providers_may_be_mixed_in_one_run(archive):
    archive.import_paths(archive.file([B], "x/conversations.json"), archive.file([claude("c", "hi")]))
    assert archive.stats()["providers"] == {"chatgpt": 1, "claude": 1}


def test_account_data_is_kept_raw_and_other_files_are_named(archive):
    report = archive.take_zip({**EXPORT, "taxes.json": {"income": 1}, "notes.txt": b"hi"})
    assert archive.raw_records("side") == sorted(
        map(as_bytes, (EXPORT["user.json"], *EXPORT["shared_conversations.json"]))
    )
    assert "2 files that no conversation uses: taxes.json, notes.txt" in warnings(report)["files-left-out"]


def test_shard_of_empty_entries_is_skipped_not_lost(archive):
    report = archive.take_zip({"conversations-000.json": [{}, {}], "conversations-001.json": [B]})
    assert (report["outcome"], fates(report)) == ("complete", {"new": 1, "skipped": 2})


@pytest.mark.parametrize("shard", [b"", b"<html>502", b'[{"title": "cut', b'[{"thread": []}]'])
def test_shard_that_gives_nothing_is_reported(archive, shard):
    report = archive.take_zip({"conversations-000.json": shard, "conversations-001.json": [B]})
    assert (report["outcome"], fates(report)) == ("partial", {"new": 1})
    assert "conversations-000.json" in warnings(report)["member-unreadable"]


@pytest.mark.parametrize(
    ("change", "code", "name"),
    [
        ({"conversations-001.json": None}, "member-missing", "conversations-001.json"),
        ({f"{FILE_A}-cat.png": None}, "listed-files-missing", "cat.png"),
        ({"conversations-001.json": []}, "listed-size-differs", "conversations-001.json"),
    ],
)
def test_members_are_checked_against_the_manifest(archive, change, code, name):
    report = archive.take_zip({key: content for key, content in (EXPORT | change).items() if content is not None})
    assert report["outcome"] == "partial"
    assert name in warnings(report)[code]


def test_manifest_of_a_published_site_is_not_the_exports(archive):
    report = archive.take_zip({**EXPORT, "sites/export_manifest.json": manifest_of({"gone.html": b""})})
    assert report["outcome"] == "complete"


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED])
@pytest.mark.parametrize("style", [{}, {"streamed": True}, {"zip64": True}, {"streamed": True, "zip64": True}], ids=str)
class TestBrokenZip:
    def test_cut_off_download_gives_its_whole_records(self, archive, method, style):
        records = [chatgpt(f"c{number:02}", os.urandom(2000).hex()) for number in range(20)]
        whole = zipped({f"{FILE_A}.dat": PNG, "conversations.json": [A, *records]}, method=method, **style)
        report = archive.take_file(whole[: len(whole) // 2], "export.zip")
        assert archive.ids()[:9] == ["a", *(record["id"] for record in records[:8])]
        assert archive.files_of("a")[0][2] == PNG
        assert (report["outcome"], report["conversations"]["failed"]) == ("partial", 1)
        assert (
            f"ends at byte {len(whole) // 2:,}, in or after conversations.json" in warnings(report)["container-damaged"]
        )

        assert archive.take_file(whole, "export.zip")["outcome"] == "complete"
        assert len(archive.ids()) == 21

    def test_damaged_directory_costs_nothing(self, archive, method, style):
        report = archive.take_file(zipped(EXPORT, method=method, **style)[:-30], "export.zip")
        assert (report["outcome"], fates(report), *warnings(report)) == ("complete", {"new": 2}, "container-recovered")


def test_cut_off_portal_download_gives_the_records_of_its_inner_zip(archive):
    records = [chatgpt(f"c{number}", os.urandom(2000).hex()) for number in range(10)]
    whole = zipped({"Conversations_1.zip": zipped({"conversations.json": records})})
    report = archive.take_file(whole[: len(whole) * 2 // 3], "export.zip")
    assert report["outcome"] == "partial"
    assert archive.ids()[:5] == ["c0", "c1", "c2", "c3", "c4"]


def test_zip_cut_at_any_point_is_never_called_complete_while_it_lacks_something(archive):
    whole = zipped(SHARDS, streamed=True)
    for length in range(0, whole.index(b"PK\x01\x02"), 11):
        try:
            outcome = archive.take_file(whole[:length], "export.zip")["outcome"]
        except MoorageError as error:
            outcome = error.code
        assert outcome in ("partial", "import.no-conversations")
    assert archive.problems() == []


def test_member_with_a_wrong_checksum_is_not_stored(archive):
    report = archive.take_file(zipped(SHARDS, method=zipfile.ZIP_STORED).replace(b"IHDR", b"IHDX"), "export.zip")
    assert (report["outcome"], fates(report)) == ("partial", {"new": 2})
    assert "cat.png could not be read: its checksum is wrong" in warnings(report)["member-unreadable"]
    assert archive.files_of("a")[0][2] is None


def test_encrypted_or_oddly_packed_zip_says_to_unpack_it(archive):
    encrypted = bytearray(zipped({"conversations.json": [B]}))
    encrypted[encrypted.index(b"PK\x01\x02") + 8] |= 1
    assert "is encrypted. Unpack the ZIP" in archive.refusal(bytes(encrypted), "export.zip").message
    packed = zipped({"conversations.json": [B]}, method=zipfile.ZIP_BZIP2)
    assert "other than deflate. Unpack the ZIP" in archive.refusal(packed, "export.zip").message


def test_no_member_name_writes_outside_the_archive(archive, tmp_path):
    names = [f"../../{FILE_A}-a.png", f"{tmp_path}/{FILE_A}-b.png", f"..\\..\\{FILE_A}-c.png", f"{FILE_A}-../../d"]
    archive.take_zip({"../conversations.json": [A], **dict.fromkeys(names, PNG)})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["home", "home-downloads"]
    [stored] = [path for path in tmp_path.rglob("*") if path.is_file() and path.read_bytes() == PNG]
    assert stored.parent.parent == archive.home / "files"


def test_bundle_of_the_extension(archive):
    project = {"id": "g-p-1", "display": {"name": "Garden"}, "instructions": "Use metric units"}
    members = {
        "conversations.json": [{**A, "gizmo_id": "g-p-1"}],
        f"{FILE_A}.dat": PNG,
        "moorage/projects-v1.json": [{"gizmo": {"gizmo": project, "files": []}}],
        "moorage/paginated-v1.json": [],
        "moorage/files-tried-v1.json": [{"conversation_id": "a", "names": {FILE_A: "cat.png"}}],
    }
    report = archive.take_zip(members)
    assert (report["outcome"], report["projects"], warnings(report)) == ("complete", 1, {})
    assert archive.ids(project="garden") == ["a"]
    assert archive.files_of("a") == [("cat.png", "image/png", PNG)]
    assert json.dumps(project).encode() in b"".join(archive.raw_records())
