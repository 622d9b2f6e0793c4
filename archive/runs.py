"""The log of import runs: where each one's input came from, and what became of it."""

import json
import sqlite3

from moorage.archive.database import damaged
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


def label(db: sqlite3.Connection, provider: str, conversation_id: str, account: str) -> None:
    db.execute("INSERT OR IGNORE INTO accounts VALUES (?, ?, ?)", (provider, conversation_id, account))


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
