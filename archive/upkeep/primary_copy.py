"""Copies the tables that hold what was imported, without anything derived, into a temporary database."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from moorage.archive.database import connect, migrate
from moorage.archive.migrations import PRIMARY_TABLES
from moorage.archive.store import Store
from moorage.core.private_files import draft


@contextmanager
def primary_copy(store: Store, folder: Path) -> Iterator[Store]:
    with draft(folder) as (_, path), closing(connect(path)) as copy:
        copy.execute(f"PRAGMA page_size = {store.db.execute('PRAGMA page_size').fetchone()[0]}")
        # The copy is thrown away after a crash, so it needs no journal on disk and no syncing.
        copy.execute("PRAGMA journal_mode = MEMORY")
        copy.execute("PRAGMA synchronous = OFF")
        migrate(copy, path)
        copy.execute("BEGIN")
        with store.reading():
            for table in PRIMARY_TABLES:
                rows = store.db.execute(f"SELECT * FROM {table} NOT INDEXED")
                copy.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows.description))})", rows)
        copy.execute("COMMIT")
        yield store.on(copy)
