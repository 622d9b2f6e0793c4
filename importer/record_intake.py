"""Stores a run's records, a batch to a transaction.

Indexing and syncing a batch take as long as reading one, and SQLite does both without Python's lock. So a second
thread ends each transaction while the next batch is read.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from moorage.archive import assets, records, runs, tombstones
from moorage.archive.deriving import Change, Deriver, deriving
from moorage.archive.model import Notice
from moorage.core.errors import StorageError
from moorage.importer import providers
from moorage.importer.entries import Aside, Entry, Held, Unreadable, Version
from moorage.importer.report import Tally

# Large enough to make commits cheap; small enough to bound memory and to let another import take its turn.
# The first batch is small, so that the second thread starts soon, and each is twice the one before.
_FIRST_BATCH_BYTES = 1024 * 1024
_BATCH_BYTES = 8 * 1024 * 1024
_BATCH_ENTRIES = 2000
_FORGOTTEN = Notice(
    "forgotten", "conversations that you had moorage forget. `moorage forget --undo ID` lets one back in."
)


class RecordIntake:
    def __init__(self, db: sqlite3.Connection, tally: Tally) -> None:
        self.row_ids: set[int] = set()
        # Whether anything was a conversation, if only a forgotten or a broken one.
        self.saw_conversations = False
        self._db = db
        self._tally = tally
        self._batch: list[tuple[str, Entry]] = []
        self._batch_bytes = 0
        self._most_bytes = _FIRST_BATCH_BYTES
        self._committer = ThreadPoolExecutor(1, "commit")
        self._commit: Future[None] | None = None

    @contextmanager
    def adding(self) -> Iterator[None]:
        """Call `add` in this block, and leave the connection alone. When it ends, all that was added is on disk."""
        with self._committer:
            yield
            self._store_batch()
            self._await_commit()

    def add(self, source: str, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._batch.append((source, entry))
            self.saw_conversations |= not isinstance(entry, Aside)
            self._batch_bytes += _size(entry)
            if self._batch_bytes > self._most_bytes or len(self._batch) >= _BATCH_ENTRIES:
                self._store_batch()

    def _await_commit(self) -> None:
        if self._commit:
            self._commit.result()

    def _store_batch(self) -> None:
        batch, self._batch, self._batch_bytes = self._batch, [], 0
        self._most_bytes = min(2 * self._most_bytes, _BATCH_BYTES)
        self._await_commit()
        with ExitStack() as transaction:
            deriver = transaction.enter_context(deriving(self._db, providers.parse))
            for source, entry in batch:
                match entry:
                    case Held():
                        self._count(*entry, "unchanged")
                    case Version():
                        self._store_version(deriver, source, entry)
                    case Aside(raw, reason):
                        self.keep(raw, "side", source)
                        if reason:
                            self._tally.skip(reason)
                    case Unreadable():
                        self._store_unreadable(source, entry)
            self._tally.save(self._db)
            self._commit = self._committer.submit(transaction.pop_all().close)

    def keep(
        self,
        raw: bytes,
        status: records.Status,
        source: str,
        conversation_id: str | None = None,
        provider: str | None = None,
    ) -> bool:
        """Store bytes that make no conversation. False if they belong to a forgotten one. Call inside a transaction."""
        if tombstones.cover(self._db, raw, conversation_id):
            return False
        digest = records.digest_of(raw)
        if raw and not records.is_version(self._db, digest):
            origin = (provider, conversation_id, source, self._tally.report["runId"])
            records.insert(self._db, records.RawRecord(digest, status, *origin, len(raw), records.compress(raw)))
            self._tally.report["otherRecords"] += status == "side"
        return True

    def _store_version(self, deriver: Deriver, source: str, entry: Version) -> None:
        version = entry.conversation
        if tombstones.holds(self._db, version.id):
            # A later version can have files that the forgotten one lacked.
            tombstones.add(self._db, version.id, assets.unattached(self._db, version.asset_ids()))
            self._tally.skip(_FORGOTTEN)
            return
        origin = (version.provider, version.id, source, self._tally.report["runId"])
        record = records.RawRecord(entry.digest, "version", *origin, entry.size, entry.compressed)
        try:
            derived = deriver.add_version(record, version, entry.alone)
        except StorageError as error:
            # Another version is damaged. This one is stored, and is merged in once that is repaired.
            self._tally.count("failed")
            self._tally.warn("stored-record-damaged", error.message, version.id)
            return
        self._tally.notice(entry.notices + derived.notices, version.id)
        self._count(derived.row_id, version.provider, version.id, version.kind, derived.change)

    def _store_unreadable(self, source: str, entry: Unreadable) -> None:
        raw, offset, fault, key = entry.item
        kept = self.keep(raw, "unreadable", source, entry.conversation_id, entry.provider)
        if not kept:
            self._tally.skip(_FORGOTTEN)
        elif key is None and (raw or fault == "too-large"):
            self._tally.count("failed")
        what = f"{source}: entry {entry.number:,}, at byte {offset:,}, was not read, because {entry.reason}."
        if fault == "cut-off":
            message = (
                f"{source} is cut off at byte {offset + len(raw):,}. Every whole record before that was read. "
                "Download it again and import it to get the rest."
            )
            self._tally.warn("cut-off", message, entry.conversation_id if kept else None)
        elif fault == "too-large":
            self._tally.warn("record-too-large", f"{what} It is not kept, so keep the export.")
        elif kept:
            self._tally.warn("record-unreadable", f"{what} It is kept raw.", entry.conversation_id, incomplete=True)

    def _count(self, row_id: int, provider: str, conversation_id: str, kind: str, change: Change) -> None:
        report = self._tally.report
        self.row_ids.add(row_id)
        if report["account"]:
            runs.label(self._db, provider, conversation_id, report["account"])
        if kind == "chat":
            self._tally.count(change)
        else:
            report["projects" if kind == "project" else "memories"] += 1


def _size(entry: Entry) -> int:
    match entry:
        case Held():
            return 0
        case Version():
            return entry.size
        case Aside(raw):
            return len(raw)
        case Unreadable(item):
            return len(item.raw)
