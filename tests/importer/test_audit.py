import json

import pytest

from support.archives import warnings
from support.cases import CASES
from support.export_records import chatgpt, claude, claude_turn, gemini, grok, grok_response

SECRET = "my landlord owes forty pounds"
CARD = {"type": "tool_use", "name": "horoscope_display_v7", "input": {"text": SECRET}}


def findings(archive):
    return [(one["format"], one["kind"], one["name"], one["count"]) for one in archive.audit_formats()["findings"]]


@pytest.mark.parametrize(
    "path",
    sorted(path for path in CASES.glob("*") if path.name.startswith(("claude", "g"))),
    ids=lambda path: path.name,
)
def test_the_cases_import_without_warnings_and_pass_the_audit(archive, path):
    assert set(warnings(archive.import_paths(path))) <= {"blank-chats"}
    assert findings(archive) == []


@pytest.mark.parametrize(
    ("record", "format_name", "path"),
    [
        (
            claude("c", claude_turn("a", "human", "Hi", side_note=SECRET)),
            "claude-conversation",
            "chat_messages[].side_note",
        ),
        (
            grok("c", grok_response("a", "human", "Hi", side_note=SECRET)),
            "grok-conversation",
            "responses[].response.side_note",
        ),
        (gemini("Hi", sideNote=SECRET), "gemini-activity", "sideNote"),
        (chatgpt("c", "Hi") | {"side_note": SECRET}, "chatgpt-conversation", "side_note"),
        (claude("c", "Hi", side_notes={"Mrs Hudson": SECRET}), "claude-conversation", "side_notes.*"),
    ],
    ids=range(5),
)
def test_an_invented_field_is_reported_by_its_path(archive, record, format_name, path):
    assert "doctor --formats" in warnings(archive.take(record))["unread-content"]
    assert findings(archive) == [(format_name, "unread-field", path, 1)]


def test_an_invented_marker_and_widget_are_reported_by_name(archive):
    archive.take(claude("c", "Hi", claude_turn("a", "assistant", f"\ue200omen\ue202{SECRET}\ue201", CARD)))
    assert findings(archive) == [
        ("claude-conversation", "unknown-type", "markup omen", 1),
        ("claude-conversation", "unknown-type", "widget horoscope_display_v7", 1),
    ]


def test_markup_that_a_reader_leaves_in_the_prose_is_reported(archive):
    archive.take(claude("c", "Hi", "It rains turn0forecast3. In code, `turn0forecast4` is no marker."))
    assert findings(archive) == [("claude-conversation", "leftover-markup", "reference id", 1)]


def test_documents_and_their_earlier_versions_are_not_reported(archive):
    calls = (
        {"command": "create", "type": "text/markdown", "content": ":::note\nFirst wording here\n:::"},
        {"command": "update", "old_str": "First wording here", "new_str": "Second attempt instead"},
        {"command": "update", "old_str": "Second attempt instead", "new_str": "Final"},
    )
    blocks = ({"type": "tool_use", "name": "artifacts", "input": {"id": "x", **call}} for call in calls)
    archive.take(claude("c", claude_turn("a", "assistant", *blocks), summary="The site wrote this."))
    assert findings(archive) == []


def test_an_import_says_so_in_one_line_and_the_report_quotes_nothing(archive, moorage):
    records = [claude(name, "Hi", claude_turn("a", "assistant", "Hello", side_note=SECRET)) for name in "abc"]
    assert moorage.run("import", archive.file(records)).stderr.count("doctor --formats") == 1
    archive.take(claude("d", claude_turn("a", "assistant", CARD)))
    plain, as_json = (
        moorage.run("doctor", "--formats", status=1),
        moorage.run("doctor", "--formats", "--json", status=1),
    )
    assert json.loads(as_json.stdout)["ok"] is False
    assert "unread field: chat_messages[].side_note (3 times in 3 records)" in plain.stdout
    assert "landlord" not in plain.stdout + as_json.stdout
