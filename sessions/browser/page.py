"""One tab of a chat site, seen through a vendor's selectors."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec

from moorage.sessions.browser.cdp import SECONDS_PER_CALL, Browser, Connection, Json, NoResponseError
from moorage.sessions.browser.view import Anchor, Control, PageView
from moorage.sessions.errors import SessionError

Found = TypeVar("Found")
Selectors = Mapping[str, tuple[str, ...]]
TICK_SECONDS = 0.2
_SCRIPT = Path(__file__).with_name("page.js").read_text(encoding="utf-8")
# A background tab drops clicks and may be frozen. These calls wake it until the connection closes.
_WAKE_UP: tuple[tuple[str, Json], ...] = (
    ("Page.setWebLifecycleState", {"state": "active"}),
    ("Emulation.setFocusEmulationEnabled", {"enabled": True}),
)
_KEY_CODES = {"Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowRight": 39}
_OBSTACLES = {
    "login-required": "You are not signed in to {site}. Sign in with the browser that moorage uses, and try again.",
    "bot-check": "{site} shows a bot check. Complete it in the browser window that moorage uses, and try again.",
    "rate-limited": "{site} says that there were too many requests. Wait a few minutes, and try again.",
}


class Page:
    def __init__(self, browser: Browser, target_id: str, site_title: str, selectors: Selectors) -> None:
        self.target_id = target_id
        self.site_title = site_title
        self.selectors = selectors
        self._browser = browser
        self._connection = Connection(browser.port, f"page/{target_id}", _WAKE_UP)
        self._connection.on_event = self._on_event
        # Whether the page has sent any data since `Network.enable`.
        self.has_posted = False
        self._chooser: int | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def call(self, method: str, **parameters: object) -> Json:
        return self._connection.call(method, parameters)

    def do(self, operation: str, argument: object = None, seconds: float = SECONDS_PER_CALL) -> Any:
        """Run one of page.js's operations."""
        return self._evaluate(operation, argument, seconds, by_value=True).get("value")

    def view(self, anchor: Anchor | None = None, seconds: float = SECONDS_PER_CALL) -> PageView:
        return msgspec.convert(self.do("look", anchor, seconds), PageView)

    def look(self, anchor: Anchor | None = None, seconds: float = SECONDS_PER_CALL) -> PageView | None:
        """Like `view`, but returns None if the page does not respond at the moment. Raises if the tab is gone."""
        try:
            return self.view(anchor, seconds)
        except NoResponseError:
            if all(tab.id != self.target_id for tab in self._browser.tabs()):
                message = f"The {self.site_title} tab was closed. Resume the session with --navigate to open it again."
                raise SessionError("cdp.target-mismatch", message) from None
            return None

    def raise_if_blocked(self, view: PageView) -> None:
        if view.obstacle and view.obstacle in _OBSTACLES:
            raise SessionError(f"provider.{view.obstacle}", _OBSTACLES[view.obstacle].format(site=self.site_title))

    def find(self, name: str, label: str = "") -> Control | None:
        """The first visible, enabled control with these selectors. `label` is a pattern that its text must match."""
        found = self.do("find", {"name": name, "label": label})
        return msgspec.convert(found, Control) if found else None

    def click(self, name: str, label: str = "", seconds: float = 0) -> bool:
        """Click with the mouse, because the sites ignore scripted clicks. False if the control does not appear."""
        control = wait_for(lambda: self.find(name, label), seconds)
        if control is None:
            return False
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=control.x, y=control.y, button="left", clickCount=1)
        return True

    def press(self, key: str) -> None:
        for kind in ("rawKeyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, code=key, windowsVirtualKeyCode=_KEY_CODES[key])

    def give_files(self, paths: Sequence[Path]) -> bool:
        """Use the page's file input, or else answer the file chooser that its upload menu opens."""
        target = {"objectId": self._evaluate("fileInput", None, SECONDS_PER_CALL, by_value=False).get("objectId")}
        if target["objectId"] is None:
            self.call("Page.enable")
            self.call("Page.setInterceptFileChooserDialog", enabled=True)
            if not (self.click("uploadMenu", seconds=3) and self.click("uploadItem", "upload|files", seconds=5)):
                return False
            target = {"backendNodeId": wait_for(self._opened_chooser, 10)}
            self.call("Page.setInterceptFileChooserDialog", enabled=False)
        if None in target.values():
            return False
        self.call("DOM.setFileInputFiles", files=[str(path.resolve()) for path in paths], **target)
        return True

    def _opened_chooser(self) -> int | None:
        # Events are read only during a call.
        self.call("Runtime.evaluate", expression="0")
        return self._chooser

    def _on_event(self, event: Json) -> None:
        if event["method"] == "Page.fileChooserOpened":
            self._chooser = event["params"]["backendNodeId"]
        elif event["method"] == "Network.requestWillBeSent":
            self.has_posted |= event["params"]["request"]["method"] != "GET"
        elif event["method"] == "Network.webSocketFrameSent":
            self.has_posted = True

    def _evaluate(self, operation: str, argument: object, seconds: float, *, by_value: bool) -> Json:
        arguments = json.dumps([self.selectors, operation, msgspec.to_builtins(argument)])
        expression = f"(() => {{{_SCRIPT}\nreturn inPage(...{arguments});}})()"
        answer = self._connection.call(
            "Runtime.evaluate", {"expression": expression, "returnByValue": by_value}, seconds
        )
        if "exceptionDetails" in answer:
            raise NoResponseError(answer["result"].get("description", "the page's script failed"))
        result: Json = answer["result"]
        return result


def wait_for(attempt: Callable[[], Found | None], seconds: float) -> Found | None:
    """Call `attempt` until it returns a true value or the time is up. It is called at least once."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(NoResponseError):
            if found := attempt():
                return found
        if time.monotonic() >= deadline:
            return None
        time.sleep(TICK_SECONDS / 2)
