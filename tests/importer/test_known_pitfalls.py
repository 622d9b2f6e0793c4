"""Inputs that have broken other importers, by their public bug reports."""

import json
import tracemalloc

from support.archives import fates, warnings
from support.export_files import zipped
from support.export_records import PNG, T0, chatgpt, claude, image, multimodal, node, slim


def test_tree_with_parent_links_only_and_an_empty_root(archive):
    record = slim(chatgpt("c", "hi", "hello"))
    record["mapping"] = dict(reversed(record["mapping"].items()))
    archive.take(record)
    assert archive.texts("c") == ["hi", "hello"]


def test_sharded_export_with_messages_that_lack_metadata(archive):
    shards = {"conversations-000.json": [chatgpt("a", "one"), 7], "conversations-001.json": [slim(chatgpt("b", "two"))]}
    report = archive.take_zip(shards)
    assert archive.ids() == ["a", "b"]
    assert (report["outcome"], fates(report)) == ("partial", {"new": 2, "failed": 1})
    assert "conversations-000.json: entry 2" in warnings(report)["record-unreadable"]


def test_message_with_only_id_author_and_content(archive):
    record = chatgpt("c", "hi")
    message = record["mapping"]["m0"]["message"]
    record["mapping"]["m0"]["message"] = {key: message[key] for key in ("id", "author", "content")}
    archive.take(record)
    assert archive.texts("c") == ["hi"]


def test_conversation_without_create_time(archive):
    timed_by_messages = chatgpt("b", node("m0", "user", "hi", create_time=T0 + 86400))
    del timed_by_messages["create_time"]
    untimed = chatgpt("c", node("m0", "user", "hi", create_time=None), create_time=None, update_time=None)
    archive.take(chatgpt("a", "hi"), timed_by_messages, untimed)
    created = [archive.get(key)["createdAt"] for key in "abc"]
    assert created == ["2023-11-14T22:13:20.000Z", "2023-11-15T22:13:20.000Z", None]


def test_null_title(archive):
    assert fates(archive.take(chatgpt("c", "hi", title=None))) == {"new": 1}
    assert archive.get("c")["title"] is None


def test_chain_deeper_than_the_recursion_limit(archive):
    turns = [f"turn {number}" for number in range(3001)]
    archive.take(chatgpt("c", *turns[:-1]))
    assert archive.texts("c") == turns[:-1]
    archive.take(chatgpt("c", *turns))
    assert archive.texts("c") == turns


def test_custom_instructions_stay_hidden_and_an_entry_without_mapping_costs_nothing(archive):
    context = node("ctx", "user", {"content_type": "user_editable_context", "user_instructions": "Be terse"})
    report = archive.take(chatgpt("c", context, node("q", "user", "hi")), {}, {"id": "d", "title": "No mapping"})
    assert archive.texts("c") == ["hi"]
    assert fates(report) == {"new": 1, "skipped": 1, "failed": 1}


def test_order_follows_parents_not_times(archive):
    question = node("q", "user", "question", create_time=T0 + 10)
    kept = node("kept", "assistant", "answer", create_time=T0 + 9)
    abandoned = node("left", "assistant", "abandoned", parent="q", create_time=T0 + 20)
    archive.take(chatgpt("c", question, kept, abandoned, current_node="kept"))
    assert archive.texts("c") == ["question", "answer"]
    assert archive.message("c", "left")["onCurrentBranch"] is False


def test_voice_chat_without_string_parts(archive):
    spoken = {"content_type": "audio_transcription", "text": "Where do puffins nest?", "direction": "in"}
    archive.take(chatgpt("c", node("q", "user", multimodal(spoken))))
    assert archive.texts("c") == ["Where do puffins nest?"]
    assert archive.found("puffins") == ["c"]


