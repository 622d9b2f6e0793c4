"""Reads the members of an export that hold no conversations: attachments, side files and the manifest."""

import hashlib
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath

from moorage.archive import assets, conversation_rows, file_store, tombstones
from moorage.archive.database import transaction
from moorage.archive.deriving import Deriver, deriving
from moorage.archive.model import Key, UnreadableError
from moorage.archive.store import Store
from moorage.core.private_files import disk_full
from moorage.core.quantities import counted
from moorage.importer import members
from moorage.importer.providers.fields import JsonObject, obj
from moorage.importer.providers.provider import ExportedFile, Manifest, SideFile, SideRow
from moorage.importer.reading.containers import Member, printable
from moorage.importer.reading.decoding import decode
from moorage.importer.reading.json_stream import read_items
from moorage.importer.record_intake import RecordIntake
from moorage.importer.report import Tally

# Each commit syncs the database and the folders, so files are committed in batches.
_BATCH_FILES, _BATCH_BYTES = 2000, 256 * 1024**2
_GET_THE_REST = "If the export has more parts, import those. Otherwise download it again."


class SideFiles:
    def __init__(self, store: Store, tally: Tally, intake: RecordIntake) -> None:
        self.stored_assets: set[str] = set()
        self._store = store
        self._db = store.db
        self._tally = tally
        self._intake = intake
        self._unregistered: list[tuple[ExportedFile, file_store.StoredFile]] = []
        self._unregistered_bytes = 0

    def read(self, member: Member, provider: str, side_file: SideFile) -> None:
        """Each row is stored as a record of its own, so that `forget` can erase the rows about one conversation."""
        with self._transaction() as deriver:
            for raw, value in self._rows(member):
                row = side_file.read_row(value)
                self._note_files(deriver, provider, row)
                if row.keep_raw and not any(assets.is_forgotten(self._db, file.asset_id) for file in row.files):
                    self._intake.keep(raw, "side", member.label, row.conversation_id, provider)
                key = Key(provider, row.conversation_id or "")
                if side_file.marks_files_tried and (row_id := conversation_rows.find(self._db, *key)):
                    assets.mark_tried(self._db, row_id)

    def link_by_path(self, listed: list[Member]) -> None:
        """Attach the files whose path names a conversation."""
        with self._transaction() as deriver:
            for member in listed:
                for provider, file in members.possible_files(member.path):
                    if file.conversation_id:
                        self._link(deriver, Key(provider, file.conversation_id), "", file.asset_id)

    def as_attachment(self, member: Member) -> ExportedFile | None:
        possible = sorted((file for _, file in members.possible_files(member.path)), key=lambda file: not file.certain)
        return next((file for file in possible if file.certain or assets.is_attached(self._db, file.asset_id)), None)

    def store_attachment(self, file: ExportedFile, size: int, blocks: Callable[[], Iterator[bytes]]) -> None:
        if assets.is_forgotten(self._db, file.asset_id):
            return
        home, stored = self._store.home, None
        if assets.has_bytes(self._db, file.asset_id):
            # These are most likely the same bytes again, which need not be written.
            digest = hashlib.sha256()
            for block in blocks():
                digest.update(block)
            stored = file_store.find_intact(self._store, digest.hexdigest())
        if stored is None:
            if shutil.disk_usage(home.root).free < size:
                raise disk_full(home.root)
            stored = file_store.store(home, blocks())
        self._unregistered.append((file, stored))
        self._unregistered_bytes += stored.size
        if len(self._unregistered) >= _BATCH_FILES or self._unregistered_bytes >= _BATCH_BYTES:
            self.register_attachments()

    def register_attachments(self) -> None:
        """Commit the files that were written since the last call."""
        batch, self._unregistered, self._unregistered_bytes = self._unregistered, [], 0
        if not batch:
            return
        with transaction(self._db):
            file_store.register(self._store, [stored for _, stored in batch])
            for file, stored in batch:
                assets.note(self._db, file.asset_id, "sha256", stored.sha256)
                if file.name:
                    assets.note(self._db, file.asset_id, "member_name", file.name)
        self.stored_assets.update(file.asset_id for file, _ in batch)

    def check_manifest(self, member: Member, manifest: Manifest, given: list[Member]) -> None:
        """Look for the listed members in all of the input, because an export can come in several parts."""
        warn = self._tally.warn
        try:
            items = list(read_items(member.blocks(), lambda _: False))
            listed = manifest.listed(obj(decode(items[0].raw if items else b"")))
        except UnreadableError:
            warn("manifest-unreadable", f"{member.label} is not valid JSON, so completeness was not checked.")
            return
        sizes = defaultdict(set)
        for other in given:
            sizes[other.name].add(other.size)
        absent, resized = [], []
        for path, size in listed:
            name = PurePosixPath(printable(path)).name
            if name not in sizes and members.should_hold_conversations(name):
                warn("member-missing", f"{member.label} lists {name}, which is missing. {_GET_THE_REST}")
            elif name not in sizes:
                absent.append(name)
            elif size is not None and size not in sizes[name]:
                resized.append(name)
        for code, names, fault in (
            ("listed-files-missing", absent, "that the input lacks"),
            ("listed-size-differs", resized, "with a different size from the one in the input"),
        ):
            if names:
                message = f"{member.label} lists {counted(len(names), 'file')} {fault}, such as {', '.join(names[:3])}."
                warn(code, f"{message} {_GET_THE_REST}", incomplete=True)

    @contextmanager
    def _transaction(self) -> Iterator[Deriver]:
        with deriving(self._store) as deriver:
            yield deriver
            self._tally.save(self._db)

    def _rows(self, member: Member) -> Iterator[tuple[bytes, JsonObject]]:
        for item in read_items(member.blocks(), lambda _: True):
            try:
                yield item.raw, obj(decode(item.raw))
            except UnreadableError:
                self._intake.keep(item.raw, "unreadable", member.label)
                kept = " That part is kept raw." if item.raw else ""
                message = f"{member.label} is not valid JSON from byte {item.offset:,}.{kept} Download it again."
                self._tally.warn("side-file-unreadable", message, incomplete=True)

    def _note_files(self, deriver: Deriver, provider: str, row: SideRow) -> None:
        for file in row.files:
            if row.conversation_id and file.message_id is not None:
                self._link(deriver, Key(provider, row.conversation_id), file.message_id, file.asset_id)
            if not assets.is_forgotten(self._db, file.asset_id):
                if file.name:
                    assets.note(self._db, file.asset_id, "name", file.name)
                if file.media_type:
                    assets.note(self._db, file.asset_id, "media_type", file.media_type)

    def _link(self, deriver: Deriver, key: Key, message_id: str, asset_id: str) -> None:
        if tombstones.is_forgotten(self._db, key):
            tombstones.add(self._db, key, assets.unattached(self._db, [asset_id]))
        elif assets.link(self._db, key, message_id, asset_id) and conversation_rows.find(self._db, *key):
            deriver.schedule(key)
