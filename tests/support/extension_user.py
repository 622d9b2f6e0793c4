"""A person at a real Chromium, started without Playwright's anti-throttling flags, with the shipped extension."""

import json
import random
import socket
import sqlite3
from contextlib import closing, suppress

import zstandard
from playwright.sync_api import Error

from moorage.api.receiver_client import ask_receiver
from moorage.bridge.extension_files import copy_extension, extension_id
from moorage.core.home import Home
from moorage.fixtures.browser import allow_hosts, find_chromium
from moorage.fixtures.chatgpt_records import Chat
from moorage.fixtures.plain_chromium import PlainChromium
from support.commands import PATIENCE, wait_until

PAGE_URL = f"chrome-extension://{extension_id()}/import.html"
HOSTS = ["https://chatgpt.com/*", "https://*.oaiusercontent.com/*"]
READ_OPFS = """async () => {
  const files = {};
  for await (const [name, handle] of await navigator.storage.getDirectory()) {
    files[name] = await (await handle.getFile()).text();
  }
  return files;
}"""


def numbered_chats(count, first=0, **settings):
    """Chat n is newer than chat n - 1."""
    numbers = range(first, first + count)
    return [
        Chat(f"Chat {n}", 1.7e9 + n * 100, **settings).user(f"question{n}").assistant(f"answer{n}") for n in numbers
    ]


def single_reads(site):
    """The ids of the chats that were asked for by the single route, in order."""
    paths = (request.path.split("/") for request in site.requests)
    return [parts[3] for parts in paths if len(parts) == 4 and parts[2] == "conversation"]


def batch_reads(site):
    """The ids in each request to the batch route."""
    return [
        json.loads(request.body)["conversation_ids"] for request in site.requests if request.path.endswith("/batch")
    ]


def free_port_pair():
    """For a receiver that must come back on the same port. It is below the range that the system hands out."""
    while True:
        port = random.SystemRandom().randrange(20_000, 30_000, 2)
        with (
            suppress(OSError),
            socket.create_server(("127.0.0.1", port)),
            socket.create_server(("127.0.0.1", port + 1)),
        ):
            return port


def raw_records(home):
    """Every stored version, by conversation id."""
    found = {}
    with closing(sqlite3.connect(home / "archive.sqlite3")) as db:
        for key, body in db.execute("SELECT conversation_id, body FROM records WHERE status = 'version'"):
            found.setdefault(key, []).append(zstandard.decompress(body))
    return found


