"""Durations and deadlines as users write them."""

import re
import time

from moorage.core.times import parse_time
from moorage.sessions.errors import SessionError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DURATION = re.compile(r"(\d{1,8}(?:\.\d+)?)\s*([smhdw]?)", re.ASCII)
_MAX_SECONDS = 100 * 365 * 86_400


def seconds_in(value: str | float, flag: str, bare_unit: str = "s") -> float:
    found = _DURATION.fullmatch(str(value).strip())
    if not found:
        raise SessionError("input.invalid", f"{flag} {value} is not a valid duration. Use 90s, 20m, 2h, 30d or 4w.")
    return min(_MAX_SECONDS, float(found[1]) * _UNITS[found[2] or bare_unit])


def moment_in(value: str, flag: str) -> float:
    moment = parse_time(value) if "-" in value else None
    if moment is None:
        raise SessionError(
            "input.invalid", f"{flag} {value} is not a valid time. Use 2026-01-31 or 2026-01-31T09:00:00Z."
        )
    return moment


def chosen_deadline(deadline: str | None, timeout: str | float | None) -> float | None:
    """`deadline` is a time or a duration. If both are given, it overrides `timeout`."""
    after_timeout = None if timeout is None else time.time() + seconds_in(timeout, "--timeout")
    if deadline is None:
        return after_timeout
    moment = moment_in(deadline, "--deadline") if "-" in deadline else time.time() + seconds_in(deadline, "--deadline")
    if moment < time.time() - 1:
        raise SessionError(
            "input.invalid", f"--deadline {deadline} has passed. Give a later time, or a duration such as 20m."
        )
    return moment
