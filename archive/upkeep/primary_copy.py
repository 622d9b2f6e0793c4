"""Copies the tables that hold what was imported, without anything derived, into a temporary database."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from moorage.archive import record_bodies
from moorage.archive.database import Database, is_damage, transaction
from moorage.archive.database_file import temporary_database
from moorage.archive.migrations import MIRRORED_TABLES, PRIMARY_TABLES
from moorage.archive.store import Store
from moorage.archive.upkeep.verify import Problem
from moorage.core.private_files import draft

_TABLES_WITH_BODIES = ("records", "spare_bodies")
# Damage to these must not stand in the way of saving the chats. Each group is copied whole or not at all, since half
# of a site's list would make `coverage` look better than it is.
_DISPENSABLE = {
    "The log of imports": ("runs",),
    "The list of warnings from past imports": ("run_warnings",),
    "The record of what the sites listed": ("workspaces", "listed_chats"),
    "The record of past backups": ("backups",),
}


@contextmanager
def primary_copy(store: Store, folder: Path, problems: list[Problem]) -> Iterator[Store]:
    """Whatever is stored twice is repaired in the copy, if one of the two is intact. Losses go to `problems`."""
    with draft(folder) as (_, path), closing(temporary_database(path)) as copy:
        with transaction(copy), store.reading(writing_to=folder):
            for table in PRIMARY_TABLES:
                if table in MIRRORED_TABLES:
                    _copy_both(store.db, copy, table)
                elif table in _TABLES_WITH_BODIES:
                    _copy_bodies(store.db, copy, table)
                elif not any(table in tables for tables in _DISPENSABLE.values()):
                    _copy(store.db, copy, table, "NOT INDEXED")
            problems += _copy_dispensable(store.db, copy)
            record_bodies.repair_from_spares(copy)
        yield store.on(copy)


def _copy_dispensable(db: Database, copy: Database) -> Iterator[Problem]:
    for what, tables in _DISPENSABLE.items():
        try:
            for table in tables:
                _copy(db, copy, table, "NOT INDEXED")
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
            for table in tables:
                copy.execute(f"DELETE FROM {table}")
            yield Problem(
                code="database-damaged", message=f"{what} is damaged, and was left out. No chat depends on it."
            )


def _copy_both(db: Database, copy: Database, table: str) -> None:
    """If a row differs between a table and its mirror, nothing tells which is right, so both are kept."""
    failures = []
    for index in (f"sqlite_autoindex_{table}_1", f"{table}_mirror"):
        try:
            _copy(db, copy, table, f"INDEXED BY {index}")
        except sqlite3.DatabaseError as error:
            failures.append(error)
            if not is_damage(error) or len(failures) == 2:
                raise


def _copy_bodies(db: Database, copy: Database, table: str) -> None:
    """A long body fills pages of its own. If one is damaged, the row is copied with an empty body, as a damaged one."""
    try:
        _copy(db, copy, table, "NOT INDEXED")
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
        names = [name for (name,) in copy.execute("SELECT name FROM pragma_table_info(?)", (table,))]
        # The columns after the body lie beyond the damage.
        before, after = names[: names.index("body")], names[names.index("body") + 1 :]
        without_body = ", ".join([*before, "x''", *["NULL"] * len(after)])
        for (row_id,) in db.execute(f"SELECT rowid FROM {table} NOT INDEXED ORDER BY rowid").fetchall():
            try:
                _copy(db, copy, table, f"WHERE rowid = {row_id}")
            except sqlite3.DatabaseError as row_error:
                if not is_damage(row_error):
                    raise
                _copy(db, copy, table, f"WHERE rowid = {row_id}", without_body)


def _copy(db: Database, copy: Database, table: str, access: str, columns: str = "*") -> None:
    # One flipped bit can make a text invalid, which must cost a letter and not the whole copy.
    db.text_factory = partial(str, errors="replace")
    try:
        rows = db.execute(f"SELECT {columns} FROM {table} {access}")
        copy.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(rows.description))})", rows)
    finally:
        db.text_factory = str
