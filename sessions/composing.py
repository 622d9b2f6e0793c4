"""The steps of a send in the page: wait until it is ready, attach files, type the prompt, and press Send."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from moorage.core.sanitising import one_line
from moorage.sessions.browser.page import Page, wait_for
from moorage.sessions.browser.traffic import SendRequest, Traffic, watching_traffic
from moorage.sessions.browser.view import Anchor, PageView
from moorage.sessions.errors import SessionError
from moorage.sessions.vendors.chatgpt_backend import Backend
from moorage.sessions.vendors.chatgpt_record import last_prompt
from moorage.sessions.vendors.vendor import Vendor

SECONDS_TO_COMMIT, SECONDS_TO_COMMIT_FILES = 20, 45
_SECONDS_TO_LOAD, _SECONDS_TO_UPLOAD = 30, 60
# How long a chat may show no messages before ChatGPT's backend is asked about it.
_SECONDS_FOR_TURNS = 4
# How long the page may take to catch up with an answer that has just ended.
_SECONDS_TO_BECOME_IDLE, _SECONDS_TO_BECOME_IDLE_IF_ENDED = 1, 30
_SECONDS_FOR_SEND_BUTTON, _SECONDS_BETWEEN_CLICKS = 5, 4
# How long to wait for ChatGPT's request once the page shows the prompt, and for more once the request has a response.
_SECONDS_FOR_REQUEST, _SECONDS_AFTER_RESPONSE = 5, 2
_LARGEST_FILE, _LARGEST_IMAGE = 512 * 1024**2, 20 * 1024**2


class Receipt(NamedTuple):
    """Evidence that the site has a prompt. It is ids from ChatGPT's data, or else a view of the prompt."""

    view: PageView | None
    prompt_id: str | None = None
    conversation_id: str | None = None
    is_work: bool = False


class NotSentError(SessionError):
    """Send was pressed, but the site certainly did not get or accept the prompt."""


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


def wait_until_ready(page: Page, vendor: Vendor, url: str, earlier_prompt: str | None) -> int:
    """Wait until a prompt can be sent at `url`. Returns how often that needed a read of the chat's record.

    `earlier_prompt` is a prompt that the chat is known to have.
    """
    site, backend = vendor.site, Backend(page) if vendor.has_backend else None
    wanted, reads, empty_since = site.conversation_id(url), 0, None

    def shows_history(conversation_id: str) -> bool:
        """Whether the page shows the chat although no selector matches its messages."""
        nonlocal earlier_prompt, reads, empty_since
        if earlier_prompt is not None and page.do("showsText", earlier_prompt):
            return True
        empty_since = empty_since or time.monotonic()
        if backend and not reads and time.monotonic() - empty_since > _SECONDS_FOR_TURNS:
            reads, response = 1, backend.read_record(conversation_id)
            if response.status == 429:
                page.raise_if_blocked(PageView(url, obstacle="rate-limited"))
            if response.status == 404 and earlier_prompt is None and backend.is_streaming(conversation_id) is not None:
                raise _not_opened(url)
            earlier_prompt = last_prompt(response.body) if response.body else earlier_prompt
        return False

    def ready() -> PageView | None:
        view = page.look()
        # The message box can appear before the scripts that make it work.
        if view is None or not view.loaded:
            return None
        page.raise_if_blocked(view)
        if not site.is_at(view.url) or view.composer is None:
            return None
        showing = site.conversation_id(view.url)
        if wanted and showing != wanted:
            # A site that does not have the chat goes to its start page. A chat that just began may lack its URL.
            if showing or not (view.turns or "/c/" in view.url):
                raise _not_opened(url)
            return None
        # A chat's history appears after its message box, and a prompt sent before that may start a new branch.
        return view if view.turns or not showing or shows_history(showing) else None

    view = wait_for(ready, _SECONDS_TO_LOAD)
    if view is None and wanted and (seen := page.look()) and seen.composer is not None:
        raise _not_opened(
            url, f" If the chat does open there, {site.title} has changed its page: run `moorage doctor`."
        )
    if view is None:
        message = f"{page.site_title}'s message box did not appear. Run `moorage doctor` to find out why."
        raise SessionError("provider.composer-not-visible", message, selectorsTried=page.selectors["composer"])
    _wait_until_idle(page, vendor, backend, view)
    if page.find("backdrop"):
        page.press("Escape")
    return reads


def _not_opened(url: str, more_advice: str = "") -> SessionError:
    message = (
        f"{url} did not open, so nothing was sent. It may be deleted, or belong to another account. "
        f"Check which account is signed in to the browser that moorage uses.{more_advice}"
    )
    return SessionError("cdp.target-mismatch", message, reason="conversation-mismatch")


def _wait_until_idle(page: Page, vendor: Vendor, backend: Backend | None, view: PageView) -> None:
    def is_idle(seen: PageView | None) -> bool:
        is_stuck = seen is not None and seen.ends_with_answer and not vendor.trusts_stop_button
        return seen is not None and (not seen.has_stop_button or is_stuck)

    conversation_id = vendor.site.conversation_id(view.url)
    if is_idle(view) and (view.ends_with_answer or not conversation_id):
        return
    streaming = backend.is_streaming(conversation_id) if backend and conversation_id else None
    if streaming is False and view.obstacle == "fault":
        # The page lost the end of the last answer, and keeps showing its stop button until it is reloaded.
        page.call("Page.reload")
        is_ready = wait_for(lambda: (seen := page.look()) and seen.ends_with_answer and is_idle(seen), _SECONDS_TO_LOAD)
    else:
        seconds = _SECONDS_TO_BECOME_IDLE_IF_ENDED if streaming is False else _SECONDS_TO_BECOME_IDLE
        is_ready = not streaming and wait_for(lambda: is_idle(page.look()), seconds)
    if not is_ready:
        message = f"{page.site_title} is still answering in that chat. Collect or stop that answer first."
        raise SessionError("provider.busy", message)


