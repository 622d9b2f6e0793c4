"""The full-text index: the text that it is given, and all the SQL that writes, searches, checks and scrubs it.

The index stores no text, so removing a conversation means giving it exactly the same text again. What `index_columns`
returns is therefore part of the archive's format: change it only with a migration that rebuilds the index.
"""

import sqlite3
from itertools import zip_longest
from typing import Literal

from moorage.archive.filters import NEWEST_FIRST, Filters
from moorage.archive.model import ROLES, Conversation, Message
from moorage.archive.search.query import Query, expression
from moorage.archive.search.tokens import BETWEEN_MESSAGES, tokenizable

_COLUMNS = "title, user, assistant, tool, system"
# The weights of those columns. BM25 discounts a match by the length of the whole conversation, so the title needs
# this much weight to count in a long one.
_RELEVANCE = "bm25(search, 500.0, 2.0, 1.0, 0.3, 0.3)"
_BACKLOG_CHARACTERS = 8_000_000


def column_of(message: Message) -> str:
    if message.kind == "context":
        return "system"
    return message.role if message.role in ROLES else "tool"


def searchable_text(message: Message) -> str:
    if not message.attachments and not message.earlier_texts:
        return message.text
    names = (attachment.name for attachment in message.attachments if attachment.name)
    return "\n".join((message.text, *names, *message.earlier_texts))


def index_columns(conversation: Conversation) -> tuple[str, ...]:
    """One index row holds a whole conversation, so the words of a query may be in different messages."""
    texts: dict[str, list[str]] = {role: [] for role in ROLES}
    for message in conversation.messages:
        if text := searchable_text(message):
            texts[column_of(message)].append(tokenizable(text))
    return tokenizable(conversation.title or ""), *(BETWEEN_MESSAGES.join(texts[role]) for role in ROLES)


def matching_rows(
    db: sqlite3.Connection, query: Query, columns: tuple[str, ...], filters: Filters, *, by_relevance: bool
) -> list[int]:
    """The row ids of the conversations that match, best first or newest first."""
    where, values = filters.where()
    if query.groups:
        values["terms"] = expression(query.groups, query.excluded, columns)
        # CROSS JOIN keeps the index as the outer loop. The other order would run the match once per conversation.
        rows = "search(:terms) CROSS JOIN conversations c ON c.id = search.rowid"
    elif query.excluded:
        values["terms"] = expression([query.excluded], [], columns)
        rows, where = "conversations c", f"{where} AND c.id NOT IN (SELECT rowid FROM search(:terms))"
    else:
        return []
    ranking = f"{_RELEVANCE}," if by_relevance and query.groups else ""
    statement = f"SELECT c.id FROM {rows} WHERE {where} ORDER BY {ranking} {NEWEST_FIRST}"
    return [row_id for (row_id,) in db.execute(statement, values)]


class IndexWriter:
    """Collects changes in memory, and writes them with one statement. Create it outside any transaction.

    FTS5 starts a new segment whenever other writes come between its own, and one long statement does not have to
    compete with other threads for the GIL.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._characters = 0
        if not db.execute("SELECT 1 FROM pragma_database_list WHERE name = 'backlog'").fetchall():
            db.execute("ATTACH ':memory:' AS backlog")
            db.execute(f"CREATE TABLE backlog.index_rows (command, id, {_COLUMNS}, UNIQUE (id, command DESC))")

    def add(self, row_id: int, columns: tuple[str, ...]) -> None:
        self._queue(None, row_id, columns)

    def remove(self, row_id: int, stored: Conversation) -> None:
        if not self._db.execute("DELETE FROM backlog.index_rows WHERE id = ? AND command IS NULL", (row_id,)).rowcount:
            self._queue("delete", row_id, index_columns(stored))

    def flush(self) -> None:
        rows = "SELECT * FROM backlog.index_rows ORDER BY id, command DESC"
        self._db.execute(f"INSERT INTO search (search, rowid, {_COLUMNS}) {rows}")
        self._db.execute("DELETE FROM backlog.index_rows")
        self._characters = 0

    def _queue(self, command: Literal["delete"] | None, row_id: int, columns: tuple[str, ...]) -> None:
        self._db.execute("INSERT INTO backlog.index_rows VALUES (?, ?, ?, ?, ?, ?, ?)", (command, row_id, *columns))
        self._characters += sum(map(len, columns))
        if self._characters > _BACKLOG_CHARACTERS:
            self.flush()


class IndexCheck:
    """The index holds no text to compare with, so this builds a second one. Use it in a transaction that rolls back."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        definition = db.execute("SELECT sql FROM sqlite_master WHERE name = 'search'").fetchone()[0]
        db.execute(definition.replace("search", "temp.expected", 1))
        db.execute("INSERT INTO expected (expected, rank) VALUES ('hashsize', 33554432)")

    def expect(self, row_id: int, conversation: Conversation) -> None:
        values = (row_id, *index_columns(conversation))
        self._db.execute(f"INSERT INTO expected (rowid, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)", values)

    def passes(self) -> bool:
        db = self._db
        db.execute("CREATE VIRTUAL TABLE temp.actual_terms USING fts5vocab (main, search, col)")
        db.execute("CREATE VIRTUAL TABLE temp.expected_terms USING fts5vocab (temp, expected, col)")
        try:
            for tables in (("actual_terms", "expected_terms"), ("search_docsize", "expected_docsize")):
                actual, expected = (map(tuple, db.execute(f"SELECT * FROM {table}")) for table in tables)
                if any(one != other for one, other in zip_longest(actual, expected)):
                    return False
        except sqlite3.DatabaseError as error:
            if "CORRUPT" not in getattr(error, "sqlite_errorname", "CORRUPT"):
                raise
            return False
        return True


def scrub(db: sqlite3.Connection) -> None:
    """Rewrite the index, because the words of removed conversations stay in its older segments."""
    db.execute("INSERT INTO search (search) VALUES ('optimize')")
