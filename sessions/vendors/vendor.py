"""What sending and polling need to know about a site, beyond its row in core/sites.py."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from moorage.core.sites import Site
from moorage.sessions.browser.cdp import Browser
from moorage.sessions.browser.page import Page, Selectors
from moorage.sessions.browser.view import PageView
from moorage.sessions.errors import SessionError

# Each list is in order of preference. A vendor's own list replaces the one here.
COMMON_SELECTORS: Selectors = {
    "turnId": (),
    "reasoning": (),
    "stopped": (),
    "busy": ('[aria-busy="true"]', '[role="progressbar"]'),
    "dialog": ('[role="dialog"]', '[role="alertdialog"]'),
    "alert": ('[role="alert"]',),
    "login": ("button", 'a[href*="login" i]', 'a[href*="sign-in" i]', 'a[href*="accounts.google.com"]'),
    "challenge": (
        "#challenge-form",
        "#challenge-running",
        '[class*="cf-challenge"]',
        'iframe[src*="challenges.cloudflare.com"]',
    ),
    "fileInput": ('main input[type="file"]', 'input[type="file"]'),
    "uploadItem": ('[role="menuitem"]',),
    "uploading": ('[role="progressbar"]',),
}


class Model(NamedTuple):
    # What the site's picker calls it.
    label: str
    seconds: int


@dataclass(frozen=True)
class Vendor:
    site: Site
    selectors: Selectors
    models: Mapping[str, Model]
    choose_model: Callable[[Page, Model, str | None], bool]
    default_seconds: int
    # How long the text must stay unchanged once its end marker shows, because the marker can appear early.
    settle_seconds: float
    # Gemini's stop button can stay long after the end.
    trusts_stop_button: bool = True
    # Given a text and the requested model: whether the text is only a placeholder, although it has an end marker.
    is_holding_text: Callable[[str, object], bool] = lambda text, model: False

    def page(self, browser: Browser, target_id: str) -> Page:
        return Page(browser, target_id, self.site.title, self.selectors)

    def shows_end(self, view: PageView) -> bool:
        """Whether the answer has its end marker, and no stop button contradicts it."""
        marked = bool(view.answer and view.prompt and (view.answer.has_end_marker or view.answer.stopped))
        return marked and not (self.trusts_stop_button and view.has_own_stop_button)

    def model(self, alias: str | None, effort: str | None) -> Model | None:
        if effort and (self.site.name != "chatgpt" or self.models.get(alias or "thinking") != self.models["thinking"]):
            raise SessionError(
                "provider.model-mismatch", "--effort works only with ChatGPT's thinking model. Leave it out."
            )
        alias = alias or ("thinking" if effort else None)
        if alias is not None and alias not in self.models:
            raise SessionError(
                "provider.model-mismatch", f"{self.site.title} has no model {alias!r}. Use {', '.join(self.models)}."
            )
        return self.models[alias] if alias else None
