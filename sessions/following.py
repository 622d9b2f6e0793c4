"""Watches one turn until the site itself marks it as ended. Silence is never taken for the end."""

import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from moorage.core.times import iso_time, parse_time
from moorage.sessions.browser.answer_text import Captured, capture
from moorage.sessions.browser.cdp import Json, NoAnswerError
from moorage.sessions.browser.page import TICK_SECONDS, Page
from moorage.sessions.errors import SessionError
from moorage.sessions.recovery import SECONDS_FOR_A_SEND, anchor_of, conversation_id_of
from moorage.sessions.sending import note_commit
from moorage.sessions.store.reading import Record
from moorage.sessions.store.writing import Ledger, is_finished, is_ours, summary_of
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
    turn_id: str | None
    stable_seconds: float
    # The page says that the user stopped it.
    stopped: bool


class Follower:
    def __init__(self, page: Page, ledger: Ledger, record: Record, tell: Callable[[str], None]) -> None:
        self.record = record
        self._page = page
        self._ledger = ledger
        self._tell = tell
        self._vendor = vendor_named(record.get("vendor"))
        self._reloaded = self._slept = False
        # Kept in the record, since a stall can outlast many short polls.
        self._length = record.get("lastResponseCharCount")
        self._grew_at = parse_time(record.get("lastGrewAt")) or time.time()
        self._state: object = None
        self._text = ""
        self._changed_at = self._looked_at = self._reported_at = self._began_at = time.time()

    def progress(self) -> Record:
        return {"lastResponseCharCount": self._length, "lastGrewAt": iso_time(self._grew_at)}

    def follow(self, until: float, cancel: threading.Event, meanwhile: Callable[[], None]) -> Answer | None:
        """None at `until`, or as soon as another process has finished the session. `meanwhile` runs between looks."""
        self._looked_at = time.time()
        while not is_finished(self.record):
            view = self._page.look(anchor_of(self.record), min(10, max(0.5, until - time.time())))
            slept = time.time() - self._looked_at > _SECONDS_ASLEEP
            self._slept |= slept
            self._looked_at = time.time()
            with suppress(NoAnswerError):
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
                raise SessionError("session.cancelled", "The wait was called off. The session goes on; poll it again.")
        return None

    def _seconds_to_next_look(self) -> float:
        """An answer that has just changed may be about to end, and one that has ended is due when it has settled."""
        until_settled = self._changed_at + self._vendor.settle_seconds - time.time()
        return min(TICK_SECONDS / 2, until_settled) if until_settled > 0 else TICK_SECONDS

    def _consider(self, view: Json) -> Answer | None:
        self._keep_record_current(view)
        answer = view.get("answer")
        self._text = answer["text"].strip() if answer else ""
        if len(self._text) != self._length:
            self._length, self._grew_at = len(self._text), time.time()
        # Any change starts the clock again, a rewrite of the same length included.
        state = (answer, view["streaming"])
        if state != self._state:
            self._state, self._changed_at = state, time.time()
        still = time.time() - self._changed_at
        may_reload = not self._reloaded and conversation_id_of(self.record) is not None
        broken = view["obstacle"] == "fault"
        # A stream that broke during sleep can leave an end marker under a cut-off text.
        if answer and self._has_ended(view) and not broken and not (self._slept and may_reload):
            in_doubt = _LOOKS_UNFINISHED.fullmatch(self._text)
            if still < (_SECONDS_TO_SETTLE_IN_DOUBT if in_doubt else self._vendor.settle_seconds):
                return None
            captured = capture(self._page, anchor_of(self.record))
            after = self._page.look(anchor_of(self.record))
            unchanged = after and after.get("answer") == answer
            return Answer(captured, answer["id"], still, answer["stopped"]) if unchanged else None
        if not view["streaming"]:
            self._page.refuse_if_blocked(view)
        stalled = time.time() - self._grew_at > _SECONDS_STALLED
        if (broken or self._slept or stalled) and may_reload:
            self._tell("the page's stream seems broken; reloading its tab once")
            self._reloaded = True
            self._changed_at = self._grew_at = time.time()
            self._page.call("Page.reload")
        elif broken and still > _SECONDS_TO_SETTLE_IN_DOUBT:
            message = (
                f"{self._vendor.title} reports that the answer failed. Retry it in the tab, then resume this session."
            )
            raise SessionError("provider.answer-failed", message)
        return None

    def _has_ended(self, view: Json) -> bool:
        if not self._vendor.shows_end(view):
            return False
        answer, text = view["answer"], view["answer"]["text"].strip()
        has_content = bool(text or answer["hasMedia"] or answer["stopped"])
        model = summary_of(self.record).get("model")
        return has_content and not answer["busy"] and not self._vendor.is_holding_text(text, model)

    def _keep_record_current(self, view: Json) -> None:
        record, wanted = self.record, conversation_id_of(self.record)
        showing = self._vendor.conversation_id(view["url"])
        if wanted and showing != wanted and view["obstacle"] is None:
            message = "The tab has left this session's conversation. Resume with --navigate to open it in a new one."
            raise SessionError("cdp.target-mismatch", message, url=view["url"])
        if is_ours(record) and not record.get("userTurnId"):
            self._await_commit(view)
        elif view["user"] and showing and not wanted:
            self.record = self._ledger.update(record["sessionId"], conversationUrl=view["url"])

    def _await_commit(self, view: Json) -> None:
        """The sender was killed around its click, or is still at work in another process."""
        record = self.record = self._ledger.get(self.record["sessionId"])
        idle = time.time() - (parse_time(record.get("updatedAt")) or 0)
        if view["user"] and not record.get("userTurnId"):
            self.record = note_commit(self._ledger, record, view)
        elif (
            not record.get("userTurnId")
            and (record["status"] == "failed" or idle > SECONDS_FOR_A_SEND)
            and time.time() - self._began_at > _SECONDS_FOR_HISTORY
        ):
            message = (
                f"{self._vendor.title} does not show this session's prompt. Look at the tab before you send it again."
            )
            self._ledger.fail(record["sessionId"], "provider.commit-not-verified", message)
            raise SessionError("provider.commit-not-verified", message)

    def _report(self) -> None:
        if time.time() - self._reported_at < _SECONDS_BETWEEN_REPORTS:
            return
        self._reported_at = time.time()
        self._tell(
            f"waiting for {self._vendor.title}: {time.time() - self._began_at:.0f} s, {len(self._text):,} characters"
        )
        self.record = self._ledger.get(self.record["sessionId"])
