import pytest

from support.archives import fates, warnings
from support.cases import CASES
from support.export_records import CLAUDE_ROOT, T0, claude, claude_turn, iso


def tool(name, **arguments):
    return {"type": "tool_use", "name": name, "id": None, "input": arguments}


def test_thinking_and_tools_are_hidden_steps_of_one_message(archive):
    blocks = (
        {"type": "thinking", "thinking": "pondering", "summaries": []},
        "Let me look.",
        tool("web_search", query="quokka"),
        {"type": "tool_result", "content": [{"type": "knowledge", "title": "Rottnest", "url": "https://a.example"}]},
        {"type": "token_budget", "remaining": None},
        {"type": "text", "text": "Found it.", "citations": [{"details": {"url": "https://a.example"}}]},
    )
    report = archive.take(claude("c", "Where?", claude_turn("a", "assistant", *blocks)))
    assert (archive.texts("c"), report["warnings"]) == (["Where?", "Let me look.\n\nFound it."], [])
    assert archive.found("pondering quokka rottnest") == ["c"]
    assert archive.message("c", "a")["citations"] == [{"title": "a.example", "url": "https://a.example"}]
    assert archive.stats()["messages"] == 2


def test_2024_export_with_inline_tags_and_an_unreliable_order(archive):
    artifact = (
        '<antArtifact identifier="s" type="application/vnd.ant.code" language="python" title="Sum">1 + 1</antArtifact>'
    )
    said = [("human", "again", 9), ("assistant", f"<antThinking>hm</antThinking>\n\nHere:\n\n{artifact}", 0)]
    said += [("human", "add", 0), ("assistant", "2", 9)]
    turns = [
        {"uuid": f"u{number}", "sender": sender, "text": text, "created_at": iso(T0 + second)}
        for number, (sender, text, second) in enumerate(said)
    ]
    archive.take(claude("c", *turns))
    assert archive.texts("c") == ["add", "Here:\n\n**Sum**\n\n```python\n1 + 1\n```", "again", "2"]


@pytest.mark.parametrize(
    ("created", "changed", "title"),
    [
        (
            tool("artifacts", command="create", id="x", title="Page", type="text/html", content="<p>old</p>"),
            tool("artifacts", command="update", id="x", old_str="old", new_str="new"),
            "Page",
        ),
        (
            tool("artifacts", command="create", id="x", title="Page", type="text/html", content="<p>old</p>"),
            tool("artifacts", command="rewrite", id="x", content="<p>new</p>"),
            "Page",
        ),
        (
            tool("create_file", path="/out/page.html", file_text="<p>old</p>"),
            tool("str_replace", path="/out/page.html", old_str="old", new_str="new"),
            "page.html",
        ),
    ],
    ids=["update", "rewrite", "file"],
)
def test_artifacts_are_replayed(archive, created, changed, title):
    archive.take(
        claude("c", "make", claude_turn("a", "assistant", created), "fix", claude_turn("b", "assistant", changed))
    )
    assert archive.texts("c")[1::2] == [f"**{title}**\n\n```html\n<p>{word}</p>\n```" for word in ("old", "new")]


def test_text_of_attachments_is_searchable(archive):
    pasted = [{"file_name": "", "extracted_content": "marmalade recipe"}]
    archive.take(claude("c", claude_turn("q", "human", "Read", attachments=pasted, files=[{"file_name": "jar.png"}])))
    assert archive.texts("c") == ["Read"]
    assert archive.found("marmalade jar") == ["c"]
    assert archive.files_of("c")[1] == ("jar.png", "image/png", None)


@pytest.mark.parametrize(("leaf", "answer"), [(None, "retried"), ("a1", "first")])
def test_branches_follow_the_named_leaf_or_else_the_newest(archive, leaf, answer):
    turns = (
        claude_turn("q", "human", "ask", parent_message_uuid=CLAUDE_ROOT),
        claude_turn("a1", "assistant", "first", parent_message_uuid="q"),
        claude_turn("empty", "assistant", parent_message_uuid="q"),
        claude_turn("a2", "assistant", "retried", parent_message_uuid="empty"),
    )
    archive.take(claude("c", *turns, current_leaf_message_uuid=leaf))
    assert archive.texts("c") == ["ask", answer]
    assert archive.found("first retried") == ["c"]


def test_export_with_parents_corrects_an_older_one_without(archive):
    turns = [claude_turn("q", "human", "ask"), *(claude_turn(key, "assistant", key) for key in ("first", "retried"))]
    linked = [turn | {"parent_message_uuid": parent} for turn, parent in zip(turns, (None, "q", "q"), strict=True)]
    archive.take(claude("c", *linked), claude("c", *turns))
    assert archive.texts("c") == ["ask", "retried"]


def test_reexport_with_fresh_noise_is_unchanged(archive):
    def exported(noise):
        result = {"type": "tool_result", "content": [{"type": "text", "text": "4", "uuid": noise}]}
        return claude("c", "2+2", claude_turn("a", "assistant", result, "Four", **{noise: None}), summary=noise)

    archive.take(exported("one"))
    assert fates(archive.take(exported("two"))) == {"unchanged": 1}


