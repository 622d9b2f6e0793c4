from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from hypothesis import example, given, settings
from hypothesis import strategies as st

from moorage.exports.typed_text import as_typed
from support.export_records import chatgpt, node
from support.viewers import each_viewer, live_parts

CASE = Path(__file__).parents[2] / "importer" / "cases" / "markdown-prompt.json"
PIECES = [
    *("\n", "\n", "\n\n", " ", " ", "   ", "\t", "\u3000", "a", "é", "1", "2.", "3)", "|-|", "---", "===", "<b>"),
    *"\\`*_[]()<>#+-=|:~$%&!^;.",
    *("&amp;", "&#35;", "https://a.example/", "www.a.example", "me@a.example", "](javascript:x)", "[a]: b"),
]


def shown(paragraphs):
    """The text as a browser lays it out: it collapses ordinary spaces and newlines, and obeys `<br>`."""
    lines = []
    for paragraph in paragraphs:
        assert paragraph.name == "p"
        assert {tag.name for tag in paragraph.find_all()} <= {"br", "a"}
        for line_break in paragraph.select("br"):
            line_break.replace_with("\0")
        laid_out = paragraph.get_text().replace("\n", " ").split("\0")
        lines += [*(" ".join(filter(None, line.split(" "))).replace("\xa0", " ").rstrip() for line in laid_out), ""]
    return "\n".join(lines).strip("\n")


@each_viewer
def test_prompt_reads_as_in_the_html_export(archive, tmp_path, view):
    archive.import_paths(CASE)
    archive.export("markdown", tmp_path / "chat.md")
    archive.export("html", tmp_path / "chat.html")
    prompt = (tmp_path / "chat.md").read_text("utf-8").partition("## You")[2].partition("## Assistant")[0]
    in_html = BeautifulSoup((tmp_path / "chat.html").read_bytes(), "html.parser").select_one(".user .plain").text
    assert "\n    indented C:\\Users\\me\\.config and a_b_c * 2 * 3\n# not a heading" in in_html
    assert shown(view(prompt).find_all(recursive=False)) == in_html


@each_viewer
@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=16).map("".join).filter(lambda text: "```" not in text))
@example("a\n\n\n\n- b  c\n===")
def test_any_text_shows_as_typed(view, text):
    page = view(as_typed(text))
    assert live_parts(page) == []
    typed = "\n".join(line.rstrip() for line in text.expandtabs(4).split("\n")).strip("\n")
    assert shown(page.find_all(recursive=False)) == typed


def test_ordinary_text_needs_no_escapes():
    text = "Why is foo_bar (2 * 3 = 6) 50% slower in C# & R? See https://a.example/x_y?a=1&b=2#c, 2.5 | x^2!"
    assert as_typed(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#tag ==mark== %%hide%% $x$ [[note]] ^id", r"\#tag \=\=mark\=\= \%\%hide\%\% \$x\$ \[\[note]] \^id"),
        ("*Fix*:\n```dataviewjs\n  a_*b\n```\n1. Then", "\\*Fix\\*:\n\n```text dataviewjs\n  a_*b\n```\n\n1\\. Then"),
        ("````\n```\ncut off", "````\n```\ncut off\n````"),
    ],
)
def test_obsidian_s_markup_is_escaped_and_fenced_code_stays_code(text, expected):
    assert as_typed(text) == expected


@each_viewer
def test_tool_call_is_shown_exactly(archive, tmp_path, view):
    code = "# comment\nif a:\n    print(__name__, '```')\n"
    archive.take(chatgpt("c", "ask", node("call", "assistant", code, recipient="python"), "answer"))
    archive.export("markdown", tmp_path / "chat.md", everything=True)
    assert view((tmp_path / "chat.md").read_text("utf-8")).pre.text == code
