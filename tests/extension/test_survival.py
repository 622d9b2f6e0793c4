import json
import time
from urllib.request import Request, urlopen

import pytest
from websockets.sync.client import connect

from moorage.fixtures.chatgpt import Bucket
from moorage.fixtures.chatgpt_records import Chat
from support.commands import wait_until
from support.extension_user import PAGE_URL, free_port_pair, numbered_chats, raw_records, single_reads

pytestmark = pytest.mark.browser


class SureBucket(Bucket):
    """Refuses at least once, even on a machine that is too slow to empty it."""

    requests = refusals = 0

    def refusal(self):
        self.requests += 1
        if self.requests > self.capacity and not self.refusals:
            self.tokens, self._filled_at = 0, time.monotonic()
        response = super().refusal()
        self.refusals += response is not None
        return response


def devtools(user, route, method="GET"):
    with urlopen(Request(f"http://127.0.0.1:{user.chromium.port}/json/{route}", method=method)) as response:
        return response.read()


def over_cdp(user, url, method, **parameters):
    """Without Playwright, which keeps every page that it is attached to visible and awake."""
    [target] = [one for one in json.loads(devtools(user, "list")) if one["url"] == url]
    with connect(target["webSocketDebuggerUrl"], proxy=None) as socket:
        socket.send(json.dumps({"id": 1, "method": method, "params": parameters}))
        return json.loads(socket.recv())["result"]


def on_the_page(user, expression):
    return over_cdp(user, PAGE_URL, "Runtime.evaluate", expression=expression, awaitPromise=True)["result"].get("value")


@pytest.mark.timeout(900)
def test_2000_chats_survive_an_unreliable_batch_route_a_closed_page_a_killed_browser_and_a_killed_receiver(
    user, site, add, start_serve, home
):
    chats = add(*numbered_chats(2000))
    site.traps.bucket = single_limit = Bucket(capacity=200, per_second=1 / 60)
    site.traps.other_buckets["conversations/batch"] = batch_limit = SureBucket(capacity=120, per_second=25)
    site.traps.batch.leaves_out = {chat.id for chat in chats[::50]}
    site.traps.batch.breaks_on = {chats[1234].id}
    port = free_port_pair()
    serve = start_serve(port)

    def read_until(count):
        user.wait(serve, lambda: len(site.reads) >= count, f"{count} reads", remember=True, seconds=300)

    user.start(serve)
    read_until(450)
    user.page.close()
    user.open_page()
    user.press("Resume")

    read_until(1250)
    user.chromium.kill()
    user.chromium.start()
    user.attach()
    user.open_page()
    user.press("Resume")

    read_until(1590)
    serve.wait_for("accepted", len(serve.of_kind("accepted")) + 1)
    serve.kill()
    serve = start_serve(port)
    assert user.finish(serve, seconds=300)["fetched"] + user.counts()["already archived"] == 2000

    assert batch_limit.refusals
    # Each of the three starts compares one chat by both routes.
    assert len(single_reads(site)) <= 40 + 1 + 3 + 2, "at most one read is repeated at the close, and one at the kill"
    assert single_limit.tokens > 150
    assert raw_records(home) == {chat.id: [site.served[chat.id]] for chat in chats}
    assert site.reads.total() - 2000 <= 3 + 2 * 10, "only the batch in flight at the close and at the kill is repeated"

    site.reads.clear()
    user.press("Start")
    assert user.finish(serve)["already archived"] == 2000
    assert not site.reads

    changed = [chats[number].user("One more thing") for number in (0, 999, 1999)]
    user.press("Start")
    assert user.finish(serve)["imported"] == 3
    assert set(site.reads) == {chat.id for chat in changed}


