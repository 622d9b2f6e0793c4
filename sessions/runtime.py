"""The commands that need a browser. Each returns the JSON that it prints."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from moorage.core.errors import MoorageError
from moorage.core.times import iso_time, parse_time
from moorage.sessions import sending
from moorage.sessions.agbrowse import baseline_of
from moorage.sessions.browser.answer_text import load_converter, markdown_of
from moorage.sessions.browser.cdp import Browser, Json, NoAnswerError
from moorage.sessions.browser.page import Page, wait_for
from moorage.sessions.errors import SessionError
from moorage.sessions.following import Answer, Follower
from moorage.sessions.recovery import anchor_of, bind, conversation_id_of, page_of
from moorage.sessions.store import pruning
from moorage.sessions.store.reading import Record
from moorage.sessions.store.writing import Ledger, is_finished, is_ours, summary_of
from moorage.sessions.vendors import vendor_named
from moorage.sessions.vendors.vendor import has_own_stop_button

_SECONDS_TO_STOP = 10
_UNVERIFIED = "unverified: another program sent this prompt, so the answer was found by counting answers"


class Runtime:
    def __init__(
        self,
        ledger: Ledger,
        archive: pruning.Archiver,
        tell: Callable[[str], None],
        cancel: threading.Event,
        load_archiver: Callable[[], None] = lambda: None,
    ) -> None:
        self.browser = Browser()
        self._ledger = ledger
        self._archive = archive
        self._tell = tell
        self._cancel = cancel
        self._load_archiver = load_archiver

    def send(self, request: sending.Request) -> Json:
        try:
            pruning.sweep(self._ledger, self._archive)
        except MoorageError as error:
            self._tell(f"old sessions were not swept: {error.message}")
        record = sending.send(self.browser, self._ledger, request, self._tell)
        if not record.get("userTurnId"):
            message = (
                f"That request broke off in session {record['sessionId']}, and may have been sent. "
                "Resume it, or use a new id."
            )
            raise SessionError("provider.commit-not-verified", message, sessionId=record["sessionId"])
        result = _result(record, "sent", ok=True)
        if not conversation_id_of(record):
            result["warnings"].append("work-task-url-unresolved" if request.work else "conversation-url-not-seen-yet")
        if request.work:
            task = {"taskId": conversation_id_of(record), "taskUrl": record["conversationUrl"]}
            summary = self._ledger.update(record["sessionId"], envelopeSummary=summary_of(record) | task)[
                "envelopeSummary"
            ]
            result |= {key: summary[key] for key in ("surface", "power", "speed", "model", "effort", *task)}
            result |= {
                "status": "work-sent",
                "responseContract": "work",
                "evidence": {"userTurnId": record["userTurnId"]},
            }
        return result

    def poll(self, record: Record, until: float | None, *, navigate: bool, marks_timeout: bool = True) -> Json:
        if is_finished(record):
            return self._finished(record, archives=is_ours(record))
        changes: Record = {}
        until = until or default_deadline(record)
        if until > (parse_time(record.get("deadlineAt")) or 0):
            changes["deadlineAt"] = iso_time(until)
        with self._page(record, navigate=navigate) as (page, record):
            if not is_ours(record) or record.get("userTurnId"):
                record = self._ledger.update(record["sessionId"], status="polling", **changes)
            follower = Follower(page, self._ledger, record, self._tell)
            answer = follower.follow(until, self._cancel, self._get_ready_to_finish)
        if answer:
            return self._finished(self._complete(follower.record, answer))
        error = {"errorCode": "provider.poll-timeout", "message": "The answer had not ended when the time ran out."}
        timed_out = {"status": "timeout", "lastError": error} if marks_timeout else {}
        record = self._ledger.update(record["sessionId"], **follower.progress(), **timed_out)
        if is_finished(record):
            return self._finished(record)
        if not marks_timeout:
            return _result(record, "polling", ok=True)
        resumable = {"recoverable": True, "retryHint": "poll-or-resume", "error": error["message"]}
        return (
            _result(record, "timeout", ok=False)
            | resumable
            | {key: record.get(key) for key in ("deadlineAt", "conversationUrl")}
        )

    def stop(self, record: Record, *, navigate: bool) -> Json:
        if is_finished(record):
            return self._finished(record) | {"ok": True, "interrupt": False}
        with self._page(record, navigate=navigate) as (page, record):
            anchor = anchor_of(record)
            view = wait_for(lambda: (seen := page.look(anchor)) and seen["user"] and seen, _SECONDS_TO_STOP)
            if not (view and vendor_named(record["vendor"]).shows_end(view)):
                record = self._press_stop(page, record, view)
                return self._finished(record) | {"ok": True, "interrupt": True, "targetId": page.target_id}
        return self.poll(record, time.time() + _SECONDS_TO_STOP, navigate=navigate) | {"interrupt": False}

    def find_tab(self, record: Record, *, navigate: bool) -> Record:
        """Raises unless the answer can be reached now."""
        if is_finished(record):
            return record
        with self._page(record, navigate=navigate) as (page, record):
            if (view := page.look(anchor_of(record))) and not (view.get("answer") or {}).get("ended"):
                page.refuse_if_blocked(view)
        return record

    def reattach(self, record: Record, *, navigate: bool) -> Json:
        common = {
            "sessionId": record["sessionId"],
            "targetId": record.get("targetId"),
            "conversationUrl": record.get("conversationUrl"),
        }
        try:
            record, tab, strategy = bind(self.browser, self._ledger, record, navigate=navigate)
        except SessionError as error:
            if error.code != "cdp.target-mismatch":
                raise
            status = "reattach-failed" if "opened" in error.evidence else "reattach-mismatch"
            return {"ok": False, "status": status, **common, "url": None, **error.evidence, "warnings": [error.message]}
        self.browser.show_tab(tab.id)
        found = {"targetId": tab.id, "url": tab.url, "recovered": strategy != "existing-tab", "strategy": strategy}
        return {"ok": True, "status": "reattached", **common, **found, "warnings": []}

    @contextmanager
    def _page(self, record: Record, *, navigate: bool) -> Iterator[tuple[Page, Record]]:
        record = bind(self.browser, self._ledger, record, navigate=navigate).record
        try:
            with page_of(self.browser, vendor_named(record["vendor"]), record["targetId"]) as page:
                yield page, record
        except NoAnswerError as error:
            raise SessionError("cdp.unreachable", f"The tab stopped answering ({error}). Try again.") from error

    def _get_ready_to_finish(self) -> None:
        """These take a third of a second to load, which is better spent while the site writes than after."""
        load_converter()
        self._load_archiver()

    def _press_stop(self, page: Page, record: Record, view: Json | None) -> Record:
        session_id, anchor, vendor = record["sessionId"], anchor_of(record), vendor_named(record["vendor"])
        # A stopped answer looks finished, and no poll may take it for whole, even if the stop is slow.
        self._ledger.update(session_id, stopRequested=True)
        # Between an answer's phases, the button can be missing for a moment.
        is_ours_to_press = view and wait_for(lambda: (seen := page.look(anchor)) and has_own_stop_button(seen), 2)
        if not (is_ours_to_press and (page.click("stop") or page.click("stopByText", "^stop$"))):
            self._ledger.update(session_id, stopRequested=record.get("stopRequested", False))
            raise _not_stopped(page, "shows no stop button for this answer")

        def stopped() -> Json | None:
            seen = page.look(anchor)
            return seen if seen and (not seen["streaming"] or vendor.shows_end(seen)) else None

        if (after := wait_for(stopped, _SECONDS_TO_STOP)) is None:
            raise _not_stopped(page, "has not stopped yet")
        return self._ledger.update(
            session_id,
            status="aborted",
            answer=markdown_of(page.do("answerHtml", anchor)),
            answerTurnId=(after.get("answer") or {}).get("id"),
            completedAt=iso_time(time.time()),
        )

    def _complete(self, record: Record, answer: Answer) -> Record:
        stopped = answer.stopped or self._ledger.get(record["sessionId"]).get("stopRequested")
        return self._ledger.update(
            record["sessionId"],
            status="aborted" if stopped else "complete",
            answer=answer.captured.markdown,
            lastError=None,
            completedAt=iso_time(time.time()),
            lastStreamingState="idle",
            lastResponseCharCount=len(answer.captured.markdown),
            answerTurnId=answer.turn_id,
            capturedBy="copy-button" if answer.captured.by_copy_button else "dom-fallback",
            responseStableMs=round(answer.stable_seconds * 1000),
        )

    def _finished(self, record: Record, *, archives: bool = True) -> Json:
        aborted = record["status"] == "aborted"
        result = _result(record, "aborted" if aborted else "complete", ok=not aborted)
        if archives and not record.get("inArchive"):
            try:
                self._archive(record)
                self._ledger.update(record["sessionId"], inArchive=True)
            except MoorageError as error:
                result["warnings"].append(f"not archived yet; poll again to retry: {error.message}")
        captured_by = record.get("capturedBy", "dom-fallback")
        stable = {"responseStableMs": record.get("responseStableMs")}
        if captured_by != "copy-button":
            result["usedFallbacks"].append("dom-fallback")
        artifact = {
            "provider": record.get("vendor"),
            "sessionId": record.get("sessionId"),
            "conversationUrl": record.get("conversationUrl"),
            "capturedBy": captured_by,
            **dict.fromkeys(("markdown", "text"), record["answer"]),
            "exactnessScore": 1 if captured_by == "copy-button" else 0.75,
            **stable,
            "warnings": [],
        }
        return result | {"answerText": record["answer"], **stable, "answerArtifact": artifact}


def default_deadline(record: Record) -> float:
    """The stored deadline or, once that has passed, a fresh one."""
    stored = parse_time(record.get("deadlineAt")) or 0
    return stored if stored > time.time() else time.time() + vendor_named(record.get("vendor")).default_seconds


def _not_stopped(page: Page, what: str) -> SessionError:
    message = f"{page.site} {what}. Look at the tab, or poll again."
    return SessionError("provider.stop-not-verified", message, selectorsTried=page.selectors["stop"])


def _result(record: Record, status: str, *, ok: bool) -> Json:
    return {
        "ok": ok,
        "vendor": record.get("vendor"),
        "status": status,
        "url": record.get("conversationUrl") or record.get("originalUrl"),
        "sessionId": record.get("sessionId"),
        "baseline": baseline_of(record),
        "usedFallbacks": ["legacy-baseline"] if record.get("fromBaseline") else [],
        "warnings": [] if is_ours(record) else [_UNVERIFIED],
    }
