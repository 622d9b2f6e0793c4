"""Coverage, from listings and transfers that a real receiver has taken."""

import json

import pytest

from moorage import Archive
from moorage.core.home import Home
from moorage.mcp.server import mcp_server
from moorage.rendering.coverage_text import verdict
from support.export_files import save, zipped
from support.export_records import FILE_A, FILE_B, PNG, chatgpt, claude, image, multimodal, node
from support.sender import conversation, new_id

pytest_plugins = ["support.receiver_fixtures"]
PERSONAL = {"id": new_id(), "userId": "u", "workspaceId": "p", "email": "ann@example.com"}
TEAM = {**PERSONAL, "id": new_id(), "workspaceId": "t", "workspaceName": "Acme"}
SECRET = "secret-0123456789"


@pytest.fixture
def site_lists(receiver, new_sender):
    line = new_sender(receiver)
    return lambda *ids, run=PERSONAL, **changes: line.listing(run, ids, **changes).expect("wanted")


@pytest.fixture
def copy(receiver, new_sender):
    def copy(*ids, run=PERSONAL, label="personal"):
        data = json.dumps([conversation(one) for one in ids]).encode()
        receiver.panel.begin(new_sender(receiver, data, extraction=run), account=label).finish()

    return copy


def counts(archive):
    """Whether all is well, and for each account: label, listed, held, missing, only here, files missing."""
    report = archive.coverage()
    keys = ("account", "listed", "held", "missing", "onlyHere", "filesMissing")
    return report["ok"], *(tuple(account[key] for key in keys) for account in report["accounts"])


def test_what_was_never_compared_is_unknown_and_not_ok(archive, tmp_path):
    assert counts(archive) == (False,)
    archive.import_paths(save(tmp_path / "a.json", [conversation("a"), claude("b", "Hi")]))
    assert counts(archive) == (False, (None, None, 1, None, None, 0), (None, None, 1, None, None, 0))


def test_a_partial_run_then_the_rest_then_a_deletion_on_the_site(archive, site_lists, copy):
    site_lists("a", "b", "c")
    assert counts(archive) == (False, (None, 3, 0, 3, 0, 0))
    copy("a", "b")
    assert counts(archive) == (False, ("personal", 3, 2, 1, 0, 0))
    assert archive.coverage()["accounts"][0]["missingChats"][0]["url"] == "https://chatgpt.com/c/c"
    copy("c")
    assert counts(archive) == (True, ("personal", 3, 3, 0, 0, 0))
    site_lists("a", "c")
    assert counts(archive) == (True, ("personal", 2, 2, 0, 1, 0))
    [account] = archive.coverage()["accounts"]
    assert [chat["conversationId"] for chat in account["onlyHereChats"]] == ["b"]
    assert account["lastImportAt"] == archive.runs()[0]["startedAt"]


def test_a_chat_that_has_grown_on_the_site_is_not_ok(archive, site_lists, copy):
    copy("a")
    site_lists("a", updated=1_700_000_200)
    assert (archive.coverage()["ok"], archive.coverage()["accounts"][0]["outdated"]) == (False, 1)


def test_an_incomplete_or_older_listing_takes_nothing_off_the_list(archive, site_lists, copy):
    copy("a")
    site_lists("a", "b")
    site_lists("a", listedAt=1000)
    assert counts(archive) == (False, ("personal", 2, 1, 1, 0, 0))
    site_lists("a", complete=False)
    assert counts(archive) == (False, ("personal", 2, 1, 1, None, 0))
    copy("b")
    assert archive.coverage()["ok"] is False


def test_a_second_workspace_is_named_until_it_is_copied(archive, site_lists, copy):
    copy("a")
    site_lists("a", otherWorkspaces=[{"id": "t", "name": "Acme"}])
    report = archive.coverage()
    assert (report["ok"], [one["workspace"] for one in report["workspacesNeverCopied"]]) == (False, ["Acme"])
    site_lists("x", "y", run=TEAM, otherWorkspaces=[{"id": "another-id-of-the-personal-one", "name": None}])
    copy("x", run=TEAM, label="Acme")
    assert counts(archive) == (False, ("personal", 1, 1, 0, 0, 0), ("Acme", 2, 1, 1, 0, 0))
    copy("y", run=TEAM, label="Acme")
    assert archive.coverage()["ok"] is True


