"""chatgpt.com, in Chat and in Work."""

from moorage.core.sites import SITES
from moorage.sessions.browser.page import Page, wait_for
from moorage.sessions.vendors.vendor import COMMON_SELECTORS, Model, Vendor

_NOT_VOICE = ':not([aria-label*="dictat" i], [aria-label*="voice" i], [aria-label*="read" i])'
SELECTORS = {
    **COMMON_SELECTORS,
    "composer": (
        "#prompt-textarea",
        'textarea[data-id="prompt-textarea"]',
        'textarea[name="prompt-textarea"]',
        ".ProseMirror",
        '[contenteditable="true"][role="textbox"]',
        "form textarea",
    ),
    "send": (
        'button[data-testid="send-button"]',
        'button[data-testid*="composer-send"]',
        'form button[aria-label*="Send" i]',
    ),
    "stop": (
        '[data-testid="stop-button"]',
        '[data-testid="composer-stop-button"]',
        f'form button[aria-label*="stop" i]{_NOT_VOICE}',
    ),
    "turn": ('[data-testid^="conversation-turn"]', "[data-message-author-role]"),
    "user": ('[data-turn="user"]', '[data-message-author-role="user"]'),
    "turnId": ("[data-message-id]",),
    "content": (".markdown",),
    "reasoning": ('[data-testid*="reasoning" i]',),
    "end": ('button[data-testid="copy-turn-action-button"]', 'button[data-testid="good-response-turn-action-button"]'),
    "copy": ('button[data-testid="copy-turn-action-button"]',),
    "busy": (".loading-shimmer", *COMMON_SELECTORS["busy"]),
    "uploadMenu": ('[data-testid="composer-plus-btn"]', 'button[aria-label="Add files and more"]'),
    "chip": ('[data-testid*="attachment" i]', r".group\/file-tile", 'button[aria-label*="Remove file" i]'),
    "picker": (
        '[data-testid="model-switcher-dropdown-button"]',
        'button[aria-label="Model selector"]',
        'button.__composer-pill[aria-haspopup="menu"]',
    ),
    "slider": (
        '[role="menu"] [role="slider"]',
        '[data-testid="composer-model-picker-slider-simple-view"] [role="slider"]',
    ),
    "modelRow": ('[data-testid^="model-switcher-gpt-"]',),
    "surface": ('button[role="radio"]',),
    "fastMode": ('[role="menuitemcheckbox"][aria-label*="fast mode" i]',),
}
_INSTANT, _THINKING, _PRO = Model("Instant", 1200), Model("Thinking", 1200), Model("Pro", 5400)
_SLIDER_STOPS = {"Instant": 0, "Thinking": 1, "medium": 1, "high": 2, "xhigh": 3, "Pro": 4}


def choose_model(page: Page, model: Model, effort: str | None) -> bool:
    if not page.click("picker", seconds=5):
        return False
    wait_for(lambda: page.find("slider") or page.find("modelRow"), 5)
    if not page.find("slider"):
        # The older picker has no efforts.
        return effort is None and page.click("modelRow", rf"\b{model.label}\b")
    chosen = _slide_to(page, _SLIDER_STOPS[effort or model.label])
    page.press("Escape")
    return chosen


def choose_work(page: Page, power: int, *, fast: bool) -> bool:
    if not (
        page.click("surface", "^Work$", 5) and wait_for(lambda: is_in_work(page), 5) and page.click("picker", seconds=5)
    ):
        return False

    def has_speed() -> bool:
        return _is_checked(page, "fastMode") == fast

    chosen = _slide_to(page, power - 1) and (has_speed() or (page.click("fastMode") and bool(wait_for(has_speed, 3))))
    page.press("Escape")
    return chosen


def is_in_work(page: Page) -> bool:
    return _is_checked(page, "surface", "^Work$")


def _is_checked(page: Page, name: str, label: str = "") -> bool:
    control = page.find(name, label)
    return control is not None and control.checked


def _slide_to(page: Page, stop: int) -> bool:
    slider = wait_for(lambda: page.find("slider"), 5)
    if slider is None or not (slider.value and slider.value.isdecimal()):
        return False
    page.do("focus", "slider")
    for _ in range(abs(stop - int(slider.value))):
        page.press("ArrowRight" if stop > int(slider.value) else "ArrowLeft")
    return bool(wait_for(lambda: (moved := page.find("slider")) and moved.value == str(stop), 3))


VENDOR = Vendor(
    site=SITES["chatgpt"],
    selectors=SELECTORS,
    models={
        **dict.fromkeys(("instant", "fast", "gpt-5.3"), _INSTANT),
        **dict.fromkeys(("thinking", "think", "gpt-5.5-thinking"), _THINKING),
        **dict.fromkeys(("pro", "gpt-5.5-pro"), _PRO),
    },
    choose_model=choose_model,
    default_seconds=1200,
    settle_seconds=1.2,
)
