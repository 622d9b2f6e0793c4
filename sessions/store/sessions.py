"""Lists, adds and edits sessions. Every change goes through here, so the rules for a stored session are here too."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from moorage.core.sites import SITES
from moorage.sessions.errors import SessionError
from moorage.sessions.record import Failure, Session
from moorage.sessions.store.file import SessionFile


class SessionStore:
    def __init__(self, folder: Path, warn: Callable[[str], None] = lambda _: None) -> None:
        """`warn` is told if the file is damaged."""
        self.folder = folder
        self.file = SessionFile(folder, warn)

    def all(self, vendor: str | None = None, status: str | None = None) -> list[Session]:
        """The matching sessions, oldest first."""
        sessions = _sessions_in(self.file.read())
        matching = (one for one in sessions if vendor in (None, one.vendor) and status in (None, one.status))
        return sorted(matching, key=lambda session: session.sort_key)

    def get(self, session_id: str) -> Session:
        return _find(self.file.read(), session_id)

    def resolve(self, reference: str) -> Session:
        """The session that a user means by its id, or by the start of its id in either case."""
        sessions = self.all()
        matching = [session for session in sessions if session.id == reference][:1] or [
            session for session in sessions if reference and session.id.upper().startswith(reference.upper())
        ]
        if not matching:
            raise _not_found(reference)
        if len(matching) > 1:
            ids = [session.id for session in matching]
            message = (
                f"{len(ids):,} session ids start with {reference}, such as {' and '.join(ids[-2:])}. "
                "Give more of the id."
            )
            raise SessionError("session.target-ambiguous", message, candidates=ids)
        return matching[0]

    def latest_follow_up(self, session: Session) -> Session | None:
        """The latest session that sent a prompt in the same chat after this one."""
        chat, conversation_id, latest = {session.id}, session.conversation_id, None
        for other in self.all(session.vendor):
            if other.sort_key <= session.sort_key or other.status == "failed":
                continue
            # A chat that has no durable URL yet is known only by the sessions that follow each other.
            if other.follows in chat or (conversation_id and other.conversation_id == conversation_id):
                chat.add(other.id)
                latest = other
        return latest

    def add(self, session: Session) -> Session:
        """Store a new session and return it. If its request id was sent before, return that earlier session instead."""
        _keep_only_durable_url(session, None)
        with self.file.changing() as records:
            if earlier := _earlier_run(records, session):
                return earlier
            records.append(session.stored)
        return session

    @contextmanager
    def editing(self, session_id: str) -> Iterator[Session]:
        """Yield the session as it is now, with the store locked, and save it when the block ends."""
        with self.file.changing() as records:
            session = _find(records, session_id)
            before = Session(dict(session.stored))
            yield session
            # A slower process must not undo an answer that a faster one has stored.
            if before.is_finished:
                session.stored |= {key: before.stored.get(key) for key in ("status", "answer", "lastError")}
            if session.conversation_url != before.conversation_url:
                _keep_only_durable_url(session, before.conversation_url)
            session.updated_at = time.time()

    def fail(self, session_id: str, code: str, message: str) -> None:
        with self.editing(session_id) as session:
            session.status = "failed"
            session.last_error = Failure(code, message)

    def mark_unknown(self, session_id: str, reason: Failure) -> Session:
        with self.editing(session_id) as session:
            session.status, session.last_error = "unknown", reason
        return session


def _keep_only_durable_url(session: Session, previous_url: str | None) -> None:
    """ChatGPT shows temporary URLs that cannot be opened again. They never replace the last good URL."""
    if session.vendor != "chatgpt":
        return
    site, url = SITES["chatgpt"], session.conversation_url or ""
    if (conversation_id := site.conversation_id(url)) is None:
        session.conversation_url = previous_url
    elif not (url.isascii() and url.isprintable() and " " not in url):
        session.conversation_url = site.conversation_url(conversation_id)


def _sessions_in(records: list[object]) -> Iterator[Session]:
    return (Session(record) for record in records if isinstance(record, dict))


def _find(records: list[object], session_id: str) -> Session:
    for session in _sessions_in(records):
        if session.id == session_id:
            return session
    raise _not_found(session_id)


def _not_found(reference: str) -> SessionError:
    message = f"No session has the id {reference}. Find its id with `moorage web-ai sessions list`."
    return SessionError("input.session-not-found", message)


def _earlier_run(records: list[object], new: Session) -> Session | None:
    for earlier in _sessions_in(records) if new.request_id else ():
        if earlier.request_id != new.request_id:
            continue
        # A run that ended before Send was pressed has sent nothing, so the request can be tried again.
        if earlier.turns_before is None:
            earlier.status = "failed"
            continue
        if earlier.prompt_hash != new.prompt_hash:
            message = f"--request-id {new.request_id} was used for another prompt, in {earlier.id}. Use a new one."
            raise SessionError("input.invalid", message)
        return earlier
    return None
