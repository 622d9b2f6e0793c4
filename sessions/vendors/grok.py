"""grok.com."""

from moorage.core.sites import SITES
from moorage.sessions.browser.page import Page
from moorage.sessions.vendors.vendor import Model, Vendor


def choose_model(page: Page, model: Model, effort: str | None) -> bool:
    return page.click("picker", seconds=5) and page.click("modelRow", f"^{model.label}", seconds=5)


VENDOR = Vendor(
    site=SITES["grok"],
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
    has_stable_ids=False,
)
