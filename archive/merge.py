"""Folds the versions of a conversation into one. The result depends on the set of versions, never on their order."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, zip_longest

from moorage.archive.model import Conversation, Message

# Which version is newest: its update time, then its number of messages, then fewer flaws, then its raw digest.
Rank = tuple[float, int, int, bytes]
# For each message, the parents that versions gave it, and how far each claim is trusted.
Links = dict[str, dict[str | None, tuple[bool, Rank]]]
Copy = tuple[Rank, Message]


def merge(versions: Iterable[tuple[bytes, Conversation]]) -> tuple[bytes, Conversation]:
    """The union of (raw digest, version) pairs, with the digest of the newest one."""
    turns: list[tuple[bytes, Conversation]] = []

    def imported() -> Iterator[tuple[bytes, Conversation]]:
        for digest, version in versions:
            if version.provisional:
                turns.append((digest, version))
            else:
                yield digest, version

    rest = imported()
    if (first := next(rest, None)) is None:
        return _union(turns)
    digest, merged = _union(chain([first], rest))
    if turns:
        _add_turns(merged, _union(turns)[1])
    return digest, merged


def _add_turns(merged: Conversation, turns: Conversation) -> None:
    """The update time stays the site's own, since that is what tells a sender whether to fetch the chat again."""
    known = {message.id for message in merged.messages}
    merged.messages += [message for message in turns.messages if message.id not in known]
    if turns.current_id not in known and (turns.updated_at or 0) > (merged.updated_at or 0):
        merged.current_id = turns.current_id


def _union(versions: Iterable[tuple[bytes, Conversation]]) -> tuple[bytes, Conversation]:
    headers: list[tuple[Rank, Conversation]] = []
    copies: dict[str, dict[object, Copy]] = defaultdict(dict)
    links: Links = defaultdict(dict)
    for digest, version in versions:
        rank = (version.updated_at or 0, len(version.messages), -version.flaws, digest)
        headers.append((rank, replace(version, messages=[])))
        trust = (not version.links_guessed, rank)
        for message in version.messages:
            claims = links[message.id]
            claims[message.parent_id] = max(trust, claims.get(message.parent_id, trust))
            # Equal copies are held once, so memory follows the conversation and not its number of versions.
            reading = (message.text, message.source_text, _detail(message), message.hidden, message.model)
            held = copies[message.id].get(reading)
            if held is None or rank > held[0]:
                copies[message.id][reading] = (rank, message)

    headers.sort(key=lambda header: header[0], reverse=True)
    newest_first = [header for _, header in headers]
    messages = {
        node: replace(_best_copy(list(held.values())), parent_id=_best_parent(node, links))
        for node, held in copies.items()
    }
    merged = replace(
        newest_first[0],
        messages=list(messages.values()),
        title=next((version.title for version in newest_first if version.title), None),
        created_at=min((version.created_at for version in newest_first if version.created_at), default=None),
        project_id=next((version.project_id for version in newest_first if version.project_id), None),
        gpt_id=next((version.gpt_id for version in newest_first if version.gpt_id), None),
        current_id=_current_leaf(newest_first, messages),
        notices=[],
    )
    return headers[0][0][-1], merged


def _source(message: Message) -> str:
    return message.text if message.source_text is None else message.source_text


def _detail(message: Message) -> int:
    files = sum(1 + bool(file.name) for file in message.attachments)
    return message.detail + files + len(message.citations) + len(message.earlier_texts)


def _is_poorer_copy(message: Message, best: Message) -> bool:
    """It reads differently only for lack of metadata, and holds no edit of the user's."""
    return _source(message) == _source(best) and _detail(message) < _detail(best) and not message.earlier_texts


def _best_copy(copies: list[Copy]) -> Message:
    """The newest wording, in its most detailed copy. An emptied message never replaces one that had content."""
    _, newest = max(copies, key=lambda copy: (bool(copy[1].text or copy[1].attachments), copy[0]))
    alike = [copy for copy in copies if _source(copy[1]) == _source(newest)]
    _, best = max(alike, key=lambda copy: (_detail(copy[1]), copy[1].hidden, bool(copy[1].model), copy[0]))
    earlier = [
        message.text
        for _, message in sorted(copies, key=lambda copy: copy[0])
        if message.text not in ("", best.text) and not _is_poorer_copy(message, best)
    ]
    return replace(best, earlier_texts=tuple(dict.fromkeys([*best.earlier_texts, *earlier])))


def _best_parent(node: str, links: Links) -> str | None:
    """The newest version's parent, unless that link only skips messages that another version knows."""
    claims = links[node]
    best, *others = sorted(claims, key=lambda parent: claims[parent], reverse=True)
    for other in others:
        if other not in links or claims[other][0] < claims[best][0]:
            continue
        if (best is not None and best not in links) or _lies_below(other, best, links):
            best = other
    return best


def _lies_below(lower: str, upper: str | None, links: Links) -> bool:
    # Both are walked up in step: one is nearly always a few links above the other, and a full walk is long.
    for above_lower, above_upper in zip_longest(_ancestors(lower, links), _ancestors(upper, links), fillvalue=""):
        if above_lower == upper:
            return True
        if above_upper == lower:
            return False
    return False


def _ancestors(node: str | None, links: Links) -> Iterator[str | None]:
    seen = {node}
    queue = deque([node])
    while queue:
        for parent in sorted(links.get(queue.popleft() or "", {}).keys() - seen, key=str):
            seen.add(parent)
            queue.append(parent)
            yield parent


def _current_leaf(newest_first: list[Conversation], messages: dict[str, Message]) -> str | None:
    """The newest version's leaf. A slim export ends before a closing tool message, such as an image; that is kept."""
    leaves = [version.current_id for version in newest_first if version.current_id in messages]
    for leaf in leaves[1:]:
        step: str | None = leaf
        seen = set()
        while step is not None and step in messages and step not in seen and step != leaves[0]:
            seen.add(step)
            if not messages[step].hidden and messages[step].kind == "text":
                break
            step = messages[step].parent_id
        if seen and step == leaves[0]:
            return leaf
    return leaves[0] if leaves else None
