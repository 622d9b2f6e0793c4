"""How long `web-ai sessions list` takes, and how long a finished answer takes from the page to stdout."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from moorage.core.times import iso_time
from moorage.fixtures.answer_scripts import Frame
from moorage.fixtures.browser import find_chromium
from moorage.fixtures.chat_markup import GEMINI_CURRENT, GROK
from moorage.fixtures.chat_site import ChatSite
from moorage.fixtures.chatgpt_markup import CHATGPT_REBUILT
from moorage.fixtures.chatgpt_whole import WholeChatGPT
from moorage.fixtures.plain_chromium import PlainChromium
from moorage.fixtures.sites import serve_sites
from moorage.sessions.record import new_session, new_ulid
from moorage.sessions.store.file import SessionFile

MOORAGE = [sys.executable, "-m", "moorage"]
ANSWER = "A sentence of the answer, with `code` and **emphasis** in it.\n\n" * 30 + "The end."


def list_seconds(folder: Path, records: int = 1000, runs: int = 21) -> tuple[float, float]:
    """Medians of whole processes, run in turns: ours, and one that only imports click and sqlite3."""
    model = new_session("chatgpt", "https://chatgpt.com/c/a")
    model.status, model.prompt, model.answer = "complete", "Why?", ANSWER
    moments = [1.7e9 + number * 60 for number in range(records)]
    made = [model.stored | {"sessionId": new_ulid(moment), "createdAt": iso_time(moment)} for moment in moments]
    with SessionFile(folder / "agent", print).changing() as stored:
        stored[:] = made
    commands = {
        "list": [*MOORAGE, "web-ai", "sessions", "list"],
        "bare": [sys.executable, "-c", "import click, sqlite3"],
    }
    taken: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            began = time.perf_counter()
            done = subprocess.run(command, env=_environment(folder), capture_output=True, text=True, check=True)
            taken[name].append(time.perf_counter() - began)
            listed = [line.split()[0] for line in done.stdout.splitlines()]
            if name == "list" and listed != [record["sessionId"] for record in made[-20:]]:
                raise RuntimeError(f"the list is not the newest 20 sessions: {done.stdout}")
    return statistics.median(taken["list"]), statistics.median(taken["bare"])


def answer_seconds(folder: Path, runs: int) -> dict[str, list[float]]:
    """For each site and run, from the site's last frame until `web-ai query` has printed the exact answer."""
    sites = {
        "chatgpt": WholeChatGPT(markup=CHATGPT_REBUILT),
        "gemini": ChatSite(GEMINI_CURRENT),
        "grok": ChatSite(GROK),
    }
    finished_at: list[float] = []

    def tempts_a_false_finish(answer: str) -> Iterator[Frame]:
        yield Frame("I will think about it.", stop_button=False)
        time.sleep(2)
        for end in range(100, len(answer), len(answer) // 3):
            yield Frame(answer[:end], stop_button=False, action_bar=True)
            time.sleep(0.5)
        finished_at.append(time.perf_counter())

    def one_run(vendor: str, port: int) -> float:
        sites[vendor].answer, sites[vendor].script = lambda _: ANSWER, tempts_a_false_finish
        command = [*MOORAGE, "web-ai", "query", "--vendor", vendor, "--prompt", "Why?", "--json"]
        environment = _environment(folder) | {"CDP_PORT": str(port)}
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as query:
            assert query.stdout
            start, printed_at = query.stdout.read(1), time.perf_counter()
            printed = start + query.stdout.read()
        if json.loads(printed or "{}").get("answerText") != ANSWER:
            raise RuntimeError(f"{vendor}'s answer is not exact: {printed!r}")
        return printed_at - finished_at.pop()

    with serve_sites({site.markup.host: site for site in sites.values()}) as served:
        chromium = PlainChromium(find_chromium(), folder / "profile", served)
        try:
            return {vendor: [one_run(vendor, chromium.port) for _ in range(runs)] for vendor in sites}
        finally:
            chromium.kill()


def _environment(folder: Path) -> dict[str, str]:
    homes = {"MOORAGE_HOME": str(folder / "home"), "BROWSER_AGENT_HOME": str(folder / "agent")}
    return {**os.environ, **homes, "AGBROWSE_WEB_AI_AUTO_START": "0"}
