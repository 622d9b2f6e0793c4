"""What moorage shares with agbrowse besides the store: the shapes of its results, and its baselines file.

agbrowse is another program that sends prompts to the same sites. Scripts written for `agbrowse web-ai` read the keys
below. Its deprecated `web-ai-baselines.json` records how many answers a page had before each send; moorage writes it
for agbrowse, and reads it only when a vendor has no session at all.
"""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NotRequired, TypedDict

from moorage.core.private_files import disk_error, write_atomically
from moorage.core.times import iso_time
from moorage.sessions.record import AnswerFile, Citation, Session
from moorage.sessions.store.file import SessionFile, encode
from moorage.sessions.store.lock import store_lock
from moorage.sessions.store.sessions import SessionStore

URL_NOT_SEEN_YET = "conversation-url-not-seen-yet"
_BASELINES = "web-ai-baselines.json"
_UNVERIFIED = "unverified: another program sent this prompt, so the answer was found by counting answers"


class Baseline(TypedDict):
    vendor: str | None
    url: str | None
    promptHash: str
    assistantCount: int
    textHash: str
    capturedAt: str | None


class AnswerArtifact(TypedDict):
    provider: str | None
    sessionId: str | None
    conversationUrl: str | None
    capturedBy: str
    markdown: str
    text: str
    exactnessScore: float
    responseStableMs: int | None
    warnings: list[str]


class WatcherSummary(TypedDict):
    sessionId: str
    vendor: str | None
    deadlineAt: str | None
    staleAt: str | None
    status: str | None
    startedAt: str | None
    endedAt: str | None
    reason: str | None


class FollowUp(TypedDict):
    index: int
    # None if the prompt was refused before it had a session.
    sessionId: str | None
    prompt: str
    answer: str | None
    status: str
    warnings: list[str]
    sentAt: str | None
    completedAt: str | None


class Result(TypedDict):
    """What `send`, `poll` and `stop` return."""

    ok: bool
    vendor: str | None
    status: str
    url: str | None
    # None for an answer that was found through a baseline.
    sessionId: str | None
    baseline: Baseline
    usedFallbacks: list[str]
    warnings: list[str]
    # With an answer.
    answerText: NotRequired[str]
    responseStableMs: NotRequired[int | None]
    answerArtifact: NotRequired[AnswerArtifact]
    citations: NotRequired[list[Citation]]
    files: NotRequired[list[AnswerFile]]
    # With --output-image.
    images: NotRequired[list[str]]
    # With --follow-up.
    turns: NotRequired[list[FollowUp]]
    followUpCount: NotRequired[int]
    finalStatus: NotRequired[str]
    firstSessionId: NotRequired[str | None]
    # With the status `timeout` or `unknown`.
    recoverable: NotRequired[bool]
    retryHint: NotRequired[str]
    error: NotRequired[str]
    deadlineAt: NotRequired[str | None]
    conversationUrl: NotRequired[str | None]
    # The latest session in the same chat, if that is a later one.
    newerSessionId: NotRequired[str]
    # From `stop`.
    interrupt: NotRequired[bool]
    targetId: NotRequired[str]
    # From `send --notify`.
    watcher: NotRequired[WatcherSummary]
    # In the last result of `watch`.
    terminal: NotRequired[bool]
    # From `work send`. A result with an answer also has `model`.
    surface: NotRequired[str | None]
    power: NotRequired[int | None]
    speed: NotRequired[str | None]
    model: NotRequired[str | None]
    effort: NotRequired[str | None]
    taskId: NotRequired[str | None]
    taskUrl: NotRequired[str | None]
    responseContract: NotRequired[str]
    evidence: NotRequired[dict[str, str | None]]


class Reattachment(TypedDict):
    ok: bool
    status: str
    sessionId: str
    targetId: str | None
    conversationUrl: str | None
    url: str | None
    warnings: list[str]
    recovered: NotRequired[bool]
    strategy: NotRequired[str]
    opened: NotRequired[bool]
    reason: NotRequired[str]
    newerSessionId: NotRequired[str]


def result_of(session: Session, status: str, *, ok: bool = True) -> Result:
    return {
        "ok": ok,
        "vendor": session.vendor,
        "status": status,
        "url": session.url,
        "sessionId": session.id or None,
        "baseline": _baseline_of(session),
        "usedFallbacks": ["legacy-baseline"] if session.from_baseline else [],
        "warnings": [] if session.is_ours else [_UNVERIFIED],
    }


def sent_result(session: Session) -> Result:
    result = result_of(session, "work-sent" if session.is_work else "sent")
    result["warnings"] += session.send_warnings
    if not session.conversation_id:
        result["warnings"].append("work-task-url-unresolved" if session.is_work else URL_NOT_SEEN_YET)
    if session.is_work:
        result |= {
            "surface": session.surface,
            "power": session.power,
            "speed": session.speed,
            "model": session.model,
            "effort": session.effort,
            "taskId": session.task_id,
            "taskUrl": session.task_url,
            "responseContract": "work",
            "evidence": {"userTurnId": session.prompt_id},
        }
    return result


