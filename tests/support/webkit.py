"""WebKitGTK through WebDriver, with the three calls of a Playwright page that `PageLine` uses."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress

from support.commands import PATIENCE, wait_until
from support.lines import request


@contextmanager
def webkit(folder):
    assert shutil.which("WebKitWebDriver"), "Install webkit2gtk-driver and xvfb."
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    own_folders = {name: str(folder) for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME")}
    driver = subprocess.Popen(
        ["xvfb-run", "--auto-servernum", "WebKitWebDriver", f"--port={port}"],
        env={**os.environ, **own_folders, "WEBKIT_DISABLE_COMPOSITING_MODE": "1"},
        start_new_session=True,
    )
    try:
        wait_until(lambda: _answers(port), "WebKitWebDriver")
        browser = _Browser(port)
        yield browser
        browser.call("DELETE", "")
    finally:
        os.killpg(driver.pid, signal.SIGTERM)
        driver.wait()


def _answers(port):
    with suppress(OSError):
        return request(port, "GET", "/status")


class _Browser:
    def __init__(self, port):
        self._port, self._session = port, "/session"
        wanted = {"timeouts": {"script": 2 * PATIENCE * 1000}}
        self._session += "/" + self.call("POST", "", {"capabilities": {"alwaysMatch": wanted}})["sessionId"]
        self._first_window = self.call("GET", "/window")

    def call(self, method, path, body=None):
        answer = request(self._port, method, self._session + path, body)
        assert answer.status == 200, answer.text
        return answer.json["value"]

    def new_page(self):
        self.call("POST", "/window", {"handle": self._first_window})
        return _Page(self, self.call("POST", "/window/new", {"type": "tab"})["handle"])


class _Page:
    def __init__(self, browser, handle):
        self._browser, self._handle = browser, handle

    def goto(self, url):
        self._call("POST", "/url", {"url": url})

    def evaluate(self, function, argument=None):
        return self._call("POST", "/execute/sync", {"script": f"return ({function})(arguments[0])", "args": [argument]})

    def close(self):
        if self._handle:
            self._call("DELETE", "/window")
            self._handle = None

    def _call(self, *arguments):
        self._browser.call("POST", "/window", {"handle": self._handle})
        return self._browser.call(*arguments)
