"""Says whether a site's page is ready, and which of our selectors no longer match it."""

from moorage.sessions.browser.cdp import Browser, Json
from moorage.sessions.recovery import page_of
from moorage.sessions.vendors.vendor import Vendor

_SEVERITY = ("ok", "unknown", "warn", "fail")


def check_site(browser: Browser, vendor: Vendor) -> Json:
    """Looks at the vendor's most recently used tab, and changes nothing."""
    tab = next((tab for tab in browser.tabs() if vendor.is_at(tab.url)), None)
    view, matches = None, {}
    if tab:
        with page_of(browser, vendor, tab.id) as page:
            if view := page.look(seconds=5):
                matches = page.do("matches")
    obstacle = view and view["obstacle"]
    checks: dict[str, tuple[str, Json, str]] = {
        "active-tab-verification": (
            "ok" if view and not obstacle else "fail",
            {"url": tab and tab.url, "obstacle": obstacle},
            obstacle or f"open {vendor.start_url}",
        )
    }
    stale: dict[str, list[str]] = {}
    if view and not obstacle:
        # A selector can be judged only where the thing that it names has to be on the page.
        in_a_chat = vendor.conversation_id(view["url"]) is not None
        answered = in_a_chat and not view["streaming"]
        for capability, names, expected, if_missing in (
            ("composer-visible", ("composer",), True, "fail"),
            ("model-alias-selectable", ("picker",), True, "warn"),
            ("upload-surface-visible", ("uploadMenu",), True, "warn"),
            ("turns-readable", ("turn", "user", "content", "end"), answered, "fail"),
            ("copy-button-present", ("copy",), answered, "warn"),
        ):
            missing = {name: list(vendor.selectors[name]) for name in names if expected and not matches[name]}
            stale |= missing
            evidence = {"matched": [one for name in names for one in matches[name]], "selectorsTried": missing}
            checks[capability] = (
                if_missing if missing else "ok" if expected else "unknown",
                evidence,
                "update moorage",
            )
        checks["response-streaming"] = ("warn" if view["streaming"] else "ok", {"streaming": view["streaming"]}, "poll")
    worst = max((state for state, _, _ in checks.values() if state != "unknown"), key=_SEVERITY.index)
    return {
        "ok": worst != "fail",
        "vendor": vendor.name,
        "status": "blocked" if worst == "fail" else "ready",
        "url": tab and tab.url,
        "capabilities": [
            {
                "capabilityId": f"{vendor.name}-{name}",
                "state": state,
                "evidence": evidence,
                "next": advice if state in ("warn", "fail") else "send",
            }
            for name, (state, evidence, advice) in checks.items()
        ],
        "capabilityState": worst,
        "staleSelectors": stale,
        "warnings": [f"No {name} selector matches: {', '.join(tried)}" for name, tried in stale.items()],
    }
