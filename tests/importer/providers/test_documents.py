import json
import random

import pytest

from moorage import MoorageError
from support.archives import fates
from support.export_records import CLAUDE_ROOT, claude, claude_turn

LONG = "\n".join(f"Line {number} says word{number}." for number in range(200))


def call(**arguments):
    return {"type": "tool_use", "name": "artifacts", "input": {"id": "x", **arguments}}


def create(content=LONG):
    return call(command="create", title="Plan", type="text/markdown", content=content)


def update(old, new):
    return call(command="update", old_str=old, new_str=new)


def edited(times, content=LONG):
    calls = [create(content), *(update(f"word{number}.", f"edit{number}.") for number in range(times))]
    return claude("c", *(claude_turn(f"a{number}", "assistant", block) for number, block in enumerate(calls)))


def after(edits):
    return "\n".join(line.replace("word", "edit") if n < edits else line for n, line in enumerate(LONG.split("\n")))


def test_edits_show_their_change_and_the_last_version_is_whole(archive):
    archive.take(edited(2))
    assert archive.texts("c") == [
        f"**Plan**\n\n{LONG}",
        "**Plan (edited)**\n\n```diff\n- Line 0 says word0.\n+ Line 0 says edit0.\n```",
        f"**Plan**\n\n{after(2)}",
    ]
    assert [archive.document("c", number)["content"] for number in (1, 2, 3)] == [LONG, after(1), after(2)]
    assert archive.found("word0 edit0 edit1") == ["c"]


def test_stored_text_grows_with_the_edits_and_not_with_the_document(archive):
    record = edited(200, LONG + "\nFiller." * 10_000)
    archive.take(record)
    assert sum(map(len, archive.texts("c", everything=True))) < 2 * len(json.dumps(record))


@pytest.mark.parametrize("order", [(3, 6), (6, 3), (0, 1, 2, 6)])
def test_exports_with_fewer_edits_leave_no_trace_in_the_merge(archive, other_archive, order):
    for times in order:
        archive.take(edited(times))
    other_archive.take(edited(6))
    assert archive.views() == other_archive.views()
    assert archive.documents("c") == other_archive.documents("c")
    assert fates(archive.take(edited(4))) == {"unchanged": 1}
    assert archive.problems() == []


@pytest.mark.parametrize("seed", range(5))
def test_every_version_on_every_branch_is_reachable(archive, seed):
    chance = random.Random(seed)
    turns = [claude_turn("a0", "assistant", create(), parent_message_uuid=CLAUDE_ROOT)]
    versions = {"a0": [LONG]}
    for number in range(1, 40):
        parent = chance.choice(list(versions)[-4:])
        content, calls, made = versions[parent][-1], [], []
        for part in range(chance.randint(1, 3)):
            old, new = chance.choice(content.split()), f"new{number}x{part}" * chance.randint(0, 3)
            rewritten = chance.random() < 0.1
            content = content.replace(old, new, 1)
            calls.append(call(command="rewrite", content=content) if rewritten else update(old, new))
            made.append(content)
        versions[f"a{number}"] = made
        turns.append(claude_turn(f"a{number}", "assistant", *calls, parent_message_uuid=parent))
    leaf = chance.choice(list(versions))
    archive.take(claude("c", *turns, current_leaf_message_uuid=leaf))

    reached = {key: [] for key in versions}
    for listed in archive.documents("c"):
        reached[listed["messageId"]].append(archive.document("c", listed["number"])["content"])
    assert reached == versions
    assert archive.texts("c")[-1] == f"**Plan**\n\n{versions[leaf][-1].strip()}"


@pytest.mark.parametrize("number", [0, 3])
def test_asking_for_a_version_that_does_not_exist_says_how_many_there_are(archive, number):
    archive.take(edited(1))
    with pytest.raises(MoorageError, match="has 2 document versions"):
        archive.document("c", number)
