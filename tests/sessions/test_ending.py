"""The decision that an answer has ended, with made-up observations and no real time.

Most cases are bugs that have been reported against other tools.
"""

from dataclasses import replace
from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moorage.sessions import ending
from moorage.sessions.browser.view import PageView, ShownAnswer, ShownPrompt
from moorage.sessions.vendors import gemini

CHATGPT = ending.Rules(settle_seconds=1.2)
GEMINI = ending.Rules(1.0, trusts_stop_button=False, is_holding_text=lambda text: gemini.is_holding_text(text, None))
URL = "https://chatgpt.com/c/a"
NO_TURNS = PageView(URL)
TICK = 0.25


def page(text=None, *, end=False, stop=False, is_last=True, obstacle=None, **marks):
    answer = None if text is None else ShownAnswer("a", text, has_end_marker=end, **marks)
    return PageView(URL, obstacle=obstacle, has_stop_button=stop, prompt=ShownPrompt("p", "0", is_last), answer=answer)


DONE = page("The answer.", end=True)


class Phase(NamedTuple):
    """What the page and the backend show for some seconds. `record` is what a read would find."""

    seconds: float
    view: PageView | None
    streaming: bool | None = None
    record: str | None = None


class Outcome(NamedTuple):
    decision: str
    at: float
    reads: list[float]
    reloads: list[float]


def follow(*phases, rules=CHATGPT, deadline=None):
    """Observe the phases in turn until there is a result. The deadline is the end of the last phase."""
    deadline = sum(phase.seconds for phase in phases) if deadline is None else deadline
    state, now, reads, reloads = ending.begin(0, deadline), 0, [], []
    for phase in (*phases, phases[-1]._replace(seconds=120)):
        phase_end = now + phase.seconds
        if phase.view == "asleep":
            now = phase_end
        while now < phase_end:
            seen = ending.Observation(now, phase.view, phase.streaming, phase.record is not None, can_reload=True)
            state, decision = ending.decide(state, seen, rules)
            if decision == "read-record":
                reads.append(now)
                if phase.record == "finished":
                    return Outcome("take-record", now, reads, reloads)
                state = ending.after_read(state, now, phase.record, 50 if phase.record == "refused" else 0)
            elif decision == "reload":
                reloads.append(now)
            elif decision != "wait":
                return Outcome(decision, now, reads, reloads)
            now += TICK
    raise AssertionError("The wait outlived its deadline.")


@pytest.mark.parametrize(
    ("view", "seconds"),
    [
        pytest.param(page("I will look into that."), 500, id="a settled preamble"),
        pytest.param(page(), 500, id="no answer yet, below the previous one"),
        pytest.param(page("The ans", end=True, stop=True), 500, id="the end marker beside the stop button"),
        pytest.param(page("The ans", end=True, busy=True), 500, id="the end marker beside a shimmer"),
        pytest.param(page("", end=True), 500, id="an empty answer"),
        pytest.param(page("T", end=True), 5, id="a one-letter stub"),
        pytest.param(page("Pro thinking…", end=True), 5, id="a placeholder"),
        pytest.param(page("The ans", end=True), 1, id="an early end marker"),
    ],
)
def test_a_page_that_only_looks_finished_is_waited_out(view, seconds):
    assert follow(Phase(seconds, view), Phase(10, DONE))[:2] == ("take-page", seconds + 1.25)


@pytest.mark.parametrize("texts", [["a" * length for length in range(2, 12)], [digit * 9 for digit in "0123456789"]])
def test_growth_and_rewrites_of_the_same_length_restart_the_clock(texts):
    assert follow(*(Phase(1, page(text, end=True)) for text in texts), Phase(10, DONE)).at == 11.25


def test_a_real_answer_that_looks_like_a_placeholder_is_accepted_later():
    assert follow(Phase(60, page("Pro", end=True)))[:2] == ("take-page", 6)