class User:
    def __init__(self, playwright, folder, sites, home, *, has_granted_hosts):
        self.home = home
        self.log = []
        self._playwright = playwright
        self._answered = set()
        copy_extension(folder / "extension")
        if has_granted_hosts:
            _grant_hosts(folder / "profile")
        self.chromium = PlainChromium(find_chromium(playwright), folder / "profile", sites, folder / "extension")
        self.attach()
        if not has_granted_hosts:
            allow_hosts(self.context, extension_id(), *HOSTS)
        self.open_tabs()

    def open_tabs(self):
        self.tab = self.context.new_page()
        self.tab.goto("https://chatgpt.com/")
        self.open_page()

    def wipe(self):
        """Close all tabs but a blank one, and delete the cookies and all that the extension has stored."""
        origin = PAGE_URL.removesuffix("/import.html")
        page = self.page
        page.goto(f"{origin}/manifest.json")
        for other in self.context.pages:
            if other is not page and other.url != "about:blank":
                other.close()
        page.evaluate("() => chrome.storage.local.clear()")
        cdp = self.context.new_cdp_session(page)
        cdp.send("Storage.clearDataForOrigin", {"origin": origin, "storageTypes": "file_systems,indexeddb"})
        assert self.staged() == {}
        page.close()
        self.context.clear_cookies()

    def attach(self):
        self.browser = self._playwright.chromium.connect_over_cdp(f"http://127.0.0.1:{self.chromium.port}")
        self.context = self.browser.contexts[0]
        self.context.set_default_timeout(PATIENCE * 1000)
        self.page = next((page for page in self.context.pages if page.url == PAGE_URL), None)

    def open_page(self):
        page = self.page = self.context.new_page()
        page.on("console", lambda message: self.log.append(message.text))
        page.on("pageerror", lambda error: self.log.append(f"uncaught: {error}"))
        # Just after a start, the extension may not be loaded yet.
        wait_until(lambda: _went_to(page, PAGE_URL), "the extension to load")
        page.locator("#controls button:enabled:visible, #problem:visible").first.wait_for()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()
        self.page.wait_for_function("() => !document.querySelector('#start').disabled")

    def reopen_page(self):
        self.page.close()
        self.open_page()

    def click_toolbar_button(self):
        """Chromium itself runs the action, as it does for a click on the button."""
        cdp = self.browser.new_browser_cdp_session()
        tabs = cdp.send("Target.getTargets", {"filter": [{"type": "tab"}]})["targetInfos"]
        target = next(tab["targetId"] for tab in tabs if tab["url"].startswith("https://chatgpt.com/"))
        cdp.send("Extensions.triggerAction", {"id": extension_id(), "targetId": target})

    def select_workspace(self, workspace):
        self.context.add_cookies([{"name": "_account", "value": workspace, "url": "https://chatgpt.com/"}])

    def enter(self, receiver):
        self.page.get_by_label("Receiver address").fill(receiver.url)
        self.page.get_by_label("Pairing code").fill(receiver.code)

    def start(self, receiver, files=True):
        self.enter(receiver)
        self.page.get_by_label("Also fetch uploaded files").set_checked(files)
        self.press("Start")

    def accept_offers(self, serve, remember=False):
        withdrawn = {event["offerId"] for event in serve.of_kind("cancelled")}
        for offer in serve.of_kind("offer"):
            if offer["offerId"] not in self._answered | withdrawn:
                self._answered.add(offer["offerId"])
                body = {"id": offer["offerId"], "account": "personal", "restOfRun": True, "remember": remember}
                ask_receiver(Home(self.home), "POST", "offers/accept", body)

    def wait(self, serve, condition, what, remember=False, seconds=PATIENCE):
        """Wait, and meanwhile accept each offer."""
        return wait_until(lambda: self.accept_offers(serve, remember) or condition(), what, seconds)

    def finish(self, serve, remember=False, seconds=PATIENCE):
        """The closing account, which always has to add up."""
        self.wait(serve, lambda: self.text("status").startswith("Done") or self.problem(), "the end", remember, seconds)
        assert not self.problem(), self.text("problem")
        counts = self.counts()
        assert counts["listed"] == counts["already archived"] + counts["fetched"] + counts["failed"]
        assert counts["imported"] == counts["fetched"]
        return counts

    def run(self, serve, files=True, remember=False):
        self.start(serve, files)
        return self.finish(serve, remember)

    def skip_time(self, seconds):
        """Moves the page's clock forward. A wait that has already begun ends only with Pause and Resume."""
        self.page.evaluate("(ms) => { const earlier = Date.now; Date.now = () => earlier() + ms; }", seconds * 1000)

    def wait_for_problem(self):
        return wait_until(self.problem, "a problem")

    def problem(self):
        return self.page.locator("#problem").get_attribute("data-code")

    def text(self, element_id):
        return self.page.locator(f"#{element_id}").text_content()

    def counts(self):
        pairs = self.page.evaluate("() => [...document.querySelectorAll('#counts div')].map((pair) => pair.innerText)")
        return {name: int(number.replace(",", "")) for name, number in (pair.split("\n") for pair in pairs)}

    def staged(self):
        return self.page.evaluate(READ_OPFS)

    def stored(self):
        read = "async () => [await chrome.storage.local.get(), await chrome.storage.session.get(), {...localStorage}]"
        return json.dumps(self.page.evaluate(read))


def _grant_hosts(profile):
    """As after an earlier Allow. It is quicker than `allow_hosts`, but would hide a request that is never made."""
    permissions = {"api": ["scripting", "storage"], "explicit_host": HOSTS}
    keys = ("granted_permissions", "active_permissions", "runtime_granted_permissions")
    settings = {"extensions": {"settings": {extension_id(): dict.fromkeys(keys, permissions)}}}
    (profile / "Default").mkdir(parents=True)
    (profile / "Default" / "Preferences").write_text(json.dumps(settings))


def _went_to(page, url):
    with suppress(Error):
        page.goto(url)
        return True
    return False
