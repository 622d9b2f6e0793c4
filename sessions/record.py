"""A session record with typed fields.

The store is shared with agbrowse, so a record can have keys that moorage does not know, and values of any type. The
classes here are therefore views of the stored JSON object. Reading a field gives a default if the value is missing or
has the wrong type, and setting a field changes that one key and leaves the rest as it was.
"""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Generic, Literal, NamedTuple, TypedDict, TypeVar, cast

from moorage.core.sites import SITES
from moorage.core.times import iso_time, parse_time

Stored = dict[str, object]
# The statuses that moorage writes. agbrowse has a few more, which are passed on as they are. "failed" means that the
# site did not get or accept the prompt, and "unknown" that moorage cannot tell what became of it.
Status = Literal["sent", "polling", "timeout", "complete", "aborted", "failed", "unknown"]
# What a read of the record showed, if it did not give the answer. "refused" is temporary, and "unavailable" is not.
ReadOutcome = Literal["unfinished", "researching", "absent", "unclear", "refused", "unavailable"]
Value = TypeVar("Value")

_CROCKFORD = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_STORED_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", re.ASCII)
_POSITIONAL_ID_PREFIX = "turn-"


class _View:
    def __init__(self, stored: Stored) -> None:
        self.stored = stored


class _Field(Generic[Value]):
    """A typed attribute of a view. `path` is its JSON key, or `outer.inner` for a key of a nested object."""

    def __init__(
        self, path: str, read: Callable[[object], Value], write: Callable[[Value], object] = lambda value: value
    ) -> None:
        self._outer, _, self._key = path.rpartition(".")
        self._read = read
        self._write = write

    def __get__(self, view: _View, _: object = None) -> Value:
        holder = view.stored.get(self._outer) if self._outer else view.stored
        return self._read(holder.get(self._key) if isinstance(holder, dict) else None)

    def __set__(self, view: _View, value: Value) -> None:
        if self._outer:
            holder = view.stored.get(self._outer)
            view.stored[self._outer] = (holder if isinstance(holder, dict) else {}) | {self._key: self._write(value)}
        else:
            view.stored[self._key] = self._write(value)


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None


def _text_or_empty(value: object) -> str:
    return _text(value) or ""


def _texts(value: object) -> list[str]:
    return [one for one in value if isinstance(one, str)] if isinstance(value, list) else []


def _number(value: object) -> int | None:
    return value if isinstance(value, int) else None


def _count(value: object) -> int:
    return _number(value) or 0


def _time(path: str) -> _Field[float | None]:
    return _Field(path, parse_time, iso_time)


class Failure(NamedTuple):
    code: str
    message: str


def _read_failure(value: object) -> Failure | None:
    if not isinstance(value, dict):
        return None
    return Failure(_text_or_empty(value.get("errorCode")), _text_or_empty(value.get("message")))


def _write_failure(failure: Failure | None) -> object:
    return failure and {"errorCode": failure.code, "message": failure.message}


class TurnsBefore(NamedTuple):
    """What the page showed just before Send was pressed."""

    prompts: int
    last_prompt_digest: str | None
    # The ids of the last few messages, oldest first. Empty on a page whose messages have no ids.
    ids: list[str]


def _read_turns_before(value: object) -> TurnsBefore | None:
    if not isinstance(value, dict):
        return None
    return TurnsBefore(_count(value.get("users")), _text(value.get("lastWords")), _texts(value.get("ids")))


def _write_turns_before(before: TurnsBefore | None) -> object:
    return before and {"users": before.prompts, "lastWords": before.last_prompt_digest, "ids": before.ids}


