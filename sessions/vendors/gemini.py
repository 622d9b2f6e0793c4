"""gemini.google.com. Its messages have no ids, so a prompt is found by its position and its text."""

import re

from moorage.core.sites import SITES
from moorage.sessions.browser.page import Page, wait_for
from moorage.sessions.vendors.vendor import Model, Vendor

_DEEP_THINK = Model("Deep think", 3600)
_HOLDING_TEXT = re.compile(
    r"generating your response|check back later|(responses )?with Deep Think can take some time|I['’]m on it",
    re.IGNORECASE,
)
_LONGEST_HOLDING_TEXT = 300


def is_holding_text(text: str, model: str | None) -> bool:
    """Whether `text` is what Deep Think shows until its answer is ready. A real answer may quote such a phrase."""
    hits = list(_HOLDING_TEXT.finditer(text)) if len(text) < _LONGEST_HOLDING_TEXT else []
    return len(hits) > 1 or any(
        hit.start() == 0 and (model == "deepthink" or not hit[0].lower().endswith("on it")) for hit in hits
    )


def choose_model(page: Page, model: Model, effort: str | None) -> bool:
    if model == _DEEP_THINK:
        return _turn_on_deep_think(page)
    # A row's id differs between accounts, so it is found by its label, such as "3.7 Flash" or "3.5 Flash-Lite".
    label = rf"^(Gemini )?[\d. ]*{model.label}\b(?![- ]Lite)"
    return page.click("picker", seconds=5) and page.click("modelRow", label, seconds=5)


def _turn_on_deep_think(page: Page) -> bool:
    """Depending on the account, it is among the tools, under "More tools", or among the thinking levels."""
    if page.find("deepThinkOn"):
        return True
    for menu, submenu in (("tools", "moreTools"), ("picker", "thinkingLevel")):
        if page.click(menu, seconds=2) and _click_deep_think(page, submenu):
            return wait_for(lambda: page.find("deepThinkOn"), 3) is not None
        page.press("Escape")
    return False


def _click_deep_think(page: Page, submenu: str) -> bool:
    wait_for(lambda: page.find("deepThink") or page.find(submenu), 3)
    return page.click("deepThink") or (page.click(submenu) and page.click("deepThink", seconds=3))


VENDOR = Vendor(
    site=SITES["gemini"],
    models={
        **dict.fromkeys(("flash-lite", "fast"), Model("Flash-Lite", 1200)),
        "flash": Model("Flash", 1200),
        **dict.fromkeys(("pro", "thinking"), Model("Pro", 1200)),
        "deepthink": _DEEP_THINK,
    },
    choose_model=choose_model,
    default_seconds=1200,
    settle_seconds=1.0,
    trusts_stop_button=False,
    is_holding_text=is_holding_text,
)
