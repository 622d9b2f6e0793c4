"""Proves that everything stored is intact, and that the derived rows and the index follow from the raw records."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, zip_longest
from typing import TypedDict

from moorage.archive import conversation_rows, file_store, records, runs
from moorage.archive.database import damaged, snapshot
from moorage.archive.deriving import merged_from_raw
from moorage.archive.migrations import MIGRATIONS, PRIMARY_TABLES
from moorage.archive.model import Parser
from moorage.archive.search.index import index_columns
from moorage.core.errors import StorageError
from moorage.core.home import Home
from moorage.core.progress import Progress

_REINDEX = "Run `moorage reindex`."


class Problem(TypedDict):
    code: str
    message: str


class Verdict(TypedDict):
    ok: bool
    rawRecords: int
    files: int
    conversations: int
    problems: list[Problem]


def verify(db: sqlite3.Connection, home: Home, parse: Parser, progress: Progress) -> Verdict:
    with snapshot(db):
        if not _schema(db) >= _expected_schema():
            raise damaged(f"The schema of {home.database}")
        raw, files, conversations = (
            db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in ("records", "files", "conversations")
        )
        # Rows read from unsound pages prove nothing.
        if not (problems := list(_page_problems(db)) or list(_type_problems(db))):
            # This raises if a report is garbled.
            runs.all_reports(db)
            checks = chain(check_records(db), _check_files(db, home), _check_derived(db, parse))
            for done, problem in enumerate(checks):
                progress(done, raw + files + conversations)
                if problem:
                    problems.append(problem)
    return {"ok": not problems, "rawRecords": raw, "files": files, "conversations": conversations, "problems": problems}


def _schema(db: sqlite3.Connection) -> set[tuple[str, str]]:
    """Our own statements. Those of the index's inner tables vary with SQLite's version."""
    query = "SELECT name, sql FROM sqlite_master WHERE name NOT GLOB 'search_*' AND name NOT GLOB 'sqlite_*'"
    return {(name, sql) for name, sql in db.execute(query)}


def _expected_schema() -> set[tuple[str, str]]:
    with closing(sqlite3.connect(":memory:")) as fresh:
        for step in MIGRATIONS:
            step(fresh)
        return _schema(fresh)


def _page_problems(db: sqlite3.Connection) -> Iterator[Problem]:
    for (finding,) in db.execute("PRAGMA integrity_check(20)").fetchall():
        if finding != "ok":
            yield Problem(code="database-damaged", message=damaged(f"SQLite reports: {finding}. The database").message)


def _type_problems(db: sqlite3.Connection) -> Iterator[Problem]:
    """One flipped bit turns text into a blob, and SQLite's own check does not mind."""
    for table in (*PRIMARY_TABLES, "conversations", *conversation_rows.CHILD_TABLES):
        columns = db.execute("SELECT name, lower(type) FROM pragma_table_info(?)", (table,))
        mistyped = " OR ".join(f"typeof({name}) NOT IN ('{declared}', 'null')" for name, declared in columns)
        if db.execute(f"SELECT 1 FROM {table} WHERE {mistyped}").fetchone():
            yield Problem(code="database-damaged", message=damaged(f"The database's table of {table}").message)


# Each check gives one value for each thing that it has looked at: None if that is sound.


def check_records(db: sqlite3.Connection) -> Iterator[Problem | None]:
    for digest, source, body in db.execute("SELECT digest, source, body FROM records"):
        try:
            records.expand(digest, body)
            yield None
        except StorageError as error:
            yield Problem(code="record-damaged", message=f"{error.message} It came from {source}.")


def _check_files(db: sqlite3.Connection, home: Home) -> Iterator[Problem | None]:
    for sha256, path in db.execute("SELECT sha256, path FROM files"):
        message = f"{home.files / path} is missing or changed. Import its export again, or restore a backup."
        yield None if file_store.is_intact(home.files / path, sha256) else Problem(code="file-damaged", message=message)
    unlisted = "SELECT asset_id FROM asset_facts WHERE fact = 'sha256' AND value NOT IN (SELECT sha256 FROM files)"
    for (asset_id,) in db.execute(unlisted):
        message = f"Attachment {asset_id} has lost its file. Import its export again, or restore a backup."
        yield Problem(code="file-damaged", message=message)


def _check_derived(db: sqlite3.Connection, parse: Parser) -> Iterator[Problem | None]:
    # The index holds no text to compare with, so a second one is built. It goes when the snapshot is rolled back.
    definition = db.execute("SELECT sql FROM sqlite_master WHERE name = 'search'").fetchone()[0]
    db.execute(definition.replace("search", "temp.expected", 1))
    db.execute("INSERT INTO expected (expected, rank) VALUES ('hashsize', 33554432)")
    unaccounted = set(records.conversation_keys(db))
    rows = db.execute("SELECT id, provider, conversation_id, newest_record FROM conversations").fetchall()
    for row_id, provider, conversation_id, newest in rows:
        try:
            stored = conversation_rows.load(db, row_id)
        except StorageError as error:
            unaccounted.discard((provider, conversation_id))
            yield Problem(code="conversation-differs", message=f"Conversation {conversation_id}: {error.message}")
            continue
        db.execute(
            "INSERT INTO expected (rowid, title, user, assistant, tool, system) VALUES (?, ?, ?, ?, ?, ?)",
            (row_id, *index_columns(stored)),
        )
        if (provider, conversation_id) not in unaccounted:
            message = f"Conversation {conversation_id} has no raw record. Import its export again, or restore a backup."
            yield Problem(code="record-missing", message=message)
            continue
        unaccounted.remove((provider, conversation_id))
        try:
            sound = merged_from_raw(db, parse, provider, conversation_id) == (newest, stored)
            sound = sound and conversation_rows.has_its_counts(db, row_id, stored)
        except StorageError:
            # The damaged record has been reported by its own check.
            sound = True
        message = f"Conversation {conversation_id} differs from its raw records. {_REINDEX}"
        yield None if sound else Problem(code="conversation-differs", message=message)
    for _, conversation_id in sorted(unaccounted):
        yield Problem(code="conversation-missing", message=f"Conversation {conversation_id} is not listed. {_REINDEX}")
    if not _index_is_as_expected(db):
        yield Problem(code="index-differs", message=f"The search index differs from the messages. {_REINDEX}")


def _index_is_as_expected(db: sqlite3.Connection) -> bool:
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
