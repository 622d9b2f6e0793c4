"""The log of imports: where each one's input came from, what it added, and its account label."""

import json
import sqlite3

from moorage.archive.database import damaged
from moorage.archive.model import Key
from moorage.archive.views import RunReport, RunWarning
from moorage.core.errors import NotFoundError
from moorage.core.times import parse_time


def save(db: sqlite3.Connection, report: RunReport, saved_warnings: int) -> None:
    """Write the report as it stands. Warnings have rows of their own, so that `forget` can remove them."""
    run_id = report["runId"]
    db.execute(
        "INSERT OR REPLACE INTO runs VALUES (?, ?, ?)",
        (run_id, parse_time(report["startedAt"]), json.dumps({**report, "warnings": []})),
    )
    db.executemany(
        "INSERT OR REPLACE INTO run_warnings VALUES (?, ?, ?, ?, ?)",
        [
            (run_id, number, warning["code"], warning["message"], warning["conversationId"])
            for number, warning in enumerate(report["warnings"][saved_warnings:], saved_warnings)
        ],
    )


def label(db: sqlite3.Connection, key: Key, account: str) -> None:
    db.execute("INSERT OR IGNORE INTO accounts VALUES (?, ?, ?)", (*key, account))


def label_as_imported(db: sqlite3.Connection, key: Key, digest: bytes) -> None:
    """Give the conversation the account label of the import that added this record."""
    query = "SELECT json_extract(report, '$.account') FROM records JOIN runs USING (run_id) WHERE digest = ?"
    if (row := db.execute(query, (digest,)).fetchone()) and row[0]:
        label(db, key, row[0])


def copy_labels(db: sqlite3.Connection, source: Key, target: Key) -> None:
    db.execute(
        "INSERT OR IGNORE INTO accounts SELECT ?, ?, account FROM accounts WHERE provider = ? AND conversation_id = ?",
        (*target, *source),
    )


def remove_labels(db: sqlite3.Connection, key: Key) -> None:
    db.execute("DELETE FROM accounts WHERE provider = ? AND conversation_id = ?", key)


def all_reports(db: sqlite3.Connection) -> list[RunReport]:
    return [_report(db, row) for row in db.execute("SELECT * FROM runs ORDER BY started_at DESC, rowid DESC")]


def one_report(db: sqlite3.Connection, prefix: str) -> RunReport:
    rows = db.execute("SELECT * FROM runs WHERE substr(run_id, 1, length(?1)) = ?1 LIMIT 2", (prefix,)).fetchall()
    if len(rows) != 1:
        how_many = "More than one run" if rows else "No run"
        raise NotFoundError("run.not-found", f"{how_many} has an id that starts with {prefix}. See `moorage runs`.")
    return _report(db, rows[0])


def _report(db: sqlite3.Connection, row: sqlite3.Row) -> RunReport:
    try:
        report: RunReport = json.loads(row["report"])
    except ValueError as error:
        raise damaged("The log of imports") from error
    warnings = db.execute("SELECT * FROM run_warnings WHERE run_id = ? ORDER BY number", (row["run_id"],))
    report["warnings"] = [
        RunWarning(code=w["code"], message=w["message"], conversationId=w["conversation_id"]) for w in warnings
    ]
    return report
