"""Decides what to do next while waiting for an answer. This is a pure function of observations and time, with no I/O.

There are two sources. ChatGPT's record of the conversation is the better one, but reading it uses up a limit that the
user's own ChatGPT needs. It is therefore read only once the answer seems to have ended, and at most three times. The
page is the source for the other sites, and for ChatGPT when the record cannot be read. Either source has to mark the
end explicitly: text that stops changing is never enough.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from moorage.sessions.browser.view import PageView
from moorage.sessions.record import ReadOutcome

MAX_READS = 3

Decision = Literal[
    "wait",
    "read-record",
    "take-page",
    "reload",
    # The page asks for a login or a bot check, or reports a rate limit.
    "blocked",
    # The site has stopped writing, and the answer is not finished.
    "failed",
    # Neither source shows the turn, or its end.
    "unknown",
    "timeout",
]

# A real answer can be one of these, so they are accepted after a longer wait.
_LOOKS_UNFINISHED = re.compile(
    r"(.|(pro |deep |stopped )?thinking|answer now|finalizing answer|reasoning|(reading documents?|analyzing files?)"
    r"|searching( the web)?|browsing|instant|pro|configure|working|planning|researching|thought for [\dhms ]+)[.…]*",
    re.IGNORECASE,
)
_SECONDS_TO_SETTLE_IN_DOUBT = 6
# A gap this long between two observations means that the machine slept, which breaks the page's stream.
SECONDS_ASLEEP = 60
_SECONDS_STALLED = 600
# How far past the deadline an answer that is nearly ready is still waited for.
_SECONDS_OF_GRACE = 3
# How long the page may take to show the prompt, and how long it must have had before a timeout counts as "unknown".
_SECONDS_FOR_HISTORY, _MIN_SECONDS_FOR_HISTORY = 20, 1
# How long a page with neither an end marker nor a sign of work must be silent before a timeout counts as "unknown".
_SECONDS_SILENT = 60
# How long to wait before the first read, if the page has no end marker, without and with a stop button.
_SECONDS_IDLE, _SECONDS_IDLE_WITH_STOP_BUTTON = 1, 10
# How long the page must show the end before the record is read although the backend still reports streaming.
_SECONDS_CONTRADICTED = 30
# The pauses before the second and the third read. The short ones are for a record that is only lagging behind.
_SHORT_PAUSES, _LONG_PAUSES = (1.5, 6), (20, 300)
# The same for a deep research, if ChatGPT does not say when that ends.
_RESEARCH_PAUSES = (300, 1200)


@dataclass(frozen=True)
class Rules:
    settle_seconds: float
    trusts_stop_button: bool = True
    is_holding_text: Callable[[str], bool] = lambda _: False
    # This process has pressed Stop. The answer has ended once the button is gone, even without an end marker.
    just_stopped: bool = False
    # The answer is a deep research. Its report is in another origin's frame, so only the record can give it.
    awaits_report: bool = False
    # The deadline ends only one round of a longer wait, so it is no reason to give up.
    has_more_rounds: bool = False


@dataclass(frozen=True)
class Observation:
    now: float
    # None if the page did not respond.
    view: PageView | None
    # Whether the backend is writing in this chat. None if it does not say.
    streaming: bool | None = None
    can_read: bool = False
    can_reload: bool = False


@dataclass(frozen=True)
class State:
    deadline: float
    observed_at: float
    # When the answer on the page last changed in any way, and when its length last changed.
    changed_at: float
    grew_at: float
    # When the site was last seen writing, and when the page last showed the prompt. Both start as the current time.
    writing_at: float
    prompt_seen_at: float
    # When either source last showed work on this turn. Unlike `writing_at`, it is 0 until one does.
    worked_at: float = 0
    shown: object = None
    length: int | None = None
    has_slept: bool = False
    has_reloaded: bool = False
    reads: int = 0
    # None if the site has been writing since the last read, so that the record has changed.
    read_at: float | None = None
    reads_blocked_until: float = 0
    last_read: ReadOutcome | None = None


def begin(now: float, deadline: float) -> State:
    return State(deadline, observed_at=now, changed_at=now, grew_at=now, writing_at=now, prompt_seen_at=now)


def decide(state: State, seen: Observation, rules: Rules) -> tuple[State, Decision]:
    state = _observe(state, seen, rules)
    if seen.view is None:
        return state, "timeout" if seen.now >= state.deadline else "wait"
    moment = _Moment(state, seen, seen.view, rules)
    decision = moment.decision()
    if decision == "wait" and seen.now >= state.deadline:
        decision = moment.decision_at_deadline()
    if decision == "reload":
        state = replace(state, has_reloaded=True, changed_at=seen.now, grew_at=seen.now, prompt_seen_at=seen.now)
    return state, decision


def after_read(state: State, now: float, outcome: ReadOutcome, seconds_to_wait: float = 0) -> State:
    return replace(
        state,
        # A read can be slow, and that must not look like sleep.
        observed_at=now,
        reads=state.reads + 1,
        read_at=now,
        reads_blocked_until=now + seconds_to_wait,
        last_read=outcome,
    )


def page_shows_end(view: PageView, rules: Rules) -> bool:
    if view.prompt is None:
        return False
    if rules.just_stopped and not view.has_own_stop_button:
        return True
    if (answer := view.answer) is None or not (answer.has_end_marker or answer.stopped):
        return False
    if answer.busy or (rules.trusts_stop_button and view.has_own_stop_button):
        return False
    text = answer.text.strip()
    return bool(text or answer.has_media or answer.stopped) and not rules.is_holding_text(text)


def _is_writing(seen: Observation, view: PageView, rules: Rules) -> bool:
    """Whether the site is writing this turn's answer. It may instead be writing a later one."""
    # A research goes on while later prompts are answered.
    if view.prompt and not view.prompt.is_last and not rules.awaits_report:
        return False
    if seen.streaming is not None:
        return seen.streaming
    return view.has_stop_button and rules.trusts_stop_button


