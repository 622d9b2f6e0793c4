"""The steps of a send in the page: wait until it is ready, attach files, type the prompt, and send it."""

import time
from collections.abc import Sequence
from pathlib import Path

from moorage.sessions.browser.page import Page, wait_for
from moorage.sessions.browser.view import Anchor, PageView
from moorage.sessions.errors import SessionError
from moorage.sessions.vendors.vendor import Vendor

SECONDS_TO_COMMIT, SECONDS_TO_COMMIT_FILES = 20, 45
_SECONDS_TO_LOAD, _SECONDS_TO_UPLOAD = 30, 60
_SECONDS_BETWEEN_CLICKS = 4
_LARGEST_FILE, _LARGEST_IMAGE = 512 * 1024**2, 20 * 1024**2


def check_files(paths: Sequence[Path]) -> None:
    for path in paths:
        if not path.is_file():
            raise SessionError("provider.attachment-preflight", f"--file {path} is not a file. Check the path.")
        limit = _LARGEST_IMAGE if path.suffix.lower() in (".png", ".jpg", ".jpeg", ".gif", ".webp") else _LARGEST_FILE
        if path.stat().st_size > limit:
            raise SessionError(
                "provider.attachment-preflight",
                f"{path} is over the limit of {limit // 1024**2} MiB. Send a smaller one.",
            )


def wait_until_ready(page: Page, vendor: Vendor, url: str) -> None:
    """If `url` names a conversation, the page has to show that one."""

    def ready() -> PageView | None:
        view = page.look()
        # A composer can show before the scripts that make it work.
        if view is None or not view.loaded:
            return None
        page.raise_if_blocked(view)
        # A conversation's history comes after its composer, and our turn can be told only from turns that we have seen.
        has_history = view.turns or not vendor.site.conversation_id(view.url)
        return view if vendor.site.is_at(view.url) and view.composer is not None and has_history else None

    view = wait_for(ready, _SECONDS_TO_LOAD)
    seen, wanted = view or page.look(), vendor.site.conversation_id(url)
    # A site that lacks the chat goes to its start page, or stays and shows no turns.
    if wanted and seen and vendor.site.is_at(seen.url):
        is_empty = seen.composer is not None and not seen.turns
        if is_empty or vendor.site.conversation_id(seen.url) != wanted:
            message = (
                f"{url} did not open, so nothing was sent. It may be deleted, or belong to another account. "
                "Check which account is signed in to the browser that moorage uses."
            )
            raise SessionError("cdp.target-mismatch", message, reason="conversation-mismatch")
    if view is None:
        message = f"{page.site_title}'s message box did not appear. Run `moorage web-ai status` to find out why."
        raise SessionError("provider.composer-not-visible", message, selectorsTried=page.selectors["composer"])
    if view.has_stop_button and vendor.trusts_stop_button:
        raise SessionError(
            "provider.busy", f"{page.site_title} is still answering in that chat. Collect or stop that answer first."
        )
    if page.find("backdrop"):
        page.press("Escape")


def attach(page: Page, paths: Sequence[Path]) -> None:
    if not page.give_files(paths):
        message = (
            f"{page.site_title}'s upload control was not found. "
            "Run `moorage web-ai status`, or use --context-from-files."
        )
        raise SessionError("provider.attachment-evidence-missing", message, selectorsTried=page.selectors["uploadMenu"])
    if not wait_for(lambda: page.do("uploaded", [path.name for path in paths]), _SECONDS_TO_UPLOAD):
        message = f"{page.site_title} did not show every file as uploaded, so nothing was sent. Try again."
        raise SessionError("provider.attachment-evidence-missing", message, selectorsTried=page.selectors["chip"])


def insert(page: Page, text: str) -> None:
    """Replace any draft with `text`, and read it back, because editors can ignore or shorten their input."""
    page.do("selectComposer")
    page.call("Input.insertText", text=text)
    if not wait_for(lambda: _holds(page.look(), text), 1):
        page.do("setComposer", text)
    if not wait_for(lambda: _holds(page.look(), text), 2):
        message = (
            f"{page.site_title}'s message box did not take the whole prompt, so nothing was sent. "
            "Attach long text with --file."
        )
        raise SessionError("provider.composer-not-visible", message, selectorsTried=page.selectors["composer"])


def submit(page: Page, anchor: Anchor, *, with_files: bool) -> PageView:
    """Press Send, and return the first view that shows the new prompt."""
    if with_files:
        page.call("Network.enable")
    if not page.click("send", seconds=5):
        page.do("focus", "composer")
        page.press("Enter")
    clicked_at = time.monotonic()

    def committed() -> PageView | None:
        nonlocal clicked_at
        view = page.look(anchor)
        if view is None or view.prompt:
            return view
        page.raise_if_blocked(view)
        # A click can be ignored while an upload settles. It is repeated only if the page has sent nothing at all since.
        ignored = with_files and not page.has_posted and _holds(view, anchor.prompt or "") and not view.has_stop_button
        if ignored and time.monotonic() - clicked_at > _SECONDS_BETWEEN_CLICKS and page.click("send"):
            clicked_at = time.monotonic()
        return None

    view = wait_for(committed, SECONDS_TO_COMMIT_FILES if with_files else SECONDS_TO_COMMIT)
    if view is None:
        message = (
            f"Send was pressed, but {page.site_title} did not show the prompt as sent. "
            "Look at the tab before you send it again."
        )
        raise SessionError("provider.commit-not-verified", message, selectorsTried=page.selectors["send"])
    return view


def _holds(view: PageView | None, text: str) -> bool:
    return view is not None and "".join((view.composer or "").split()) == "".join(text.split())
