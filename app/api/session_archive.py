"""Connects sessions to the archive: finished turns go in."""

import json

from moorage.api.opening import open_store
from moorage.core.home import Home
from moorage.core.sites import SESSION_ID_PREFIX
from moorage.core.times import iso_time
from moorage.importer.providers.session_turn import FORMAT
from moorage.importer.run import import_session_turn
from moorage.sessions.record import Session


def archive_turn(home: Home, session: Session) -> None:
    """The turn is stored under the site's own message ids, so a later import of the chat does not repeat it."""
    turn = {
        "format": FORMAT,
        "provider": session.vendor or "chatgpt",
        "conversationId": archive_id(session),
        "sessionId": session.id,
        "parentId": _parent_id(session),
        "promptId": session.site_prompt_id or f"{session.id}-prompt",
        "answerId": session.answer_id or f"{session.id}-answer",
        "prompt": session.prompt,
        "answer": session.answer,
        "askedAt": iso_time(session.created_at),
    }
    with open_store(home) as archive:
        import_session_turn(archive, json.dumps(turn).encode(), f"session {session.id}")


def archive_id(session: Session) -> str:
    """The id of the session's conversation in the archive."""
    return session.conversation_id or f"{SESSION_ID_PREFIX}{session.id}"


def _parent_id(session: Session) -> str | None:
    before = session.turns_before
    if session.parent_id or before is None:
        return session.parent_id
    if before.ids:
        return before.ids[-1]
    # On a page without ids, the archive places a turn by its time. Turns that named the same parent would be branches.
    return f"earlier-turn-{before.prompts}" if before.prompts else None
