"""Reports whether a site's page is ready for a prompt, and which selectors no longer match it."""

from contextlib import suppress
from pathlib import Path
from typing import Literal, TypedDict

from moorage.sessions.browser.cdp import Browser, NoResponseError
from moorage.sessions.vendors.chatgpt_backend import Backend
from moorage.sessions.vendors.selectors import load_selectors
from moorage.sessions.vendors.vendor import Vendor

State = Literal["ok", "unknown", "warn", "fail"]
_SEVERITY = ("unknown", "ok", "warn", "fail")
_OUTLINE = (Path(__file__).parent / "browser" / "outline.js").read_text(encoding="utf-8")
# ChatGPT reports a status even for a chat that does not exist.
_NO_CHAT = "00000000-0000-0000-0000-000000000000"


class Capability(TypedDict):
    capabilityId: str
    state: State
    evidence: dict[str, object]
    next: str


class SiteStatus(TypedDict):
    ok: bool
    vendor: str
    status: Literal["ready", "blocked"]
    url: str | None
    capabilities: list[Capability]
    capabilityState: State
    staleSelectors: dict[str, list[str]]
    warnings: list[str]
    # The structure of the page without its content, if a selector no longer matches.
    outline: list[str]


def check_site(browser: Browser, vendor: Vendor) -> SiteStatus:
    """Check the site's most recently used tab, without changing anything in it."""
    site = vendor.site
    selectors = load_selectors(site.name, browser.selector_overrides)
    capabilities: list[Capability] = []
    stale: dict[str, list[str]] = {}
    warnings: list[str] = []

    def report(name: str, state: State, advice: str, **evidence: object) -> None:
        step = advice if state in ("warn", "fail") else "send"
        capabilities.append({"capabilityId": f"{site.name}-{name}", "state": state, "evidence": evidence, "next": step})

    def check(name: str, selector_names: tuple[str, ...], if_missing: State, *, expected: bool = True) -> None:
        missing = {one: selectors[one] for one in selector_names if expected and not matches[one]}
        stale.update(missing)
        state = if_missing if missing else "ok" if expected else "unknown"
        matched = [selector for one in selector_names for selector in matches[one]]
        report(
            name,
            state,
            "update moorage, or repair the selector in selectors.toml",
            matched=matched,
            selectorsTried=missing,
        )

    tab = next((tab for tab in browser.tabs() if site.is_at(tab.url)), None)
    url, view, matches, outline, streaming = tab.url if tab else None, None, {}, [], None
    if tab:
        with vendor.page(browser, tab.id) as page, suppress(NoResponseError):
            if seen := page.look(seconds=5):
                matches, outline = page.do("matches"), page.run_privately(f"{_OUTLINE}\noutline()", 10)
                view = seen
                if vendor.has_backend and not view.obstacle:
                    streaming = Backend(page).is_streaming(site.conversation_id(view.url) or _NO_CHAT)
    obstacle = view.obstacle if view else None
    is_usable = view is not None and not obstacle
    advice = obstacle or f"open {site.start_url}"
    report("active-tab-verification", "ok" if is_usable else "fail", advice, url=url, obstacle=obstacle)
    if view and is_usable:
        # The selectors for a turn can be checked only on a page that must be showing a finished answer.
        answered = site.conversation_id(view.url) is not None and not view.has_stop_button and not streaming
        check("composer-visible", ("composer",), "fail")
        # The Send button appears only while the message box has text.
        if view.composer and view.composer.strip() and not view.has_stop_button:
            check("send-button-present", ("send",), "warn")
        check("model-alias-selectable", ("picker",), "warn")
        check("upload-surface-visible", ("uploadMenu",), "warn")
        check("turns-readable", ("turn", "user", "content", "end"), "fail", expected=answered)
        check("copy-button-present", ("copy",), "warn", expected=answered)
        if vendor.has_backend:
            report("backend-readable", "warn" if streaming is None else "ok", "update moorage, or sign in again")
            if streaming is None:
                warnings.append(f"{site.title}'s backend does not respond as expected. Answers may come from the page.")
        report("response-streaming", "warn" if view.has_stop_button else "ok", "poll", streaming=view.has_stop_button)
    worst = max((capability["state"] for capability in capabilities), key=_SEVERITY.index)
    return {
        "ok": worst != "fail",
        "vendor": site.name,
        "status": "blocked" if worst == "fail" else "ready",
        "url": url,
        "capabilities": capabilities,
        "capabilityState": worst,
        "staleSelectors": stale,
        "warnings": [f"No {name} selector matches: {', '.join(tried)}" for name, tried in stale.items()] + warnings,
        "outline": outline if stale else [],
    }