def test_a_hidden_page_keeps_its_pace(user, site, add, hold, serve):
    chats = add(*numbered_chats(60))
    site.traps.bucket = SureBucket(capacity=5, per_second=10)
    held = hold(chats[-1])
    user.start(serve)
    held.wait()
    user.browser.close()
    devtools(user, "new?about:blank", "PUT")
    wait_until(lambda: on_the_page(user, "document.visibilityState") == "hidden", "the page to be hidden")
    # From here on, a wait on the page's own timers would never end.
    on_the_page(user, "window.setTimeout = window.setInterval = window.requestAnimationFrame = () => 0; 0")
    held.release()

    status = "document.querySelector('#status').textContent"
    user.wait(serve, lambda: on_the_page(user, status) == "Done: 60 chats imported.", "the end")
    assert on_the_page(user, "document.visibilityState") == "hidden"
    assert sum("/conversation/" in request.path for request in site.requests) > 60, "the site must have refused"


@pytest.mark.parametrize("mishap", ["navigates", "leaves", "closes", "freezes", "is discarded"])
def test_a_tab_that_goes_away_in_a_read_costs_at_most_that_record(user, site, add, hold, serve, mishap):
    chats = add(*numbered_chats(4))
    held = hold(chats[2])
    user.start(serve)
    held.wait()
    if mishap == "closes":
        user.tab.close()
    elif mishap in ("navigates", "leaves"):
        user.tab.goto("https://chatgpt.com/c/another" if mishap == "navigates" else "about:blank")
    else:
        user.browser.close()
        if mishap == "freezes":
            over_cdp(user, "https://chatgpt.com/", "Page.setWebLifecycleState", state="frozen")
        else:
            on_the_page(
                user, "chrome.tabs.query({url: 'https://chatgpt.com/*'}).then(([t]) => chrome.tabs.discard(t.id))"
            )
    # The held answer is released only at the end, so the run gets there only by noticing the mishap.
    status = "document.querySelector('#status').textContent"
    user.wait(serve, lambda: on_the_page(user, status) == "Done: 4 chats imported.", "the end", seconds=60)
    assert site.reads == {chat.id: 1 for chat in chats}


@pytest.mark.shared_browser
def test_a_slow_answer_is_waited_for_and_not_asked_for_again(user, site, add, hold, serve):
    chats = add(*numbered_chats(2))
    count_calls = """() => {
      const real = chrome.scripting.executeScript;
      window.pings = 0;
      chrome.scripting.executeScript = (call) => (pings += call.args[0].kind === "ping", real(call));
    }"""
    user.page.evaluate(count_calls)
    held = hold(chats[0])
    user.start(serve)
    held.wait()
    user.tab.evaluate("() => history.pushState(null, '', '/c/another')")
    user.page.wait_for_function("() => pings >= 2")
    held.release()
    user.finish(serve)
    assert site.reads == {chat.id: 1 for chat in chats}


@pytest.mark.shared_browser
def test_cancel_throws_the_run_away_and_withdraws_its_offer(user, add, hold, serve, moorage):
    chats = add(*numbered_chats(3))
    held = hold(chats[0])
    user.start(serve)
    held.wait()
    user.press("Pause")
    assert user.text("status").startswith("Paused")
    serve.wait_for("offer")

    user.page.once("dialog", lambda dialog: dialog.accept() if "2 chats" in dialog.message else dialog.dismiss())
    user.press("Cancel")
    serve.wait_for("cancelled")
    assert user.staged() == {}
    assert moorage.json("offers", "list")["offers"] == []
    assert user.run(serve)["imported"] == 3


def test_a_full_browser_store_stops_the_run_and_loses_nothing(user, site, add, serve, home):
    add(Chat("Large", 1.6e9).user("word " * 600_000), *numbered_chats(2))
    cdp = user.context.new_cdp_session(user.page)
    origin = {"origin": PAGE_URL.removesuffix("/import.html")}
    cdp.send("Storage.overrideQuotaForOrigin", {**origin, "quotaSize": 2_000_000})
    user.start(serve)
    assert user.wait_for_problem() == "storage_full"

    cdp.send("Storage.overrideQuotaForOrigin", origin)
    user.press("Resume")
    assert user.finish(serve)["imported"] == 3
    assert raw_records(home) == {key: [body] for key, body in site.served.items()}
