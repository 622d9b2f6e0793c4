"""One tab of a chat site, seen through a vendor's selectors."""

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec

from moorage.sessions.browser.cdp import SECONDS_PER_CALL, Browser, Connection, Json, NoResponseError, Target
from moorage.sessions.browser.view import Anchor, Control, PageView
from moorage.sessions.errors import SessionError

Found = TypeVar("Found")
# Most of what a page is waited for takes only a frame or two.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.025, 0.1
_SCRIPT = Path(__file__).with_name("page.js").read_text(encoding="utf-8")
# A background tab drops clicks and may be frozen. These calls wake it until the connection closes.
_WAKE_UP: tuple[tuple[str, Json], ...] = (
    ("Page.setWebLifecycleState", {"state": "active"}),
    ("Emulation.setFocusEmulationEnabled", {"enabled": True}),
)
_BLANK = "about:blank"
_KEY_CODES = {"Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowRight": 39}
_OBSTACLES = {
    "login-required": "You are not signed in to {site}. Sign in with the browser that moorage uses, and try again.",
    "bot-check": "{site} shows a bot check. Complete it in the browser window that moorage uses, and try again.",
    "rate-limited": "{site} is limiting requests at the moment. Wait a few minutes, and try again.",
}


@dataclass(frozen=True)
class Selectors:
    """One site's entries of selectors.toml."""

    css: dict[str, list[str]]
    text: dict[str, str]
    routes: dict[str, str]

    def __getitem__(self, name: str) -> list[str]:
        return self.css[name]


class Page:
    def __init__(
        self, browser: Browser, target_id: str, site_title: str, selectors: Selectors, *, has_stable_ids: bool
    ) -> None:
        self.target_id = target_id
        self.site_title = site_title
        self.selectors = selectors
        self._browser = browser
        self._connection = Connection(browser.port, f"page/{target_id}", _WAKE_UP)
        self._site_json = json.dumps({"css": selectors.css, "text": selectors.text, "stableIds": has_stable_ids})
        self._private_context: int | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def call(self, method: str, **parameters: object) -> Json:
        return self._connection.call(method, parameters)

    @contextmanager
    def listening(self, on_event: Callable[[str, Json], None]) -> Iterator[None]:
        """Pass each CDP event's name and parameters to `on_event`. Events arrive only during a call."""
        self._connection.on_event = lambda event: on_event(event["method"], event["params"])
        try:
            yield
        finally:
            self._connection.on_event = lambda _: None

    def run_privately(self, expression: str, seconds: float) -> Any:
        """Await an expression in an isolated world, whose variables the page's own scripts cannot read."""
        try:
            if self._private_context is None:
                world = {"frameId": self.target_id, "worldName": "moorage"}
                created = self._connection.call("Page.createIsolatedWorld", world, seconds)
                self._private_context = created["executionContextId"]
            options = {"contextId": self._private_context, "awaitPromise": True, "returnByValue": True}
            return self._result(expression, options, seconds).get("value")
        except NoResponseError:
            # A context ends when the tab loads another document.
            self._private_context = None
            raise

    def do(self, operation: str, argument: object = None, seconds: float = SECONDS_PER_CALL) -> Any:
        """Run one of page.js's operations."""
        return self._evaluate(operation, argument, seconds, by_value=True).get("value")

    def view(self, anchor: Anchor | None = None, seconds: float = SECONDS_PER_CALL) -> PageView:
        return msgspec.convert(self.do("look", anchor, seconds), PageView)

    def look(self, anchor: Anchor | None = None, seconds: float = SECONDS_PER_CALL) -> PageView | None:
        """Like `view`, but returns None if the page does not respond at the moment. Raises if the tab is gone."""
        try:
            view = self.view(anchor, seconds)
        except NoResponseError:
            if all(tab.id != self.target_id for tab in self._browser.tabs()):
                message = f"The {self.site_title} tab was closed. Resume the session with --navigate to open it again."
                raise SessionError("cdp.target-mismatch", message) from None
            return None
        # Chrome lists a new tab under its URL while the tab still holds its first, empty document.
        is_opening = view.url == _BLANK and Target(self.target_id, _BLANK) not in self._browser.tabs()
        return None if is_opening else view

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

    def press(self, key: str, *, control: bool = False) -> None:
        event = {"key": key, "code": key, "windowsVirtualKeyCode": _KEY_CODES[key], "modifiers": 2 if control else 0}
        # As on a keyboard, Enter types a line break unless the page handles the key itself.
        self.call(
            "Input.dispatchKeyEvent", type="keyDown", text="\r" if key == "Enter" and not control else "", **event
        )
        self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def give_files(self, paths: Sequence[Path]) -> bool:
        """Use the page's file input, or else answer the file chooser that its upload menu opens."""
        target = {"objectId": self._evaluate("fileInput", None, SECONDS_PER_CALL, by_value=False).get("objectId")}
        if target["objectId"] is None:
            target = {"backendNodeId": self._open_file_chooser()}
        if None in target.values():
            return False
        self.call("DOM.setFileInputFiles", files=[str(path.resolve()) for path in paths], **target)
        return True

    def _open_file_chooser(self) -> int | None:
        """Returns the node id of the chooser's file input."""
        opened: list[int] = []

        def on_event(name: str, parameters: Json) -> None:
            if name == "Page.fileChooserOpened":
                opened.append(parameters["backendNodeId"])

        self.call("Page.enable")
        self.call("Page.setInterceptFileChooserDialog", enabled=True)
        with self.listening(on_event):
            if self.click("uploadMenu", seconds=3) and self.click("uploadItem", seconds=5):
                wait_for(lambda: self.look() and opened, 10)
        self.call("Page.setInterceptFileChooserDialog", enabled=False)
        return opened[0] if opened else None

    def _evaluate(self, operation: str, argument: object, seconds: float, *, by_value: bool) -> Json:
        arguments = json.dumps([operation, msgspec.to_builtins(argument)])
        expression = f"(() => {{{_SCRIPT}\nreturn inPage({self._site_json}, ...{arguments});}})()"
        return self._result(expression, {"returnByValue": by_value}, seconds)

    def _result(self, expression: str, options: Mapping[str, object], seconds: float) -> Json:
        response = self._connection.call("Runtime.evaluate", {"expression": expression, **options}, seconds)
        result: Json = response["result"]
        if "exceptionDetails" not in response:
            return result
        problem = result.get("description", "the page's script failed").partition("\n")[0]
        # Only a selector or a pattern can cause this, and trying again would not help.
        if problem.startswith("SyntaxError"):
            raise SessionError("input.invalid", f"Correct or delete {self._browser.selector_overrides}: {problem}")
        raise NoResponseError(problem)


def wait_for(attempt: Callable[[], Found | None], seconds: float) -> Found | None:
    """Call `attempt` until it returns a true value or the time is up. It is called at least once."""
    deadline, pause = time.monotonic() + seconds, _FIRST_PAUSE
    while True:
        with suppress(NoResponseError):
            if found := attempt():
                return found
        if time.monotonic() >= deadline:
            return None
        time.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)
