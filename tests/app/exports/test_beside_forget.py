"""`forget` runs to its end in the middle of an export, which then leaves the forgotten chat out."""

import pyarrow.parquet
import pytest

from moorage import Archive
from moorage.exports import pages
from moorage.exports.report import FORMATS
from support.export_records import FILE_A, PNG, T0, chatgpt, image, multimodal, node


@pytest.fixture
def filled(archive):
    secret = chatgpt("secret", node("m0", "user", multimodal(image(FILE_A), "A secret")), update_time=T0 + 2)
    chats = [chatgpt("first", "one", update_time=T0 + 3), secret, chatgpt("last", "two", update_time=T0 + 1)]
    archive.take_zip({"conversations.json": chats, f"{FILE_A}.dat": PNG})
    return archive


def forget_secret(home):
    with Archive(home) as other:
        other.forget("secret")


def forgetting_at(step, home):
    def progress(done, total):
        if (done, total) == (step, 3):
            forget_secret(home)

    return progress


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("step", [1, 3], ids=["before it is read", "after it is written"])
def test_output_equals_that_of_an_export_after_forget(filled, tmp_path, format, step):
    report = filled.export(format, f"{tmp_path}/during/", progress=forgetting_at(step, filled.home))
    later = filled.export(format, f"{tmp_path}/after/")
    assert report == later | {"path": report["path"], "forgotten": 1}
    assert contents(tmp_path / "during") == contents(tmp_path / "after")
    if format == "parquet":
        assert pyarrow.parquet.read_table(report["path"])["text"].to_pylist() == ["one", "two"]


@pytest.mark.parametrize("format", ["markdown", "html"])
def test_attachment_may_be_forgotten_between_its_check_and_its_copy(filled, tmp_path, format, monkeypatch):
    monkeypatch.setattr(pages, "is_intact", lambda _: forget_secret(filled.home) or True)
    report = filled.export(format, tmp_path / "out")
    assert (report["ok"], report["written"], report["forgotten"]) == (True, 2, 1)
    assert not any(b"secret" in content for content in contents(tmp_path / "out").values())


@pytest.mark.parametrize("edit", [b"", b"Mine"])
def test_note_of_an_earlier_export_goes_too_unless_the_user_edited_it(filled, tmp_path, edit):
    filled.export("markdown", tmp_path / "out")
    [note] = (tmp_path / "out").glob("About secret*")
    note.write_bytes(note.read_bytes() + edit)
    filled.export("markdown", tmp_path / "out", progress=forgetting_at(3, filled.home))
    assert (note.exists(), list(tmp_path.glob("out/attachments/*"))) == (bool(edit), [])
