"""grok.com. It has no end marker as such, so its Copy button stands in for one."""

from moorage.core.sites import SITES
from moorage.sessions.browser.page import Page
from moorage.sessions.vendors.vendor import COMMON_SELECTORS, Model, Vendor

SELECTORS = {
    **COMMON_SELECTORS,
    "composer": ('.ProseMirror[contenteditable="true"]',),
    "send": ('button[aria-label="Submit"]', 'form button[type="submit"]'),
    "stop": ('button[aria-label*="Stop" i]',),
    "stopByText": ("button",),
    "turn": (
        '[id^="response-"]:has([data-testid$="-message"])',
        '[data-testid="user-message"]',
        '[data-testid="assistant-message"]',
    ),
    "user": ('[data-testid="user-message"]',),
    "turnId": ('[id^="response-"]',),
    "content": (".response-content-markdown", ".markdown", '[class*="response-content"]'),
    "end": ('button[aria-label="Copy"]',),
    "copy": ('button[aria-label="Copy"]',),
    "uploadMenu": ('button[aria-label*="Upload" i]', 'button[aria-label*="Attach" i]'),
    # Nothing is known of its chips but that they lie by the composer.
    "chip": ("form :not(.ProseMirror, .ProseMirror *, :has(.ProseMirror))",),
    "picker": ('button[aria-label="Model select"]',),
    "modelRow": ('[role="menuitem"]',),
}


def choose_model(page: Page, model: Model, effort: str | None) -> bool:
    return page.click("picker", seconds=5) and page.click("modelRow", f"^{model.label}", seconds=5)


VENDOR = Vendor(
    site=SITES["grok"],
    selectors=SELECTORS,
    models={
        "auto": Model("Auto", 600),
        **dict.fromkeys(("fast", "quick"), Model("Fast", 600)),
        **dict.fromkeys(("expert", "thinking"), Model("Expert", 600)),
        **dict.fromkeys(("grok-4.3", "beta"), Model("Grok 4.3", 600)),
        "heavy": Model("Heavy", 3600),
    },
    choose_model=choose_model,
    default_seconds=600,
    settle_seconds=1.5,
)
