"""The schema, as an append-only list of steps. `PRAGMA user_version` counts the steps that an archive has had."""

import sqlite3
from collections.abc import Callable

# Primary tables hold what was imported and are all that a backup needs. They refer to a conversation by
# (provider, conversation_id), never by a derived row id.
_PRIMARY_TABLES = """
CREATE TABLE runs (
    run_id TEXT PRIMARY KEY,
    started_at REAL NOT NULL,
    report TEXT NOT NULL
);
CREATE TABLE run_warnings (
    run_id TEXT NOT NULL,
    number INTEGER NOT NULL,
    code TEXT NOT NULL,
    message TEXT NOT NULL,
    conversation_id TEXT,
    PRIMARY KEY (run_id, number)
);
CREATE TABLE records (
    digest BLOB NOT NULL UNIQUE,
    status TEXT NOT NULL,
    provider TEXT,
    conversation_id TEXT,
    source TEXT NOT NULL,
    run_id TEXT NOT NULL,
    size INTEGER NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX records_by_conversation ON records (conversation_id, provider, status);
CREATE TABLE accounts (
    provider TEXT NOT NULL,
    conversation_id TEXT NOT NULL,
    account TEXT NOT NULL,
    PRIMARY KEY (provider, conversation_id, account)
) WITHOUT ROWID;
CREATE TABLE files (
    sha256 TEXT PRIMARY KEY,
    size INTEGER NOT NULL,
    media_type TEXT,
    path TEXT NOT NULL
) WITHOUT ROWID;
CREATE TABLE asset_facts (
    asset_id TEXT NOT NULL,
    fact TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (asset_id, fact, value)
) WITHOUT ROWID;
CREATE TABLE asset_links (
    conversation_id TEXT NOT NULL,
    provider TEXT NOT NULL,
    message_id TEXT NOT NULL,
    asset_id TEXT NOT NULL,
    PRIMARY KEY (conversation_id, provider, message_id, asset_id)
) WITHOUT ROWID;
CREATE TABLE forgotten (
    digest BLOB NOT NULL,
    conversation_digest BLOB NOT NULL,
    PRIMARY KEY (digest, conversation_digest)
) WITHOUT ROWID
"""

_DERIVED_TABLES = """
CREATE TABLE conversations (
    id INTEGER PRIMARY KEY,
    conversation_id TEXT NOT NULL,
    provider TEXT NOT NULL,
    kind TEXT NOT NULL,
    title TEXT,
    created_at REAL,
    updated_at REAL,
    current_id TEXT,
    project_id TEXT,
    gpt_id TEXT,
    transcript_length INTEGER NOT NULL,
    source_messages INTEGER NOT NULL,
    newest_record BLOB NOT NULL,
    UNIQUE (conversation_id, provider)
);
CREATE INDEX conversations_by_time ON conversations (kind, updated_at);
CREATE TABLE messages (
    conversation INTEGER NOT NULL,
    position INTEGER NOT NULL,
    message_id TEXT NOT NULL,
    parent_id TEXT,
    role TEXT NOT NULL,
    kind TEXT NOT NULL,
    hidden INTEGER NOT NULL,
    on_path INTEGER NOT NULL,
    created_at REAL,
    model TEXT,
    part_of TEXT,
    citations TEXT,
    earlier_texts TEXT,
    text TEXT NOT NULL,
    UNIQUE (conversation, position)
);
CREATE TABLE attachments (
    conversation INTEGER NOT NULL,
    position INTEGER NOT NULL,
    message_id TEXT,
    asset_id TEXT NOT NULL,
    name TEXT,
    media_type TEXT,
    PRIMARY KEY (conversation, position)
) WITHOUT ROWID;
CREATE INDEX attachments_by_asset ON attachments (asset_id);
CREATE VIRTUAL TABLE search USING fts5 (
    title, user, assistant, tool, system,
    content = '',
    tokenize = "unicode61 remove_diacritics 2 categories 'L* N* M* Co'"
);
INSERT INTO search (search, rank) VALUES ('hashsize', 33554432)
"""


def m001_first_schema(db: sqlite3.Connection) -> None:
    for statement in f"{_PRIMARY_TABLES};{_DERIVED_TABLES}".split(";"):
        db.execute(statement)


MIGRATIONS: list[Callable[[sqlite3.Connection], None]] = [m001_first_schema]
PRIMARY_TABLES = ("runs", "run_warnings", "records", "accounts", "files", "asset_facts", "asset_links", "forgotten")
