import json

import pytest

from moorage import Archive
from moorage.fixtures.chatgpt import Bucket
from moorage.fixtures.chatgpt_history import lifelike_site
from moorage.fixtures.chatgpt_records import Chat, serialize, text
from support.commands import wait_until
from support.extension_user import batch_reads, numbered_chats, raw_records, single_reads

pytestmark = [pytest.mark.browser, pytest.mark.shared_browser]
HOUR = 3600


def assert_stored_verbatim(home, site):
    assert raw_records(home) == {chat_id: [site.served[chat_id]] for chat_id in site.chats}


def wait_for_pace(user, words):
    user.page.locator("#pace", has_text=words).wait_for()


def test_batch_records_import_to_the_same_conversations_as_single_reads(user, site, add, serve, home, tmp_path):
    site.chats = lifelike_site().chats
    site.traps.project_chats_in_main_list = True
    add(Chat("Braces", 1.6e9).user('}, {"id": "\\"} ] \ud83d \0 \u2028 😀 \\').assistant("{", big=2**70))
    user.run(serve, files=False)
    assert (len(batch_reads(site)), len(single_reads(site))) == (4, 1)
    assert_stored_verbatim(home, site)

    (tmp_path / "conversations.json").write_bytes(serialize([chat.record() for chat in site.chats.values()]))
    with Archive.open(home) as from_batches, Archive.open(tmp_path / "other") as from_singles:
        from_singles.import_paths(tmp_path / "conversations.json", account="personal")
        for chat_id in site.chats:
            assert from_batches.get(chat_id, everything=True) == from_singles.get(chat_id, everything=True)


def test_what_the_route_leaves_out_breaks_on_or_cuts_short_is_read_singly_at_the_end(user, site, add, serve, home):
    chats = add(*numbered_chats(25))
    longest, left_out, broken, outdated, research = (chats[number] for number in (20, 18, 12, 7, 3))
    longest.user("More").assistant("And more")
    longest.updated_at = chats[21].updated_at
    outdated.user("A later question").assistant("A later answer")
    report = json.dumps({"report_message": {"content": text("The findings on eelgrass.")}})
    research.add("tool", text(""), chatgpt_sdk={"widget_state": report})
    traps = site.traps.batch
    traps.leaves_out, traps.breaks_on, traps.outdated = {left_out.id}, {broken.id}, {outdated.id}
    assert user.run(serve, remember=True)["imported"] == 25

    assert single_reads(site) == [chat.id for chat in (longest, left_out, broken, outdated, research)]
    assert [len(ids) for ids in batch_reads(site)] == [10, 10, 5, 3, 2, 1, 2, 5, 5]
    assert_stored_verbatim(home, site)
    assert b"eelgrass" in site.served[research.id]
    assert b"A later answer" in site.served[outdated.id]
    assert user.run(serve)["already archived"] == 25


@pytest.mark.parametrize(("cut_short", "read_singly"), [((), 1 + 50), ((55, 2), 62)])
def test_renamed_chats_are_read_singly_until_fifty_have_proved_whole(
    user, site, add, serve, home, cut_short, read_singly
):
    chats = add(*numbered_chats(62))
    for chat in chats:
        chat.user("A later question").assistant("A later answer")
        chat.updated_at += 48 * HOUR
    site.traps.batch.cut_short = {chats[number].id for number in cut_short}
    assert user.run(serve)["imported"] == 62
    assert len(single_reads(site)) == read_singly
    assert all(b"A later answer" in record for [record] in raw_records(home).values())


@pytest.mark.parametrize(
    ("gives", "requests", "reason"),
    [("thin", 1, "incomplete chat"), ("bare", 1, "no messages"), (404, 1, "does not have"), (500, 19, "is failing")],
)
def test_a_route_that_is_of_no_use_is_given_up_and_the_page_says_why(
    user, site, add, serve, home, gives, requests, reason
):
    chats = add(*numbered_chats(22))
    for chat in chats:
        chat.add("system", text("Be brief."), is_visually_hidden_from_conversation=True)
    site.traps.batch.gives = gives
    site.traps.bucket = Bucket(capacity=5, per_second=1 / HOUR)
    user.start(serve)
    wait_for_pace(user, "asked us to slow down")
    assert reason in user.text("pace")
    assert len(batch_reads(site)) == requests

    user.press("Pause")
    site.traps.bucket = None
    user.skip_time(HOUR)
    user.press("Resume")
    assert user.finish(serve)["imported"] == 22
    assert raw_records(home) == {chat.id: [serialize(chat.record())] for chat in chats}
    assert len(batch_reads(site)) == (1 if gives == "thin" else 2 * requests)


