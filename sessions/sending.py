"""One send, from storing the session to confirming that the site has the prompt."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress

import filelock

from moorage.core.account_label import account_label
from moorage.core.private_files import make_folder
from moorage.sessions import composing, images
from moorage.sessions.agbrowse import save_baseline
from moorage.sessions.browser import chrome
from moorage.sessions.browser.cdp import Browser, NoResponseError
from moorage.sessions.browser.page import Page, wait_for
from moorage.sessions.browser.view import anchor_of
from moorage.sessions.composing import NotSentError, Receipt
from moorage.sessions.errors import SessionError
from moorage.sessions.record import Failure, Session, TurnsBefore, Upload, new_session, positional_prompt_id
from moorage.sessions.recovery import find_tab
from moorage.sessions.request import Request
from moorage.sessions.store.sessions import SessionStore
from moorage.sessions.vendors import chatgpt, vendor_named
from moorage.sessions.vendors.vendor import Vendor

_SECONDS_FOR_URL = 5
_IDS_KEPT = 8
_SECONDS_FOR_RESEARCH = 3600
_TOOL_NAMES = {"search": "web search", "image": "image creation", "research": "deep research"}
# The model and effort that agbrowse reports for each position of Work's power slider.
_WORK_POWERS = [
    ("GPT-5.6 Terra", "Light"),
    *(("GPT-5.6 Sol", effort) for effort in ("Light", "Medium", "High", "Extra High", "Ultra")),
]


def send(browser: Browser, store: SessionStore, request: Request, tell: Callable[[str], None]) -> Session:
    if request.request_id is None:
        return _send(browser, store, request, tell)
    # Sends with the same request id take turns, so an earlier session of it has either ended or lost its sender.
    locks = store.folder / "requests"
    make_folder(locks)
    with filelock.FileLock(locks / hashlib.sha256(request.request_id.encode()).hexdigest(), mode=0o600):
        return _send(browser, store, request, tell)


def _send(browser: Browser, store: SessionStore, request: Request, tell: Callable[[str], None]) -> Session:
    vendor = vendor_named(request.vendor)
    url = (request.follows and request.follows.safe_url) or request.url or vendor.site.start_url
    new = _session_for(vendor, request, url)
    session = store.add(new)
    tell(f"session {session.id}" if session is new else f"session {session.id} (this request was already sent)")
    request.on_session(session.id)
    if session is not new:
        return session
    try:
        target_id = _tab_for(browser, store, vendor, request, url)
        with store.editing(session.id) as session:
            session.target_id = session.first_target_id = target_id
        with vendor.page(browser, target_id) as page:
            session = _prepare(page, store, vendor, request, session)
            return _submit(page, store, vendor, request, session)
    except SessionError as error:
        error.may_have_sent = session.turns_before is not None
        error.evidence["sessionId"] = session.id
        if error.may_have_sent and not isinstance(error, NotSentError):
            error.add_that_prompt_may_be_sent(session.id)
            raise
        store.fail(session.id, error.code, error.message)
        opened_tab = not (request.follows or request.reuse_tab)
        with suppress(SessionError):
            if session.target_id and error.code in ("provider.login-required", "provider.bot-check"):
                browser.show_tab(session.target_id)
            elif session.target_id and opened_tab and error.evidence.get("reason") == "conversation-mismatch":
                browser.close_tab(session.target_id)
        raise
    except KeyboardInterrupt:
        if session.turns_before is None:
            store.fail(session.id, "interrupted", "Stopped before sending.")
        raise


def _session_for(vendor: Vendor, request: Request, url: str) -> Session:
    """Check the whole request, and build its session. Nothing is stored or opened yet."""
    site, work = vendor.site, request.work
    text, model = request.prompt.text(), vendor.model(request.model, request.effort)
    composing.check_files(request.files)
    if request.url and (
        not site.is_at(request.url) or ("/c/" in request.url and not site.conversation_id(request.url))
    ):
        message = f"--url {request.url} is not a {site.title} page that can be opened again. Check it and --vendor."
        raise SessionError("input.invalid", message, opened=False, reason="unsafe-conversation-url")

    session = new_session(site.name, url)
    seconds = vendor.models["pro"].seconds if work else model.seconds if model else vendor.default_seconds
    if request.tool and vendor is not chatgpt.VENDOR:
        message = (
            f"moorage can switch {_TOOL_NAMES[request.tool]} on only in ChatGPT. Ask for it in the prompt instead."
        )
        raise SessionError("input.invalid", message)
    if request.tool == "research":
        session.research_mode, seconds = "deep", _SECONDS_FOR_RESEARCH
    if request.output_image:
        session.output_image = images.checked_path(request.output_image, site.name)
    if request.close_tab:
        session.closes_tab = True
    session.deadline = request.deadline or time.time() + seconds
    session.prompt = text
    session.prompt_hash = request.prompt.hash(site.name, uploads=bool(request.files), untrimmed=work is not None)
    session.attachment_policy = "upload" if request.files else "inline-only"
    session.answers_before = 0
    if request.model:
        session.model = request.model
    if selected := vendor.version_aliases.get(request.model or ""):
        session.send_warnings = [f"--model {request.model} only selects {selected}. {site.title} decides the version."]
    if request.account is not None:
        session.account = account_label(request.account)
    if request.effort:
        session.effort = request.effort
    if request.files:
        session.first_file, session.file_count = str(request.files[0]), len(request.files)
        session.uploads = [Upload.of(path) for path in request.files]
    if work:
        session.surface, session.power, session.speed = "work", work.power, work.speed
        session.model, session.effort = _WORK_POWERS[work.power - 1]
    if request.request_id:
        session.request_id = request.request_id
    if request.follows:
        session.follows = request.follows.id
    return session


def _tab_for(browser: Browser, store: SessionStore, vendor: Vendor, request: Request, url: str) -> str:
    if request.follows:
        return find_tab(browser, store, request.follows, navigate=request.navigate).tab.id
    chrome.ensure_running(browser, store.folder)
    site = vendor.site
    wanted = site.conversation_id(url)
    for tab in browser.tabs() if request.reuse_tab else ():
        shows_url = tab.url == url or (wanted and site.conversation_id(tab.url) == wanted)
        if site.is_at(tab.url) and (shows_url or not request.url):
            return tab.id
    return browser.open_tab(url).id


def _prepare(page: Page, store: SessionStore, vendor: Vendor, request: Request, session: Session) -> Session:
    """Do everything up to pressing Send."""
    earlier_prompt = request.follows.prompt if request.follows else None
    try:
        reads = composing.wait_until_ready(page, vendor, session.original_url or "", earlier_prompt)
        _choose_model(page, vendor, request)
        if request.files:
            composing.attach(page, request.files)
        composing.insert(page, session.prompt or "")
        # This comes after the typing, which would remove the tool from the message box again.
        if request.tool:
            _choose_tool(page, request.tool, session.prompt or "")
        # The switch between Chat and Work can appear later than the message box, so it is checked again.
        _refuse_unwanted_work(page, vendor, request)
        view = page.view()
    except NoResponseError as error:
        message = f"The {page.site_title} tab stopped responding ({error}), so nothing was sent. Try again."
        raise SessionError("provider.commit-not-verified", message) from error
    page.raise_if_blocked(view)
    prompts = sum(turn.role == "user" for turn in view.turns)
    ids = [turn.id for turn in view.turns if turn.id][-_IDS_KEPT:]
    with store.editing(session.id) as session:
        # A poll gives up on a very slow sender and tells the user to send again, so this one must not send after all.
        if session.status == "failed":
            message = "The send was so slow that another command gave it up, so nothing was sent. Try again."
            raise SessionError("provider.commit-not-verified", message)
        session.conversation_url = view.url
        session.answers_before = len(view.turns) - prompts
        session.reads = reads
        # From here on the prompt may have been sent, and this is what a later process needs to find out.
        session.clicked_at = time.time()
        session.turns_before = TurnsBefore(prompts, view.last_prompt_digest, ids)
    return session


def _refuse_unwanted_work(page: Page, vendor: Vendor, request: Request) -> None:
    if vendor is chatgpt.VENDOR and not request.follows and not request.work and chatgpt.is_in_work(page):
        message = "ChatGPT is set to Work, so nothing was sent. Switch it to Chat, or use `web-ai work send`."
        raise SessionError("capability.unsupported", message)


def _choose_model(page: Page, vendor: Vendor, request: Request) -> None:
    work, model = request.work, vendor.model(request.model, request.effort)
    _refuse_unwanted_work(page, vendor, request)
    if work:
        chosen = chatgpt.choose_work(page, work.power, fast=work.speed == "fast")
    else:
        chosen = model is None or vendor.choose_model(page, model, request.effort)
    if not chosen:
        # If a rate-limit dialog covers the picker, that is the real cause.
        page.raise_if_blocked(page.view())
        wanted = model.label if model else "Work at that power"
        message = f"{page.site_title} did not offer {wanted}, so nothing was sent. Check your plan, or choose another."
        raise SessionError("provider.model-mismatch", message, selectorsTried=page.selectors["picker"])


def _choose_tool(page: Page, tool: str, prompt: str) -> None:
    if not (chatgpt.choose_tool(page, tool) and composing.still_holds(page.view(), prompt)):
        page.raise_if_blocked(page.view())
        message = (
            f"ChatGPT did not switch {_TOOL_NAMES[tool]} on, so nothing was sent. Check your plan. If the page is in "
            f"another language, set {tool}Row in selectors.toml."
        )
        raise SessionError("provider.tool-unavailable", message, selectorsTried=page.selectors[f"{tool}Row"])


def _submit(page: Page, store: SessionStore, vendor: Vendor, request: Request, session: Session) -> Session:
    """Press Send. After that, the session fails only if the site certainly does not have the prompt."""
    anchor = anchor_of(session, just_sent=True)
    problem = f"{page.site_title} did not confirm it. The site may have changed, or be slow"
    try:
        receipt = composing.submit(page, vendor, anchor, with_files=bool(request.files))
    except NotSentError as error:
        if request.work and error.code == "provider.commit-not-verified":
            raise NotSentError("provider.work-submit-unverified", error.message) from error
        raise
    except (NoResponseError, SessionError):
        receipt, problem = None, "the tab was closed or stopped responding"
    if receipt is None:
        message = f"Send was pressed, but {problem}. The prompt may have been sent, so resume instead of sending again."
        # A poll in another process may have seen the prompt meanwhile.
        if not (session := store.get(session.id)).is_unconfirmed:
            return session
        return store.mark_unknown(session.id, Failure("provider.commit-not-verified", message))

    session = confirm_sent(store, vendor, session, receipt)
    with suppress(OSError, SessionError):
        save_baseline(store, session)
    return _with_durable_url(page, store, vendor, session)


def confirm_sent(store: SessionStore, vendor: Vendor, session: Session, receipt: Receipt) -> Session:
    """Record that the site has the prompt."""
    view, site = receipt.view, vendor.site
    shown = view.prompt if view else None
    with store.editing(session.id) as session:
        earlier_prompts = session.turns_before.prompts if session.turns_before else 0
        session.status, session.last_error = "sent", None
        session.prompt_id = receipt.prompt_id or (shown and shown.id) or positional_prompt_id(earlier_prompts)
        if shown:
            session.prompt_digest = shown.digest
        # The tab's URL is preferred, because it also names the project.
        if view and receipt.conversation_id in (None, site.conversation_id(view.url)):
            session.conversation_url = view.url
        elif receipt.conversation_id and receipt.conversation_id != session.conversation_id:
            session.conversation_url = site.conversation_url(receipt.conversation_id)
            session.tab_url_is_pending = True
        if receipt.is_work and not session.is_work and not session.follows:
            session.send_warnings = [*session.send_warnings, "ChatGPT was set to Work, so the prompt started a task."]
    return session


def _with_durable_url(page: Page, store: SessionStore, vendor: Vendor, session: Session) -> Session:
    """A new chat gets its URL a little after the send. If that takes too long, the next command stores the URL."""

    def durable_url() -> str | None:
        view = page.look(anchor_of(session))
        # A page whose markup has changed shows no turns at all.
        is_ours = view is not None and (view.prompt or not view.turns)
        return view.url if view and is_ours and vendor.site.conversation_id(view.url) else None

    # The prompt is sent, so nothing that happens to the tab now makes the send a failure.
    with suppress(SessionError):
        if not session.safe_url and (url := wait_for(durable_url, _SECONDS_FOR_URL)):
            with store.editing(session.id) as session:
                session.conversation_url = url
    return session
