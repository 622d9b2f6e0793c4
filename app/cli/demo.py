"""Runs a real import for `moorage demo`: the extension, in Chromium, reads a simulated ChatGPT."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import Error as BrowserError
from playwright.sync_api import sync_playwright

from moorage.api.archive import Archive
from moorage.archive.views import RunReport, SearchResults
from moorage.bridge.extension_files import copy_extension, extension_id
from moorage.cli.console import emit, tell
from moorage.cli.importing import report_lines
from moorage.cli.searching import search_lines
from moorage.cli.serve_loop import stop_signal
from moorage.core.errors import MoorageError
from moorage.core.home import Home
from moorage.fixtures.browser import allow_hosts, launch
from moorage.fixtures.chatgpt_history import lifelike_site
from moorage.fixtures.sites import serve_sites
from moorage.serve.server import serving

QUERY = "sourdough"
_PATIENCE_MS = 120_000


class Demo(NamedTuple):
    report: RunReport
    search: SearchResults
    home: Path
    panel_url: str


def run_demo(*, then_exit: bool) -> None:
    asyncio.run(_show_demo(then_exit))


async def _show_demo(then_exit: bool) -> None:
    async with _demonstration(tell) as demo:
        stopped = stop_signal()
        emit({"report": demo.report, "search": demo.search}, lambda _: _demo_lines(demo))
        if not then_exit:
            tell(f"\nThe panel is at {demo.panel_url}")
            tell(f"In another shell, try: moorage --home {demo.home} search lighthouse")
            tell("Ctrl-C ends the demo, and deletes its archive.")
            await stopped.wait()


def _demo_lines(demo: Demo) -> Iterator[str]:
    yield ""
    yield from report_lines(demo.report)
    yield f"\n$ moorage search {QUERY}"
    yield from search_lines(demo.search)


@asynccontextmanager
async def _demonstration(narrate: Callable[[str], None]) -> AsyncIterator[Demo]:
    """The panel and the temporary home exist until the block ends."""
    with tempfile.TemporaryDirectory(prefix="moorage-demo-") as folder:
        home = Home(Path(folder, "home"))
        async with serving(home, 0, lambda _: None, session_store=Path(folder, "sessions")) as server:
            code = server.service.receiver.admission.code.digits
            narrate(f"The receiver listens on {server.url}, with the pairing code {code}.")
            try:
                await asyncio.to_thread(_act_as_the_user, Path(folder), server.url, code, server.panel_url, narrate)
            except BrowserError as error:
                message = f"The demo's browser failed: {error.message} Set MOORAGE_CHROMIUM to a Chromium that starts."
                raise MoorageError("demo.browser-failed", message, stage="browser") from error
            with Archive.open(home.root) as archive:
                demo = Demo(archive.runs()[0], archive.search(QUERY), home.root, server.panel_url)
            yield demo


def _act_as_the_user(folder: Path, url: str, code: str, panel_url: str, narrate: Callable[[str], None]) -> None:
    site = lifelike_site()
    copy_extension(folder / "extension")
    with (
        serve_sites(site.hosts()) as sites,
        sync_playwright() as playwright,
        launch(playwright, folder / "profile", sites, folder / "extension") as browser,
    ):
        browser.set_default_timeout(_PATIENCE_MS)
        allow_hosts(browser, extension_id(), "https://chatgpt.com/*", "https://*.oaiusercontent.com/*")
        browser.new_page().goto("https://chatgpt.com/")
        narrate(f"Chromium is signed in to a simulated ChatGPT with {len(site.chats)} chats. Pressing Start.")
        page = browser.new_page()
        page.goto(f"chrome-extension://{extension_id()}/import.html")
        page.get_by_label("Receiver address").fill(url)
        page.get_by_label("Pairing code").fill(code)
        page.get_by_role("button", name="Start").click()

        panel = browser.new_page()
        panel.goto(panel_url)
        panel.get_by_label("Account label").fill("demo")
        narrate("The offer has reached the panel. Accepting it.")
        panel.get_by_role("button", name="Accept").click()
        page.locator("#status", has_text="Done").wait_for()
