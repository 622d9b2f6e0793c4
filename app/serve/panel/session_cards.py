"""Session records as the panel lists them. Other programs write to the same store, so any field may be anything."""

from typing import NamedTuple

from moorage.api.archive import Archive
from moorage.api.session_archive import archive_id
from moorage.archive.views import Summary
from moorage.core.errors import NotFoundError
from moorage.core.times import iso_time, parse_time
from moorage.sessions.store.reading import Record


class SessionCard(NamedTuple):
    id: str
    vendor: str
    status: str
    created_at: str | None
    prompt: str
    answer: str
    problem: str
    chat: Summary | None


def session_card(archive: Archive, record: Record) -> SessionCard:
    def text(key: str) -> str:
        return str(record.get(key) or "")

    error = record.get("lastError") if text("status") != "complete" else None
    try:
        chat = archive.summary(f"{text('vendor')}:{archive_id(record)}")
    except NotFoundError:
        chat = None
    return SessionCard(
        id=text("sessionId"),
        vendor=text("vendor"),
        status=text("status"),
        created_at=iso_time(parse_time(record.get("createdAt"))),
        prompt=text("prompt"),
        answer=text("answer"),
        problem=str(error.get("message") or "") if isinstance(error, dict) else "",
        chat=chat,
    )