class Upload(NamedTuple):
    """An uploaded file as it was when it was sent."""

    path: str
    size: int
    modified_ms: int

    @classmethod
    def of(cls, path: Path) -> "Upload":
        found = path.stat()
        return cls(str(path.absolute()), found.st_size, found.st_mtime_ns // 1_000_000)


class Citation(TypedDict):
    title: str
    url: str


class AnswerFile(TypedDict):
    # The site's id for the file.
    id: str
    name: str | None
    mediaType: str | None


def _objects(value: object) -> list[Stored]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []


def _read_uploads(value: object) -> list[Upload]:
    return [
        Upload(_text_or_empty(one.get("path")), _count(one.get("size")), _count(one.get("modifiedMs")))
        for one in _objects(value)
    ]


def _write_uploads(uploads: list[Upload]) -> object:
    return [{"path": one.path, "size": one.size, "modifiedMs": one.modified_ms} for one in uploads]


def _read_citations(value: object) -> list[Citation]:
    return [
        {"title": _text_or_empty(one.get("title")), "url": _text_or_empty(one.get("url"))} for one in _objects(value)
    ]


def _read_answer_files(value: object) -> list[AnswerFile]:
    return [
        {"id": _text_or_empty(one.get("id")), "name": _text(one.get("name")), "mediaType": _text(one.get("mediaType"))}
        for one in _objects(value)
    ]


class BatchedTurn(_View):
    """A turn of agbrowse's --follow-up, which it keeps inside the first prompt's session."""

    prompt = _Field("prompt", _text)
    answer = _Field("answer", _text)
    sent_at = _time("sentAt")


class Watcher(_View):
    home = _Field("home", _text)
    status = _Field("status", _text)
    reason = _Field("reason", _text)
    may_navigate = _Field("navigate", bool)
    started_at = _time("startedAt")
    ended_at = _time("endedAt")

    @property
    def is_running(self) -> bool:
        return self.started_at is not None and self.ended_at is None


class Notification(_View):
    event_id = _Field("eventId", _text_or_empty)
    type = _Field("type", _text)
    # What became of the desktop pop-up.
    status = _Field("status", _text)
    created_at = _time("createdAt")
    reason = _Field("reason", _text)
    delivered_at = _time("deliveredAt")
    error = _Field("error", _text)


def _read_watcher(value: object) -> Watcher:
    return Watcher(value if isinstance(value, dict) else {})


def _read_notifications(value: object) -> list[Notification]:
    return [Notification(entry) for entry in _objects(value) if "eventId" in entry]


class Session(_View):
    """One prompt and its answer. A follow-up in the same chat is a new session."""

    # The fields that agbrowse also has.
    id = _Field("sessionId", _text_or_empty)
    vendor = _Field("vendor", _text)
    status = _Field("status", lambda value: cast("Status | None", _text(value)))
    created_at = _time("createdAt")
    updated_at = _time("updatedAt")
    deadline = _time("deadlineAt")
    completed_at = _time("completedAt")
    target_id = _Field("targetId", _text)
    # The tab that the prompt was sent in. Unlike `target_id`, it stays the same when the session moves to another.
    first_target_id = _Field("tabId", _text)
    recovery_count = _Field("tabState.recoveryCount", _count)
    original_url = _Field("originalUrl", _text)
    conversation_url = _Field("conversationUrl", _text)
    prompt_hash = _Field("promptHash", _text_or_empty)
    answer = _Field("answer", _text)
    answer_length = _Field("lastResponseCharCount", _number)
    streaming_state = _Field("lastStreamingState", _text)
    last_error = _Field("lastError", _read_failure, _write_failure)
    response_contract = _Field("responseContract", _text)
    batched_turns = _Field("turns", lambda value: [BatchedTurn(turn) for turn in _objects(value)])
    research_mode = _Field("researchMode", _text)
    answers_before = _Field("envelopeSummary.assistantCount", _count)
    attachment_policy = _Field("envelopeSummary.attachmentPolicy", _text)
    first_file = _Field("envelopeSummary.filePath", _text)
    file_count = _Field("envelopeSummary.fileCount", _count)
    model = _Field("envelopeSummary.model", _text)
    effort = _Field("envelopeSummary.effort", _text)
    surface = _Field("envelopeSummary.surface", _text)
    power = _Field("envelopeSummary.power", _number)
    speed = _Field("envelopeSummary.speed", _text)
    task_id = _Field("envelopeSummary.taskId", _text)
    task_url = _Field("envelopeSummary.taskUrl", _text)

    # The fields that moorage adds.
    written_by = _Field("writtenBy", _text)
    prompt = _Field("prompt", _text)
    request_id = _Field("requestId", _text)
    # The id of the session that this one follows up.
    follows = _Field("follows", _text)
    uploads = _Field("uploads", _read_uploads, _write_uploads)
    # The user's label for the account, and ChatGPT's "user id/workspace id" for it.
    account = _Field("account", _text)
    site_account = _Field("siteAccount", _text)
    # Stored just before Send is pressed, so a session without them has sent nothing.
    clicked_at = _time("clickedAt")
    turns_before = _Field("turnsBefore", _read_turns_before, _write_turns_before)
    # Stored once the site is known to have the prompt.
    prompt_id = _Field("userTurnId", _text)
    prompt_digest = _Field("userTurnWords", _text)
    # The conversation is known from the site's response, but the tab has not been seen at its URL yet.
    tab_url_is_pending = _Field("tabUrlPending", bool)
    # How often the conversation's record has been read, when that last happened, and when the site allows it again.
    reads = _Field("recordReads", _count)
    read_at = _time("recordReadAt")
    reads_blocked_until = _time("recordReadsBlockedUntil")
    # None while a read is under way.
    last_read = _Field("recordLastRead", lambda value: cast("ReadOutcome | None", _text(value)))
    # The wait was given up, and the next command that resumes it may read once, even past the limit.
    may_read_again = _Field("recordMayBeReadAgain", bool)
    # Warnings about the send, and one that applies only if the answer has to be taken from the page.
    send_warnings = _Field("sendWarnings", _texts)
    page_only_warning = _Field("pageOnlyWarning", _text)
    # The archived message that the turn belongs under, if that is not the last one on the page.
    parent_id = _Field("parentTurnId", _text)
    answer_id = _Field("answerTurnId", _text)
    answer_grew_at = _time("lastGrewAt")
    # These three come from the conversation's record.
    answer_model = _Field("answerModel", _text)
    citations = _Field("citations", _read_citations)
    answer_files = _Field("answerFiles", _read_answer_files)
    captured_by = _Field("capturedBy", _text)
    stable_milliseconds = _Field("responseStableMs", _number)
    # Whether the answer is the report of a deep research.
    has_report = _Field("hasReport", bool)
    # What is left to do once the answer is stored, by whichever process collects it.
    output_image = _Field("outputImage", _text)
    saved_images = _Field("savedImages", _texts)
    closes_tab = _Field("closeTab", bool)
    stop_requested = _Field("stopRequested", bool)
    in_archive = _Field("inArchive", bool)
    # Set on the stand-in for an agbrowse baseline, which is never stored.
    from_baseline = _Field("fromBaseline", bool)
    stale_at = _time("staleAt")
    watcher = _Field("watcher", _read_watcher, lambda watcher: watcher.stored)
    notifications = _Field("notifications", _read_notifications, lambda views: [view.stored for view in views])

    @property
    def is_ours(self) -> bool:
        return self.written_by == "moorage"

    @property
    def is_finished(self) -> bool:
        """Whether the answer is stored, whole or stopped. agbrowse also writes the status `completed`."""
        return self.stored.get("status") in ("complete", "completed", "aborted") and self.answer is not None

    @property
    def is_active(self) -> bool:
        return self.status in ("sent", "polling") and (self.deadline is None or self.deadline > time.time())

    @property
    def is_unconfirmed(self) -> bool:
        """Whether moorage has yet to see that the site has the prompt."""
        return self.is_ours and not self.prompt_id

    @property
    def is_placed(self) -> bool:
        """Whether `parent_id` has been decided. None is a valid decision."""
        return "parentTurnId" in self.stored

    @property
    def is_work(self) -> bool:
        return "work" in (self.surface, self.response_contract)

    @property
    def url(self) -> str | None:
        """The URL to show. It may be the site's start page, so it is not always safe to open."""
        return self.conversation_url or self.original_url

    @property
    def safe_url(self) -> str | None:
        """The stored URL that names a conversation on the session's own site, if there is one."""
        site = SITES.get(self.vendor or "")
        urls = (self.conversation_url, self.original_url)
        return next((url for url in urls if site and site.conversation_id(url)), None)

    @property
    def conversation_id(self) -> str | None:
        site = SITES.get(self.vendor or "")
        return site.conversation_id(self.safe_url) if site else None

    @property
    def site_prompt_id(self) -> str | None:
        """The site's own id for the prompt. None if the page's messages have no ids."""
        return self.prompt_id if self.prompt_id and not self.prompt_id.startswith(_POSITIONAL_ID_PREFIX) else None

    @property
    def sort_key(self) -> str:
        """Sessions are sorted by creation time, because agbrowse's older ids are random."""
        created = self.stored.get("createdAt")
        # Parsing every time would slow down the listing of a large store.
        if not (isinstance(created, str) and _STORED_TIME.fullmatch(created)):
            created = iso_time(self.created_at) or ""
        return f"{created}|{self.id}"

    def is_watched_by(self, home: Path) -> bool:
        """Several homes can share one store, and an answer belongs in the archive of the home that asked for it."""
        return self.watcher.home == str(home)


def new_session(vendor: str, url: str) -> Session:
    """A record with the keys that agbrowse writes, in agbrowse's order."""
    now = time.time()
    stamp = iso_time(now)
    return Session(
        {
            "sessionId": new_ulid(now),
            "vendor": vendor,
            "createdAt": stamp,
            "updatedAt": stamp,
            **dict.fromkeys(("deadlineAt", "targetId", "tabId")),
            "tabState": {"createdAt": stamp, "lastActiveAt": stamp, "recoveryCount": 0, "closeCount": 0},
            "originalUrl": url,
            "conversationUrl": url,
            "promptHash": None,
            "envelopeSummary": {},
            "status": "sent",
            **dict.fromkeys(("answer", "lastError")),
            "warnings": [],
            **dict.fromkeys(("lastDomHash", "lastAxHash")),
            "lastStreamingState": "unknown",
            "lastResponseCharCount": 0,
            "trace": [],
            "artifacts": [],
            **dict.fromkeys(("prompt", "userTurnId")),
            "writtenBy": "moorage",
        }
    )


def new_ulid(now: float) -> str:
    number = int(now * 1000) << 80 | int.from_bytes(os.urandom(10))
    return "".join(_CROCKFORD[number >> shift & 31] for shift in range(125, -1, -5))


def positional_prompt_id(earlier_prompts: int) -> str:
    """The `prompt_id` to store for a page whose messages have no ids."""
    return f"{_POSITIONAL_ID_PREFIX}{earlier_prompts}"
