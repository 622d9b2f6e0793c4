"""Starts the user's Chrome with a separate profile, because Chrome does not allow remote control of the default one."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import filelock

from moorage.core.private_files import make_file, make_folder
from moorage.sessions.browser.cdp import Browser
from moorage.sessions.errors import SessionError

_SECONDS_TO_START = 30
_PROGRAMS = (
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    r"%ProgramFiles%\Google\Chrome\Application\chrome.exe",
    r"%LocalAppData%\Google\Chrome\Application\chrome.exe",
    "/Applications/Google Chrome Canary.app/Contents/MacOS/Google Chrome Canary",
    "chromium",
    "chromium-browser",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "brave-browser",
    "/Applications/Brave Browser.app/Contents/MacOS/Brave Browser",
)


def may_start() -> bool:
    return os.environ.get("AGBROWSE_WEB_AI_AUTO_START") != "0"


def find_chrome() -> str | None:
    names = [chosen] if (chosen := os.environ.get("CHROME_BINARY_PATH")) else map(os.path.expandvars, _PROGRAMS)
    return next(filter(None, map(shutil.which, names)), None)


def ensure_running(browser: Browser, folder: Path) -> None:
    if browser.is_running():
        return
    if not may_start():
        raise browser.unreachable()
    make_folder(folder / "browser-profile")
    with filelock.FileLock(folder / "browser-start.lock", mode=0o600):
        if not browser.is_running():
            _start(browser, folder)


def _start(browser: Browser, folder: Path) -> None:
    program = find_chrome()
    if program is None:
        raise SessionError(
            "cdp.unreachable", "Chrome was not found. Install it, or set CHROME_BINARY_PATH to its path."
        )
    flags = [
        f"--remote-debugging-port={browser.port}",
        f"--user-data-dir={folder / 'browser-profile'}",
        "--window-size=1440,900",
        "--no-first-run",
        "--no-default-browser-check",
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        *(["--headless=new"] if os.environ.get("CHROME_HEADLESS") == "1" else []),
        *(["--no-sandbox"] if os.environ.get("CHROME_NO_SANDBOX") == "1" else []),
        *os.environ.get("AGBROWSE_CHROME_FLAGS", "").split(),
    ]
    log_path = folder / "chrome-stderr.log"
    make_file(log_path)
    with log_path.open("wb") as log:
        # In a new process session, Chrome keeps running after this command and its terminal have ended.
        process = subprocess.Popen(
            [program, *flags, "about:blank"], stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
    deadline = time.monotonic() + _SECONDS_TO_START
    while not browser.is_running():
        if process.poll() is not None or time.monotonic() > deadline:
            message = f"{program} was started, but does not respond on port {browser.port}. {log_path} may say why."
            raise SessionError("cdp.unreachable", message, port=browser.port)
        time.sleep(0.1)
