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
from moorage.core.private_files import draft


@contextmanager
def primary_copy(store: Store, folder: Path) -> Iterator[Store]:
    """Whatever is stored twice is repaired in the copy, if one of the two is intact."""
    with draft(folder) as (_, path), closing(temporary_database(path)) as copy:
        with transaction(copy), store.reading(writing_to=folder):
            for table in PRIMARY_TABLES:
                if table in MIRRORED_TABLES:
                    _copy_both(store.db, copy, table)
                else:
                    _copy(store.db, copy, table, "NOT INDEXED")
            record_bodies.repair_from_spares(copy)
        yield store.on(copy)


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


def _copy(db: Database, copy: Database, table: str, access: str) -> None:
    # One flipped bit can make a text invalid, which must cost a letter and not the whole copy.
    db.text_factory = partial(str, errors="replace")
    try:
        rows = db.execute(f"SELECT * FROM {table} {access}")
        copy.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(rows.description))})", rows)
    finally:
        db.text_factory = str