def test_newer_export_without_a_messages_files_does_not_drop_them(archive):
    archive.take(claude("c", claude_turn("m0", "human", "Look", files=[{"file_name": "jar.png"}])))
    archive.take(claude("c", "Look", "A jar"))
    assert [name for name, _, _ in archive.files_of("c")] == ["jar.png"]


def test_voice_notes_show_and_injected_blocks_do_not(archive):
    blocks = ({"type": "voice_note", "title": "", "text": "spoken"}, {"type": "reminder", "text": "injected"})
    report = archive.take(claude("c", claude_turn("q", "human", *blocks)))
    assert (archive.texts("c"), archive.found("injected")) == (["spoken"], ["c"])
    assert "'reminder'" in warnings(report)["unknown-content-type"]


def test_projects_memories_and_design_chats(archive):
    memory = {
        "account_uuid": "u",
        "conversations_memory": "Keeps bees",
        "project_memories": {"p": "Clay soil"},
        "memory_files": [{"path": "/tastes.md", "content": "Likes quince"}],
    }
    design = {
        "uuid": "d",
        "messages": [{"role": "user", "content": {"contentBlocks": [{"type": "text", "text": "Logo"}]}}],
    }
    members = {
        "projects.json": [{"uuid": "p", "name": "Garden", "prompt_template": "Be organic", "docs": []}],
        "memories.json": [memory],
        "design_chats/d.json": design,
        "users.json": [{"uuid": "u", "full_name": "Ada"}],
    }
    report = archive.take_zip(members)
    assert (report["projects"], report["memories"], report["otherRecords"], fates(report)) == (1, 1, 1, {"new": 1})
    assert archive.texts("d") == ["Logo"]
    assert archive.found("bees OR organic") == []
    assert archive.found("bees clay quince", everything=True) == ["memory-u"]
    assert archive.found("organic", everything=True) == ["p"]


def only_transcript(archive):
    [view] = archive
    return [(message["role"], message["text"]) for message in view["messages"]]


def test_blank_chats_are_skipped(case):
    archive = case("claude-blank-chats.json")
    assert only_transcript(archive) == [("user", "Hi"), ("assistant", "Hello")]
    assert fates(archive.import_paths(CASES / "claude-blank-chats.json")) == {"unchanged": 1, "skipped": 2}


def test_a_blank_copy_never_wipes_the_archived_text(archive):
    archive.take(claude("c", "Hi", "Hello"))
    assert fates(archive.take(claude("c", "", "", name="", updated_at=iso(T0 + 99)))) == {"skipped": 1}
    assert archive.texts("c") == ["Hi", "Hello"]


def test_text_stands_in_for_blocks_that_are_all_empty(archive):
    archive.take(claude("c", claude_turn("q", "human", "", text="Hi")))
    assert archive.texts("c") == ["Hi"]


def test_design_chat_shows_what_was_said_and_hides_the_work(case):
    archive = case("claude-design-tools.json")
    assert only_transcript(archive) == [
        ("user", "Make a poster"),
        ("assistant", "Starting."),
        ("user", "Make it blue instead"),
        ("assistant", "Done."),
    ]
    [found] = archive.found("pumpernickel musing scaffold starter")
    assert (archive.summary(found)["title"], archive.summary(found)["url"]) == ("Bakery poster", None)


def test_design_chats_without_an_answer_or_without_messages_are_recognised(archive):
    unanswered = {"uuid": "d", "title": "Logo", "messages": [{"content": {"role": "user", "content": "Draw"}}]}
    empty = {"uuid": "e", "title": "Chat", "project": {"name": "Poster"}, "messages": []}
    report = archive.take_zip({"design_chats/d.json": unanswered, "design_chats/e.json": empty})
    assert (fates(report), archive.texts("d"), archive.texts("e")) == ({"new": 2}, ["Draw"], [])


def test_cards_are_shown(case):
    assert [text for role, text in only_transcript(case("claude-cards.json")) if role == "assistant"] == [
        "**Radiator**\n\n**Polite**\n\nSubject: Cold flat\n\nDear landlord, the radiator is broken.",
        "One question first.\n\n**Fish or tofu?**\n\n- Fish\n- Tofu",
        "**spend**\n\n- Groceries 40",
    ]


