"""The steps of a send in the page: wait until it is ready, attach, insert, and prove the commit."""

import time
from pathlib import Path

from moorage.sessions.browser.cdp import Json
from moorage.sessions.browser.page import Page, wait_for
from moorage.sessions.errors import SessionError
from moorage.sessions.vendors.vendor import Vendor

SECONDS_TO_COMMIT, SECONDS_TO_COMMIT_FILES = 20, 45
_SECONDS_TO_LOAD, _SECONDS_TO_UPLOAD = 30, 60
_SECONDS_BETWEEN_CLICKS = 4
_LARGEST_FILE, _LARGEST_IMAGE = 512 * 1024**2, 20 * 1024**2


def check_files(paths: list[Path]) -> None:
    for path in paths:
        if not path.is_file():
            raise SessionError("provider.attachment-preflight", f"--file {path} is no file. Check the path.")
        limit = _LARGEST_IMAGE if path.suffix.lower() in (".png", ".jpg", ".jpeg", ".gif", ".webp") else _LARGEST_FILE
        if path.stat().st_size > limit:
            raise SessionError(
                "provider.attachment-preflight",
                f"{path} is over the limit of {limit // 1024**2} MiB. Send a smaller one.",
            )


def wait_until_ready(page: Page, vendor: Vendor, url: str) -> None:
    """If `url` names a conversation, the page has to show that one."""

    def ready() -> Json | None:
        view = page.look()
        # A composer can show before the scripts that make it work.
        if view is None or not view["loaded"]:
            return None
        page.refuse_if_blocked(view)
        # A conversation's history comes after its composer, and our turn can be told only from turns that we have seen.
        has_history = view["turns"] or not vendor.conversation_id(view["url"])
        return view if vendor.is_at(view["url"]) and view["composer"] is not None and has_history else None

    view = wait_for(ready, _SECONDS_TO_LOAD)
    seen, wanted = view or page.look(), vendor.conversation_id(url)
    # A site that lacks the chat goes to its start page, or stays and shows no turns.
    if wanted and seen and vendor.is_at(seen["url"]):
        is_empty = seen["composer"] is not None and not seen["turns"]
        if is_empty or vendor.conversation_id(seen["url"]) != wanted:
            message = (
                f"{url} did not open, so nothing was sent. It may be deleted, or of another account: "
                "see who is signed in, in the browser that moorage uses."
            )
            raise SessionError("cdp.target-mismatch", message, reason="conversation-mismatch")
    if view is None:
        message = f"{page.site}'s message box did not appear. See that the site loads, and run `moorage web-ai status`."
        raise SessionError("provider.composer-not-visible", message, selectorsTried=page.selectors["composer"])
    if view["streaming"] and vendor.trusts_stop_button:
        raise SessionError(
            "provider.busy", f"{page.site} is still answering in that chat. Collect or stop that answer first."
        )
    if page.find("backdrop"):
        page.press("Escape")


def attach(page: Page, paths: list[Path]) -> None:
    if not page.give_files(paths):
        message = (
            f"{page.site}'s upload control was not found. Run `moorage web-ai status`, or use --context-from-files."
        )
        raise SessionError("provider.attachment-evidence-missing", message, selectorsTried=page.selectors["uploadMenu"])
    if not wait_for(lambda: page.do("uploaded", [path.name for path in paths]), _SECONDS_TO_UPLOAD):
        message = f"{page.site} did not show every file as uploaded, so nothing was sent. Try again."
        raise SessionError("provider.attachment-evidence-missing", message, selectorsTried=page.selectors["chip"])


def insert(page: Page, text: str) -> None:
    """It replaces any draft, and is read back, since editors can ignore or cut what they are given."""
    page.do("selectComposer")
    page.call("Input.insertText", text=text)
    if not wait_for(lambda: _holds(page.look(), text), 1):
        page.do("setComposer", text)
    if not wait_for(lambda: _holds(page.look(), text), 2):
        message = (
            f"{page.site}'s message box did not take the whole prompt, so nothing was sent. "
            "Attach long text with --file."
        )
        raise SessionError("provider.composer-not-visible", message, selectorsTried=page.selectors["composer"])


def commit(page: Page, anchor: Json, *, with_files: bool) -> Json:
    """Press Send, and give the first view that shows our new turn."""
    if with_files:
        page.call("Network.enable")
    if not page.click("send", seconds=5):
        page.do("focus", "composer")
        page.press("Enter")
    clicked_at = time.monotonic()

    def committed() -> Json | None:
        nonlocal clicked_at
        view = page.look(anchor)
        if view is None or view["user"]:
            return view
        page.refuse_if_blocked(view)
        # A click can be ignored while an upload settles. It is repeated only if the page has sent nothing at all since.
        ignored = with_files and not page.has_posted and _holds(view, anchor["prompt"]) and not view["streaming"]
        if ignored and time.monotonic() - clicked_at > _SECONDS_BETWEEN_CLICKS and page.click("send"):
            clicked_at = time.monotonic()
        return None

    view = wait_for(committed, SECONDS_TO_COMMIT_FILES if with_files else SECONDS_TO_COMMIT)
    if view is None:
        message = (
            f"Send was pressed, but {page.site} did not show the prompt as sent. "
            "Look at the tab before you send it again."
        )
        raise SessionError("provider.commit-not-verified", message, selectorsTried=page.selectors["send"])
    return view


def _holds(view: Json | None, text: str) -> bool:
    return view is not None and "".join((view["composer"] or "").split()) == "".join(text.split())
