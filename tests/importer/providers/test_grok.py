import json

from support.archives import fates
from support.export_records import PNG, grok, grok_response

ASSET = "0b1c2d3e-0000-4000-8000-00000000000a"


def test_account_export(archive):
    record = grok(
        "c",
        grok_response("a2", "ASSISTANT", "retried", "q", 90_000, thinking_trace="pondering"),
        grok_response("a1", "assistant", "first", "q", 1),
        grok_response("q", "human", "ask", file_attachments=[ASSET]),
    )
    backend = {"conversations": [record], "projects": [{"name": "Mars"}], "tasks": [], "media_posts": []}
    report = archive.take_zip(
        {"ttl/30d/u/prod-grok-backend.json": backend, f"ttl/30d/u/prod-mc-asset-server//{ASSET}/content": PNG}
    )
    assert (report["outcome"], fates(report), report["warnings"]) == ("complete", {"new": 1}, [])
    view = archive.get("https://grok.com/c/c")
    assert [(m["role"], m["text"], m["model"]) for m in view["messages"]] == [
        ("user", "ask", None),
        ("assistant", "retried", "grok-4"),
    ]
    assert view["updatedAt"] == view["messages"][1]["createdAt"] == "2023-11-15T23:13:20.000Z"
    assert archive.found("first pondering") == ["c"]
    assert archive.files_of("c") == [(ASSET, "image/png", PNG)]
    assert archive.raw_records("side") == [b'[{"name": "Mars"}]']


def test_cards_and_artifacts_become_markdown(archive):
    text = (
        'Red.<grok:render card_id="1" type="render_inline_citation"><argument name="citation_id">4</argument>'
        '</grok:render><grok:render card_id="lost"></grok:render>\n'
        '<xaiArtifact artifact_id="x" title="go.py" contentType="text/python">print(1)</xaiArtifact>'
    )
    cards = [json.dumps({"id": "1", "url": "https://mars.example/a"})]
    archive.take(grok("c", grok_response("a", "assistant", text, card_attachments_json=cards)))
    assert archive.texts("c") == [
        "Red. ([mars.example](https://mars.example/a))\n\n**go.py**\n\n```python\nprint(1)\n```"
    ]


def test_responses_without_parents_follow_their_times(archive):
    archive.take(grok("c", grok_response("a", "assistant", "two", second=2), grok_response("q", "human", "one")))
    assert archive.texts("c") == ["one", "two"]
