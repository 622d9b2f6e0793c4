import json
from pathlib import Path

import pytest

from moorage import extract_durable_conversation_id, is_durable_conversation_url, is_safe_chatgpt_conversation_url
from moorage.core.sites import SITES, conversation_at

# Model-written URLs, each with the id that agbrowse's predicate gives it.
CASES = json.loads(Path(__file__).with_name("conversation-urls.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_predicate_gives_the_expected_id(case):
    assert extract_durable_conversation_id(case["input"]) == case["id"]
    assert is_durable_conversation_url(case["input"]) is (case["id"] is not None)
    assert is_safe_chatgpt_conversation_url(case["input"]) is (case["id"] is not None)


@pytest.mark.parametrize("conversation_id", ["", "WEB:1", "a/../b", "a?b", "a#b", "a/c/b", "a b", "a\n"])
@pytest.mark.parametrize("site", SITES)
def test_id_that_would_lead_elsewhere_gets_no_url(site, conversation_id):
    assert SITES[site].conversation_url(conversation_id) is None


@pytest.mark.parametrize("site", SITES)
def test_each_site_reads_the_urls_that_it_writes(site):
    assert conversation_at(SITES[site].conversation_url("0a1b2c3d4e5f6a7b")) == (site, "0a1b2c3d4e5f6a7b")


@pytest.mark.parametrize(
    ("url", "named"),
    [
        ("https://gemini.google.com/u/1/app/0a1b?hl=de", ("gemini", "0a1b")),
        ("https://gemini.google.com/gem/coding-partner/0a1b", ("gemini", "0a1b")),
        ("https://grok.com/chat/7f-3/", ("grok", "7f-3")),
        ("https://claude.ai/chat/7f-3#top", ("claude", "7f-3")),
        ("https://gemini.google.com/app", None),
        ("https://grok.com.example/c/7f-3", None),
    ],
)
def test_url_names_its_site_and_conversation(url, named):
    assert conversation_at(url) == named


def test_id_that_moorage_made_up_gets_no_url():
    assert SITES["gemini"].conversation_url("0123456789abcdef01234567") is None
    assert SITES["chatgpt"].conversation_url("session-01ABC") is None
