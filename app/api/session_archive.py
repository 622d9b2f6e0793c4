"""Connects sessions to the archive: finished turns go in, and `forget` reaches the stored answers."""

import json
from collections.abc import Callable

from moorage.api.opening import open_store
from moorage.core.home import Home
from moorage.core.sites import SESSION_ID_PREFIX
from moorage.importer.providers.session_turn import FORMAT
from moorage.importer.run import import_session_turn
from moorage.sessions.recovery import conversation_id_of
from moorage.sessions.store import pruning
from moorage.sessions.store.reading import Record, Store, agent_home
from moorage.sessions.store.writing import Ledger, page_turn_id
from moorage.sessions.vendors import VENDORS


def archive_turn(home: Home, record: Record) -> None:
    """The page's message ids are the site's own, so a later import of the chat meets the same messages."""
    session_id = record["sessionId"]
    turn = {
        "format": FORMAT,
        "provider": record.get("vendor") or "chatgpt",
        "conversationId": archive_id(record),
        "sessionId": session_id,
        "parentId": _parent_id(record),
        "promptId": page_turn_id(record) or f"{session_id}-prompt",
        "answerId": record.get("answerTurnId") or f"{session_id}-answer",
        "prompt": record.get("prompt"),
        "answer": record["answer"],
        "askedAt": record.get("createdAt"),
    }
    with open_store(home) as archive:
        import_session_turn(archive, json.dumps(turn).encode(), f"session {session_id}")


def erase_sessions(is_forgotten: Callable[[str, str], bool]) -> tuple[int, list[str]]:
    """How many sessions of forgotten conversations were removed, and the damaged stores that were not searched."""
    store = Store(agent_home(), lambda _: None)
    erased = pruning.erase(
        Ledger(store), lambda record: is_forgotten(record.get("vendor") or "chatgpt", archive_id(record))
    )
    return erased, [str(path) for path in sorted(store.folder.glob(f"{store.path.name}.damaged-*"))]


def _parent_id(record: Record) -> str | None:
    before = record.get("turnsBefore") or {}
    if named := record.get("parentTurnId") or (before.get("ids") or [None])[-1]:
        return str(named)
    # On a page without ids, the archive places the turn by its time. Turns that name the same parent would be branches.
    return f"earlier-turn-{before['users']}" if before.get("users") else None


def archive_id(record: Record) -> str:
    site_id = str(record.get("vendor")) in VENDORS and conversation_id_of(record)
    return site_id or f"{SESSION_ID_PREFIX}{record.get('sessionId')}"
