import pytest

from moorage import Archive
from moorage.fixtures.chatgpt import Bucket
from moorage.fixtures.chatgpt_records import Chat
from support.extension_user import batch_reads, numbered_chats, raw_records

pytestmark = [pytest.mark.browser, pytest.mark.shared_browser]


def test_a_site_that_refuses_from_the_start_is_never_an_empty_history(user, site, add, serve):
    add(*numbered_chats(2))
    for trap, value, code, advice in (
        ("signed_out", True, "session_expired", "Sign in"),
        ("bot_check", True, "bot_check", "complete the check"),
        ("list_shape_changed", True, "format_changed", "Check my account"),
        ("list_fails_from_offset", 0, "unavailable", "Trying again automatically"),
    ):
        site.traps = type(site.traps)(**{trap: value})
        user.enter(serve)
        user.press("Start" if user.page.locator("#start").is_visible() else "Resume")
        assert user.wait_for_problem() == code
        assert advice in user.text("problem")
        assert "Done" not in user.text("status")
    assert serve.of_kind("offer") == []

    site.traps = type(site.traps)()
    user.press("Resume")
    assert user.finish(serve)["imported"] == 2


@pytest.mark.parametrize("silently", [False, True])
def test_a_token_that_expires_is_renewed(user, site, add, serve, silently):
    chats = add(*numbered_chats(3))
    site.traps.expiry_is_silent = silently
    expire_at = [
        "/backend-api/conversations",
        "/backend-api/conversations/batch",
        f"/backend-api/conversation/{chats[1].id}",
    ]
    site.traps.batch.leaves_out = {chats[1].id}
    site.on_request = lambda request: expire_at[:1] == [request.path] and expire_at.pop(0) and site.expire_token()
    assert user.run(serve)["imported"] == 3
    assert len(site.tokens) == 4


@pytest.mark.parametrize(("trap", "code"), [("signed_out", "session_expired"), ("bot_check", "bot_check")])
def test_a_run_that_is_stopped_midway_delivers_what_it_has_and_resumes(user, site, add, hold, serve, trap, code):
    chats = add(*numbered_chats(4))
    held = hold(chats[1])
    user.start(serve)
    held.wait()
    setattr(site.traps, trap, True)
    asked_before = len(site.requests)
    held.release()
    assert user.wait_for_problem() == code
    user.wait(serve, lambda: user.counts()["imported"] == 2, "the first two")
    sessions_read = [request.path for request in site.requests[asked_before:]].count("/api/auth/session")
    assert sessions_read == (1 if trap == "signed_out" else 0)
    assert user.page.get_by_role("button", name="Open ChatGPT").is_visible()

    setattr(site.traps, trap, False)
    user.press("Resume")
    assert user.finish(serve)["imported"] == 4
    assert set(site.reads.values()) == {1}


def test_one_bad_chat_costs_only_itself_and_can_be_retried(user, site, add, serve, home):
    chats = add(*numbered_chats(5))
    chats[1].title = "<img src=x onerror=alert(1)>"
    site.traps.chat_status[chats[1].id] = 404
    site.traps.record_shape_changed.add(chats[3].id)
    counts = user.run(serve)
    assert (counts["imported"], counts["failed"]) == (3, 2)
    changed, gone = user.page.locator("#failures li").all_text_contents()
    assert gone.startswith(f"“{chats[1].title}” ({chats[1].id}): It was deleted")
    assert "A chat has no mapping" in changed
    assert chats[3].id not in raw_records(home)

    site.traps = type(site.traps)()
    user.page.reload()
    user.enter(serve)
    user.press("Retry failed")
    assert user.finish(serve)["imported"] == 5
    assert user.staged() == {}


def test_a_changed_shape_in_every_chat_stops_the_run_early(user, site, add, serve):
    site.traps.record_shape_changed = {chat.id for chat in add(*numbered_chats(10))}
    user.start(serve)
    assert user.wait_for_problem() == "format_changed"
    assert len(site.reads) == 3
    assert serve.of_kind("offer") == []