def attach(page: Page, paths: Sequence[Path]) -> None:
    if not page.give_files(paths):
        message = (
            f"{page.site_title}'s upload control was not found. Run `moorage doctor`, or use --context-from-files."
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


def submit(page: Page, vendor: Vendor, anchor: Anchor, *, with_files: bool) -> Receipt | None:
    """Press Send, and wait for evidence that the site has the prompt. Returns None if there is none either way."""
    with watching_traffic(page) as traffic:
        submission = _Submission(page, vendor, anchor, traffic, with_files=with_files)
        submission.press_send()
        seconds = SECONDS_TO_COMMIT_FILES if with_files else SECONDS_TO_COMMIT
        return wait_for(submission.receipt, seconds) or submission.last_check()


class _Submission:
    def __init__(self, page: Page, vendor: Vendor, anchor: Anchor, traffic: Traffic, *, with_files: bool) -> None:
        self._page = page
        self._vendor = vendor
        self._anchor = anchor
        self._traffic = traffic
        self._with_files = with_files
        self._pressed_at = 0.0

    def press_send(self) -> None:
        page = self._page
        if not page.click("send", seconds=_SECONDS_FOR_SEND_BUTTON):
            before = page.view().composer
            page.do("focus", "composer")
            page.press("Enter")
            # For some ChatGPT accounts, Enter only adds a line.
            if (after := page.view()).composer != before and self._was_ignored(after):
                page.press("Enter", control=True)
        self._pressed_at = time.monotonic()

    def receipt(self) -> Receipt | None:
        view = self._page.look(self._anchor)
        request = self._traffic.send_request()
        if request and request.status:
            return self._receipt_from_response(request, view)
        if view is None or request:
            return None
        if view.prompt and self._page_is_enough(view):
            return Receipt(view)
        if self._was_ignored(view):
            self._raise_if_blocked(view)
            # A click can be ignored while an upload settles.
            is_overdue = time.monotonic() - self._pressed_at > _SECONDS_BETWEEN_CLICKS
            if self._with_files and is_overdue and self._page.click("send"):
                self._pressed_at = time.monotonic()
        return None

    def last_check(self) -> Receipt | None:
        view = self._page.look(self._anchor)
        request = self._traffic.send_request()
        if view and view.prompt and not (request and request.status):
            return Receipt(view)
        if view and self._was_ignored(view):
            message = f"{self._page.site_title} ignored the Send button, so nothing was sent. Look at the tab."
            raise NotSentError("provider.commit-not-verified", message, selectorsTried=self._page.selectors["send"])
        return None

    def _receipt_from_response(self, request: SendRequest, view: PageView | None) -> Receipt | None:
        status, title = request.status or 0, self._page.site_title
        # The page may repeat a refused request by itself, and the stream may be slow to start.
        has_waited = time.monotonic() - request.responded_at > _SECONDS_AFTER_RESPONSE
        if request.error_code:
            message = f"{title} refused the prompt ({one_line(request.error_code, 80)}). Look at the tab."
            raise NotSentError("provider.prompt-refused", message)
        if 400 <= status < 500 and has_waited:
            codes = {401: "provider.login-required", 429: "provider.rate-limited"}
            message = f"{title} refused the prompt with HTTP status {status}. Look at the tab, and try again later."
            raise NotSentError(codes.get(status, "provider.prompt-refused"), message)
        # After a server error, the prompt may or may not have been stored.
        if status != 200 or not (request.has_started or has_waited):
            return None
        if not isinstance(request.message_id, str):
            return Receipt(view) if view and view.prompt else None
        # A temporary chat has no page that could be opened again.
        conversation_id = None if request.is_temporary_chat else request.conversation_id
        return Receipt(view, request.message_id, conversation_id, request.is_work)

    def _page_is_enough(self, view: PageView) -> bool:
        """ChatGPT shows a prompt before it sends it. If its request never appears, the route has changed."""
        is_overdue = time.monotonic() - self._pressed_at > _SECONDS_FOR_REQUEST
        return not self._vendor.has_backend or is_overdue or bool(view.answer and view.answer.text.strip())

    def _was_ignored(self, view: PageView) -> bool:
        """The page has sent nothing at all since the click, and still has the prompt in its message box."""
        is_unchanged = still_holds(view, self._anchor.prompt or "") and view.prompt is None
        return is_unchanged and not self._traffic.has_posted

    def _raise_if_blocked(self, view: PageView) -> None:
        try:
            self._page.raise_if_blocked(view)
        except SessionError as error:
            raise NotSentError(error.code, error.message) from None


def still_holds(view: PageView, text: str) -> bool:
    """Whether the message box has the text. It may also show the name of a tool that is on."""
    return "".join(text.split()) in "".join((view.composer or "").split())


def _holds(view: PageView | None, text: str) -> bool:
    return view is not None and "".join((view.composer or "").split()) == "".join(text.split())
