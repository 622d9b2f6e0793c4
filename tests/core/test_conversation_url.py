import json
from pathlib import Path

import pytest

from moorage import extract_durable_conversation_id, is_durable_conversation_url, is_safe_chatgpt_conversation_url
from moorage.core.conversation_url import chatgpt_conversation_url

# Model-written URLs, each with the id that agbrowse's predicate gives it.
CASES = json.loads(Path(__file__).with_name("conversation-urls.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_predicate_gives_the_expected_id(case):
    assert extract_durable_conversation_id(case["input"]) == case["id"]
    assert is_durable_conversation_url(case["input"]) is (case["id"] is not None)
    assert is_safe_chatgpt_conversation_url(case["input"]) is (case["id"] is not None)


@pytest.mark.parametrize("conversation_id", ["", "WEB:1", "a/../b", "a?b", "a#b", "a/c/b", "a b", "a\n"])
def test_id_that_would_lead_elsewhere_gets_no_url(conversation_id):
    assert chatgpt_conversation_url(conversation_id) is None
