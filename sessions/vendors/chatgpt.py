"""chatgpt.com, in Chat and in Work."""

from moorage.core.sites import SITES
from moorage.sessions.browser.page import Page, wait_for
from moorage.sessions.vendors.vendor import Model, Vendor

_INSTANT, _THINKING, _PRO = Model("Instant", 1200), Model("Thinking", 1200), Model("Pro", 5400)
_SLIDER_POSITIONS = {"Instant": 0, "Thinking": 1, "medium": 1, "high": 2, "xhigh": 3, "Pro": 4}


def choose_model(page: Page, model: Model, effort: str | None) -> bool:
    if not page.click("picker", seconds=5):
        return False
    wait_for(lambda: page.find("slider") or page.find("modelRow") or page.view().obstacle, 5)
    if not page.find("slider"):
        # The older picker has no efforts.
        return effort is None and page.click("modelRow", rf"\b{model.label}\b")
    chosen = _slide_to(page, _SLIDER_POSITIONS[effort or model.label])
    page.press("Escape")
    return chosen


def choose_work(page: Page, power: int, *, fast: bool) -> bool:
    switched = wait_for(lambda: page.click("work") or page.click("workByText"), 5)
    if not (switched and wait_for(lambda: is_in_work(page), 5) and page.click("picker", seconds=5)):
        return False

    def has_speed() -> bool:
        return _is_checked(page, "fastMode") == fast

    chosen = _slide_to(page, power - 1) and (has_speed() or (page.click("fastMode") and bool(wait_for(has_speed, 3))))
    page.press("Escape")
    return chosen


def choose_tool(page: Page, tool: str) -> bool:
    if not page.click("uploadMenu", seconds=5):
        return False
    if not page.click(f"{tool}Row", seconds=5):
        page.press("Escape")
        return False
    return bool(wait_for(lambda: page.find(f"{tool}On"), 5))


def is_in_work(page: Page) -> bool:
    return _is_checked(page, "work") or _is_checked(page, "workByText")


def _is_checked(page: Page, name: str) -> bool:
    control = page.find(name)
    return control is not None and control.checked


def _slide_to(page: Page, position: int) -> bool:
    """The slider is left alone if it ends before `position`, as it does while the account cannot use Pro."""
    slider = wait_for(lambda: page.find("slider"), 5)
    if slider is None or slider.value is None or (slider.maximum is not None and position > slider.maximum):
        return False
    if not page.do("focus", "sliderRow"):
        page.do("focus", "slider")
    for _ in range(abs(position - slider.value)):
        page.press("ArrowRight" if position > slider.value else "ArrowLeft")
    return bool(wait_for(lambda: (moved := page.find("slider")) and moved.value == position, 3))


VENDOR = Vendor(
    site=SITES["chatgpt"],
    models={"instant": _INSTANT, "fast": _INSTANT, "thinking": _THINKING, "think": _THINKING, "pro": _PRO},
    version_aliases={"gpt-5.3": "instant", "gpt-5.5-thinking": "thinking", "gpt-5.5-pro": "pro"},
    has_backend=True,
    choose_model=choose_model,
    default_seconds=1200,
    settle_seconds=1.2,
)
