"""gemini.google.com. Its turns have no ids, so ours is found by its place and its words."""

import re

from moorage.core.sites import SITES
from moorage.sessions.browser.page import Page, wait_for
from moorage.sessions.vendors.vendor import COMMON_SELECTORS, Model, Vendor

SELECTORS = {
    **COMMON_SELECTORS,
    "composer": ("rich-textarea .ql-editor", '[role="textbox"][aria-label*="prompt" i]', 'div[contenteditable="true"]'),
    "send": ('button.send-button:not([aria-label*="Stop" i])', 'button[aria-label*="Send message" i]'),
    "stop": ('button[aria-label="Stop response"]',),
    "turn": ("user-query", "model-response", "[data-response-index]"),
    "user": ("user-query",),
    "content": ("message-content", ".markdown", '[class*="response-content"]'),
    "reasoning": ("model-thoughts",),
    "end": (".response-footer.complete",),
    "stopped": (".stopped-draft-message",),
    "copy": ('button[data-test-id="copy-button"]', 'button[aria-label="Copy"]'),
    "backdrop": (".cdk-overlay-backdrop-showing",),
    "uploadMenu": ('button[aria-label="Open upload file menu"]', 'button[aria-label="Upload & tools"]'),
    "uploadItem": ('[data-test-id="local-images-files-uploader-button"]',),
    "chip": (
        "uploader-file-preview",
        ".file-preview-chip",
        ".file-preview-container",
        'button[aria-label^="Remove file"]',
    ),
    "picker": ('button[data-test-id="bard-mode-menu-button"]', 'button[aria-label="Open mode picker"]'),
    "Flash-Lite": ('[data-test-id="bard-mode-option-fast"]',),
    "Flash": ('[data-test-id="bard-mode-option-thinking"]',),
    "Pro": ('[data-test-id="bard-mode-option-pro"]',),
    "tools": ('button[aria-label="Tools"]', "button.toolbox-drawer-button"),
    "tool": ('[role="menuitemcheckbox"]',),
    "deepThinkOn": ('button[aria-label*="Deselect Deep think" i]', ".toolbox-drawer-item-deselect-button"),
}
_DEEP_THINK = Model("Deep think", 3600)
_HOLDING_TEXT = re.compile(
    r"generating your response|check back later|(responses )?with Deep Think can take some time|I['’]m on it",
    re.IGNORECASE,
)
_LONGEST_HOLDING_TEXT = 300


def is_holding_text(text: str, model: object) -> bool:
    """What Deep Think shows in place of its answer. A real answer may quote one of the phrases."""
    hits = list(_HOLDING_TEXT.finditer(text)) if len(text) < _LONGEST_HOLDING_TEXT else []
    return len(hits) > 1 or any(
        hit.start() == 0 and (model == "deepthink" or not hit[0].lower().endswith("on it")) for hit in hits
    )


def choose_model(page: Page, model: Model, effort: str | None) -> bool:
    if model != _DEEP_THINK:
        return page.click("picker", seconds=5) and page.click(model.label, seconds=5)
    if not page.find("deepThinkOn") and page.click("tools", seconds=5):
        page.click("tool", model.label, seconds=5)
    return wait_for(lambda: page.find("deepThinkOn"), 3) is not None


VENDOR = Vendor(
    site=SITES["gemini"],
    selectors=SELECTORS,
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
