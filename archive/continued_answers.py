"""Joins an answer that the site cut off at its length limit with the answers that continue it.

This is done after the merge, because one export may say that the answer was cut off while only another holds the rest.
"""

from collections import Counter

from moorage.archive.model import Conversation, Message


def join_continued_answers(conversation: Conversation) -> None:
    """The first part takes the whole text, and the others stay as empty links. The conversation must be arranged."""
    cut_off = {message.id: message for message in conversation.messages if message.cut_off and _is_answer(message)}
    if not cut_off:
        return
    children = Counter(message.parent_id for message in conversation.messages)
    # The parts of each answer, by the id of its last part so far.
    answers: dict[str, list[Message]] = {}
    for message in conversation.messages:
        before = cut_off.get(message.parent_id or "")
        # Where there are several continuations, the one on the open branch counts.
        if before and _is_answer(message) and (message.on_path or (children[before.id] == 1 and not before.on_path)):
            answers[message.id] = answers.pop(before.id, [before])
            answers[message.id].append(message)
    for first, *rest in answers.values():
        first.text = "".join(part.text for part in (first, *rest))
        first.citations = tuple(dict.fromkeys(source for part in (first, *rest) for source in part.citations))
        first.attachments = tuple(dict.fromkeys(file for part in (first, *rest) for file in part.attachments))
        for part in rest:
            part.text, part.citations, part.attachments, part.hidden = "", (), (), True


def _is_answer(message: Message) -> bool:
    return message.role == "assistant" and message.kind == "text" and not message.hidden
