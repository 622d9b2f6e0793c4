"""Waits for one answer: observes the page and the backend, and carries out what ending.py decides."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from moorage.core.errors import MoorageError
from moorage.sessions import ending
from moorage.sessions.archiving import Answer, Archive, ChatRecord
from moorage.sessions.browser.answer_text import capture, load_converter
from moorage.sessions.browser.cdp import NoResponseError
from moorage.sessions.browser.page import Page
from moorage.sessions.browser.view import PageView, anchor_of
from moorage.sessions.composing import Receipt
from moorage.sessions.errors import SessionError
from moorage.sessions.record import ReadOutcome, Session
from moorage.sessions.recovery import SECONDS_FOR_A_SEND
from moorage.sessions.sending import confirm_sent
from moorage.sessions.store.sessions import SessionStore
from moorage.sessions.vendors import vendor_named
from moorage.sessions.vendors.chatgpt_backend import SECONDS_FOR_RECORD, Backend
from moorage.sessions.vendors.chatgpt_record import find_turn

_TICK_SECONDS = 0.2
_SECONDS_BETWEEN_REPORTS = 10
_SECONDS_OVERTIME = 5
# The backend is asked for the chat's status at once when the page changes state, and less often as that recedes.
_MIN_SECONDS_BETWEEN_STATUSES, _MAX_SECONDS_BETWEEN_STATUSES = 0.4, 5
_MAX_SECONDS_BETWEEN_RESEARCH_STATUSES = 30


class Unknown(NamedTuple):
    """Neither the page nor the backend shows what became of the prompt."""

    message: str


def grant_read(store: SessionStore, session: Session) -> Session:
    """The user has asked to resume the session. If its last wait was given up, it may read once more."""
    if session.may_read_again:
        with store.editing(session.id) as session:
            session.reads, session.read_at = min(session.reads, ending.MAX_READS - 1), None
            session.may_read_again = False
    return session


class Follower:
    def __init__(
        self,
        page: Page,
        store: SessionStore,
        session: Session,
        load_archive: Callable[[], Archive],
        tell: Callable[[str], None],
    ) -> None:
        self.session = session
        self._page = page
        self._store = store
        self._load_archive = load_archive
        self._tell = tell
        self._vendor = vendor = vendor_named(session.vendor)
        self.rules = ending.Rules(
            vendor.settle_seconds,
            vendor.trusts_stop_button,
            lambda text: vendor.is_holding_text(text, session.model),
            awaits_report=session.research_mode == "deep",
        )
        # Another program's session has neither the prompt nor its id, so its turn cannot be found in the record.
        self._backend = Backend(page) if vendor.has_backend and session.is_ours else None
        now = self._began_at = self._reported_at = time.time()
        # These are stored in the session, because a stall and the read limit can both outlast many short polls.
        self._state = replace(
            ending.begin(now, now),
            length=session.answer_length,
            grew_at=session.answer_grew_at or now,
            reads=session.reads,
            read_at=session.read_at,
            reads_blocked_until=session.reads_blocked_until or 0,
        )
        self._early_answer: Answer | None = None
        self._read_problem = ""
        self._streaming: bool | None = None
        self._page_phase: object = None
        self._phase_began_at = self._asked_status_at = 0.0

    def save_progress(self, session: Session) -> None:
        """Copy what a later poll needs into a session that is being edited."""
        session.answer_length, session.answer_grew_at = self._state.length, self._state.grew_at
        if self._backend:
            session.read_at = self._state.read_at
            session.site_account = self._backend.account or session.site_account

    def follow(self, until: float, cancel: threading.Event) -> Answer | Unknown | None:
        """Returns None at `until`, or as soon as another process has finished the session."""
        if self._early_answer:
            return self._early_answer
        self._state = replace(self._state, deadline=until, observed_at=time.time())
        while not self.session.is_finished:
            seen = self._observe()
            self._state, decision = ending.decide(self._state, seen, self.rules)
            if decision == "timeout":
                break
            with suppress(NoResponseError):
                if seen.view and (outcome := self._carry_out(decision, seen.view)):
                    return outcome
            # The step could not be carried out, and must not be retried for ever.
            if (
                decision in ("unknown", "take-page", "read-record")
                and seen.now > self._state.deadline + _SECONDS_OVERTIME
            ):
                break
            self._report()
            self._load_modules()
            has_just_changed = time.time() - self._state.changed_at < self.rules.settle_seconds
            if cancel.wait(_TICK_SECONDS / 2 if has_just_changed else _TICK_SECONDS):
                raise SessionError("session.cancelled", "The wait was cancelled. The session can be polled again.")
        return None

    def is_latest_turn(self, view: PageView) -> bool:
        """Whether the session's answer is the one being written. If the page does not show that, it costs a read."""
        if view.prompt:
            return view.prompt.is_last
        self._early_answer = self._read_record(view) if self._state.reads < ending.MAX_READS else None
        return self._state.last_read == "unfinished"

    def _observe(self) -> ending.Observation:
        seconds = min(10, max(0.5, self._state.deadline - time.time()))
        if (view := self._page.look(anchor_of(self.session), seconds)) is None:
            return ending.Observation(time.time(), None)
        self._keep_session_current(view)
        conversation_id = self._conversation_to_read(view)
        streaming = self._is_streaming(conversation_id, view) if conversation_id else None
        can_reload = self.session.conversation_id is not None and not self.session.tab_url_is_pending
        return ending.Observation(time.time(), view, streaming, conversation_id is not None, can_reload)

    def _conversation_to_read(self, view: PageView) -> str | None:
        """If none is stored, it is the one in the tab. The record then shows whether that has the prompt."""
        if self._backend is None or self._sender_is_running():
            return None
        return self.session.conversation_id or self._vendor.site.conversation_id(view.url)

    def _is_streaming(self, conversation_id: str, view: PageView) -> bool | None:
        now, phase = time.time(), (view.has_stop_button, ending.page_shows_end(view, self.rules))
        if phase != self._page_phase:
            self._page_phase, self._phase_began_at, self._asked_status_at = phase, now, 0
        interval = (now - self._phase_began_at) / 4
        longest = _MAX_SECONDS_BETWEEN_RESEARCH_STATUSES if self.rules.awaits_report else _MAX_SECONDS_BETWEEN_STATUSES
        interval = min(max(interval, _MIN_SECONDS_BETWEEN_STATUSES), longest)
        if self._backend and now - self._asked_status_at >= interval:
            self._streaming, self._asked_status_at = self._backend.is_streaming(conversation_id), now
            if self.rules.awaits_report and not self._streaming and self._backend.is_researching(conversation_id):
                self._streaming = True
        return self._streaming

    def _carry_out(self, decision: ending.Decision, view: PageView) -> Answer | Unknown | None:
        match decision:
            case "read-record":
                return self._read_record(view)
            case "take-page":
                return self._take_from_page(view)
            case "reload":
                self._tell("the page seems to have lost its connection, so its tab is being reloaded")
                self._page.call("Page.reload")
            case "blocked":
                self._page.raise_if_blocked(view)
            case "failed":
                self._allow_one_more_read()
                message = f"{self._page.site_title} did not finish the answer. Retry it in the tab, then resume."
                raise SessionError("provider.answer-failed", message, sessionId=self.session.id)
            case "unknown" if not self._sender_is_running():
                self._allow_one_more_read()
                return Unknown(self._why_unknown(view))
        return None

    def _read_record(self, view: PageView) -> Answer | None:
        conversation_id = self._conversation_to_read(view)
        if not (self._backend and conversation_id and self._claim_read()):
            return None
        response = self._backend.read_record(conversation_id)
        if response.status != 200:
            self._read_problem = f"HTTP status {response.status}" if response.status else "no response"
            self._tell(f"the chat's record cannot be read ({self._read_problem}); only the page can give the answer")
            wait = response.seconds_to_wait
            self._note_read("refused" if wait else "unavailable", wait or 0)
            return None

        turn = find_turn(response.body, self.session)
        if turn.progress == "absent" and self.session.site_prompt_id and not (self.session.safe_url or view.prompt):
            message = "The tab shows another chat, and no URL is stored for this session. Look in ChatGPT's history."
            raise SessionError("cdp.target-mismatch", message, url=view.url)
        if turn.prompt_id and (self.session.prompt_id != turn.prompt_id or not self.session.conversation_id):
            receipt = Receipt(view, turn.prompt_id, conversation_id)
            self.session = confirm_sent(self._store, self._vendor, self.session, receipt)
        outcome: ReadOutcome = "unclear"
        if turn.progress == "complete" or turn.progress == "incomplete":
            with suppress(MoorageError):
                return self._load_archive().read_answer(ChatRecord(response.body.encode(), turn))
        else:
            outcome = turn.progress
        # ChatGPT can also start a research that moorage did not ask for.
        if outcome == "researching" and not self.rules.awaits_report:
            self.rules = replace(self.rules, awaits_report=True)
            with self._store.editing(self.session.id) as self.session:
                self.session.research_mode = "deep"
        problems = {"absent": "it does not have the prompt", "unclear": "it has an unknown form"}
        self._read_problem = problems.get(outcome, "")
        self._note_read(outcome)
        return None

    def _note_read(self, outcome: ReadOutcome, seconds_to_wait: float = 0) -> None:
        self._state = ending.after_read(self._state, time.time(), outcome, seconds_to_wait)
        with self._store.editing(self.session.id) as self.session:
            self.session.last_read, self.session.reads_blocked_until = outcome, self._state.reads_blocked_until

    def _claim_read(self) -> bool:
        """Count a read in the store first, so that all the processes that follow one turn share its three reads."""
        with self._store.editing(self.session.id) as self.session:
            session = self.session
            if session.is_finished:
                return False
            if session.reads != self._state.reads:
                self._take_over_reads(session)
                return False
            session.reads, session.read_at, session.last_read = session.reads + 1, time.time(), None
        return True

    def _take_over_reads(self, session: Session) -> None:
        """Another process has read the record. Without its finding, the page could pass off an answer that died."""
        is_under_way = session.last_read is None and time.time() - (session.read_at or 0) < SECONDS_FOR_RECORD
        is_outdated = self._state.worked_at > (session.read_at or 0)
        if not is_under_way:
            self._state = replace(
                self._state,
                reads=session.reads,
                read_at=None if is_outdated else session.read_at,
                reads_blocked_until=session.reads_blocked_until or 0,
                last_read=None if is_outdated else session.last_read,
            )

    def _allow_one_more_read(self) -> None:
        """The user will resume the session after retrying the answer or waiting, and that must not be in vain.

        Only that command gets the read, from `grant_read`. A process that is already following the turn does not.
        """
        if self._backend:
            with self._store.editing(self.session.id) as self.session:
                self.session.may_read_again = True

    def _take_from_page(self, view: PageView) -> Answer | None:
        anchor = anchor_of(self.session)
        captured = capture(self._page, anchor)
        after = self._page.look(anchor)
        if after is None or after.answer != view.answer:
            return None
        # Some sites replace a prompt's temporary id, and the archive needs the final one.
        if view.prompt and view.prompt.id and not self._vendor.has_stable_ids and self.session.is_ours:
            with self._store.editing(self.session.id) as self.session:
                self.session.prompt_id = view.prompt.id
        return Answer(
            markdown=captured.markdown,
            id=view.answer.id if view.answer else None,
            captured_by="copy-button" if captured.by_copy_button else "dom-fallback",
            is_complete=not (view.answer and view.answer.stopped),
            stable_seconds=time.time() - self._state.changed_at,
        )

    def _why_unknown(self, view: PageView) -> str:
        title = self._page.site_title
        if self.rules.awaits_report:
            why = f"cannot be read ({self._read_problem})" if self._read_problem else "does not have it yet"
            return f"Only the chat's record can give the report of a deep research, and it {why}. Resume later."
        if view.prompt:
            page = f"{title} seems to have changed its site: the page shows neither work on the answer nor its end"
        elif view.turns:
            page = f"{title}'s page does not show this session's prompt"
        else:
            page = f"{title} seems to have changed its site: moorage finds no messages in the page"
        record = f", and the chat's record is of no use ({self._read_problem})" if self._read_problem else ""
        sent = "The prompt may have been sent" if self.session.is_unconfirmed else "The prompt was sent"
        return (
            f"{page}{record}. {sent}, so do not send it again. Look at the tab, run `moorage doctor`, or resume later."
        )

    def _keep_session_current(self, view: PageView) -> None:
        wanted, showing = self.session.conversation_id, self._vendor.site.conversation_id(view.url)
        is_pending = self.session.tab_url_is_pending
        if wanted and showing != wanted and view.obstacle is None and not (is_pending and showing is None):
            message = "The tab has left this session's conversation. Resume with --navigate to open it in a new tab."
            raise SessionError("cdp.target-mismatch", message, url=view.url)
        if self.session.is_unconfirmed:
            self._check_unconfirmed(view)
        elif showing and (showing == wanted if is_pending else view.prompt and not wanted):
            with self._store.editing(self.session.id) as self.session:
                self.session.conversation_url = view.url
                self.session.tab_url_is_pending = False

    def _check_unconfirmed(self, view: PageView) -> None:
        """The sender could not confirm the send, was killed near its click, or is still running in another process."""
        session = self.session = self._store.get(self.session.id)
        if not session.is_unconfirmed:
            return
        if view.prompt:
            self.session = confirm_sent(self._store, self._vendor, session, Receipt(view))
        elif session.status == "failed" or (session.turns_before is None and not self._sender_is_running()):
            message = f"{self._page.site_title} did not get this session's prompt. Send it again."
            if session.status != "failed":
                self._store.fail(session.id, "provider.commit-not-verified", message)
            raise SessionError("provider.commit-not-verified", message)

    def _sender_is_running(self) -> bool:
        session = self.session
        is_recent = time.time() - (session.clicked_at or session.updated_at or 0) < SECONDS_FOR_A_SEND
        return session.is_unconfirmed and session.status in ("sent", "timeout") and is_recent

    def _load_modules(self) -> None:
        """These take a third of a second to load, which is better spent while the site is still writing."""
        self._load_archive()
        if self._backend is None:
            load_converter()

    def _report(self) -> None:
        if time.time() - self._reported_at < _SECONDS_BETWEEN_REPORTS:
            return
        self._reported_at = time.time()
        waited, length = time.time() - self._began_at, self._state.length or 0
        self._tell(f"waiting for {self._page.site_title}: {waited:.0f} s, {length:,} characters")
        self.session = self._store.get(self.session.id)
