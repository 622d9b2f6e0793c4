from support.archives import fates, warnings
from support.export_records import FILE_B, chatgpt


def said(*parts):
    content = [{"content_type": "text", "text": part} if isinstance(part, str) else part for part in parts]
    return {"type": "message", "content": content}


def task(*answers, **prompt):
    first = {"id": "u", "role": "user", "input_items": [said('Fix <A b="c"/>')], **prompt}
    attempts = (
        {"id": f"a{number}", "role": "assistant", "previous_turn_id": "u", "output_items": items}
        for number, items in enumerate(answers)
    )
    return {"id": "task_e_1", "title": "Fix", "archived": False, "turns": [first, *attempts]}


def test_answer_and_pull_request_are_shown_and_the_work_is_hidden(archive):
    cited = {"content_type": "repo_file_citation", "path": "a.py", "line_range_start": 4, "line_range_end": 9}
    terminal = {"content_type": "terminal_chunk_citation", "terminal_chunk_id": "ab12"}
    screenshot = {"content_type": "image_asset_pointer_citation", "asset_pointer": f"sediment://{FILE_B}"}
    request = {"type": "pr", "pr_title": "Mend", "pr_message": "Why", "output_diff": {"diff": "+ heron"}}
    snapshot = {
        "type": "partial_repo_snapshot",
        "files": [{"path": "a.py", "line_range_contents": [{"content": ["egret"]}]}],
    }
    record = task([said("Done", cited, terminal, ".", screenshot), request, snapshot], custom_instructions="tabs")
    report = archive.take_file([record], "codex.json")
    assert (fates(report), report["warnings"], report["attachments"]["unavailable"]) == ({"new": 1}, [], 1)
    assert archive.texts("task_e_1") == ['Fix <A b="c"/>', "Done (a.py:4-9).\n\n**Mend**\n\nWhy"]
    assert archive.found("heron egret") == archive.found("tabs", everything=True) == ["task_e_1"]
    assert archive.found("tabs") == []


def test_attempts_at_one_prompt_are_branches(archive):
    archive.take(task([said("First")], [said("Second")]))
    assert (archive.texts("task_e_1")[1:], archive.message("task_e_1", "a0")["parentId"]) == (["Second"], "u")


def test_unknown_item_is_shown_and_counted(archive):
    report = archive.take(task([{"type": "review", "comments": [{"text": "Too long"}]}]))
    assert "'review' is unknown" in warnings(report)["unknown-content-type"]
    assert archive.texts("task_e_1")[1] == "- Too long"


def test_codex_file_of_another_shape_is_still_kept(archive):
    report = archive.take_zip({"conversations.json": [chatgpt("c", "q")], "codex.json": [{"id": "t", "steps": []}]})
    assert (fates(report), report["otherRecords"], report["warnings"]) == ({"new": 1}, 1, [])
