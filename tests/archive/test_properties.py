"""What must hold for any set of exports of one changing history."""

from contextlib import ExitStack

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.archives import Bench
from support.export_records import FILE_A, FILE_B, PNG, T0, WAV, chatgpt, image, multimodal, node, slim

pytestmark = pytest.mark.slow

KINDS = {
    "user": lambda key, text, **fields: node(key, "user", text, **fields),
    "answer": lambda key, text, **fields: node(key, "assistant", text, metadata={"model_slug": "o3"}, **fields),
    "call": lambda key, text, **fields: node(key, "assistant", text, recipient="python", **fields),
    "image": lambda key, text, **fields: node(key, "tool", multimodal(image(FILE_A)), **fields),
}


@st.composite
def versions(draw, conversation_id, tree):
    """The tree as it was at some time, now and then with changed text, a broken link, or slimmed."""
    nodes = []
    for number, (kind, parent) in enumerate(tree[: draw(st.integers(1, len(tree)))]):
        text = draw(st.sampled_from([f"text {number}"] * 4 + [f"changed 数据 {number}", ""]))
        nodes.append(KINDS[kind](f"n{number}", text, parent=f"n{parent % number}" if number else None))
    keys = [one["id"] for one in nodes]
    record = chatgpt(
        conversation_id,
        *nodes,
        title=draw(st.sampled_from(["One", "Two", None])),
        update_time=T0 + draw(st.integers(0, 2)),
        current_node=draw(st.sampled_from([*keys, None])),
    )
    record = slim(record) if draw(st.booleans()) else record
    if draw(st.integers(0, 4)) == 4:
        record["mapping"][draw(st.sampled_from(list(record["mapping"])))]["parent"] = draw(
            st.sampled_from([*keys, "x"])
        )
    return record


@st.composite
def histories(draw):
    trees = st.lists(st.tuples(st.sampled_from(list(KINDS)), st.integers(-2, 2)), min_size=1, max_size=7)
    any_version = versions("a", draw(trees)) | versions("b", draw(trees))
    link = {"file_id": FILE_B, "origination_thread_id": "a", "origination_message_id": "n1", "file_name": "clip.wav"}
    extras = {f"{FILE_A}.dat": st.just(PNG), f"{FILE_B}.dat": st.just(WAV), "library_files.json": st.just([link])}
    export = st.fixed_dictionaries(
        {"conversations.json": st.lists(any_version, min_size=1, max_size=3)}, optional=extras
    )
    return draw(st.lists(export, min_size=2, max_size=4))


def filled(stack, folders, exports):
    archive = stack.enter_context(Bench(folders.mktemp("history") / "home"))
    for export in exports:
        archive.take_zip(export)
    return archive


@settings(max_examples=60)
@given(histories(), st.data())
def test_import_order_does_not_matter(tmp_path_factory, exports, data):
    with ExitStack() as stack:
        one = filled(stack, tmp_path_factory, exports)
        other = filled(stack, tmp_path_factory, data.draw(st.permutations(exports[::-1])))
        assert other.state() == one.state()
        assert one.problems() == other.problems() == []


@settings(max_examples=40)
@given(histories())
def test_importing_twice_changes_nothing_and_no_text_is_ever_lost(tmp_path_factory, exports):
    with ExitStack() as stack:
        archive = filled(stack, tmp_path_factory, exports)
        before = archive.state()
        for export in exports:
            counts = archive.take_zip(export)["conversations"]
            assert counts["unchanged"] + counts["skipped"] == len(export["conversations.json"])
        assert archive.state() == before
        for record in (record for export in exports for record in export["conversations.json"]):
            for source in filter(None, (one["message"] for one in record["mapping"].values())):
                if part := source["content"]["parts"][0]:
                    message = archive.message(record["id"], source["id"])
                    assert isinstance(part, dict) or part in (message["text"], *message["earlierTexts"])


@settings(max_examples=40)
@given(histories(), st.integers(0, 2))
def test_backup_then_restore_gives_the_same_archive(tmp_path_factory, exports, held_already):
    with ExitStack() as stack:
        original = filled(stack, tmp_path_factory, exports)
        restored = filled(stack, tmp_path_factory, exports[:held_already])
        restored.restore(original.backup(original.downloads / "backup.zip")["path"])
        assert restored.state() == original.state()
        assert all(run in restored.runs() for run in original.runs())
        assert restored.problems() == []
