import pytest

from support.surface import assert_as_promised, key_paths

pytestmark = pytest.mark.browser


def test_results_keep_their_keys(sessions, chatgpt):
    answers = {"send": sessions.send("Why?")}
    session = answers["send"]["sessionId"]
    answers |= {
        "poll": sessions.poll(session),
        "reattach": sessions.reattach(session),
        "status": sessions.status(),
        "add_watcher": sessions.add_watcher(session),
    }
    assert_as_promised("sessions", (path for name, answer in answers.items() for path in key_paths(answer, name)))
