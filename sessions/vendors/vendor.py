"""What the one flow needs to know about a site."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from moorage.sessions.browser.cdp import Json
from moorage.sessions.browser.page import Page, Selectors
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
    name: str
    title: str
    start_url: str
    hosts: tuple[str, ...]
    # The conversation's id in a URL that is safe to open, else None.
    conversation_id: Callable[[object], str | None]
    selectors: Selectors
    models: Mapping[str, Model]
    choose_model: Callable[[Page, Model, str | None], bool]
    default_seconds: int
    # How long the text must stand still beside its end marker, which can come early.
    settle_seconds: float
    # Gemini's stop button can stay long after the end.
    trusts_stop_button: bool = True
    # Given the text and the model asked for: whether it only stands in for the answer, end marker and all.
    is_holding_text: Callable[[str, object], bool] = lambda text, model: False

    def shows_end(self, view: Json) -> bool:
        """Our turn's answer has its end marker, and no stop button says otherwise."""
        answer = view.get("answer")
        marked = bool(answer and view["user"] and (answer["ended"] or answer["stopped"]))
        return marked and not (self.trusts_stop_button and has_own_stop_button(view))

    def is_at(self, url: str) -> bool:
        return any(re.match(rf"https://{re.escape(host)}([/?#]|$)", url) for host in self.hosts)

    def model(self, alias: str | None, effort: str | None) -> Model | None:
        if effort and (self.name != "chatgpt" or self.models.get(alias or "thinking") != self.models["thinking"]):
            raise SessionError(
                "provider.model-mismatch", "--effort goes only with ChatGPT's thinking model. Leave it out."
            )
        alias = alias or ("thinking" if effort else None)
        if alias is not None and alias not in self.models:
            raise SessionError(
                "provider.model-mismatch", f"{self.title} has no model {alias!r}. Use {', '.join(self.models)}."
            )
        return self.models[alias] if alias else None


def has_own_stop_button(view: Json) -> bool:
    """The stop button belongs to the page's last turn, which may be a later one than ours."""
    return bool(view["streaming"] and view["user"] and view["user"]["isLast"])


def id_by_pattern(pattern: str) -> Callable[[object], str | None]:
    return lambda url: found[1] if isinstance(url, str) and (found := re.match(pattern, url, re.ASCII)) else None
