"""A thin client for the Chrome DevTools Protocol. It attaches to one tab only, and every call has a time limit."""

import http.client
import json
import logging
import os
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from websockets.exceptions import WebSocketException
from websockets.sync.client import ClientConnection, connect

from moorage.sessions.errors import SessionError

Json = dict[str, Any]
SECONDS_PER_CALL = 20.0
# websockets logs every frame at debug level, and Chrome's network events contain the page's credentials.
_NO_LOG = logging.Logger(__name__, logging.CRITICAL)


class Target(NamedTuple):
    id: str
    url: str


class NoResponseError(Exception):
    """The page is busy, loading or disconnected. The call may or may not have taken effect."""


class Browser:
    def __init__(self, selector_overrides: Path | None = None) -> None:
        """`selector_overrides` is the user's file of selectors, which applies to every page of this browser."""
        self.selector_overrides = selector_overrides
        setting = os.environ.get("CDP_PORT") or "9222"
        if not setting.isdecimal() or not 0 < int(setting) < 65536:
            raise SessionError("input.invalid", f"CDP_PORT is {setting!r}. Set it to a port number.")
        self.port = int(setting)

    def is_running(self) -> bool:
        try:
            self._get("version")
        except SessionError:
            return False
        return True

    def tabs(self) -> list[Target]:
        """The open tabs, most recently used first."""
        return [Target(one["id"], one["url"]) for one in self._get("list") if one["type"] == "page"]

    def open_tab(self, url: str) -> Target:
        """Open a tab in the background, so that it does not take the user's focus."""
        return Target(self._call("Target.createTarget", url=url, background=True)["targetId"], url)

    def close_tab(self, target_id: str) -> None:
        """A tab that is already closed is not an error."""
        try:
            self._call("Target.closeTarget", targetId=target_id)
        except SessionError:
            if any(tab.id == target_id for tab in self.tabs()):
                raise

    def show_tab(self, target_id: str) -> None:
        self._call("Target.activateTarget", targetId=target_id)

    def is_showing(self, target_id: str) -> bool:
        """The order of the tabs does not show this, because a new background tab also comes first."""
        with closing(Connection(self.port, f"page/{target_id}")) as tab, suppress(NoResponseError):
            state = tab.call("Runtime.evaluate", {"expression": "document.visibilityState"}, 3)
            return bool(state["result"].get("value") == "visible")
        return False

    def unreachable(self) -> SessionError:
        message = (
            f"Chrome is not listening on 127.0.0.1:{self.port}. Start it with --remote-debugging-port={self.port} and "
            "a separate --user-data-dir, or set CDP_PORT."
        )
        return SessionError("cdp.unreachable", message, port=self.port)

    def _call(self, method: str, **parameters: object) -> Json:
        path = self._get("version")["webSocketDebuggerUrl"].partition("/devtools/")[2]
        try:
            with closing(Connection(self.port, path)) as connection:
                return connection.call(method, parameters)
        except NoResponseError as error:
            raise self.unreachable() from error

    def _get(self, route: str) -> Any:
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=10)) as connection:
                connection.request("GET", f"/json/{route}")
                answer = json.load(connection.getresponse())
            if route == "version" and "webSocketDebuggerUrl" not in answer:
                raise self.unreachable()
        except (OSError, ValueError, TypeError, http.client.HTTPException) as error:
            raise self.unreachable() from error
        return answer


class Connection:
    """Connects on first use, and again if the connection drops. Each connection starts with the `on_connect` calls."""

    def __init__(self, port: int, path: str, on_connect: tuple[tuple[str, Json], ...] = ()) -> None:
        self.on_event: Callable[[Json], None] = lambda _: None
        self._url = f"ws://127.0.0.1:{port}/devtools/{path}"
        self._on_connect = on_connect
        self._socket: ClientConnection | None = None
        self._closer = ExitStack()
        self._last_id = 0

    def call(self, method: str, parameters: Json, seconds: float = SECONDS_PER_CALL) -> Json:
        deadline = time.monotonic() + seconds
        try:
            if self._socket is None:
                self._socket = self._closer.enter_context(
                    connect(
                        self._url,
                        max_size=None,
                        proxy=None,
                        compression=None,
                        ping_interval=None,
                        open_timeout=seconds,
                        close_timeout=0.2,
                        logger=_NO_LOG,
                    )
                )
                for first in self._on_connect:
                    self._send(self._socket, *first)
            sent = self._send(self._socket, method, parameters)
            while (message := json.loads(self._socket.recv(max(0, deadline - time.monotonic())))).get("id") != sent:
                if "method" in message:
                    self.on_event(message)
        except TimeoutError as error:
            raise NoResponseError(f"{method} got no response in {seconds:.0f} s") from error
        except (OSError, WebSocketException) as error:
            self.close()
            raise NoResponseError("the connection to the tab was lost") from error
        if "error" in message:
            raise NoResponseError(message["error"]["message"])
        result: Json = message["result"]
        return result

    def close(self) -> None:
        self._closer.close()
        self._socket = None

    def _send(self, socket: ClientConnection, method: str, parameters: Json) -> int:
        self._last_id += 1
        socket.send(json.dumps({"id": self._last_id, "method": method, "params": parameters}))
        return self._last_id
