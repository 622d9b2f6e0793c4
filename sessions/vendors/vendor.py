"""What sending and polling need to know about a site, beyond its row in core/sites.py."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from moorage.core.sites import Site
from moorage.sessions.browser.cdp import Browser
from moorage.sessions.browser.page import Page
from moorage.sessions.errors import SessionError
from moorage.sessions.vendors.selectors import load_selectors


class Model(NamedTuple):
    # What the site's menu calls it.
    label: str
    # The default deadline.
    seconds: int


@dataclass(frozen=True)
class Vendor:
    site: Site
    models: Mapping[str, Model]
    choose_model: Callable[[Page, Model, str | None], bool]
    default_seconds: int
    # How long the text must stay unchanged once its end marker shows, because the marker can appear early.
    settle_seconds: float
    # agbrowse's names that look like a model version, and the entry of `models` that each one really selects.
    version_aliases: Mapping[str, str] = field(default_factory=dict)
    # The answer can be read from the site's backend. Only ChatGPT's is known.
    has_backend: bool = False
    # Gemini's stop button can stay long after the end.
    trusts_stop_button: bool = True
    # Grok shows a temporary id for a message that was just sent.
    has_stable_ids: bool = True
    # Given a text and the requested model: whether the text is only a placeholder, although it has an end marker.
    is_holding_text: Callable[[str, str | None], bool] = lambda text, model: False

    def page(self, browser: Browser, target_id: str) -> Page:
        selectors = load_selectors(self.site.name, browser.selector_overrides)
        return Page(browser, target_id, self.site.title, selectors, has_stable_ids=self.has_stable_ids)

    def model(self, name: str | None, effort: str | None) -> Model | None:
        name = self.version_aliases.get(name or "", name) or ("thinking" if effort else None)
        if name is None:
            return None
        if effort and (self.site.name != "chatgpt" or self.models.get(name) != self.models["thinking"]):
            raise SessionError(
                "provider.model-mismatch", "--effort works only with ChatGPT's thinking model. Leave it out."
            )
        if name not in self.models:
            raise SessionError(
                "provider.model-mismatch", f"{self.site.title} has no model {name!r}. Use {', '.join(self.models)}."
            )
        return self.models[name]
