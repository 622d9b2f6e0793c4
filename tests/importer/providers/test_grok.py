import json

from support.archives import fates, warnings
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


def test_export_of_2025_with_other_names_for_its_ids(case):
    [view] = case("grok-2025-response-id.json")
    assert view["url"] == "https://grok.com/c/f8f77ae3-2597-5ca5-b7b2-3383cfaf1365"
    assert [(message["text"], message["model"]) for message in view["messages"]] == [
        ("Why are there two tides a day?", None),
        ("The Moon raises two bulges.", "grok-3"),
    ]


def test_thinking_traces_are_hidden_and_searchable(case):
    archive = case("grok-thinking-traces.json")
    assert (archive.texts("g1"), archive.found("wombat")) == (["q", "ans"], ["g1"])
    assert archive.message("g1", "b#1")["kind"] == "reasoning"


def test_steps_searches_sources_and_generated_images(archive):
    page = {"title": "Red planet", "url": "https://mars.example", "preview": "Mostly rust"}
    answer = grok_response(
        "a",
        "assistant",
        "Here.",
        steps=[{"tag_order": ["header"], "tagged_text": {"header": "Weighing options"}}],
        web_search_results=[page],
        cited_web_search_results=[page],
        query="a dusty crater",
        generated_image_urls=[f"users/u/generated/{ASSET}/image.jpg"],
    )
    report = archive.take_zip(
        {"prod-grok-backend.json": [grok("c", answer)], f"prod-mc-asset-server/{ASSET}/content": PNG}
    )
    assert (archive.texts("c"), archive.found("weighing rust crater"), report["warnings"]) == (["Here."], ["c"], [])
    assert archive.message("c", "a")["citations"] == [{"title": "Red planet", "url": "https://mars.example"}]
    assert archive.files_of("c") == [("image.jpg", "image/png", PNG)]


def test_unknown_cards_show_their_text_and_code_is_untouched(archive):
    text = (
        'Use `<grok:render card_id="1"/>`:<grok:render card_id="1"/>and<grok:render type="render_poll">'
        '<argument name="question">Tea or coffee?</argument></grok:render>'
    )
    cards = [
        json.dumps({"id": key, "cardType": "score_card", "title": title})
        for key, title in (("1", "3 to 0"), ("2", "Draw"))
    ]
    report = archive.take(grok("c", grok_response("a", "assistant", text, card_attachments_json=cards)))
    assert archive.texts("c") == [
        'Use `<grok:render card_id="1"/>`:\n\n**3 to 0**\n\nand\n\n**Tea or coffee?**\n\n**Draw**'
    ]
    assert list(warnings(report)) == ["unknown-widget"]
