"""An open archive."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from moorage.archive.database import archive_lock, open_database, snapshot, storage_errors
from moorage.archive.model import Parser
from moorage.core.home import Home


class Store:
    """A home, a connection to its database, and the readers that turn its raw records into conversations."""

    def __init__(self, home: Home, parse: Parser) -> None:
        self.home = home
        self.db = open_database(home)
        self.parse = parse

    def close(self) -> None:
        self.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """All reads in the block see one state of the archive, and failures become `StorageError`."""
        with storage_errors(self.home), snapshot(self.db):
            yield

    @contextmanager
    def writing(self, *, exclusive: bool = False) -> Iterator[None]:
        """Hold the archive's lock, which is exclusive for whatever deletes. Failures become `StorageError`."""
        with storage_errors(self.home), archive_lock(self.home, exclusive=exclusive):
            yield
