"""A merged conversation to and from its rows."""

import json
import sqlite3
from collections import defaultdict

from moorage.archive.database import damaged, is_garbled_text
from moorage.archive.model import Attachment, Citation, Conversation, Message


def find(db: sqlite3.Connection, provider: str, conversation_id: str) -> int | None:
    row = db.execute(
        "SELECT id FROM conversations WHERE conversation_id = ? AND provider = ?", (conversation_id, provider)
    ).fetchone()
    return row[0] if row else None


def insert(db: sqlite3.Connection, conversation: Conversation, newest_record: bytes, row_id: int | None) -> int:
    messages = conversation.messages
    cursor = db.execute(
        "INSERT INTO conversations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            row_id,
            conversation.id,
            conversation.provider,
            conversation.kind,
            conversation.title,
            conversation.created_at,
            conversation.updated_at,
            conversation.current_id,
            conversation.project_id,
            conversation.gpt_id,
            sum(message.in_transcript for message in messages),
            sum(message.part_of is None for message in messages),
            newest_record,
        ),
    )
    row_id = cursor.lastrowid or 0
    db.executemany(
        "INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [_message_row(row_id, position, message) for position, message in enumerate(messages)],
    )
    attached: list[tuple[str | None, Attachment]] = [(m.id, file) for m in messages for file in m.attachments]
    attached += [(None, file) for file in conversation.loose_attachments]
    if attached:
        db.executemany(
            "INSERT INTO attachments VALUES (?, ?, ?, ?, ?, ?)",
            [(row_id, position, message_id, *file) for position, (message_id, file) in enumerate(attached)],
        )
    return row_id


def delete(db: sqlite3.Connection, row_id: int) -> None:
    db.execute("DELETE FROM messages WHERE conversation = ?", (row_id,))
    db.execute("DELETE FROM attachments WHERE conversation = ?", (row_id,))
    db.execute("DELETE FROM conversations WHERE id = ?", (row_id,))


def load(db: sqlite3.Connection, row_id: int) -> Conversation:
    try:
        return _load(db, row_id)
    except (sqlite3.OperationalError, ValueError) as error:
        if isinstance(error, ValueError) or is_garbled_text(error):
            raise damaged("A stored message") from error
        raise


def _load(db: sqlite3.Connection, row_id: int) -> Conversation:
    attached: dict[str | None, list[Attachment]] = defaultdict(list)
    for message_id, *file in db.execute(
        "SELECT message_id, asset_id, name, media_type FROM attachments WHERE conversation = ? ORDER BY position",
        (row_id,),
    ):
        attached[message_id].append(Attachment(*file))
    message_rows = db.execute("SELECT * FROM messages WHERE conversation = ? ORDER BY position", (row_id,))
    messages = [_message(row, tuple(attached.get(row["message_id"], ()))) for row in message_rows]
    row = db.execute("SELECT * FROM conversations WHERE id = ?", (row_id,)).fetchone()
    return Conversation(
        provider=row["provider"],
        id=row["conversation_id"],
        title=row["title"],
        messages=messages,
        kind=row["kind"],
        created_at=row["created_at"],
        updated_at=row["updated_at"],
        current_id=row["current_id"],
        project_id=row["project_id"],
        gpt_id=row["gpt_id"],
        loose_attachments=tuple(attached[None]),
    )


def _message_row(row_id: int, position: int, message: Message) -> tuple[object, ...]:
    return (
        row_id,
        position,
        message.id,
        message.parent_id,
        message.role,
        message.kind,
        int(message.hidden),
        int(message.on_path),
        message.created_at,
        message.model,
        message.part_of,
        json.dumps(message.citations, ensure_ascii=False) if message.citations else None,
        json.dumps(message.earlier_texts, ensure_ascii=False) if message.earlier_texts else None,
        message.text,
    )


def _message(row: sqlite3.Row, attachments: tuple[Attachment, ...]) -> Message:
    return Message(
        id=row["message_id"],
        parent_id=row["parent_id"],
        role=row["role"],
        text=row["text"],
        kind=row["kind"],
        hidden=bool(row["hidden"]),
        created_at=row["created_at"],
        model=row["model"],
        attachments=attachments,
        citations=tuple(Citation(*pair) for pair in json.loads(row["citations"])) if row["citations"] else (),
        part_of=row["part_of"],
        earlier_texts=tuple(json.loads(row["earlier_texts"])) if row["earlier_texts"] else (),
        on_path=bool(row["on_path"]),
    )
