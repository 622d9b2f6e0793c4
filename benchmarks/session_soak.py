"""Sends a prompt whose answer takes 25 minutes, lets that process end, and collects the answer from a new one.

./dev python benchmarks/session_soak.py [--minutes 25]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from moorage.fixtures.answer_scripts import Frame
from moorage.fixtures.browser import find_chromium
from moorage.fixtures.chatgpt_markup import CHATGPT_REBUILT
from moorage.fixtures.chatgpt_whole import WholeChatGPT
from moorage.fixtures.plain_chromium import PlainChromium
from moorage.fixtures.sites import serve_sites

ANSWER = "".join(f"Step {number}:\n\n```py\nif ready:\n    go({number})\n```\n\n" for number in range(50)) + "The end."


def soak(seconds: float, folder: Path) -> list[str]:
    """What went wrong, if anything."""
    site = WholeChatGPT(markup=CHATGPT_REBUILT)
    site.answer = lambda _: ANSWER

    def thinks_then_writes(answer: str) -> Iterator[Frame]:
        yield Frame("I will work through this.", stop_button=False)
        time.sleep(seconds * 0.2)
        for share in range(1, 41):
            yield Frame(answer[: len(answer) * share // 41])
            time.sleep(seconds * 0.02)

    site.script = thinks_then_writes
    with serve_sites(site.hosts()) as sites:
        chromium = PlainChromium(find_chromium(), folder / "profile", sites)
        homes = {"MOORAGE_HOME": str(folder / "home"), "BROWSER_AGENT_HOME": str(folder / "agent")}
        environment = {**os.environ, **homes, "CDP_PORT": str(chromium.port), "AGBROWSE_WEB_AI_AUTO_START": "0"}

        def moorage(*arguments: str) -> Any:
            command = [sys.executable, "-m", "moorage", *arguments, "--json"]
            done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")
            return json.loads(done.stdout or done.stderr.splitlines()[-1])

        try:
            began = time.monotonic()
            session = moorage("web-ai", "send", "--prompt", "Take your time", "--model", "pro")["sessionId"]
            # Long enough alone in a hidden tab for Chromium's hardest throttling to set in.
            time.sleep(seconds * 0.4)
            result = moorage("web-ai", "sessions", "resume", session)
            print(f"{result['status']} after {time.monotonic() - began:.0f} s; the answer took {seconds:.0f} s")
        finally:
            chromium.kill()
    checks = {
        "the answer is not exact": result.get("answerText") == ANSWER,
        "the prompt was not sent exactly once": len(site.sent) == 1,
        "the chat's record was not read exactly once": site.record_reads == [200],
        "the page was loaded again": len(site.page_loads) == 1,
        "the turn is not in the archive once": len(moorage("show", result["url"])["messages"]) == 2,
    }
    return [fault for fault, holds in checks.items() if not holds]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=25)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        faults = soak(parser.parse_args().minutes * 60, Path(scratch))
    print("; ".join(faults) or "The exact answer was collected once.")
    sys.exit(bool(faults))