def test_silence_ends_in_a_timeout_and_so_does_a_page_that_does_not_respond():
    assert follow(Phase(30, page("Half")))[:2] == follow(Phase(30, None))[:2] == ("timeout", 30)


def test_an_end_marker_that_has_changed_is_unknown_unless_the_record_can_tell():
    unmarked = page("The answer.")
    assert follow(Phase(600, unmarked))[:2] == ("unknown", 600)
    assert follow(Phase(600, unmarked, False, "unavailable"))[:2] == ("unknown", 60)
    assert follow(Phase(100, unmarked, None, "unfinished")).decision == "timeout"


@pytest.mark.parametrize(
    "working", [page("Half", stop=True), page("Half", busy=True), page("Generating your response…")]
)
def test_a_page_that_shows_work_at_the_deadline_is_a_timeout(working):
    assert follow(Phase(300, working), rules=GEMINI).decision == "timeout"


def test_the_end_of_a_round_is_no_reason_to_give_up():
    in_rounds = replace(CHATGPT, has_more_rounds=True)
    for phase in (Phase(5, NO_TURNS), Phase(90, page("I will look into that."))):
        assert (follow(phase).decision, follow(phase, rules=in_rounds).decision) == ("unknown", "timeout")


def test_a_short_poll_with_no_reads_left_does_not_count_on_the_record():
    state = replace(ending.begin(0, 5), reads=ending.MAX_READS)
    assert ending.decide(state, ending.Observation(5, NO_TURNS, False, can_read=True), CHATGPT)[1] == "unknown"


def test_an_answer_that_is_settling_at_the_deadline_is_still_taken():
    assert follow(Phase(10, DONE), deadline=0).decision == "take-page"


def test_the_stop_button_of_a_later_turn_and_geminis_stuck_one_are_ignored():
    assert follow(Phase(10, page("Ours", end=True, stop=True, is_last=False))).decision == "take-page"
    assert follow(Phase(10, page("Ours", end=True, stop=True)), rules=GEMINI).decision == "take-page"


@pytest.mark.parametrize(
    "holding", ["I'm on it. Responses with Deep Think can take some time.", "Generating your response…"]
)
def test_deep_thinks_holding_text_is_waited_out_but_an_answer_may_quote_it(holding):
    quoting = page('It means "check back later".', end=True)
    assert follow(Phase(300, page(holding, end=True)), Phase(10, quoting), rules=GEMINI).at == 301


def test_after_sleep_the_tab_is_reloaded_once_even_past_the_deadline():
    cut_off = page("The ans", end=True)
    outcome = follow(Phase(1, page("The")), Phase(900, "asleep"), Phase(1, cut_off), Phase(9, DONE), deadline=60)
    assert (outcome.decision, outcome.reloads) == ("take-page", [901])


def test_a_stall_causes_one_reload_and_an_error_that_survives_it_is_a_failure():
    assert follow(Phase(2000, page("Half", stop=True))).reloads == [600.25]
    outcome = follow(Phase(60, page("Half", obstacle="fault")))
    assert (outcome.decision, outcome.reloads) == ("failed", [0])


def test_an_obstacle_does_not_hide_an_answer_that_has_ended():
    assert follow(Phase(10, page("Half", obstacle="login-required"))).decision == "blocked"
    assert follow(Phase(10, page("Whole", end=True, obstacle="rate-limited"))).decision == "take-page"


@pytest.mark.parametrize(
    ("while_writing", "afterwards", "delay"),
    [
        pytest.param(page("Half", stop=True), DONE, 0, id="a page that works"),
        pytest.param(page("I will look into that."), DONE, 0, id="a settled preamble"),
        pytest.param(NO_TURNS, NO_TURNS, 0.75, id="a page that has changed"),
        pytest.param(page("Half", stop=True), page("Half", stop=True, obstacle="fault"), 9.75, id="a broken stream"),
    ],
)
def test_an_hour_long_answer_costs_one_read_and_no_reload(while_writing, afterwards, delay):
    outcome = follow(Phase(3600, while_writing, True, "unfinished"), Phase(60, afterwards, False, "finished"))
    assert outcome == ("take-record", 3600 + delay, [3600 + delay], [])