def test_single_reads_stop_short_of_the_limit_even_in_a_new_run(user, site, add, serve, home):
    add(*numbered_chats(210))
    site.traps.batch.gives = "bare"
    site.traps.bucket = limit = Bucket(capacity=200, per_second=1e-6)
    # A stopped clock keeps the allowance from refilling on a slow machine.
    user.page.evaluate("() => { const now = Date.now(); Date.now = () => now + 600_000; }")
    user.start(serve)
    user.wait(serve, lambda: "To keep your own ChatGPT working" in user.text("pace"), "the end of the burst")
    assert user.text("pace").startswith("60 chats to go, about 69 minutes.")
    user.press("Pause")
    user.wait(serve, lambda: user.counts()["imported"] == 150, "the first 150")
    user.press("Cancel")
    user.press("Start")
    wait_for_pace(user, "To keep your own ChatGPT working")
    assert len(single_reads(site)) == 150

    user.press("Pause")
    limit.tokens += 69
    user.skip_time(69 * 60)
    user.press("Resume")
    assert user.finish(serve)["imported"] == 60
    assert len(single_reads(site)) == 210
    assert_stored_verbatim(home, site)


@pytest.mark.parametrize("route", ["batch", "single"])
def test_a_429_on_either_route_pauses_both(user, site, add, serve, home, route):
    add(*numbered_chats(25))
    spent = Bucket(capacity=0, per_second=1e-6, sends_retry_after=False)
    if route == "batch":
        site.traps.other_buckets["conversations/batch"] = spent
    else:
        site.traps.bucket = spent
    user.start(serve)
    wait_for_pace(user, "asked us to slow down")
    user.press("Pause")
    site.traps = type(site.traps)()
    user.press("Resume")
    wait_for_pace(user, "asked us to slow down")
    user.press("Pause")
    assert (len(batch_reads(site)), len(single_reads(site))) == (1, route == "single")

    user.skip_time(3 * 60)
    user.press("Resume")
    assert user.finish(serve)["imported"] == 25
    assert len(batch_reads(site)) == 4
    assert_stored_verbatim(home, site)


def test_a_forbidden_route_stops_the_run_until_the_user_resumes(user, site, add, serve):
    add(*numbered_chats(3))
    site.traps.batch.gives = 403
    user.start(serve)
    assert user.wait_for_problem() == "session_expired"
    assert single_reads(site) == []
    user.press("Resume")
    assert user.finish(serve)["imported"] == 3


def test_a_chat_that_changes_during_the_comparison_does_not_condemn_the_route(user, site, add, serve):
    chats = add(*numbered_chats(12))
    site.on_request = lambda request: request.path.endswith(chats[-1].id) and chats[-1].user("Just now")
    assert user.run(serve)["imported"] == 12
    assert single_reads(site) == [chats[-1].id, chats[-2].id]


def test_a_batch_too_large_for_one_message_is_split(user, site, add, serve, home):
    add(*(Chat(f"Paste {n}", 1.7e9 + n).user("Hello", padding="x" * 11_000_000) for n in range(2)))
    assert user.run(serve)["imported"] == 2
    assert [len(ids) for ids in batch_reads(site)] == [2, 1, 1]
    assert_stored_verbatim(home, site)


def test_the_estimate_assumes_the_batch_route(user, site, add, serve):
    add(*numbered_chats(1000))
    site.traps.other_buckets["conversations/batch"] = Bucket(capacity=0, per_second=1 / 20)
    user.start(serve)
    wait_for_pace(user, "1,000 chats to go, about 8 minutes")
    assert user.page.locator("#shortcut").is_hidden()


@pytest.mark.parametrize(
    ("gives", "expected"),
    [("bare", "record 1: no messages"), (404, "batch route: gone (Status 404.)"), (429, "(Status 429.)")],
)
def test_check_my_account_reports_on_the_route(user, site, add, gives, expected):
    add(*numbered_chats(2))
    site.traps.batch.gives = gives
    user.press("Check my account")
    report = wait_until(lambda: "batch route" in (text := user.page.locator("#check-report").input_value()) and text)
    assert expected in report
    assert "ten chats at a time" not in report


def test_check_my_account_asks_for_no_more_chats_after_a_429(user, site, add):
    add(*numbered_chats(2))
    site.traps.bucket = Bucket(capacity=0, per_second=1 / HOUR)
    user.press("Check my account")
    wait_until(lambda: "batch route: not tried" in user.page.locator("#check-report").input_value())
    assert (len(single_reads(site)), batch_reads(site)) == (1, [])
