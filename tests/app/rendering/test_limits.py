"""Text on which the parser's work, or its output, would grow with the square of the length."""

import pytest
from rich.text import Text

from moorage.cli.terminal import renderables
from moorage.exports.inert_markdown import inert_markdown
from moorage.rendering.limits import is_too_slow_to_parse
from moorage.rendering.markdown import as_typed, formatted, plain
from moorage.rendering.transcript import Piece


@pytest.mark.parametrize(
    "text",
    ["> # a\nb\n" * 300, ">> # a\n> b\n" * 300, "|a" * 200 + "\n" + "|-" * 200 + "\n" + "b\n" * 200],
    ids=["quotes", "nested quotes", "short rows"],
)
def test_text_that_is_slow_to_parse_is_shown_whole_and_unformatted(text):
    text = f"```\n```\n{text}"
    assert formatted(text) == as_typed(text) == plain(text)
    assert inert_markdown(text) == f"````text\n{text}````"
    assert isinstance(next(renderables(Piece("markdown", text), 2000)), Text)


@pytest.mark.parametrize(
    "text",
    [
        "> A quote\n\nA comment\n\n" * 5000,
        "> A long quote\n>\n" * 5000,
        "- An item\n  > with a quote\n" * 5000,
        "|a|b|c|\n|-|-|-|\n" + "|1|2||\n" * 5000,
    ],
    ids=range(4),
)
def test_long_text_of_an_ordinary_shape_is_parsed(text):
    assert not is_too_slow_to_parse(text)


@pytest.mark.parametrize("render", [formatted, inert_markdown])
def test_a_long_link_definition_is_not_copied_to_each_of_many_references(render):
    long_url = "https://a.example/" + "x" * 5000
    text = f"[long]: {long_url}\n[short]: https://b.example\n\n" + "[a][long] [b][short] " * 500
    rendered = render(text)
    assert 1 <= rendered.count(long_url) <= 2
    assert rendered.count("https://b.example") > 500
