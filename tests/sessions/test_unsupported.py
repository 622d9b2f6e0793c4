"""What agbrowse has and moorage lacks is refused, with advice."""

import re
from pathlib import Path

import pytest

from moorage.sessions.unsupported import INSTEAD_OF_COMMAND, INSTEAD_OF_FLAG


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["query", "--prompt", "Why?", "--require-source-audit"], "Check the `citations`"),
        (["work", "send", "--power", "1", "--prompt", "Why?", "--family=o3"], "site's own picker"),
        (["send", "--prompt", "Why?", "--archive", "always"], "archive the chat on the site"),
        (["send", "--prompt", "Why?", "--follow-up", "And?"], "`send` does not support --follow-up. Use `query`"),
        (["sessions", "doctor", "01ABC"], "Run `moorage doctor`"),
    ],
)
def test_the_refusal_says_what_to_do_instead(moorage, store, arguments, advice):
    assert advice in moorage.error("web-ai", *arguments, status=2)["message"]
    assert store.all() == []


def test_the_manual_lists_every_refusal():
    manual = (Path(__file__).parents[2] / "docs" / "scripting.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"`([a-z-]+)`", manual.partition("## What is refused")[2]))
    assert {*(f"--{flag}" for flag in INSTEAD_OF_FLAG), *INSTEAD_OF_COMMAND} <= listed