def test_a_backend_that_has_not_started_yet_costs_no_read():
    starting = Phase(5, page(stop=True), False, "absent")
    assert follow(
        starting, Phase(5, page("Half", stop=True), True, "unfinished"), Phase(9, DONE, False, "finished")
    ).reads == [10]


def test_the_page_is_not_believed_while_the_backend_is_writing():
    outcome = follow(Phase(300, DONE, True, "unfinished"))
    assert (outcome.decision, outcome.reads) == ("timeout", [30])


def test_a_record_that_lags_is_read_again_and_a_turn_that_died_fails():
    assert follow(Phase(1, DONE, False, "unfinished"), Phase(60, DONE, False, "finished")).reads == [0, 1.5]
    for view in (DONE, NO_TURNS):
        outcome = follow(Phase(600, view, False, "unfinished"))
        assert (outcome.decision, len(outcome.reads)) == ("failed", 3)


@pytest.mark.parametrize("record", ["refused", "unavailable", "unclear"])
def test_the_page_gives_the_answer_after_one_read_that_is_of_no_use(record):
    assert follow(Phase(60, DONE, False, record))[:3] == ("take-page", 1.25, [0])


def test_a_refused_read_is_repeated_only_when_the_site_allows_it_and_only_the_record_can_tell():
    assert follow(Phase(30, NO_TURNS, False, "refused"), Phase(60, NO_TURNS, False, "finished")).reads == [1, 51]
    assert follow(Phase(600, NO_TURNS, False, "refused"))[:3] == ("unknown", 101.25, [1, 51, 101])


def test_no_reload_empties_the_page_while_the_read_limit_is_used_up():
    outcome = follow(Phase(40, page("Half", obstacle="fault"), False, "refused"))
    assert (outcome.decision, outcome.reloads) == ("timeout", [])


def test_without_a_backend_a_page_that_never_shows_the_prompt_is_unknown():
    assert follow(Phase(600, NO_TURNS))[:2] == ("unknown", 20.25)
    assert follow(Phase(15, NO_TURNS), Phase(5, DONE)).decision == "take-page"


VIEWS = [NO_TURNS, None, DONE, page("Half"), page("Half", stop=True), page("Half", obstacle="fault")]
RECORDS = ["unfinished", "absent", "refused", "unavailable", "unclear"]
PHASES = st.builds(
    Phase, st.sampled_from([1, 8, 55]), st.sampled_from(VIEWS), st.none() | st.booleans(), st.sampled_from(RECORDS)
)


@given(st.lists(PHASES, min_size=1, max_size=6))
def test_every_wait_ends_with_at_most_three_reads_and_one_reload(phases):
    outcome = follow(*phases)
    assert (len(outcome.reads) <= 3, len(outcome.reloads) <= 1) == (True, True)
    assert outcome.decision != "take-page" or any(phase.view == DONE and not phase.streaming for phase in phases)


RESEARCH = ending.Rules(settle_seconds=1.2, awaits_report=True)
STARTED = page("Deep research has started.", end=True)


def test_a_research_is_read_once_when_the_backend_says_that_it_has_ended():
    outcome = follow(Phase(900, STARTED, True, "researching"), Phase(9, STARTED, False, "finished"), rules=RESEARCH)
    assert outcome == ("take-record", 900.75, [900.75], [])


def test_a_research_whose_end_is_not_announced_costs_three_reads_and_never_ends_on_the_page():
    outcome = follow(Phase(3600, STARTED, False, "researching"), rules=RESEARCH)
    assert (outcome.decision, outcome.reads) == ("unknown", [1, 301, 1501])