def resumable_result(session: Session, status: str, message: str) -> Result:
    return result_of(session, status, ok=False) | {
        "recoverable": True,
        "retryHint": "poll-or-resume",
        "error": message,
        "deadlineAt": iso_time(session.deadline),
        "conversationUrl": session.conversation_url,
    }


def answer_result(session: Session) -> Result:
    aborted = session.status == "aborted"
    result = result_of(session, "aborted" if aborted else "complete", ok=not aborted)
    answer, captured_by = session.answer or "", session.captured_by or "dom-fallback"
    is_exact = captured_by != "dom-fallback"
    if not is_exact:
        result["usedFallbacks"].append(captured_by)
    artifact: AnswerArtifact = {
        "provider": session.vendor,
        "sessionId": result["sessionId"],
        "conversationUrl": session.conversation_url,
        "capturedBy": captured_by,
        "markdown": answer,
        "text": answer,
        "exactnessScore": 1 if is_exact else 0.75,
        "responseStableMs": session.stable_milliseconds,
        "warnings": [],
    }
    return result | {
        "answerText": answer,
        "responseStableMs": session.stable_milliseconds,
        "answerArtifact": artifact,
        "model": session.answer_model,
        "citations": session.citations,
        "files": session.answer_files,
    }


def save_baseline(store: SessionStore, session: Session) -> None:
    """If the file cannot be read, it is left as it is, because moorage does not need it."""
    new = _baseline_of(session)
    with store_lock(store.file.path):
        if (document := _load_baselines(store)) is not None:
            key = (new["vendor"], new["url"])
            others = [one for one in document["baselines"] if (one.get("vendor"), one.get("url")) != key]
            write_atomically(store.folder / _BASELINES, encode({**document, "baselines": [*others, new]}))


def remove_baselines(
    store: SessionStore, sessions: Sequence[Session], is_unwanted_url: Callable[[str], bool] = lambda _: False
) -> None:
    """Remove the baselines of these sessions, and any others with an unwanted URL."""
    sends = [(session.vendor, session.prompt_hash.removeprefix("sha256:")) for session in sessions]

    def is_kept(baseline: dict[str, object]) -> bool:
        send = (baseline.get("vendor"), baseline.get("promptHash"))
        return send not in sends and not is_unwanted_url(str(baseline.get("url")))

    if (document := _load_baselines(store)) is None or all(map(is_kept, document["baselines"])):
        return
    try:
        with store_lock(store.file.path):
            document = _load_baselines(store) or document
            kept = list(filter(is_kept, document["baselines"]))
            write_atomically(store.folder / _BASELINES, encode({**document, "baselines": kept}))
    except OSError as error:
        raise disk_error(error, store.folder) from error


def store_for_baseline(store: SessionStore, vendor: str, url: str, target_id: str) -> SessionStore | None:
    """An in-memory store whose only session stands for a baseline, so that it can be polled like any other.

    The baseline is the one for `url`, or else the vendor's latest. Returns None if the vendor has none.
    """
    document = _load_baselines(store) or {"baselines": []}
    if not (own := [one for one in document["baselines"] if one.get("vendor") == vendor]):
        return None
    baseline = max(own, key=lambda one: (one.get("url") == url, str(one.get("capturedAt"))))
    session = Session({"envelopeSummary": {"assistantCount": baseline.get("assistantCount")}})
    session.vendor, session.target_id, session.from_baseline = vendor, target_id, True
    in_memory = SessionStore(store.folder)
    in_memory.file = _InMemoryFile([session.stored])
    return in_memory


class _InMemoryFile(SessionFile):
    def __init__(self, records: list[object]) -> None:
        self._records = records

    def read(self) -> list[object]:
        return self._records

    @contextmanager
    def changing(self) -> Iterator[list[object]]:
        yield self._records


def _baseline_of(session: Session) -> Baseline:
    return {
        "vendor": session.vendor,
        "url": session.original_url,
        "promptHash": session.prompt_hash.removeprefix("sha256:"),
        "assistantCount": session.answers_before,
        "textHash": "0",
        "capturedAt": iso_time(session.created_at or time.time()),
    }


def _load_baselines(store: SessionStore) -> dict[str, Any] | None:
    try:
        document: dict[str, Any] = json.loads((store.folder / _BASELINES).read_bytes())
        return document if all(isinstance(one, dict) for one in document["baselines"]) else None
    except FileNotFoundError:
        return {"baselines": []}
    except (OSError, ValueError, TypeError, KeyError):
        return None
