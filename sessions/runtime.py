"""The commands that need a browser. Each returns the result that `--json` prints."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from moorage.core.errors import MoorageError
from moorage.sessions import agbrowse, health, sending
from moorage.sessions.agbrowse import Reattachment, Result
from moorage.sessions.browser.answer_text import load_converter, markdown_of
from moorage.sessions.browser.cdp import Browser, NoResponseError
from moorage.sessions.browser.page import Page, wait_for
from moorage.sessions.browser.view import PageView, anchor_of
from moorage.sessions.choosing import choose_session
from moorage.sessions.errors import SessionError
from moorage.sessions.following import Answer, Follower
from moorage.sessions.record import Failure, Session
from moorage.sessions.recovery import find_tab
from moorage.sessions.request import Request
from moorage.sessions.store import pruning
from moorage.sessions.store.sessions import SessionStore
from moorage.sessions.vendors import vendor_named

_SECONDS_TO_STOP = 10
_TIMED_OUT = Failure("provider.poll-timeout", "The answer had not ended when the time ran out.")


class Runtime:
    def __init__(
        self,
        store: SessionStore,
        archive: pruning.Archiver,
        tell: Callable[[str], None],
        cancel: threading.Event,
        load_archiver: Callable[[], object] = lambda: None,
    ) -> None:
        self.browser = Browser()
        self.store = store
        self._archive = archive
        self._tell = tell
        self._cancel = cancel
        self._load_archiver = load_archiver

    def status(self, vendor: str) -> health.SiteStatus:
        return health.check_site(self.browser, vendor_named(vendor))

    def choose(self, vendor: str) -> tuple["Runtime", Session, list[str]]:
        """The session that a command without an id means, the runtime to use for it, and the other candidates."""
        session, store, candidates = choose_session(self.browser, self.store, vendor_named(vendor))
        if store is self.store:
            return self, session, candidates
        # A baseline has neither a session id nor a prompt, so its turn is not archived.
        return Runtime(store, lambda _: None, self._tell, self._cancel), session, candidates

    def send(self, request: Request) -> Result:
        try:
            pruning.sweep(self.store, self._archive)
        except MoorageError as error:
            self._tell(f"old sessions were not removed: {error.message}")
        session = sending.send(self.browser, self.store, request, self._tell)
        if session.is_unconfirmed:
            message = (
                f"That request was interrupted in session {session.id}, and may have been sent. "
                "Resume the session, or use a new --request-id."
            )
            raise SessionError("provider.commit-not-verified", message, sessionId=session.id)
        if request.work:
            with self.store.editing(session.id) as session:
                session.task_id, session.task_url = session.conversation_id, session.conversation_url
        return agbrowse.sent_result(session)

    def poll_after(self, sent: Result, until: float | None, *, navigate: bool) -> Result:
        """Wait for the answer to a send, and pass on those of its warnings that still apply."""
        result = self.poll(self.store.get(sent["sessionId"] or ""), until, navigate=navigate)
        result["warnings"] += [warning for warning in sent["warnings"] if warning != agbrowse.URL_NOT_SEEN_YET]
        return result

    def poll(self, session: Session, until: float | None, *, navigate: bool, marks_timeout: bool = True) -> Result:
        if session.is_finished:
            return self._answer_result(session, archives=session.is_ours)
        until = until or default_deadline(session)
        with self._page(session, navigate=navigate) as (page, session):
            if not session.is_unconfirmed:
                with self.store.editing(session.id) as session:
                    session.status = "polling"
                    session.deadline = max(until, session.deadline or 0)
            follower = Follower(page, self.store, session, self._tell)
            answer = follower.follow(until, self._cancel, self._prepare_to_finish)
        if answer:
            return self._answer_result(self._store_answer(follower.session, answer))
        with self.store.editing(session.id) as session:
            follower.save_progress(session)
            if marks_timeout:
                session.status, session.last_error = "timeout", _TIMED_OUT
        if session.is_finished:
            return self._answer_result(session)
        if marks_timeout:
            return agbrowse.timeout_result(session, _TIMED_OUT.message)
        return agbrowse.result_of(session, "polling")

    def stop(self, session: Session, *, navigate: bool) -> Result:
        if session.is_finished:
            return self._answer_result(session) | {"ok": True, "interrupt": False}
        with self._page(session, navigate=navigate) as (page, session):
            anchor = anchor_of(session)
            view = wait_for(lambda: seen if (seen := page.look(anchor)) and seen.prompt else None, _SECONDS_TO_STOP)
            if not (view and vendor_named(session.vendor).shows_end(view)):
                session = self._press_stop(page, session, view)
                return self._answer_result(session) | {"ok": True, "interrupt": True, "targetId": page.target_id}
        return self.poll(session, time.time() + _SECONDS_TO_STOP, navigate=navigate) | {"interrupt": False}

    def check_reachable(self, session: Session, *, navigate: bool) -> Session:
        """Raise unless the session's answer can be reached now."""
        if session.is_finished:
            return session
        with self._page(session, navigate=navigate) as (page, session):
            if (view := page.look(anchor_of(session))) and not (view.answer and view.answer.has_end_marker):
                page.raise_if_blocked(view)
        return session

    def reattach(self, session: Session, *, navigate: bool) -> Reattachment:
        result: Reattachment = {
            "ok": False,
            "status": "reattach-mismatch",
            "sessionId": session.id,
            "targetId": session.target_id,
            "conversationUrl": session.safe_url or session.conversation_url,
            "url": None,
            "warnings": [],
        }
        try:
            _, tab, strategy = find_tab(self.browser, self.store, session, navigate=navigate)
        except SessionError as error:
            if error.code != "cdp.target-mismatch":
                raise
            if "opened" in error.evidence:
                result |= {"status": "reattach-failed", "opened": False}
            if "reason" in error.evidence:
                result["reason"] = str(error.evidence["reason"])
            return result | {"warnings": [error.message]}
        self.browser.show_tab(tab.id)
        result |= {"ok": True, "status": "reattached", "targetId": tab.id, "url": tab.url}
        return result | {"recovered": strategy != "existing-tab", "strategy": strategy}

    @contextmanager
    def _page(self, session: Session, *, navigate: bool) -> Iterator[tuple[Page, Session]]:
        session, tab, _ = find_tab(self.browser, self.store, session, navigate=navigate)
        try:
            with vendor_named(session.vendor).page(self.browser, tab.id) as page:
                yield page, session
        except NoResponseError as error:
            raise SessionError("cdp.unreachable", f"The tab stopped responding ({error}). Try again.") from error

    def _prepare_to_finish(self) -> None:
        """These modules take a third of a second to load, which is better spent while the site is still writing."""
        load_converter()
        self._load_archiver()

    def _press_stop(self, page: Page, session: Session, view: PageView | None) -> Session:
        anchor, vendor, was_requested = anchor_of(session), vendor_named(session.vendor), session.stop_requested
        # A stopped answer looks finished. No poll may take it for complete, even if the site is slow to stop.
        with self.store.editing(session.id) as session:
            session.stop_requested = True
        # The button can be missing for a moment between the phases of an answer.
        may_press = view and wait_for(lambda: (seen := page.look(anchor)) and seen.has_own_stop_button, 2)
        if not (may_press and (page.click("stop") or page.click("stopByText", "^stop$"))):
            with self.store.editing(session.id) as session:
                session.stop_requested = was_requested
            raise _not_stopped(page, "shows no stop button for this answer")

        def stopped() -> PageView | None:
            seen = page.look(anchor)
            return seen if seen and (not seen.has_stop_button or vendor.shows_end(seen)) else None

        if (after := wait_for(stopped, _SECONDS_TO_STOP)) is None:
            raise _not_stopped(page, "has not stopped yet")
        partial_answer = markdown_of(page.do("answerHtml", anchor))
        with self.store.editing(session.id) as session:
            session.status, session.answer, session.completed_at = "aborted", partial_answer, time.time()
            session.answer_id = after.answer.id if after.answer else None
        return session

    def _store_answer(self, session: Session, answer: Answer) -> Session:
        with self.store.editing(session.id) as session:
            session.status = "aborted" if answer.stopped or session.stop_requested else "complete"
            session.answer = answer.captured.markdown
            session.last_error = None
            session.completed_at = time.time()
            session.streaming_state = "idle"
            session.answer_length = len(answer.captured.markdown)
            session.answer_id = answer.id
            session.captured_by = "copy-button" if answer.captured.by_copy_button else "dom-fallback"
            session.stable_milliseconds = round(answer.stable_seconds * 1000)
        return session

    def _answer_result(self, session: Session, *, archives: bool = True) -> Result:
        result = agbrowse.answer_result(session)
        if archives and not session.in_archive:
            try:
                self._archive(session)
                with self.store.editing(session.id) as session:
                    session.in_archive = True
            except MoorageError as error:
                result["warnings"].append(f"The answer is not archived yet. Poll again to retry. {error.message}")
        return result


def default_deadline(session: Session) -> float:
    """The stored deadline, or a new one if that has passed."""
    if session.deadline and session.deadline > time.time():
        return session.deadline
    return time.time() + vendor_named(session.vendor).default_seconds


def _not_stopped(page: Page, what: str) -> SessionError:
    message = f"{page.site_title} {what}. Look at the tab, or poll again."
    return SessionError("provider.stop-not-verified", message, selectorsTried=page.selectors["stop"])
