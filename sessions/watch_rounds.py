"""`web-ai watch`: follows a session to its end in rounds, reporting each one."""

import time
from collections.abc import Callable
from itertools import count

from moorage.core.times import iso_time
from moorage.sessions.browser.cdp import Json
from moorage.sessions.runtime import Runtime, default_deadline
from moorage.sessions.store.reading import Record
from moorage.sessions.store.writing import Ledger


def watch(
    runtime: Runtime,
    ledger: Ledger,
    record: Record,
    on_event: Callable[[Json], None],
    *,
    until: float | None,
    round_seconds: float,
    interval: float,
    most_rounds: int | None,
    navigate: bool,
) -> Json:
    session_id = record["sessionId"]
    until = until or default_deadline(record)

    def report(kind: str, status: str, **more: object) -> None:
        on_event(
            {
                "capturedAt": iso_time(time.time()),
                "sessionId": session_id,
                "type": f"watch.{kind}",
                "status": status,
                **more,
            }
        )

    report("start", "watching", intervalMs=round(interval * 1000), pollTimeoutSec=round_seconds)
    for iteration in count(1):
        round_end = min(until, time.time() + round_seconds)
        result = runtime.poll(ledger.get(session_id), round_end, navigate=navigate, marks_timeout=round_end == until)
        status, terminal = result["status"], result["status"] != "polling"
        report(
            "tick",
            status,
            iteration=iteration,
            terminal=terminal,
            **{key: result[key] for key in ("vendor", "url", "warnings")},
        )
        if terminal:
            report(status, status, terminal=True, vendor=result["vendor"])
        elif iteration == most_rounds:
            status = "watch-once" if most_rounds == 1 else "watch-max-iterations"
            report("max-iterations", status)
        else:
            time.sleep(max(0, min(interval, until - time.time())))
            continue
        break
    return {
        "ok": result["ok"],
        "status": status,
        "sessionId": session_id,
        "final": result | {"terminal": terminal},
        "eventsPrinted": True,
    }
