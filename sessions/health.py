"""Reports whether a site's page is ready for a prompt, and which selectors no longer match it."""

from typing import Literal, TypedDict

from moorage.sessions.browser.cdp import Browser
from moorage.sessions.vendors.vendor import Vendor

State = Literal["ok", "unknown", "warn", "fail"]
_SEVERITY = ("unknown", "ok", "warn", "fail")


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


def check_site(browser: Browser, vendor: Vendor) -> SiteStatus:
    """Check the site's most recently used tab, without changing anything in it."""
    site = vendor.site
    capabilities: list[Capability] = []
    stale: dict[str, list[str]] = {}

    def report(name: str, state: State, advice: str, **evidence: object) -> None:
        step = advice if state in ("warn", "fail") else "send"
        capabilities.append({"capabilityId": f"{site.name}-{name}", "state": state, "evidence": evidence, "next": step})

    def check(name: str, selector_names: tuple[str, ...], if_missing: State, *, expected: bool = True) -> None:
        missing = {one: list(vendor.selectors[one]) for one in selector_names if expected and not matches[one]}
        stale.update(missing)
        state = if_missing if missing else "ok" if expected else "unknown"
        matched = [selector for one in selector_names for selector in matches[one]]
        report(name, state, "update moorage", matched=matched, selectorsTried=missing)

    tab = next((tab for tab in browser.tabs() if site.is_at(tab.url)), None)
    url, view, matches = tab.url if tab else None, None, {}
    if tab:
        with vendor.page(browser, tab.id) as page:
            if view := page.look(seconds=5):
                matches = page.do("matches")
    obstacle = view.obstacle if view else None
    is_usable = view is not None and not obstacle
    advice = obstacle or f"open {site.start_url}"
    report("active-tab-verification", "ok" if is_usable else "fail", advice, url=url, obstacle=obstacle)
    if view and is_usable:
        # The selectors for a turn can be checked only on a page that must be showing a finished answer.
        answered = site.conversation_id(view.url) is not None and not view.has_stop_button
        check("composer-visible", ("composer",), "fail")
        check("model-alias-selectable", ("picker",), "warn")
        check("upload-surface-visible", ("uploadMenu",), "warn")
        check("turns-readable", ("turn", "user", "content", "end"), "fail", expected=answered)
        check("copy-button-present", ("copy",), "warn", expected=answered)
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
        "warnings": [f"No {name} selector matches: {', '.join(tried)}" for name, tried in stale.items()],
    }
