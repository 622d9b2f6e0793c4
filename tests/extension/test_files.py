import random
from pathlib import Path

import pytest

from moorage import Archive
from moorage.fixtures.chatgpt_files import FILE_HOST, File
from moorage.fixtures.chatgpt_records import Chat
from moorage.fixtures.sites import Response

pytestmark = [pytest.mark.browser, pytest.mark.shared_browser]
PNG = b"\x89PNG\r\n\x1a\n" + random.Random(1).randbytes(2000)
PROJECT = f"g-p-{'a' * 32}"
DRAWN = f"file_{'1' * 32}"


def upload(chat, file_id, name):
    return chat.user("See this", attachments=[{"id": file_id, "name": name, "size": 1}])


def attachments(home, chat):
    with Archive.open(home) as archive:
        files = [file for message in archive.get(chat.id)["messages"] for file in message["attachments"]]
    return {file["name"]: file["path"] and Path(file["path"]).read_bytes() for file in files}


def test_files_come_from_both_hosts_and_the_missing_are_counted(user, site, add, serve, home):
    large = random.Random(2).randbytes(9 * 1024 * 1024)
    site.projects[PROJECT] = "Plans"
    site.files |= {
        DRAWN: File("user-x/generated.png", PNG),
        f"file-{'L' * 22}": File("large.bin", large, "estuary"),
        f"file-{'P' * 22}": File("plan.txt", b"the plan", project=PROJECT),
        f"file_{'2' * 32}": File("lost.txt", b"", "not-found-as-200"),
        f"file-{'E' * 22}": File("expired.txt", b"", "expired"),
    }
    [chat] = add(Chat("With files", 1.7e9, project=PROJECT).user("Draw").draw(DRAWN))
    for file_id, file in list(site.files.items())[1:]:
        upload(chat, file_id, file.name)
    counts = user.run(serve, files=True)

    assert (counts["files"], counts["files unavailable"]) == (3, 2)
    assert attachments(home, chat) == {
        "user-x/generated.png": PNG,
        "large.bin": large,
        "plan.txt": b"the plan",
        "lost.txt": None,
        "expired.txt": None,
    }
    assert serve.wait_for("offer")["bundle"]["discovered"] == {
        "conversations": 1,
        "attachments": 3,
        "unavailableAttachments": 2,
    }
    assert serve.wait_for("imported")["report"]["attachments"] == {"stored": 3, "unavailable": 2}
    elsewhere = [request for request in site.requests if request.host == FILE_HOST]
    assert len(elsewhere) == 2
    assert not any({"authorization", "cookie", "chatgpt-account-id"} & request.headers.keys() for request in elsewhere)


@pytest.mark.fresh_install
@pytest.mark.parametrize("paired", [False, True])
def test_files_are_fetched_only_on_request_and_tried_only_once(user, site, add, serve, home, paired):
    site.files[DRAWN] = File("drawn.png", PNG)
    [chat] = add(upload(Chat("With files", 1.7e9).user("Draw").draw(DRAWN), f"file-{'G' * 22}", "gone.txt"))
    granted = "async () => (await chrome.permissions.getAll()).origins.length"
    user.run(serve, remember=paired)
    assert user.page.evaluate(granted) == 1
    assert not any("/files/" in request.path for request in site.requests)

    assert user.run(serve, files=True)["files"] == 1
    assert user.page.evaluate(granted) == 2
    assert attachments(home, chat) == {"drawn.png": PNG, "gone.txt": None}
    assert user.run(serve, files=True)["already archived"] == 1


def test_no_single_file_project_or_chat_can_stop_the_run(user, site, add, serve):
    forbidden, challenged = f"file-{'F' * 22}", f"file-{'C' * 22}"
    site.files[challenged] = File("behind a page", b"", "estuary")
    site.projects[PROJECT] = "Closed"
    with_files = upload(upload(Chat("With files", 1.7e9), forbidden, "a"), challenged, "b")
    _, breaks_off = add(with_files, Chat("Breaks off", 1.8e9).user("Hello"))
    site.traps.answers = {
        forbidden: Response(403, b"{}"),
        PROJECT: Response(403, b"{}"),
        "estuary": Response(403, b"<html>", "text/html"),
        breaks_off.id: Response(200, b"not gzip", headers=[("Content-Encoding", "gzip")]),
    }
    counts = user.run(serve, files=True)
    assert (counts["imported"], counts["failed"], counts["files unavailable"]) == (1, 1, 2)
    assert "access was refused" in user.text("failures")
