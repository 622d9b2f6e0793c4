import json

import pytest

from moorage.sessions.record import Session
from moorage.sessions.vendors.chatgpt_record import find_turn

IMAGE = {"content_type": "image_asset_pointer", "metadata": {"generation": {"gen_id": "1"}}}


def message(role, text="", **fields):
    return {"author": {"role": role}, "content": {"parts": [text]}, "status": "finished_successfully", **fields}


def ended(reason):
    return {"metadata": {"finish_details": {"type": reason}}}


def record(*messages):
    """A chain of messages, whose ids and times are 1, 2, 3 and so on."""
    mapping = {
        str(at): {"parent": str(at - 1), "message": one | {"create_time": at}} for at, one in enumerate(messages, 1)
    }
    return {"mapping": mapping, "current_node": str(len(messages))}


def turn_in(document, **stored):
    return find_turn(json.dumps(document), Session({"userTurnId": "1", "prompt": "Go on"} | stored))


def research(**state):
    app = {"attribution_id": "connector_openai_deep_research", "widget_state": json.dumps(state)}
    return message("tool", metadata={"chatgpt_sdk": app})


ANSWER = message("assistant", "Done", end_turn=True, **ended("stop"))


@pytest.mark.parametrize(
    ("messages", "progress"),
    [
        ([ANSWER], "complete"),
        ([message("assistant", end_turn=True)], "complete"),
        ([message("assistant", recipient="web.run", **ended("interrupted")), ANSWER], "complete"),
        (
            [ANSWER, message("system"), message("tool", metadata={"is_visually_hidden_from_conversation": True})],
            "complete",
        ),
        ([message("tool", IMAGE)], "complete"),
        ([message("assistant", end_turn=True, **ended("interrupted"))], "incomplete"),
        ([message("assistant", end_turn=True, **ended("max_tokens"))], "incomplete"),
        ([message("assistant", status="in_progress"), message("user", "Next"), ANSWER], "incomplete"),
        ([research(status="waiting_for_user_response_on_plan"), ANSWER], "researching"),
        ([research(status="researching", report_message=None), ANSWER, message("user", "Next")], "researching"),
        ([research(status="rate_limited"), ANSWER], "incomplete"),
        ([research(status="completed", report_message=ANSWER)], "complete"),
        ([message("tool", metadata={"chatgpt_sdk": {"widget_state": '{"status": "shopping"}'}}), ANSWER], "complete"),
        ([], "unfinished"),
        ([message("assistant", status="in_progress")], "unfinished"),
        ([message("assistant", "I will look.", channel="commentary", **ended("stop"))], "unfinished"),
        ([ANSWER, message("assistant", recipient="python", **ended("stop"))], "unfinished"),
        ([message("assistant", "With marks that have a new name")], "unclear"),
    ],
)
def test_only_the_last_message_of_a_turn_says_whether_it_has_ended(messages, progress):
    assert turn_in(record(message("user", "Go on"), *messages)).progress == progress


def test_a_turn_is_found_on_a_branch_that_the_user_has_left():
    document = record(message("user", "Go on"), ANSWER)
    document["mapping"]["edited"] = {"parent": "0", "message": message("user", "Other")}
    assert turn_in(document | {"current_node": "edited"})[:3] == ("complete", "1", ("2",))


def test_a_prompt_without_an_id_must_match_in_text_and_time():
    document = record(message("user", "Go on"), ANSWER, message("user", "Go  on\n"), ANSWER)
    assert turn_in(document, userTurnId=None, clickedAt=2.5)[:3] == ("complete", "3", ("4",))
    assert turn_in(document, userTurnId=None, clickedAt=3.5).progress == "absent"
    assert turn_in(document, userTurnId="other", clickedAt=0.5).progress == "absent"


@pytest.mark.parametrize(
    "document", [[], {"mapping": []}, {"messages": []}, {"mapping": {"1": {"parent": "1"}, "2": 7}}]
)
def test_a_record_in_an_unknown_form_never_gives_an_answer(document):
    assert turn_in(document).progress in ("unclear", "unfinished")
