import random
from pathlib import Path

import pytest
from playwright.sync_api import expect

from moorage import Archive
from moorage.fixtures.chatgpt import Bucket
from moorage.fixtures.chatgpt_files import FILE_HOST, File
from moorage.fixtures.chatgpt_records import Chat
from moorage.fixtures.sites import Response

pytestmark = [pytest.mark.browser, pytest.mark.shared_browser]
PNG = b"\x89PNG\r\n\x1a\n" + random.Random(1).randbytes(2000)
PROJECT = f"g-p-{'a' * 32}"
DRAWN = f"file_{'1' * 32}"


def upload(chat, file_id, name):
    return chat.user("See this", attachments=[{"id": file_id, "name": name, "size": 1}])


def attachments(home, chat_id):
    with Archive.open(home) as archive:
        files = [file for message in archive.get(chat_id)["messages"] for file in message["attachments"]]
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
    assert user.text("files-left") == "2 files could not be copied: 2 that ChatGPT no longer has."
    assert attachments(home, chat.id) == {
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
def test_files_can_be_left_out_and_are_tried_only_once(user, site, add, serve, home, paired):
    site.files[DRAWN] = File("drawn.png", PNG)
    [chat] = add(upload(Chat("With files", 1.7e9).user("Draw").draw(DRAWN), f"file-{'G' * 22}", "gone.txt"))
    add(Chat("Without files", 1.6e9).user("Hello"))
    granted = "async () => (await chrome.permissions.getAll()).origins.length"
    assert user.page.get_by_label("Also fetch").is_checked()
    user.run(serve, files=False, remember=paired)
    assert (
        user.page.locator("#files-left")
        .inner_text()
        .startswith("Files were not copied. The chats that were read have 2 files.")
    )
    user.page.close()
    user.open_page()
    assert not user.page.get_by_label("Also fetch").is_checked()
    assert user.page.evaluate(granted) == 1
    assert not any("/files/" in request.path for request in site.requests)

    counts = user.run(serve, files=True)
    assert (counts["fetched"], counts["files"]) == (1, 1)
    assert user.page.evaluate(granted) == 2
    assert attachments(home, chat.id) == {"drawn.png": PNG, "gone.txt": None}
    assert user.run(serve, files=True)["already archived"] == 2


def test_no_single_file_project_or_chat_can_stop_the_run(user, site, add, serve):
    forbidden, challenged = f"file-{'F' * 22}", f"file-{'C' * 22}"
    site.files[challenged] = File("behind a page", b"", "estuary")
    site.projects[PROJECT] = "Closed"
    with_files = upload(upload(Chat("With files", 1.7e9), forbidden, "a"), challenged, "b")
    _, breaks_off = add(with_files, Chat("Breaks off", 1.8e9).user("Hello"))
    site.traps.batch.leaves_out = {breaks_off.id}
    site.traps.answers = {
        forbidden: Response(403, b"{}"),
        PROJECT: Response(403, b"{}"),
        "estuary": Response(403, b"<html>", "text/html"),
        breaks_off.id: Response(200, b"not gzip", headers=[("Content-Encoding", "gzip")]),
    }
    counts = user.run(serve, files=True)
    assert (counts["imported"], counts["failed"], counts["files unavailable"]) == (1, 1, 2)
    assert "access was refused" in user.text("failures")
    assert "2 that failed to download" in user.text("files-left")


def test_sandbox_files_are_tied_to_the_answer_that_links_them(user, site, add, serve, home, moorage):
    [chat] = add(Chat("Analysis", 1.7e9).user("What is [this](sandbox:/mnt/data/typed.txt)?"))
    chat.assistant("[The table](sandbox:/mnt/data/tides%20(1).csv) and [the old one](sandbox:/mnt/data/old.csv)")
    site.files.sandbox[chat.id, chat.leaf, "/mnt/data/tides (1).csv"] = File("tides (1).csv", b"high,low", "estuary")
    counts = user.run(serve, remember=True)
    assert (counts["files"], counts["files unavailable"]) == (1, 1)
    assert attachments(home, chat.id) == {"tides (1).csv": b"high,low", "old.csv": None}
    assert len(moorage.json("show", chat.id)["messages"][1]["attachments"]) == 2
    assert user.run(serve)["already archived"] == 1

    moorage.run("forget", chat.id, "--yes")
    assert not [path for path in home.rglob("*") if path.is_file() and b"high,low" in path.read_bytes()]


@pytest.mark.parametrize("paired", [False, True])
def test_a_projects_own_files_are_fetched_when_they_change(user, site, add, serve, home, paired):
    site.projects[PROJECT] = "Plans"
    site.files[f"file-{'P' * 22}"] = File("plan.txt", b"the plan", project=PROJECT)
    add(Chat("In the project", 1.7e9, project=PROJECT).user("Hello"))
    assert user.run(serve, remember=paired)["files"] == 1
    assert user.run(serve)["files"] == 0

    site.files[DRAWN] = File("map.png", PNG, project=PROJECT)
    assert user.run(serve)["fetched"] == 0
    assert user.text("status") == "Done: 2 project files imported."
    assert attachments(home, PROJECT) == {"plan.txt": b"the plan", "map.png": PNG}


def test_a_run_whose_only_new_files_failed_is_not_called_up_to_date(user, site, add, serve):
    site.projects[PROJECT] = "Plans"
    add(Chat("In the project", 1.7e9, project=PROJECT).user("Hello"))
    user.run(serve)
    site.files[DRAWN] = File("map.png", PNG, project=PROJECT)
    site.traps.answers["/content"] = Response(500, b"")
    user.run(serve)
    assert user.text("status") == "Done, but incomplete: no chat was new, and project files are missing."
    expect(user.page.locator("#last-copies")).to_contain_text("(incomplete)")
    user.run(serve, files=False)
    assert user.text("status") == "Done. No chat was new or changed."

    site.traps.answers.clear()
    assert user.run(serve)["files"] == 1
    expect(user.page.locator("#last-copies")).not_to_contain_text("(incomplete)")


def test_a_refusal_of_the_list_does_not_slow_the_files(user, site, add, serve):
    [chat] = add(Chat("Many files", 1.7e9))
    for number in range(20):
        site.files[f"file_{number:032}"] = File(f"{number}.txt", b"%d" % number)
        upload(chat, f"file_{number:032}", f"{number}.txt")
    site.traps.other_buckets["conversations"] = Bucket(0, per_second=1e-6, sends_retry_after=False)
    user.start(serve)
    user.page.locator("#pace", has_text="asked us to slow down").wait_for()
    user.press("Pause")
    site.traps.other_buckets.clear()
    user.skip_time(61)
    user.press("Resume")
    assert user.finish(serve)["files"] == 20


def test_without_access_to_the_file_hosts_the_chats_arrive_and_the_page_says_what_is_left(user, site, add, serve):
    site.files[DRAWN] = File("drawn.png", PNG)
    add(Chat("With files", 1.7e9).user("Draw").draw(DRAWN))
    # A headless browser has no prompt whose Deny could be pressed.
    deny = """() => {
      chrome.permissions.request = async () => false;
      chrome.permissions.contains = async ({ origins }) => origins.join() === "https://chatgpt.com/*";
    }"""
    user.page.evaluate(deny)
    assert user.run(serve)["imported"] == 1
    assert "1 for which Chrome needs your permission" in user.text("files-left")
    assert not any(request.host == FILE_HOST for request in site.requests)


def test_coverage_knows_of_sandbox_and_project_files_that_a_run_left_out(user, site, add, serve, moorage):
    def files_missing(status):
        return moorage.json("coverage", status=status)["accounts"][0]["filesMissing"]

    [chat] = add(Chat("Analysis", 1.7e9).user("Tides?").assistant("[The table](sandbox:/mnt/data/tides.csv)"))
    site.files.sandbox[chat.id, chat.leaf, "/mnt/data/tides.csv"] = File("tides.csv", b"high,low")
    user.run(serve, files=False)
    assert files_missing(status=1) == 1

    site.projects[PROJECT] = "Plans"
    site.files[DRAWN] = File("map.png", PNG, project=PROJECT)
    user.run(serve, files=False)
    assert files_missing(status=1) == 2
    user.run(serve, files=False)
    assert len(serve.of_kind("imported")) == 2

    assert user.run(serve, files=True)["files"] == 2
    assert files_missing(status=0) == 0