def _observe(state: State, seen: Observation, rules: Rules) -> State:
    now, view = seen.now, seen.view
    if now - state.observed_at > SECONDS_ASLEEP:
        # The deadline may have passed during the sleep, with the answer long since ready.
        state = replace(state, has_slept=True, deadline=max(state.deadline, now + SECONDS_ASLEEP), prompt_seen_at=now)
    state = replace(state, observed_at=now)
    if view is None:
        return state
    # Any change restarts the clock, including a rewrite of the same length.
    if (shown := (view.answer, view.has_stop_button)) != state.shown:
        state = replace(state, shown=shown, changed_at=now)
    if (length := len(view.answer.text.strip()) if view.answer else 0) != state.length:
        state = replace(state, length=length, grew_at=now)
    if view.has_own_stop_button or _is_writing(seen, view, rules):
        state = replace(state, worked_at=now)
    if view.prompt or not view.loaded:
        state = replace(state, prompt_seen_at=now)
    if _is_writing(seen, view, rules):
        last_read = None if state.last_read in ("unfinished", "absent") else state.last_read
        state = replace(state, writing_at=now, read_at=None, last_read=last_read)
    return state


class _Moment:
    """One observation in which the page responded, and what follows from it."""

    def __init__(self, state: State, seen: Observation, view: PageView, rules: Rules) -> None:
        self.state, self.seen, self.view, self.rules = state, seen, view, rules
        self.is_broken = view.obstacle == "fault"
        self.shows_end = page_shows_end(view, rules) and not self.is_broken
        self.is_writing = _is_writing(seen, view, rules)
        self.unchanged_for = seen.now - state.changed_at
        self.prompt_missing_for = seen.now - state.prompt_seen_at
        self.reads_are_blocked = seen.now < state.reads_blocked_until
        # After Stop, the text on the page is as good as the record's, so it is not worth a second read.
        is_read_enough = rules.just_stopped and self.shows_end and state.read_at is not None
        self.has_reads_left = (
            seen.can_read
            and state.reads < MAX_READS
            and state.last_read not in ("unclear", "unavailable")
            and not is_read_enough
        )
        self.can_read_now = self.has_reads_left and not self.reads_are_blocked

    def decision(self) -> Decision:
        view, state = self.view, self.state
        if view.obstacle and not (self.is_broken or self.shows_end or view.has_stop_button):
            return "blocked"
        if self.rules.awaits_report:
            return self._research_decision()
        if self.can_read_now and self._is_read_due():
            return "read-record"
        # The record gives the answer whatever state the page is in.
        if self.can_read_now and (self.shows_end or self.seen.streaming is not None):
            return "wait"
        if self._has_died():
            return "failed"

        may_reload = self.seen.can_reload and not state.has_reloaded
        # A stream that broke during sleep can leave an end marker under a text that is cut off.
        if self.shows_end and not (state.has_slept and may_reload):
            return "take-page" if self._has_settled() and not self.is_writing else "wait"
        is_stalled = self.seen.now - state.grew_at > _SECONDS_STALLED
        if may_reload and (self.is_broken or state.has_slept or is_stalled):
            # The page needs the same read limit, so it would come back empty while that is used up.
            return "wait" if self.reads_are_blocked else "reload"
        if self.has_reads_left or self.seen.streaming:
            return "wait"
        if self.is_broken and self.unchanged_for > _SECONDS_TO_SETTLE_IN_DOUBT:
            return "failed"
        # Silence alone can be a pause in the answer, but not once the backend has said that the answer is over.
        if self.seen.streaming is False and self._is_silent() and self.unchanged_for > _SECONDS_FOR_HISTORY:
            return "unknown"
        return "unknown" if self.prompt_missing_for > _SECONDS_FOR_HISTORY and not self.is_writing else "wait"

    def _research_decision(self) -> Decision:
        now, state = self.seen.now, self.state
        if self.is_writing:
            return "wait"
        if not self.has_reads_left:
            return "unknown" if self.seen.can_read else "wait"
        if state.read_at is None:
            is_due = now - state.writing_at >= _SECONDS_IDLE
        else:
            is_lagging = state.last_read in ("refused", "absent", "unfinished")
            is_due = now - state.read_at >= (_LONG_PAUSES if is_lagging else _RESEARCH_PAUSES)[state.reads > 1]
        return "read-record" if is_due and self.can_read_now else "wait"

    def decision_at_deadline(self) -> Decision:
        is_first_read_near = self.can_read_now and self.state.read_at is None and not self.view.has_stop_button
        is_nearly_done = (self.shows_end or is_first_read_near) and not self.is_writing
        if is_nearly_done and self.seen.now < self.state.deadline + _SECONDS_OF_GRACE:
            return "wait"
        record_tells = self.can_read_now and self.state.last_read in (None, "unfinished", "researching")
        page_tells = self.prompt_missing_for < _MIN_SECONDS_FOR_HISTORY and not self._is_silent()
        return "timeout" if record_tells or page_tells or self.is_writing or self.rules.has_more_rounds else "unknown"

    def _is_silent(self) -> bool:
        """The page has long shown neither the end nor any sign of work, as it does if the end marker has changed."""
        answer = self.view.answer
        is_working = answer is not None and (answer.busy or self.rules.is_holding_text(answer.text.strip()))
        if self.view.prompt is None or is_working or self.view.has_own_stop_button or self.shows_end:
            return False
        return self.seen.now - max(self.state.grew_at, self.state.worked_at) >= _SECONDS_SILENT

    def _is_read_due(self) -> bool:
        now, state = self.seen.now, self.state
        if self.is_writing:
            return self.shows_end and state.reads == 0 and self.unchanged_for >= _SECONDS_CONTRADICTED
        if state.read_at is not None:
            is_lagging = self.shows_end or self.is_broken or self.rules.just_stopped or state.last_read == "refused"
            pause = (_SHORT_PAUSES if is_lagging else _LONG_PAUSES)[state.reads > 1]
            return now - max(state.read_at, state.changed_at) >= pause
        if self.shows_end:
            # Without the backend's word, the end marker may have come early.
            return self.seen.streaming is not None or self._has_settled()
        idle_for = now - state.writing_at
        return idle_for >= (_SECONDS_IDLE_WITH_STOP_BUTTON if self.view.has_own_stop_button else _SECONDS_IDLE)

    def _has_settled(self) -> bool:
        if self.rules.just_stopped:
            return True
        in_doubt = self.view.answer is not None and _LOOKS_UNFINISHED.fullmatch(self.view.answer.text.strip())
        return self.unchanged_for >= (_SECONDS_TO_SETTLE_IN_DOUBT if in_doubt else self.rules.settle_seconds)

    def _has_died(self) -> bool:
        """The last read found the answer unfinished, although the site had ended it and nothing has changed since."""
        state = self.state
        if self.has_reads_left or self.rules.just_stopped or state.last_read != "unfinished" or state.read_at is None:
            return False
        has_ended = self.shows_end or (self.seen.streaming is False and not self.view.has_own_stop_button)
        return has_ended and state.changed_at <= state.read_at
