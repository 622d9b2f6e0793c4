from hypothesis import given
from hypothesis import strategies as st

from moorage.rendering.turns import Tree


def message(key, parent, role="assistant", *, kind="text", text="words", current=True):
    return {
        "id": key,
        "parentId": parent,
        "role": role,
        "kind": kind,
        "text": text,
        "hidden": kind != "text",
        "onCurrentBranch": current,
        "attachments": [],
    }


def shown(tree, through=None):
    return [[one["id"] for one in turn.shown] for turn in tree.turns(tree.branch(through))]


def test_steps_belong_to_their_answer_and_instructions_to_the_first_prompt():
    tree = Tree(
        [
            message("empty", None, "system", kind="context", text=""),
            message("instructions", "empty", "user", kind="context"),
            message("prompt", "instructions", "user"),
            message("second prompt", "prompt", "user"),
            message("call", "second prompt", kind="tool_call"),
            message("result", "call", "tool", kind="tool_result"),
            message("answer", "result"),
        ]
    )
    assert shown(tree) == [["instructions", "prompt"], ["second prompt"], ["call", "result", "answer"]]


def test_a_fork_at_an_empty_message_shows_on_the_turn_after_it():
    tree = Tree(
        [
            message("prompt", None, "user"),
            message("old start", "prompt", text="", current=False),
            message("old", "old start", current=False),
            message("new start", "prompt", text=""),
            message("new", "new start"),
        ]
    )
    assert tree.turns(tree.branch())[1].forks == [(["old start", "new start"], 1)]
    assert shown(tree, "old start") == [["prompt"], ["old"]]


@given(st.data())
def test_the_switches_reach_every_message(data):
    messages = []
    for number in range(data.draw(st.integers(1, 12))):
        parent = data.draw(st.sampled_from([None, *(one["id"] for one in messages)]))
        role, kind = data.draw(st.sampled_from([("user", "text"), ("assistant", "text"), ("system", "context")]))
        messages.append(
            message(str(number), parent, role, kind=kind, text=data.draw(st.sampled_from(["", "a"])), current=False)
        )
    tree = Tree(messages)
    reached, followed, links = set(), set(), [messages[-1]["id"]]
    while links:
        followed.add(link := links.pop())
        for turn in tree.turns(tree.branch(link)):
            reached |= {one["id"] for one in turn.shown}
            links += [version for fork in turn.forks for version in fork.versions if version not in followed]
    assert reached == {one["id"] for one in messages if one["text"]}
