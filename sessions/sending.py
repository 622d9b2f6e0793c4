"""One send, from the record to the proof that the site has the prompt."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import filelock

from moorage.core.private_files import make_folder
from moorage.core.times import iso_time
from moorage.sessions import composing
from moorage.sessions.agbrowse import save_baseline
from moorage.sessions.browser import chrome
from moorage.sessions.browser.cdp import Browser, Json, NoAnswerError
from moorage.sessions.browser.page import Page, wait_for
from moorage.sessions.errors import SessionError
from moorage.sessions.prompt import Prompt
from moorage.sessions.recovery import anchor_of, bind, page_of, safe_url
from moorage.sessions.store.reading import Record
from moorage.sessions.store.writing import Ledger, summary_of, turn_id_by_place
from moorage.sessions.vendors import chatgpt
from moorage.sessions.vendors.vendor import Vendor

_SECONDS_FOR_URL = 5
_IDS_KEPT = 8
_WORK_POWERS = [
    ("GPT-5.6 Terra", "Light"),
    *(("GPT-5.6 Sol", e) for e in ("Light", "Medium", "High", "Extra High", "Ultra")),
]


class Work(NamedTuple):
    power: int
    speed: str


@dataclass(frozen=True)
class Request:
    vendor: Vendor
    prompt: Prompt
    files: list[Path] = field(default_factory=list)
    model: str | None = None
    effort: str | None = None
    work: Work | None = None
    url: str | None = None
    # The session whose thread this continues.
    follows: Record | None = None
    reuse_tab: bool = False
    navigate: bool = False
    deadline: float | None = None
    request_id: str | None = None
    # Gets the session's id as soon as that is stored, long before the send is done.
    on_session: Callable[[str], object] = lambda _: None


def send(browser: Browser, ledger: Ledger, request: Request, tell: Callable[[str], None]) -> Record:
    if request.request_id is None:
        return _send(browser, ledger, request, tell)
    # Sends of one request take turns, so an earlier record of it has either ended or lost its sender.
    locks = ledger.store.folder / "requests"
    make_folder(locks)
    with filelock.FileLock(locks / hashlib.sha256(request.request_id.encode()).hexdigest(), mode=0o600):
        return _send(browser, ledger, request, tell)


def _send(browser: Browser, ledger: Ledger, request: Request, tell: Callable[[str], None]) -> Record:
    vendor = request.vendor
    url = (request.follows and safe_url(vendor, request.follows)) or request.url or vendor.start_url
    record, is_new = ledger.create(vendor.name, url, **_first_fields(request))
    session_id = record["sessionId"]
    tell(f"session {session_id}" if is_new else f"session {session_id} (joined: this request was sent before)")
    request.on_session(session_id)
    if not is_new:
        return record
    try:
        try:
            target_id = _tab_for(browser, ledger, request, url)
            record = ledger.update(session_id, targetId=target_id, tabId=target_id)
            with page_of(browser, vendor, target_id) as page:
                record = _prepare(page, ledger, request, record)
                record = _commit(page, ledger, request, record)
                return _with_lasting_url(page, ledger, vendor, record)
        except NoAnswerError as error:
            message = (
                f"The {vendor.title} tab stopped answering ({error}). Look at it before you send the prompt again."
            )
            raise SessionError("provider.commit-not-verified", message) from error
    except SessionError as error:
        error.after_click = "turnsBefore" in record
        if error.code in ("provider.login-required", "provider.bot-check") and record["targetId"]:
            with suppress(SessionError):
                browser.show_tab(record["targetId"])
        elif error.evidence.get("reason") == "conversation-mismatch" and not (request.follows or request.reuse_tab):
            with suppress(SessionError):
                browser.close_tab(record["targetId"])
        error.evidence["sessionId"] = session_id
        ledger.fail(session_id, error.code, error.message)
        raise
    except KeyboardInterrupt:
        if "turnsBefore" not in record:
            ledger.fail(session_id, "interrupted", "Stopped before sending.")
        raise


def _first_fields(request: Request) -> Record:
    """Building these checks the whole request, before anything is stored or opened."""
    vendor, work = request.vendor, request.work
    text, model = request.prompt.text(), vendor.model(request.model, request.effort)
    composing.check_files(request.files)
    if request.url and (
        not vendor.is_at(request.url) or ("/c/" in request.url and not vendor.conversation_id(request.url))
    ):
        message = f"--url {request.url} is no page of {vendor.title} that can be opened again. Check it, and --vendor."
        raise SessionError("input.invalid", message, opened=False, reason="unsafe-conversation-url")
    summary: Record = {"attachmentPolicy": "upload" if request.files else "inline-only", "assistantCount": 0}
    summary |= {key: value for key, value in (("model", request.model), ("effort", request.effort)) if value}
    if request.files:
        summary |= {"filePath": str(request.files[0]), "fileCount": len(request.files)}
    if work:
        summary |= {
            "surface": "work",
            **work._asdict(),
            **dict(zip(("model", "effort"), _WORK_POWERS[work.power - 1], strict=True)),
        }
    seconds = vendor.models["pro"].seconds if work else model.seconds if model else vendor.default_seconds
    return {
        "deadlineAt": iso_time(request.deadline or time.time() + seconds),
        "promptHash": request.prompt.hash(vendor.name, uploads=bool(request.files), untrimmed=work is not None),
        "envelopeSummary": summary,
        "prompt": text,
        **({"requestId": request.request_id} if request.request_id else {}),
        **({"follows": request.follows["sessionId"]} if request.follows else {}),
    }


def _tab_for(browser: Browser, ledger: Ledger, request: Request, url: str) -> str:
    if request.follows:
        return bind(browser, ledger, request.follows, navigate=request.navigate).tab.id
    chrome.ensure_running(browser, ledger.store.folder)
    vendor = request.vendor
    wanted = vendor.conversation_id(url)
    for tab in browser.tabs() if request.reuse_tab else ():
        if vendor.is_at(tab.url) and (
            not request.url or tab.url == url or (wanted and vendor.conversation_id(tab.url) == wanted)
        ):
            return tab.id
    return browser.open_tab(url).id


def _prepare(page: Page, ledger: Ledger, request: Request, record: Record) -> Record:
    composing.wait_until_ready(page, request.vendor, record["originalUrl"])
    _choose_model(page, request)
    if request.files:
        composing.attach(page, request.files)
    composing.insert(page, record["prompt"])

    view = page.do("look")
    page.refuse_if_blocked(view)
    turns = view["turns"]
    users = sum(turn["role"] == "user" for turn in turns)
    return ledger.update(
        record["sessionId"],
        conversationUrl=view["url"],
        envelopeSummary={**summary_of(record), "assistantCount": len(turns) - users},
        # From here on the prompt may be sent, and a later process has what it needs to find out.
        turnsBefore={
            "users": users,
            "lastWords": view.get("lastWords"),
            "ids": [turn["id"] for turn in turns if turn["id"]][-_IDS_KEPT:],
        },
    )


def _choose_model(page: Page, request: Request) -> None:
    vendor, work = request.vendor, request.work
    model = vendor.model(request.model, request.effort)
    in_a_new_chat = not request.follows and vendor is chatgpt.VENDOR
    if in_a_new_chat and not work and chatgpt.is_in_work(page):
        message = "ChatGPT is set to Work, so nothing was sent. Switch it to Chat, or use `web-ai work send`."
        raise SessionError("capability.unsupported", message)
    if work:
        chosen = chatgpt.choose_work(page, work.power, fast=work.speed == "fast")
    else:
        chosen = model is None or vendor.choose_model(page, model, request.effort)
    if not chosen:
        # A rate-limit dialog covers the picker, and is the real cause.
        page.refuse_if_blocked(page.do("look"))
        wanted = model.label if model else "Work at that power"
        message = f"{vendor.title} did not offer {wanted}, so nothing was sent. Check your plan, or choose another."
        raise SessionError("provider.model-mismatch", message, selectorsTried=vendor.selectors["picker"])


def _commit(page: Page, ledger: Ledger, request: Request, record: Record) -> Record:
    try:
        view = composing.commit(page, anchor_of(record, just_sent=True), with_files=bool(request.files))
    except SessionError as error:
        if request.work and error.code == "provider.commit-not-verified":
            raise SessionError("provider.work-submit-unverified", error.message) from error
        raise
    record = note_commit(ledger, record, view)
    with suppress(OSError, SessionError):
        save_baseline(ledger.store, record)
    return record


def note_commit(ledger: Ledger, record: Record, view: Json) -> Record:
    turn_id = view["user"]["id"] or turn_id_by_place(record["turnsBefore"]["users"])
    return ledger.update(
        record["sessionId"],
        status="sent",
        lastError=None,
        userTurnId=turn_id,
        userTurnWords=view["user"]["words"],
        conversationUrl=view["url"],
    )


def _with_lasting_url(page: Page, ledger: Ledger, vendor: Vendor, record: Record) -> Record:
    """The address changes some time after the commit. If that is later than this waits, the next command saves it."""

    def lasting_url() -> str | None:
        view = page.look(anchor_of(record))
        return view["url"] if view and view["user"] and vendor.conversation_id(view["url"]) else None

    # The prompt is sent, so nothing that happens to the tab now makes the send a failure.
    with suppress(SessionError):
        if not safe_url(vendor, record) and (url := wait_for(lasting_url, _SECONDS_FOR_URL)):
            return ledger.update(record["sessionId"], conversationUrl=url)
    return record
