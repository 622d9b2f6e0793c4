"""The `doctor` command."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import click

from moorage.cli.console import Command, emit, home, open_archive
from moorage.cli.format_report import check_formats
from moorage.core.errors import MoorageError
from moorage.core.quantities import counted
from moorage.core.sanitising import sanitise

Json = dict[str, Any]
Finding = tuple[str, str]


@click.command(cls=Command)
@click.option("--formats", is_flag=True, help="Instead, report what the stored records hold that moorage cannot read.")
def doctor(formats: bool) -> int:
    """Check that moorage is set up correctly.

    It checks the archive, the session store, the browser, and the selectors of each site that has a tab open.
    """
    if formats:
        return check_formats()
    from moorage.sessions.vendors import VENDORS

    checks: dict[str, Callable[[], Finding]] = {"archive": _archive, "sessions": _sessions, "browser": _browser}
    checks |= {name: partial(_site, name) for name in VENDORS}
    findings = []
    for name, check in checks.items():
        try:
            state, message = check()
        except MoorageError as error:
            state, message = "fail", error.message
        findings.append({"name": name, "state": state, "message": message})
    result = {"ok": all(finding["state"] != "fail" for finding in findings), "checks": findings}
    emit(result, _lines)
    return 0 if result["ok"] else 1


def _archive() -> Finding:
    with open_archive() as archive:
        return "ok", f"{counted(archive.stats()['conversations'], 'conversation')} in {home().root}"


def _sessions() -> Finding:
    from moorage.sessions.store.file import SessionFile, agent_home

    damage: list[str] = []
    store = SessionFile(agent_home(), damage.append)
    count = len(store.read())
    return ("fail", damage[0]) if damage else ("ok", f"{counted(count, 'session')} in {store.path}")


def _browser() -> Finding:
    from moorage.sessions.browser.cdp import Browser
    from moorage.sessions.browser.chrome import find_chrome, may_start

    browser = Browser()
    if browser.is_running():
        return "ok", f"Chrome is listening on port {browser.port}"
    if may_start() and (program := find_chrome()):
        return "ok", f"not running; {program} is started when `web-ai` needs it"
    return "warn", f"Only `web-ai` needs a browser. {browser.unreachable().message}"


def _site(name: str) -> Finding:
    from moorage.sessions.browser.cdp import Browser
    from moorage.sessions.health import check_site
    from moorage.sessions.vendors import VENDORS

    browser = Browser()
    status = check_site(browser, VENDORS[name]) if browser.is_running() else None
    if not status or not status["url"]:
        return (
            "unknown",
            f"No tab is open. Open a chat on {VENDORS[name].site.start_url} to have its selectors checked.",
        )
    first = status["capabilities"][0]
    problems = status["warnings"] or ([f"The page is not usable: {first['next']}"] if first["state"] == "fail" else [])
    return status["capabilityState"], " ".join(problems) or "The selectors that can be checked on the open page match."


def _lines(result: Json) -> Iterator[str]:
    return (sanitise(f"{check['state']:<9}{check['name']:<10}{check['message']}") for check in result["checks"])


COMMANDS = [doctor]
