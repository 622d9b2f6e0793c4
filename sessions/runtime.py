"""The commands that need a browser. Each returns the result that `--json` prints."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from moorage.core.errors import MoorageError
from moorage.core.home import Home
from moorage.sessions import agbrowse, ending, health, images, sending
from moorage.sessions.agbrowse import Reattachment, Result
from moorage.sessions.archiving import Answer, Archive, ChatRecord
from moorage.sessions.browser.cdp import Browser, NoResponseError
from moorage.sessions.browser.page import Page, wait_for
from moorage.sessions.browser.view import PageView, anchor_of
from moorage.sessions.choosing import choose_session
from moorage.sessions.errors import SessionError
from moorage.sessions.following import Follower, Unknown, grant_read
from moorage.sessions.record import Failure, Session
from moorage.sessions.recovery import find_tab
from moorage.sessions.request import Request
from moorage.sessions.store import pruning
from moorage.sessions.store.sessions import SessionStore
from moorage.sessions.vendors import vendor_named
from moorage.sessions.vendors.chatgpt_backend import Backend
from moorage.sessions.vendors.chatgpt_record import RecordedTurn, last_prompt

_SECONDS_FOR_STOP_BUTTON, _SECONDS_TO_STOP = 10, 10
_TIMED_OUT = Failure(
    "provider.poll-timeout",
    "The time ran out before the answer was seen to end. If the tab shows it finished, run `moorage doctor`.",
)


class Runtime:
    def __init__(
        self,
        home: Home,
        store: SessionStore,
        load_archive: Callable[[], Archive],
        tell: Callable[[str], None],
        cancel: threading.Event,
    ) -> None:
        """`load_archive` is called only when the archive is needed, because its modules are slow to load."""
        self.browser = Browser(home.selectors)
        self.store = store
        self._home = home
        self._load_archive = load_archive
        self._tell = tell
        self._cancel = cancel

    def status(self, vendor: str) -> health.SiteStatus:
        return health.check_site(self.browser, vendor_named(vendor))

    def choose(self, vendor: str) -> tuple["Runtime", Session, list[str]]:
        """The session that a command without an id means, the runtime to use for it, and the other candidates."""
        session, store, candidates = choose_session(self.browser, self.store, vendor_named(vendor))
        if store is self.store:
            return self, session, candidates
        return Runtime(self._home, store, self._load_archive, self._tell, self._cancel), session, candidates

    def send(self, request: Request) -> Result:
        try:
            pruning.sweep(self.store, lambda old: self._load_archive().add(old))
        except MoorageError as error:
            self._tell(f"old sessions were not removed: {error.message}")
        session = sending.send(self.browser, self.store, request, self._tell)
        if session.is_unconfirmed:
            message = (
                f"That request was interrupted in session {session.id}, and may have been sent. "
                "Resume the session, or use a new --request-id."
            )
            if session.status != "unknown" or session.last_error is None:
                interrupted = SessionError("provider.commit-not-verified", message, sessionId=session.id)
                interrupted.may_have_sent = True
                raise interrupted
            return agbrowse.resumable_result(session, "unknown", session.last_error.message)
        if request.work:
            with self.store.editing(session.id) as session:
                session.task_id, session.task_url = session.conversation_id, session.conversation_url
        return agbrowse.sent_result(session)

    def poll_after(self, sent: Result, until: float | None, *, navigate: bool) -> Result:
        """Wait for the answer to a send, and pass on those of its warnings that still apply."""
        session_id = sent["sessionId"] or ""
        try:
            result = self.resume(self.store.get(session_id), until, navigate=navigate)
        except SessionError as error:
            error.add_that_prompt_may_be_sent(session_id)
            raise
        result["warnings"] += [warning for warning in sent["warnings"] if warning != agbrowse.URL_NOT_SEEN_YET]
        return result

    def resume(self, session: Session, until: float | None, *, navigate: bool) -> Result:
        """A poll that the user has asked for."""
        return self.poll(grant_read(self.store, session), until, navigate=navigate)

    def poll(self, session: Session, until: float | None, *, navigate: bool, marks_timeout: bool = True) -> Result:
        return self._finish(
            self._collect(session, until, navigate=navigate, marks_timeout=marks_timeout), navigate=navigate
        )

    def _collect(self, session: Session, until: float | None, *, navigate: bool, marks_timeout: bool) -> Result:
        if session.is_finished:
            return self._answer_result(session, navigate=navigate)
        until = until or default_deadline(session)
        with self._page(session, navigate=navigate) as (page, session):
            if not session.is_unconfirmed:
                with self.store.editing(session.id) as session:
                    session.status = "polling"
                    session.deadline = max(until, session.deadline or 0)
            follower = Follower(page, self.store, session, self._load_archive, self._tell)
            follower.rules = replace(follower.rules, has_more_rounds=not marks_timeout)
            outcome = follower.follow(until, self._cancel)
        if outcome:
            return self._outcome_result(follower, outcome)
        with self.store.editing(session.id) as session:
            follower.save_progress(session)
            if marks_timeout and not (session.is_unconfirmed and session.status == "unknown"):
                session.status, session.last_error = "timeout", _TIMED_OUT
        if session.is_finished:
            return self._answer_result(session)
        if not marks_timeout:
            return agbrowse.result_of(session, "polling")
        return agbrowse.resumable_result(session, session.status or "", (session.last_error or _TIMED_OUT).message)

    def stop(self, session: Session, until: float | None, *, navigate: bool) -> Result:
        if session.is_finished:
            return self._answer_result(session) | {"ok": True, "interrupt": False}
        with self._page(grant_read(self.store, session), navigate=navigate) as (page, session):
            follower = Follower(page, self.store, session, self._load_archive, self._tell)
            pressed = self._press_stop(page, follower, until)
            follower.rules = replace(follower.rules, just_stopped=pressed)
            outcome = follower.follow(until or time.time() + _SECONDS_TO_STOP, self._cancel)
        if isinstance(outcome, Answer):
            result = self._outcome_result(follower, outcome)
        elif (session := self.store.get(session.id)).is_finished:
            result = self._answer_result(session)
        else:
            raise _not_stopped(
                page, "has not confirmed the stop" if pressed else "shows no stop button for this answer"
            )
        if pressed:
            result |= {"ok": True, "targetId": page.target_id}
        return self._finish(result, navigate=navigate) | {"interrupt": pressed}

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

    def _press_stop(self, page: Page, follower: Follower, until: float | None) -> bool:
        """Returns False if the answer has already ended, or if the stop button belongs to a later turn."""
        session, vendor = follower.session, vendor_named(follower.session.vendor)

        def is_decided() -> PageView | None:
            if (view := page.look(anchor_of(session))) is None or not view.loaded:
                return None
            # At a new chat's temporary URL, ChatGPT's button stops only the page, and the backend keeps writing.
            has_url = not session.conversation_id or vendor.site.conversation_id(view.url)
            # The button can be missing for a moment between the phases of an answer.
            return view if (view.has_stop_button and has_url) or ending.page_shows_end(view, follower.rules) else None

        view = wait_for(
            is_decided, min(_SECONDS_FOR_STOP_BUTTON, until - time.time()) if until else _SECONDS_FOR_STOP_BUTTON
        )
        if view is None or ending.page_shows_end(view, follower.rules) or not follower.is_latest_turn(view):
            return False
        # A stopped answer can look finished. No poll may take it for complete, even if the site is slow to stop.
        with self.store.editing(session.id) as edited:
            edited.stop_requested = True
        if page.click("stop") or page.click("stopByText"):
            return True
        with self.store.editing(session.id) as edited:
            edited.stop_requested = session.stop_requested
        return False

    def _finish(self, result: Result, *, navigate: bool) -> Result:
        """Do what the user asked to have done with the answer. The result is not ok if it lacks what they asked for."""
        if "answerText" not in result or result["sessionId"] is None:
            return result
        session, problem = self.store.get(result["sessionId"]), None
        if session.status == "complete" and session.output_image:
            problem = self._save_images(session, Path(session.output_image), result, navigate=navigate)
        elif session.status == "complete" and session.is_ours and session.research_mode and not session.has_report:
            problem = "ChatGPT answered without starting a research. If it asks a question, reply with --session."
        if problem:
            return result | {"ok": False, "error": problem, "warnings": [*result["warnings"], problem]}
        if session.closes_tab:
            self._close_tab(session)
        return result

    def _save_images(self, session: Session, target: Path, result: Result, *, navigate: bool) -> str | None:
        """Adds the paths to the result, or returns why there are none."""
        paths = session.saved_images
        if not paths and not images.is_known_to_have_none(session):
            try:
                with self._page(session, navigate=navigate) as (page, session):
                    paths = images.save(page, session, target)
            except MoorageError as error:
                return f"The image is not saved. {error.message} Poll again to retry."
            with self.store.editing(session.id) as session:
                session.saved_images = paths
        links = (f"![Generated image {number}]({path})" for number, path in enumerate(paths, 1))
        result |= {"images": paths, "answerText": "\n\n".join(filter(None, (result["answerText"], *links)))}
        return None if paths else f"The answer has no image, so {target} was not written."

    def _close_tab(self, session: Session) -> None:
        """The tab stays open if another session is waiting in it, or if the user has gone to another chat."""
        if any(other.target_id == session.target_id and other.is_active for other in self.store.all()):
            return
        site = vendor_named(session.vendor).site
        with suppress(SessionError):
            for tab in self.browser.tabs():
                is_chat = site.is_at(tab.url) and site.conversation_id(tab.url) in (session.conversation_id, None)
                if tab.id == session.target_id and is_chat:
                    self.browser.close_tab(tab.id)
        with self.store.editing(session.id) as session:
            session.closes_tab = False

    def _outcome_result(self, follower: Follower, outcome: Answer | Unknown) -> Result:
        with self.store.editing(follower.session.id) as session:
            follower.save_progress(session)
            if isinstance(outcome, Unknown):
                session.status, session.last_error = "unknown", Failure("provider.site-changed", outcome.message)
            elif not session.is_finished:
                _put_answer(session, outcome)
        if isinstance(outcome, Answer):
            return self._answer_result(session, outcome.record)
        if session.is_finished:
            return self._answer_result(session)
        return agbrowse.resumable_result(session, "unknown", outcome.message)

    def _answer_result(self, session: Session, record: ChatRecord | None = None, *, navigate: bool = False) -> Result:
        result = agbrowse.answer_result(session)
        # A baseline has neither a session id nor a prompt, so its turn is not archived.
        if record or not (session.in_archive or session.from_baseline):
            if not session.is_ours:
                session, record = self._with_prompt(session, navigate=navigate)
            try:
                result["warnings"] += self._load_archive().add(session, record)
                with self.store.editing(session.id) as session:
                    session.in_archive = True
            except MoorageError as error:
                result["warnings"].append(f"The answer is not archived yet. Poll again to retry. {error.message}")
        return result

    def _with_prompt(self, session: Session, *, navigate: bool) -> tuple[Session, ChatRecord | None]:
        """Another program's session has no prompt. If a tab shows its chat, get the whole chat or else that prompt."""
        with suppress(SessionError), self._page(session, navigate=navigate) as (page, session):
            if prompt := page.do("promptBefore", session.answer):
                with self.store.editing(session.id) as session:
                    session.prompt = prompt
            if vendor_named(session.vendor).has_backend and (chat := session.conversation_id) and not session.reads:
                with self.store.editing(session.id) as session:
                    session.reads = 1
                if last_prompt(body := Backend(page).read_record(chat).body) is not None:
                    return session, ChatRecord(body.encode(), RecordedTurn("complete"))
        return session, None


def _put_answer(session: Session, answer: Answer) -> None:
    # The record says whether the answer was stopped. A page usually does not.
    is_complete = answer.is_complete and (answer.record is not None or not session.stop_requested)
    session.status = "complete" if is_complete else "aborted"
    session.answer, session.answer_length, session.answer_id = answer.markdown, len(answer.markdown), answer.id
    session.last_error, session.completed_at, session.streaming_state = None, time.time(), "idle"
    session.captured_by, session.stable_milliseconds = answer.captured_by, round(answer.stable_seconds * 1000)
    if answer.record:
        session.answer_model = answer.model
        if answer.record.turn.is_report:
            session.has_report = True
        session.citations, session.answer_files = list(answer.citations), list(answer.files)


def default_deadline(session: Session) -> float:
    """The stored deadline, or a new one if that has passed."""
    if session.deadline and session.deadline > time.time():
        return session.deadline
    return time.time() + vendor_named(session.vendor).default_seconds


def _not_stopped(page: Page, what: str) -> SessionError:
    message = f"{page.site_title} {what}. Look at the tab, or poll again."
    return SessionError("provider.stop-not-verified", message, selectorsTried=page.selectors["stop"])
