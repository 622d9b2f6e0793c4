"""Sessions as the panel lists them."""

from typing import NamedTuple

from moorage.api.archive import Archive
from moorage.api.session_archive import archive_id
from moorage.archive.views import Summary
from moorage.core.errors import NotFoundError
from moorage.core.times import iso_time
from moorage.sessions.record import Session


class SessionCard(NamedTuple):
    id: str
    vendor: str
    status: str
    created_at: str | None
    prompt: str
    answer: str
    problem: str
    chat: Summary | None


def session_card(archive: Archive, session: Session) -> SessionCard:
    try:
        chat = archive.summary(f"{session.vendor}:{archive_id(session)}")
    except NotFoundError:
        chat = None
    return SessionCard(
        id=session.id,
        vendor=session.vendor or "",
        status=session.status or "",
        created_at=iso_time(session.created_at),
        prompt=session.prompt or "",
        answer=session.answer or "",
        problem=session.last_error.message if session.last_error and session.status != "complete" else "",
        chat=chat,
    )
