import pytest

from support.archives import fates, warnings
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
