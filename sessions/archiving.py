"""What the sessions need from the archive and the importer, which they may not import. app/api provides it."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from moorage.sessions.record import AnswerFile, Citation, Session
from moorage.sessions.vendors.chatgpt_record import RecordedTurn


class ChatRecord(NamedTuple):
    """ChatGPT's own record of a whole conversation, and a session's turn in it."""

    raw: bytes
    turn: RecordedTurn


class Answer(NamedTuple):
    markdown: str
    # The site's id for the answer's last message.
    id: str | None
    captured_by: str
    # False if the answer was stopped or cut off.
    is_complete: bool
    # How long the text on the page had been unchanged.
    stable_seconds: float = 0
    # The rest is known only from a record.
    model: str | None = None
    citations: Sequence[Citation] = ()
    files: Sequence[AnswerFile] = ()
    record: ChatRecord | None = None


class Archive(Protocol):
    def read_answer(self, record: ChatRecord) -> Answer:
        """Put the record through the importer. Raises a MoorageError if that cannot read it."""

    def add(self, session: Session, record: ChatRecord | None = None) -> list[str]:
        """Archive the whole record if there is one, and otherwise the session's turn. Returns any warnings."""