def test_an_export_joins_the_account_whose_chats_it_has(archive, site_lists, tmp_path):
    later = conversation("later", create_time=4e9)
    archive.import_paths(save(tmp_path / "a.json", [conversation("a"), conversation("gone"), later]), account="work")
    site_lists("a")
    assert counts(archive) == (True, ("work", 1, 1, 0, 1, 0))


def test_missing_files_are_named_by_chat_and_verify_points_there(archive, site_lists, tmp_path, moorage, home):
    chat = chatgpt("a", node("m", "user", multimodal(image(FILE_A), image(FILE_B))), title="Two pictures")
    archive.import_paths(save(tmp_path / "a.zip", zipped({"conversations.json": [chat], f"{FILE_A}-a.png": PNG})))
    site_lists("a", updated=0)
    assert counts(archive) == (False, (None, 1, 1, 0, 0, 1))
    assert "lacks 1 file that its chats refer to. See `moorage coverage`" in moorage.run("verify").stdout
    assert f"a  Two pictures: {FILE_B}\n" in moorage.run("coverage", status=1).stdout
    next(home.glob("files/*/*")).unlink()
    assert counts(archive) == (False, (None, 1, 1, 0, 0, 2))


def test_a_forgotten_chat_leaves_no_id_and_is_missing_only_once_it_is_allowed_again(archive, site_lists, copy, home):
    copy("a", SECRET)
    site_lists("a", SECRET)
    archive.forget(SECRET)
    for _ in range(2):
        assert counts(archive) == (True, ("personal", 2, 1, 0, 0, 0))
        assert not any(SECRET.encode() in path.read_bytes() for path in home.glob("archive.sqlite3*"))
        site_lists("a", SECRET)
    assert "except 1 chat that you erased" in verdict(archive.coverage())
    archive.allow_again(SECRET)
    assert counts(archive) == (False, ("personal", 2, 1, 1, 0, 0))
    copy(SECRET)
    assert counts(archive) == (True, ("personal", 2, 2, 0, 0, 0))


def test_a_backup_carries_the_listing_and_its_own_time(archive, site_lists, copy, tmp_path):
    copy("a", "b")
    site_lists("a", "c")
    assert archive.coverage()["lastBackupAt"] is None
    archive.backup(tmp_path / "backup")
    report = archive.coverage()
    with Archive.open(tmp_path / "restored") as restored:
        restored.restore(tmp_path / "backup")
        again = restored.coverage()
        assert (again["accounts"], restored.verify()["ok"]) == (report["accounts"], True)
    assert report["lastBackupAt"] <= again["lastBackupAt"]


def test_restoring_an_older_backup_brings_back_no_old_listing_and_no_forgotten_id(
    archive, site_lists, copy, tmp_path, home
):
    copy("a", SECRET)
    site_lists("a", "deleted", SECRET)
    archive.backup(tmp_path / "backup")
    site_lists("a")
    archive.forget(SECRET)
    archive.restore(tmp_path / "backup")
    assert counts(archive) == (True, ("personal", 1, 1, 0, 0, 0))
    assert not any(SECRET.encode() in path.read_bytes() for path in home.glob("archive.sqlite3*"))


async def test_the_command_the_http_api_and_mcp_agree(archive, receiver, site_lists, copy, moorage, home):
    copy("a")
    site_lists("a", *(f"m{number}" for number in range(12)), run={**PERSONAL, "email": "ann\x1b[2J"})
    report = archive.coverage()
    assert json.loads(moorage.run("coverage", "--json", status=1).stdout) == report == receiver.panel.call("coverage")
    shown = moorage.run("coverage", status=1).stdout
    assert "13 chats listed: 1 in the archive, 12 missing." in shown
    assert (shown.count("chatgpt.com/c/"), "and 7 more" in shown, "\x1b" in shown) == (5, True, False)
    assert moorage.run("coverage", "--all", status=1).stdout.count("chatgpt.com/c/") == 12
    answer = (await mcp_server(Home(home), allow_send=False).call_tool("check_coverage", {})).structured_content
    assert (answer["ok"], answer["accounts"][0]["missing"], len(answer["accounts"][0]["missingChats"])) == (
        False,
        12,
        10,
    )
