import threading

import pytest

from moorage import Archive
from moorage.fixtures.chatgpt import TEAM
from support.commands import PATIENCE
from support.extension_user import batch_reads, numbered_chats, raw_records

pytestmark = [pytest.mark.browser, pytest.mark.shared_browser]


def test_total_is_not_trusted_and_the_newest_come_first_in_batches_of_100(user, site, add, serve):
    chats = add(*numbered_chats(230))
    assert user.run(serve)["imported"] == 230
    assert [chat_id for ids in batch_reads(site) for chat_id in ids] == [chat.id for chat in reversed(chats)]
    assert [event["report"]["conversations"]["new"] for event in serve.of_kind("imported")] == [100, 100, 30]
    assert len(serve.of_kind("offer")) == 1


def test_pitfall_15_archived_chats_are_fetched(user, add, serve, home):
    chats = add(
        *numbered_chats(1), *numbered_chats(1, first=1, archived=True), *numbered_chats(1, first=2, starred=True)
    )
    assert user.run(serve)["listed"] == 3
    assert set(raw_records(home)) == {chat.id for chat in chats}


@pytest.mark.parametrize("in_main_list", [False, True])
def test_pitfall_16_every_page_of_every_project_is_read_once(user, site, add, serve, home, in_main_list):
    site.traps.project_chats_in_main_list = in_main_list
    site.projects = {f"g-p-{number:032x}": f"Project {number}" for number in range(7)}
    *_, last_project = site.projects
    chats = add(*numbered_chats(53, project=last_project), *numbered_chats(1, first=60))
    assert user.run(serve)["listed"] == 54
    assert sorted(chat_id for ids in batch_reads(site) for chat_id in ids) == sorted(chat.id for chat in chats)
    with Archive.open(home) as archive:
        assert archive.conversations(project="Project 6")["total"] == 53


def test_a_list_that_shifts_while_it_is_read_loses_no_chat(user, site, add, serve, home):
    chats = add(*numbered_chats(215))

    def shift(request):
        if request.query.get("offset", "0") != "0" and chats[-1].id in site.chats:
            # Deleting from the first page pulls later chats up, further than the pages overlap.
            for chat in chats[-30:]:
                del site.chats[chat.id]
            chats[0].updated_at = 1.9e9

    site.on_request = shift
    counts = user.run(serve)
    assert set(raw_records(home)) == set(site.chats)
    assert (counts["fetched"], counts["failed"]) == (185, 30)


def test_pitfall_14_a_failing_deep_page_keeps_the_rest_and_is_reported(user, site, add, serve):
    add(*numbered_chats(205))
    site.traps.list_fails_from_offset = 150
    assert user.run(serve)["imported"] == 190
    assert user.text("status").startswith("Done, but incomplete")
    assert "could not be listed in full. (Status 500.)" in user.text("failures")
    assert sum(int(request.query.get("offset", 0)) >= 150 for request in site.requests) == 3

    site.traps.list_fails_from_offset = None
    user.press("Retry failed")
    assert user.finish(serve)["imported"] == 205
    assert user.text("status") == "Done: 205 chats imported."
    assert sum(map(len, batch_reads(site))) == 205


def test_a_list_that_stalls_is_given_up_and_reported(user, site, add, serve):
    add(*numbered_chats(2))
    released = threading.Event()
    site.on_request = lambda request: "is_archived" in request.query and released.wait(PATIENCE)
    # Each look at the page's clock finds a minute gone.
    user.page.evaluate("() => { const real = Date.now; let ahead = 0; Date.now = () => real() + (ahead += 60_000); }")
    try:
        assert user.run(serve)["imported"] == 2
    finally:
        released.set()
    assert user.text("failures") == "Archived chats could not be listed in full. (Status 504.)"


def test_items_without_an_update_time_are_never_taken_for_unchanged(user, site, add, serve):
    add(*numbered_chats(2))
    site.traps.old_list_items = True
    assert [user.run(serve)["fetched"] for _ in range(2)] == [2, 2]


def test_the_selected_workspace_is_read_and_a_switch_pauses_the_run(user, site, add, hold, serve, home):
    add(*numbered_chats(2))
    team = add(*numbered_chats(4, first=10, workspace=TEAM))
    user.select_workspace(TEAM)
    held = hold(team[2])
    user.start(serve)
    held.wait()
    user.select_workspace("personal")
    held.release()
    assert user.wait_for_problem() == "workspace_changed"
    user.press("Resume")
    assert user.wait_for_problem() == "workspace_changed"

    user.select_workspace(TEAM)
    user.press("Resume")
    user.finish(serve)
    assert set(raw_records(home)) == {chat.id for chat in team}
    extraction = serve.wait_for("offer")["bundle"]["extraction"]
    assert (extraction["userId"], extraction["workspaceId"]) == (site.user_id, TEAM)


def test_an_account_without_chats_says_so_and_sends_nothing(user, serve):
    assert user.run(serve)["listed"] == 0
    assert "lists no chats" in user.text("status")
    assert serve.of_kind("offer") == []
