"""Watches one turn until the site itself marks it as ended. Silence is never taken for the end."""

import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from moorage.sessions.browser.answer_text import Captured, capture
from moorage.sessions.browser.cdp import NoResponseError
from moorage.sessions.browser.page import TICK_SECONDS, Page
from moorage.sessions.browser.view import PageView, anchor_of
from moorage.sessions.errors import SessionError
from moorage.sessions.record import Session
from moorage.sessions.recovery import SECONDS_FOR_A_SEND
from moorage.sessions.sending import confirm_sent
from moorage.sessions.store.sessions import SessionStore
from moorage.sessions.vendors import vendor_named

# A real answer can be one of these, so they only have to stand for longer.
_LOOKS_UNFINISHED = re.compile(
    r"(.|(pro |deep |stopped )?thinking|answer now|finalizing answer|reasoning|(reading documents?|analyzing files?)"
    r"|searching( the web)?|browsing|instant|pro|configure|working|planning|researching|thought for [\dhms ]+)[.…]*",
    re.IGNORECASE,
)
_SECONDS_TO_SETTLE_IN_DOUBT = 6
# A gap this long between two looks means that the machine slept, which breaks the page's stream.
_SECONDS_ASLEEP = 60
_SECONDS_STALLED = 600
_SECONDS_FOR_HISTORY = 5
_SECONDS_BETWEEN_REPORTS = 10


class Answer(NamedTuple):
    captured: Captured
    id: str | None
    stable_seconds: float
    # The page says that the user stopped it.
    stopped: bool


class Follower:
    def __init__(self, page: Page, store: SessionStore, session: Session, tell: Callable[[str], None]) -> None:
        self.session = session
        self._page = page
        self._store = store
        self._tell = tell
        self._vendor = vendor_named(session.vendor)
        self._reloaded = self._slept = False
        # Kept in the record, since a stall can outlast many short polls.
        self._length = session.answer_length
        self._grew_at = session.answer_grew_at or time.time()
        self._state: object = None
        self._text = ""
        self._changed_at = self._looked_at = self._reported_at = self._began_at = time.time()

    def save_progress(self, session: Session) -> None:
        session.answer_length, session.answer_grew_at = self._length, self._grew_at

    def follow(self, until: float, cancel: threading.Event, meanwhile: Callable[[], None]) -> Answer | None:
        """None at `until`, or as soon as another process has finished the session. `meanwhile` runs between looks."""
        self._looked_at = time.time()
        while not self.session.is_finished:
            view = self._page.look(anchor_of(self.session), min(10, max(0.5, until - time.time())))
            slept = time.time() - self._looked_at > _SECONDS_ASLEEP
            self._slept |= slept
            self._looked_at = time.time()
            with suppress(NoResponseError):
                if view and (answer := self._consider(view)):
                    return answer
            # An answer that is only waiting out its settling time is worth the moment that this takes.
            settling = (
                view is not None and self._has_ended(view) and time.time() < until + 2 * self._vendor.settle_seconds
            )
            if slept:
                until = max(until, time.time() + _SECONDS_ASLEEP)
            if time.time() >= until and not settling:
                break
            self._report()
            meanwhile()
            if cancel.wait(self._seconds_to_next_look()):
                raise SessionError("session.cancelled", "The wait was cancelled. The session can be polled again.")
        return None

    def _seconds_to_next_look(self) -> float:
        """An answer that has just changed may be about to end, and one that has ended is due when it has settled."""
        until_settled = self._changed_at + self._vendor.settle_seconds - time.time()
        return min(TICK_SECONDS / 2, until_settled) if until_settled > 0 else TICK_SECONDS

    def _consider(self, view: PageView) -> Answer | None:
        self._keep_session_current(view)
        answer = view.answer
        self._text = answer.text.strip() if answer else ""
        if len(self._text) != self._length:
            self._length, self._grew_at = len(self._text), time.time()
        # Any change starts the clock again, a rewrite of the same length included.
        state = (answer, view.has_stop_button)
        if state != self._state:
            self._state, self._changed_at = state, time.time()
        still = time.time() - self._changed_at
        may_reload = not self._reloaded and self.session.conversation_id is not None
        broken = view.obstacle == "fault"
        # A stream that broke during sleep can leave an end marker under a cut-off text.
        if answer and self._has_ended(view) and not broken and not (self._slept and may_reload):
            in_doubt = _LOOKS_UNFINISHED.fullmatch(self._text)
            if still < (_SECONDS_TO_SETTLE_IN_DOUBT if in_doubt else self._vendor.settle_seconds):
                return None
            captured = capture(self._page, anchor_of(self.session))
            after = self._page.look(anchor_of(self.session))
            unchanged = after and after.answer == answer
            return Answer(captured, answer.id, still, answer.stopped) if unchanged else None
        if not view.has_stop_button:
            self._page.raise_if_blocked(view)
        stalled = time.time() - self._grew_at > _SECONDS_STALLED
        if (broken or self._slept or stalled) and may_reload:
            self._tell("the page's stream seems broken; reloading its tab once")
            self._reloaded = True
            self._changed_at = self._grew_at = time.time()
            self._page.call("Page.reload")
        elif broken and still > _SECONDS_TO_SETTLE_IN_DOUBT:
            message = f"{self._page.site_title} reports that the answer failed. Retry it in the tab, then resume."
            raise SessionError("provider.answer-failed", message)
        return None

    def _has_ended(self, view: PageView) -> bool:
        if not (view.answer and self._vendor.shows_end(view)):
            return False
        answer, text = view.answer, view.answer.text.strip()
        has_content = bool(text or answer.has_media or answer.stopped)
        return has_content and not answer.busy and not self._vendor.is_holding_text(text, self.session.model)

    def _keep_session_current(self, view: PageView) -> None:
        wanted, showing = self.session.conversation_id, self._vendor.site.conversation_id(view.url)
        if wanted and showing != wanted and view.obstacle is None:
            message = "The tab has left this session's conversation. Resume with --navigate to open it in a new tab."
            raise SessionError("cdp.target-mismatch", message, url=view.url)
        if self.session.is_unconfirmed:
            self._await_confirmation(view)
        elif view.prompt and showing and not wanted:
            with self._store.editing(self.session.id) as self.session:
                self.session.conversation_url = view.url

    def _await_confirmation(self, view: PageView) -> None:
        """The sender was killed just before or after its click, or is still running in another process."""
        session = self.session = self._store.get(self.session.id)
        if not session.is_unconfirmed:
            return
        sender_is_gone = session.status == "failed" or time.time() - (session.updated_at or 0) > SECONDS_FOR_A_SEND
        if view.prompt:
            self.session = confirm_sent(self._store, session, view)
        elif sender_is_gone and time.time() - self._began_at > _SECONDS_FOR_HISTORY:
            title = self._page.site_title
            message = f"{title} does not show this session's prompt. Look at the tab before you send it again."
            self._store.fail(session.id, "provider.commit-not-verified", message)
            raise SessionError("provider.commit-not-verified", message)

    def _report(self) -> None:
        if time.time() - self._reported_at < _SECONDS_BETWEEN_REPORTS:
            return
        self._reported_at = time.time()
        self._tell(
            f"waiting for {self._page.site_title}: {time.time() - self._began_at:.0f} s, {len(self._text):,} characters"
        )
        self.session = self._store.get(self.session.id)
