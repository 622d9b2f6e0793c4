import json

import pytest

from support.archives import warnings
from support.export_records import FILE_A, FILE_B, chatgpt, image, multimodal, node


@pytest.mark.parametrize(
    ("role", "content"),
    [
        ("assistant", {"content_type": "code", "language": "unknown", "text": "print(needle)"}),
        ("tool", {"content_type": "execution_output", "text": "needle"}),
        ("assistant", {"content_type": "thoughts", "thoughts": [{"summary": "Plan", "content": "needle"}, {}]}),
        ("assistant", {"content_type": "reasoning_recap", "content": "needle for 3 s"}),
        ("tool", {"content_type": "tether_browsing_display", "result": "needle", "summary": None}),
        ("tool", {"content_type": "tether_quote", "text": "needle", "title": "T", "url": "https://a.example"}),
        ("tool", {"content_type": "sonic_webpage", "text": "", "snippet": "needle", "url": "https://a.example"}),
        ("tool", {"content_type": "system_error", "name": "Timeout", "text": "needle"}),
        ("tool", {"content_type": "citable_code_output", "output_str": "needle"}),
        ("user", {"content_type": "app_pairing_content", "workspaces": [{"text": "needle"}]}),
        ("assistant", {"content_type": "tether_browsing_code", "code": "needle"}),
        ("assistant", {"content_type": "super_widget", "widgets": {"a": "needle"}}),
    ],
    ids=lambda value: value if isinstance(value, str) else value["content_type"],
)
def test_internal_content_is_hidden_but_searchable(archive, role, content):
    report = archive.take(chatgpt("c", "question", node("x", role, content), node("a", "assistant", "answer")))
    assert (archive.texts("c"), report["warnings"]) == (["question", "answer"], [])
    assert [hit["messageId"] for hit in archive.search("needle")["results"][0]["hits"]] == ["x"]


@pytest.mark.parametrize(
    ("role", "content"),
    [
        ("user", {"content_type": "user_editable_context", "user_profile": "needle", "user_instructions": "Terse"}),
        ("assistant", {"content_type": "model_editable_context", "model_set_context": "needle"}),
        ("system", "needle"),
        ("developer", "needle"),
        (" SYSTEM", "needle"),
    ],
)
def test_context_is_hidden_and_found_only_on_request(archive, role, content):
    archive.take(chatgpt("c", node("x", role, content), node("q", "user", "question")))
    assert archive.texts("c") == ["question"]
    assert (archive.found("needle"), archive.found("needle", everything=True)) == ([], ["c"])


@pytest.mark.parametrize(
    ("role", "fields", "shown"),
    [
        ("assistant", {"metadata": {"is_visually_hidden_from_conversation": True}}, False),
        ("assistant", {"recipient": "bio"}, False),
        ("assistant", {"recipient": "t2uay3k.sj1i4kz"}, False),
        ("tool", {"name": "a8km123", "recipient": "assistant"}, False),
        ("tool", {"name": "web.run"}, False),
        ("assistant", {"channel": "analysis"}, False),
        ("assistant", {"channel": "commentary", "metadata": {"is_thinking_preamble_message": True}}, False),
        ("assistant", {"channel": "final"}, True),
        ("assistant", {"weight": 0.0}, True),
        ("assistant", {"status": "finished_partial_completion"}, True),
        ("assistant", {"author": {"role": "assistant", "metadata": {"real_author": "tool:web"}}}, True),
        ("assistant", {"metadata": {"is_async_task_result_message": True, "async_task_title": "Research"}}, True),
    ],
    ids=str,
)
def test_visibility(archive, role, fields, shown):
    archive.take(chatgpt("c", "question", node("empty", "assistant", ""), node("x", role, "words", **fields)))
    assert archive.texts("c") == (["question", "words"] if shown else ["question"])
    assert archive.texts("c", everything=True) == ["question", "", "words"]


def test_unknown_types_are_kept_searchable_and_counted(archive):
    hologram = {"content_type": "hologram", "frames": [{"caption": "needle"}]}
    scent = multimodal("seen", {"content_type": "scent", "notes": "lavender"})
    nodes = (node("x", "assistant", hologram), node("y", "tool", hologram), node("z", "assistant", scent))
    report = archive.take(chatgpt("c", *nodes))
    assert archive.found("needle lavender") == ["c"]
    assert report["outcome"] == "complete"
    assert [warning["message"].split(".")[0] for warning in report["warnings"]] == [
        "The content type 'hologram' is unknown (2 messages)",
        "The content type 'scent' is unknown (1 message)",
    ]


@pytest.mark.parametrize("tool", ["bio", "personal_context.search"])
def test_memory_that_a_tool_returns_is_context(archive, tool):
    archive.take(chatgpt("c", "question", node("x", "tool", "needle", name=tool)))
    assert (archive.found("needle"), archive.found("needle", everything=True)) == ([], ["c"])


def test_passage_that_a_prompt_replies_to_is_quoted(archive):
    archive.take(chatgpt("c", node("q", "user", "Why?", metadata={"targeted_reply": "Tides\nturn"})))
    assert archive.texts("c") == ["> Tides\n> turn\n\nWhy?"]


