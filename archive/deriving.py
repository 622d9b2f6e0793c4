"""Derives conversations, messages and the index from raw records."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from moorage.archive import assets, conversation_rows, records
from moorage.archive.conversation_rows import Prepared
from moorage.archive.database import transaction
from moorage.archive.merge import merge
from moorage.archive.model import Attachment, Conversation, Notice, Parser
from moorage.archive.search.index import index_columns
from moorage.archive.tree import arrange
from moorage.core.errors import StorageError

Change = Literal["new", "updated", "unchanged"]
_INDEX_BACKLOG_CHARACTERS = 8_000_000
_INDEX_COLUMNS = "title, user, assistant, tool, system"


class Derived(NamedTuple):
    row_id: int
    kind: str
    change: Change
    notices: list[Notice]


class Deriver:
    """Writes derived rows inside one transaction; get one from `deriving`."""

    def __init__(self, db: sqlite3.Connection, parse: Parser) -> None:
        self._db = db
        self._parse = parse
        self._backlog_characters = 0

    def add_version(self, record: records.RawRecord, version: Conversation, alone: Prepared | None) -> Derived:
        """Store a raw record and bring its conversation up to date. `alone` saves work if it is the only version."""
        key = (version.provider, version.id)
        if records.has_versions(self._db, *key) or assets.links_of(self._db, *key):
            alone = None
        records.insert(self._db, record)
        return self._write(alone, record.digest) if alone else self.derive(*key)

    def derive(self, provider: str, conversation_id: str) -> Derived:
        newest, conversation = merged_from_raw(self._db, self._parse, provider, conversation_id)
        return self._write(conversation_rows.prepare(conversation), newest)

    def remove(self, row_id: int, stored: Conversation) -> None:
        if not self._db.execute("DELETE FROM backlog.index_rows WHERE id = ? AND command IS NULL", (row_id,)).rowcount:
            self._add_to_backlog("delete", row_id, index_columns(stored))
        conversation_rows.delete(self._db, row_id)

    def clear(self) -> None:
        """Remove all derived rows, unless one of them is the last copy of its conversation."""
        orphan = self._db.execute(
            """SELECT conversation_id FROM conversations c WHERE NOT EXISTS (SELECT 1 FROM records r
               WHERE r.conversation_id = c.conversation_id AND r.provider = c.provider AND r.status = 'version')"""
        ).fetchone()
        if orphan:
            message = (
                f"Conversation {orphan[0]} has lost its raw record. Import its export again or restore a backup first."
            )
            raise StorageError("archive.record-missing", message)
        self._db.execute("INSERT INTO search (search) VALUES ('delete-all')")
        for table in (*conversation_rows.CHILD_TABLES, "conversations"):
            self._db.execute(f"DELETE FROM {table}")

    def flush_index(self) -> None:
        rows = "SELECT * FROM backlog.index_rows ORDER BY id, command DESC"
        self._db.execute(f"INSERT INTO search (search, rowid, {_INDEX_COLUMNS}) {rows}")
        self._db.execute("DELETE FROM backlog.index_rows")
        self._backlog_characters = 0

    def _write(self, prepared: Prepared, newest: bytes) -> Derived:
        conversation, notices = prepared.conversation, prepared.conversation.notices
        known = conversation_rows.find(self._db, conversation.provider, conversation.id)
        if known is not None:
            stored = conversation_rows.load(self._db, known)
            if stored == conversation:
                self._db.execute("UPDATE conversations SET newest_record = ? WHERE id = ?", (newest, known))
                return Derived(known, conversation.kind, "unchanged", notices)
            self.remove(known, stored)
        row_id = conversation_rows.insert(self._db, prepared, newest, known)
        self._add_to_backlog(None, row_id, prepared.index_columns)
        return Derived(row_id, conversation.kind, "new" if known is None else "updated", notices)

    def _add_to_backlog(self, command: Literal["delete"] | None, row_id: int, columns: tuple[str, ...]) -> None:
        self._db.execute("INSERT INTO backlog.index_rows VALUES (?, ?, ?, ?, ?, ?, ?)", (command, row_id, *columns))
        self._backlog_characters += sum(map(len, columns))
        if self._backlog_characters > _INDEX_BACKLOG_CHARACTERS:
            self.flush_index()


def prepare_alone(version: Conversation) -> Prepared:
    """The rows of a conversation that has no other version, as most have not."""
    arrange(version)
    return conversation_rows.prepare(version)


@contextmanager
def deriving(db: sqlite3.Connection, parse: Parser) -> Iterator[Deriver]:
    """A write transaction in which raw records, derived rows and the index change together or not at all."""
    _attach_backlog(db)
    with transaction(db):
        deriver = Deriver(db, parse)
        yield deriver
        deriver.flush_index()


def _attach_backlog(db: sqlite3.Connection) -> None:
    """Index rows wait in memory, to be written by one statement.

    FTS5 starts a new segment whenever other writes come between its own, and one statement runs to its end
    without taking turns with other Python threads.
    """
    if not db.execute("SELECT 1 FROM pragma_database_list WHERE name = 'backlog'").fetchall():
        db.execute("ATTACH ':memory:' AS backlog")
        db.execute(f"CREATE TABLE backlog.index_rows (command, id, {_INDEX_COLUMNS}, UNIQUE (id, command DESC))")


def merged_from_raw(
    db: sqlite3.Connection, parse: Parser, provider: str, conversation_id: str
) -> tuple[bytes, Conversation]:
    """What the stored versions add up to, and the digest of the newest one."""
    newest, conversation = merge(
        (digest, parse(raw)) for digest, raw in records.versions(db, provider, conversation_id)
    )
    _finish(db, conversation)
    return newest, conversation


def _finish(db: sqlite3.Connection, conversation: Conversation) -> None:
    """Arrange the tree, and add the files that an export's library ties to the conversation."""
    arrange(conversation)
    links = assets.links_of(db, conversation.provider, conversation.id)
    if not links:
        return
    by_id = {message.id: message for message in conversation.messages}
    attached = conversation.asset_ids()
    for message_id, asset_id in links:
        if asset_id in attached:
            continue
        attached.add(asset_id)
        message = by_id.get(message_id)
        if message and not message.hidden:
            message.attachments += (Attachment(asset_id),)
        else:
            conversation.loose_attachments += (Attachment(asset_id),)