@pytest.mark.parametrize(
    ("name", "card", "expected"),
    [
        (
            "step_card_display_v0",
            {"summary": "Publish", "steps": [{"title": "Build", "description": "Run make."}]},
            "Publish\n\nSteps:\n\n- **Build** — Run make.",
        ),
        (
            "options_card_display_v0",
            {"options": [{"title": "Rest", "description": "A week off.", "bullets": ["Sleep"]}]},
            "- **Rest** — A week off. — Bullets:\n  - Sleep",
        ),
        (
            "comparison_card_display_v0",
            {"products": [{"name": "Kettle", "price": "£20", "attributes": [{"label": "Volume", "value": "1 l"}]}]},
            "- **Kettle** — Price: £20 — Attributes:\n  - **Volume** — 1 l",
        ),
        (
            "link_preview_display_v0",
            {"links": [{"title": "Guide", "url": "https://a.example"}]},
            "- [Guide](https://a.example)",
        ),
        (
            "quiz_display_v0",
            {"questions": [{"prompt": "2+2?", "options": [{"id": "a", "text": "4"}], "correct_option_id": "a"}]},
            "**2+2?**\n\n- 4\n\nAnswer: 4",
        ),
        (
            "chart_display_v0",
            {"title": "Rain", "style": "bar", "x_axis": {"data": ["May"]}, "series": [{"name": "mm", "values": [0]}]},
            "**Rain**\n\n|  | mm |\n| --- | --- |\n| May | 0 |",
        ),
        ("chart_display_v0", {"series": [{"name": "A", "points": [{"x": 1}]}]}, "- **A** — Points:\n  - X: 1"),
        (
            "recipe_display_v0",
            {"ingredients": [{"id": "01", "amount": 2, "name": "eggs"}], "steps": [{"content": "Beat {01}."}]},
            "- 2 eggs\n\nSteps:\n\n- Beat 2 eggs.",
        ),
        ("visualize:show_widget", {"widget_code": "<script>go()</script>"}, "```html\n<script>go()</script>\n```"),
    ],
    ids=range(9),
)
def test_other_cards_are_shown_without_a_warning(archive, name, card, expected):
    report = archive.take(claude("c", claude_turn("a", "assistant", tool(name, **card))))
    assert (archive.texts("c"), report["warnings"]) == ([expected], [])


def test_unknown_cards_blocks_and_markup_are_shown_and_counted(archive):
    blocks = (
        tool("tide_display_v3", title="Low water"),
        tool("db:show_tables", schema="private"),
        {"type": "postcard", "text": "Greetings", "source": {"type": "base64", "data": "AAAA"}},
        {"type": "mcp_tool_result", "text": "raw rows"},
        '<Callout tone="calm">Mind the gap</Callout>',
    )
    report = archive.take(claude("c", claude_turn("a", "assistant", *blocks, text="")))
    [text] = archive.texts("c")
    assert [word for word in ("Low water", "Greetings", "Mind the gap") if word not in text] == []
    assert [word for word in ("private", "AAAA", "rows", "<") if word in text] == []
    assert sorted(warning["code"] for warning in report["warnings"]) == [
        *["unknown-content-type"] * 2,
        "unknown-markup",
        "unknown-widget",
    ]


def test_tags_in_code_and_markup_in_artifacts_stay_as_they_are(archive):
    prose = "Write `<antArtifact>` or\n\n```xml\n<antThinking>x</antThinking>\n```"
    page = '<Card title="A">\n```\n</Card>'
    archive.take(claude("c", "q", f'{prose}<antArtifact type="text/html">{page}</antArtifact><antThinking>hm'))
    assert archive.texts("c")[1] == f"{prose}\n\n````html\n{page}\n````"


def test_a_research_report_has_its_sources(case):
    [view] = case("claude-research-citations.json")
    assert view["messages"][1]["citations"] == [{"title": "Waggle study", "url": "https://bees.example/waggle"}]


def test_injected_memory_is_found_only_in_a_search_of_everything(case):
    archive = case("claude-injected-memory.json")
    assert (archive.texts("c0"), archive.found("alpacas")) == (["question 0"], [])
    assert archive.found("alpacas", everything=True) == ["c0", "c1", "c2"]


def test_pasted_text_is_an_available_file(case):
    archive = case("claude-attachment-only.json")
    [found] = archive.found("gooseberry")
    assert archive.files_of(found) == [("pasted text", "text/plain", b"Minutes of the gooseberry society meeting.")]
    assert archive.import_paths(CASES / "claude-attachment-only.json")["attachments"] == {"stored": 1, "unavailable": 0}


def test_extracted_text_is_listed_once_repaired_by_reindex_and_erased_by_forget(archive):
    names = ("cars.csv", "scan.pdf")
    attached = [{"file_name": name, "extracted_content": f"BMW {name}"} for name in names]
    files = [{"file_name": name} for name in names]
    archive.take(claude("c", claude_turn("q", "human", attachments=attached, files=files)))
    expected = [
        ("cars.csv", "text/plain", b"BMW cars.csv"),
        ("scan.pdf.txt", "text/plain", b"BMW scan.pdf"),
        ("scan.pdf", "application/pdf", None),
    ]
    assert archive.files_of("c") == expected
    next(archive.home.glob("files/*/*")).unlink()
    assert "moorage reindex" in archive.verify()["problems"][0]["message"]
    archive.reindex()
    assert (archive.files_of("c"), archive.problems()) == (expected, [])
    assert (archive.forget("c")["files"], archive.state()["files"]) == (2, {})


def test_device_notices_are_removed(case):
    assert [text for role, text in only_transcript(case("claude-device-notice.json")) if role == "assistant"] == [
        "Here is the plot.\n\nAs you see, it rises.",
        "Sure.\n\nDone.",
    ]