def test_unknown_role_is_shown_as_it_is_and_counted(archive):
    report = archive.take(chatgpt("c", node("x", "critic", "needle")))
    assert warnings(report)["unknown-role"].startswith("The role 'critic' is unknown (1 message)")
    assert (archive.get("c")["messages"][0]["role"], archive.found("needle")) == ("critic", ["c"])


def test_one_unreadable_node_costs_no_other(archive):
    record = chatgpt("c", "one", "two", "three")
    record["mapping"]["m1"]["message"] = "garbage"
    assert "Node m1" in warnings(archive.take(record))["message-unreadable"]
    assert archive.texts("c") == ["one", "three"]


def test_voice_turns_have_their_words_and_their_clips(archive):
    clip = {"content_type": "audio_asset_pointer", "asset_pointer": f"sediment://{FILE_B}"}
    live = {
        "content_type": "real_time_user_audio_video_asset_pointer",
        "audio_asset_pointer": {"asset_pointer": f"file-service://{FILE_A}"},
    }
    said, heard = ({"content_type": "audio_transcription", "text": text} for text in ("Hello?", "Hi there."))
    record = chatgpt("c", node("q", "user", multimodal(said, live)), node("a", "assistant", multimodal(heard, clip)))
    assert archive.take(record)["attachments"] == {"stored": 0, "unavailable": 2}
    assert archive.texts("c") == ["Hello?", "Hi there."]


@pytest.mark.parametrize(
    ("content", "metadata"),
    [
        (multimodal(image(FILE_A, dalle={"prompt": "needle"})), {}),
        (
            {"content_type": "execution_output", "text": "<Figure needle>"},
            {"aggregate_result": {"messages": [{"text": "out"}, {"image_url": f"file-service://{FILE_A}"}]}},
        ),
    ],
    ids=["generated image", "plot"],
)
def test_image_made_by_a_tool_is_the_answer(archive, content, metadata):
    call = node("call", "assistant", '{"prompt": "cat"}', recipient="dalle.text2im")
    archive.take(chatgpt("c", "draw", call, node("x", "tool", content, metadata=metadata, weight=0.0)))
    _, answer = archive.get("c")["messages"]
    assert (answer["role"], answer["text"], answer["attachments"][0]["name"]) == ("assistant", "", FILE_A)
    assert archive.found("needle") == ["c"]
    assert archive.stats()["messages"] == 3


def test_images_that_a_tool_only_looked_at_stay_hidden(archive):
    screen = {"content_type": "computer_output", "screenshot": {"asset_pointer": f"sediment://{FILE_B}"}, "state": {}}
    page = multimodal("Page 1 of the PDF", image(FILE_A))
    archive.take(chatgpt("c", "look", node("x", "tool", screen), node("y", "tool", page)))
    assert archive.texts("c") == ["look"]
    assert [name for name, _, _ in archive.files_of("c")] == [FILE_B, FILE_A]


@pytest.mark.parametrize("spell", [json.dumps, dict], ids=["as a string", "as an object"])
def test_deep_research_report_in_a_hidden_widget_is_the_answer(archive, spell):
    cite = "\ue200cite\ue202turn1view0\ue201"
    reference = {"matched_text": cite, "items": [{"title": "Tides", "url": "https://sea.example/"}]}
    report = {"content": {"parts": [f"# Report\n\nTides turn.{cite}"]}, "metadata": {"content_references": [reference]}}

    def research(key, state):
        metadata = {"is_visually_hidden_from_conversation": True, "chatgpt_sdk": {"widget_state": spell(state)}}
        return chatgpt(key, "research", node("x", "tool", "", metadata=metadata), node("a", "assistant", ""))

    archive.take(research("done", {"report_message": report}), research("unfinished", {"status": "running"}))
    assert archive.texts("done") == ["research", "# Report\n\nTides turn. ([Tides](https://sea.example/))"]
    assert archive.texts("unfinished") == ["research"]


@pytest.mark.parametrize(
    ("metadata", "default", "model"),
    [
        ({"resolved_model_slug": "o3", "model_slug": "gpt-5"}, "gpt-4", "o3"),
        ({"model_slug": "gpt-5"}, "gpt-4", "gpt-5"),
        ({}, "gpt-4", "gpt-4"),
        ({}, "auto", None),
    ],
)
def test_model(archive, metadata, default, model):
    archive.take(chatgpt("c", "q", node("a", "assistant", "a", metadata=metadata), default_model_slug=default))
    assert [message["model"] for message in archive.get("c")["messages"]] == [None, model]


def test_projects_and_gpts_are_told_apart(archive):
    archive.take(chatgpt("p", "q", conversation_template_id="g-p-" + "a" * 32), chatgpt("g", "q", gizmo_id="g-Ab12"))
    assert [(archive.get(key)["projectId"], archive.get(key)["gptId"]) for key in "pg"] == [
        ("g-p-" + "a" * 32, None),
        (None, "g-Ab12"),
    ]


def test_backend_record_and_export_record_are_one_conversation(archive):
    backend = chatgpt("c", "q", "a")
    del backend["id"]
    archive.take(backend, chatgpt("c", "q", "a"))
    assert archive.ids() == ["c"]


def test_branched_chat_shares_message_ids_but_not_messages(archive):
    archive.take(chatgpt("original", "q", "one answer"), chatgpt("copy", "q", "another"))
    assert (archive.texts("original")[1], archive.texts("copy")[1]) == ("one answer", "another")
