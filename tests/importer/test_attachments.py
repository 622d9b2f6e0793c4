import pytest

from support.archives import fates, warnings
from support.export_files import as_bytes, zipped
from support.export_records import FILE_A, FILE_B, PNG, WAV, chatgpt, image, multimodal, node, slim

CONVERSATION = "67890abc-0000-4000-8000-000000000001"


def showing(file_id, conversation_id="c", **metadata):
    return chatgpt(conversation_id, node("q", "user", multimodal(image(file_id), "Look"), metadata=metadata))


@pytest.mark.parametrize(
    ("file_id", "member"),
    [
        (FILE_A, f"{FILE_A}-my photo.jpg"),
        (FILE_B, f"{FILE_B}-sanitized.jpeg"),
        (FILE_A, f"dalle-generations/{FILE_A}-0b1c2d3e.webp"),
        (FILE_B, f"user-AbC/{FILE_B}-0b1c2d3e.png"),
        (FILE_B, f"{CONVERSATION}/image/{FILE_B}-0b1c.png"),
        (FILE_B, f"{FILE_B}.dat"),
        (FILE_A, FILE_A),
        (f"9f8e#{FILE_B}#p_0.jpg", f"9f8e#{FILE_B}#p_0.jpg-p_0.jpg"),
    ],
)
def test_pointer_finds_its_member_and_the_type_comes_from_the_bytes(archive, file_id, member):
    report = archive.take_zip({"conversations.json": [showing(file_id)], member: PNG})
    assert (report["attachments"], report["warnings"]) == ({"stored": 1, "unavailable": 0}, [])
    assert archive.files_of("c")[0][1:] == ("image/png", PNG)


def test_id_that_merely_starts_alike_is_another_file(archive):
    report = archive.take_zip({"conversations.json": [showing("file-A")], "file-AB.dat": PNG})
    assert report["attachments"] == {"stored": 0, "unavailable": 1}


def test_upload_that_is_both_part_and_attachment_is_one_file_with_its_name(archive):
    uploads = [{"id": FILE_A, "name": "cat.png"}, {"id": FILE_B, "name": "notes", "mimeType": "text/markdown"}]
    archive.take_zip({"conversations.json": [showing(FILE_A, attachments=uploads)], f"{FILE_B}.dat": b"# Notes"})
    assert archive.files_of("c") == [("cat.png", "image/png", None), ("notes", "text/markdown", b"# Notes")]


def test_same_bytes_are_stored_once(archive):
    members = {
        "conversations.json": [showing(FILE_A), showing(FILE_B, "d")],
        f"{FILE_A}.dat": PNG,
        f"{FILE_B}.dat": PNG,
    }
    assert archive.take_zip(members)["attachments"]["stored"] == 2
    assert list(archive.state()["files"].values()) == [PNG]


def test_missing_bytes_are_counted_and_a_later_import_fills_them_in(archive):
    assert archive.take(showing(FILE_A))["attachments"] == {"stored": 0, "unavailable": 1}
    report = archive.take_zip({f"{FILE_A}.dat": PNG})
    assert (report["outcome"], report["attachments"]["stored"], *warnings(report)) == ("complete", 1, "only-files")
    assert archive.files_of("c")[0][2] == PNG
    assert archive.stats()["unavailableAttachments"] == 0


def test_files_that_come_before_their_conversations_are_kept_for_them(archive):
    assert "The files are kept" in archive.refusal(zipped({f"{FILE_A}.dat": PNG}), "Files_1.zip").message
    assert archive.take(showing(FILE_A))["attachments"] == {"stored": 1, "unavailable": 0}


@pytest.mark.parametrize(("message_id", "in_message"), [("m1", True), ("left-out-tool-message", False)])
def test_library_ties_a_generated_image_to_a_slim_conversation(archive, message_id, in_message):
    row = {"file_id": FILE_B, "file_name": "Red circle.png", "origination_message_id": message_id}
    library = [{**row, "origination_thread_id": "c"}, {"file_id": FILE_A, "origination_thread_id": "absent"}]
    members = {"conversations.json": [slim(chatgpt("c", "draw", "done"))], "library_files.json": library}
    archive.take_zip({**members, f"{FILE_B}.dat": PNG})
    assert archive.files_of("c") == [("Red circle.png", "image/png", PNG)]
    assert bool(archive.message("c", "m1")["attachments"]) is in_message
    assert fates(archive.take_zip(members)) == {"unchanged": 1}
    assert archive.problems() == []


def test_files_without_an_id_are_kept_too(archive):
    members = {f"{CONVERSATION}/audio/clip.wav": WAV, "user-AbC/0a1b/mnt/data/user.json": b"{"}
    report = archive.take_zip({"conversations.json": [chatgpt(CONVERSATION, "hi")], **members})
    assert report["warnings"] == []
    assert archive.files_of(CONVERSATION) == [("clip.wav", "audio/x-wav", WAV)]
    assert sorted(archive.state()["files"].values()) == sorted(members.values())


def test_uploaded_export_is_a_file_and_is_not_imported(archive):
    foreign = [chatgpt("someone-elses", "hi")]
    uploads = {
        f"{FILE_A}-conversations.json": as_bytes(foreign),
        f"{FILE_B}-x.zip": zipped({"conversations.json": foreign}),
    }
    report = archive.take_zip({"conversations.json": [showing(FILE_A)], **uploads})
    assert (archive.ids(), report["attachments"]["stored"]) == (["c"], 2)


def test_broken_catalogue_costs_only_its_names(archive):
    members = {"conversations.json": [showing(FILE_A)], f"{FILE_A}.dat": PNG, "library_files.json": b'[{"file_id": "fi'}
    report = archive.take_zip(members)
    assert (report["outcome"], *warnings(report)) == ("partial", "side-file-unreadable")
    assert archive.files_of("c")[0][2] == PNG