def test_entity_and_cite_markers(archive):
    cite = "\ue200cite\ue202turn0search3\ue201"
    text = f'By \ue200entity\ue202["people","Ada",0]\ue201.{cite}'
    reference = {"type": "webpage", "matched_text": cite, "title": "Notes", "url": "https://a.example/n"}
    sourced = node("a", "assistant", text, metadata={"content_references": [reference]})
    archive.take(chatgpt("bare", "who?", text), chatgpt("sourced", "who?", sourced))
    assert archive.texts("bare")[1] == "By Ada."
    assert archive.texts("sourced")[1] == "By Ada. ([Notes](https://a.example/n))"


def test_assets_renamed_to_dat(archive):
    members = {
        "conversations.json": [chatgpt("c", node("q", "user", multimodal(image("file-A"))))],
        "file-A.dat": PNG,
        "conversation_asset_file_names.json": {"file-A.dat": "holiday/photo.jpg"},
    }
    assert archive.take_zip(members)["attachments"] == {"stored": 1, "unavailable": 0}
    assert archive.files_of("c") == [("holiday/photo.jpg", "image/png", PNG)]


def test_large_asset_is_never_held_in_memory(archive):
    size = 64 * 1024**2
    record = chatgpt("c", node("q", "user", multimodal(image("file-A"))))
    archive.take(record)
    path = archive.file(zipped({"conversations-000.json": [record], "file-A.dat": bytes(size)}), "export.zip")
    tracemalloc.start()
    try:
        archive.import_paths(path)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < size / 4
    assert len(archive.files_of("c")[0][2]) == size


def test_export_with_assets_and_unrecognised_chats_is_an_error_not_nothing_new(archive):
    members = {"chats-000.json": [{"thread": []}], "file-A1b2C3d4E5f6G7h8J9k0Lm.dat": PNG}
    error = archive.refusal(zipped(members), "export.zip")
    assert error.code == "import.no-conversations"
    assert "only 1 attached file" in error.message


def test_long_chat_fetched_in_pages_is_joined_by_id_or_failed(archive):
    messages = [one["message"] for one in chatgpt("c", "one", "two", "three")["mapping"].values() if one["message"]]
    newest = {"messages": messages[1:], "current_node": "m2", "page_info": {"has_previous_page": True}}
    oldest = {"messages": messages[:2], "page_info": {"has_previous_page": False}}
    records = [
        {"format": "chatgpt-pages-v1", "listed": {"id": "whole", "title": "Long"}, "pages": [newest, oldest]},
        {"format": "chatgpt-pages-v1", "listed": {"id": "part", "title": "Long"}, "pages": [newest]},
    ]
    report = archive.take_zip({"conversations.json": [], "moorage/paginated-v1.json": records})
    assert archive.texts("whole") == ["one", "two", "three"]
    assert (archive.ids(), fates(report)) == (["whole"], {"new": 1, "failed": 1})
    assert [warning["conversationId"] for warning in report["warnings"]] == ["part"]


def test_claude_zip_without_users_json(archive):
    archive.take_zip({"conversations.json": [claude("c", "hi", "hello")]})
    assert archive.get("c")["provider"] == "claude"


def test_claude_link_manifest_gets_advice_and_its_links_are_not_kept(archive):
    link = {"category": "conversations", "filename": "conversations-000.zip", "export_url": "https://x.example/t0ken"}
    error = archive.refusal({"data_files": [link]}, "manifest.json")
    assert "conversations-000.zip" in error.message
    assert "t0ken" not in error.message + json.dumps(archive.runs())
    assert archive.raw_records() == []


def test_claude_project_and_chat_are_both_kept_and_not_linked(archive):
    project = {"uuid": "p", "name": "Garden", "docs": [{"uuid": "d", "filename": "beds.md", "content": "Rhubarb"}]}
    archive.take_zip({"conversations.json": [claude("c", "Garden")], "projects/p.json": project})
    assert (archive.ids(), archive.ids(kind="project")) == (["c"], ["p"])
    assert archive.get("c")["projectId"] is None
    assert archive.found("rhubarb", everything=True) == ["p"]
