"""Keeps the store small without losing an answer."""

import os
import time
from collections.abc import Callable

from moorage.sessions.agbrowse import remove_baselines
from moorage.sessions.errors import SessionError
from moorage.sessions.record import Session
from moorage.sessions.store.sessions import SessionStore

_KEPT_FOR_SECONDS = 30 * 86_400
_DEFAULT_MAX_SESSIONS = 1000
Archiver = Callable[[Session], object]


def sweep(store: SessionStore, archive: Archiver) -> None:
    """Automatic clean-up before a send. Removes only finished or failed sessions that moorage wrote."""
    cutoff = time.time() - _KEPT_FOR_SECONDS
    _remove(store, archive, lambda session: session.is_ours and _has_ended(session), cutoff, room=1)


def prune(store: SessionStore, archive: Archiver, before: float, status: str | None) -> int:
    def is_removable(session: Session) -> bool:
        may_still_finish = (session.deadline or 0) > time.time()
        return status in (None, session.status) and (_has_ended(session) or not may_still_finish)

    return _remove(store, archive, is_removable, before, room=0)


def _has_ended(session: Session) -> bool:
    return session.is_finished or session.status == "failed"


def _remove(
    store: SessionStore, archive: Archiver, is_removable: Callable[[Session], bool], before: float, room: int
) -> int:
    """Remove the sessions created before `before`, and then the oldest until `room` more would fit."""
    sessions = store.all()
    surplus = len(sessions) + room - _max_sessions()
    to_delete: list[Session] = []
    for session in filter(is_removable, sessions):
        if (session.created_at or before) < before or len(to_delete) < surplus:
            to_delete.append(session)
    # This happens outside the lock, which may be held only briefly. If it fails, nothing is removed.
    for session in to_delete:
        if session.answer or (session.prompt_id and session.conversation_id):
            archive(session)
    # A baseline for the start page has only its session to tie it to a chat, so `forget` could not find it later.
    remove_baselines(store, to_delete)
    return _delete(store, to_delete)


def _delete(store: SessionStore, sessions: list[Session]) -> int:
    """Delete the sessions, except those that have changed since they were read."""
    if not sessions:
        return 0
    unchanged = [session.stored for session in sessions]
    with store.file.changing() as records:
        count = len(records)
        records[:] = [record for record in records if record not in unchanged]
        return count - len(records)


def _max_sessions() -> int:
    setting = os.environ.get("MOORAGE_MAX_SESSIONS") or str(_DEFAULT_MAX_SESSIONS)
    if not setting.isdecimal() or int(setting) < 1:
        raise SessionError(
            "input.invalid", f"MOORAGE_MAX_SESSIONS is {setting!r}. Set it to a whole number of 1 or more."
        )
    return int(setting)