def test_a_chat_that_is_always_forbidden_stops_the_run_only_once(user, site, add, serve):
    chats = add(*numbered_chats(3))
    site.traps.chat_status[chats[2].id] = 403
    user.start(serve)
    assert user.wait_for_problem() == "session_expired"
    user.press("Resume")
    counts = user.finish(serve)
    assert (counts["imported"], counts["failed"]) == (2, 1)


def test_pitfall_13_a_429_without_retry_after_backs_off_for_minutes_and_its_pace_is_kept(user, site, add, serve):
    add(*numbered_chats(88))
    site.traps.batch.gives = 404
    site.traps.bucket = Bucket(capacity=3, per_second=1e-6, sends_retry_after=False)
    user.start(serve)
    user.page.locator("#pace", has_text="asked us to slow down").wait_for()
    assert "85 chats to go, about 2 hours" in user.text("pace")
    user.press("Pause")
    user.wait(serve, lambda: user.counts()["imported"] == 3, "the first three")

    site.traps.bucket = None
    user.page.reload()
    user.enter(serve)
    user.press("Resume")
    user.page.locator("#pace", has_text="asked us to slow down").wait_for()
    user.press("Pause")
    assert sum("/conversation/" in request.path for request in site.requests) == 4
    assert len(batch_reads(site)) == 1

    user.skip_time(2 * 3600)
    user.press("Resume")
    assert user.finish(serve)["imported"] == 88
    assert set(site.reads.values()) == {1}


def test_a_long_retry_after_delivers_what_is_read_and_holds_across_a_reload(user, site, add, serve):
    add(*numbered_chats(3))
    site.traps.batch.gives = 404
    site.traps.bucket = Bucket(capacity=2, per_second=1 / 3600)
    user.start(serve)
    user.wait(serve, lambda: user.counts().get("imported") == 2, "the first two")
    user.page.reload()
    user.enter(serve)
    user.press("Resume")
    user.page.locator("#pace", has_text="asked us to slow down").wait_for()
    assert sum("/conversation/" in request.path for request in site.requests) == 3


def test_the_shortcut_is_offered_before_the_first_read_of_a_long_run(user, add, hold, serve):
    held = hold(add(*numbered_chats(1000))[-1])
    user.start(serve)
    held.wait()
    assert user.page.locator("#shortcut").is_visible()
    assert user.text("estimate") == "about 16 hours"


def test_a_workspace_that_has_only_the_paged_route_is_read(user, site, add, serve):
    add(*numbered_chats(3))
    site.traps.batch.gives, site.traps.only_pages = 404, True
    assert user.run(serve)["imported"] == 3


@pytest.mark.parametrize("status", [500, 413])
def test_pitfall_17_a_long_chat_is_read_in_pages_or_not_at_all(user, site, add, serve, home, status):
    [chat] = add(Chat("Very long", 1.7e9))
    for turn in range(5):
        chat.user(f"question {turn}").assistant(f"answer {turn}")
    site.traps.chat_status[chat.id] = status
    site.traps.earlier_pages_fail = True
    assert user.run(serve)["failed"] == 1
    assert raw_records(home) == {}

    site.traps.earlier_pages_fail = False
    user.press("Retry failed")
    assert user.finish(serve)["imported"] == 1
    with Archive.open(home) as archive:
        shown = archive.get(chat.id)
    assert shown["title"] == "Very long"
    assert [message["text"] for message in shown["messages"]] == [m["content"]["parts"][0] for m in chat.thread()]


@pytest.mark.fresh_install
def test_denied_permission_says_so_and_asks_the_site_nothing(user, site, serve):
    # A headless browser has no prompt whose Deny could be pressed.
    user.page.evaluate("() => { chrome.permissions.request = async () => false; }")
    user.start(serve)
    assert user.problem() == "permission_denied"
    assert not any(request.path.startswith(("/api/", "/backend-api/")) for request in site.requests)
