"""An export's JSON members that hold no conversations: the catalogues of its files, and account data."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from moorage.archive import assets, conversation_rows, tombstones
from moorage.archive.deriving import deriving
from moorage.importer import providers
from moorage.importer.asset_ids import asset_id_of_member, conversation_of_member
from moorage.importer.member_roles import FILES_TRIED, LIBRARY, NAME_MAP
from moorage.importer.providers.fields import Record, first_string, obj, string
from moorage.importer.reading.containers import Member
from moorage.importer.reading.decoding import UnreadableError, decode
from moorage.importer.reading.json_stream import read_items
from moorage.importer.record_intake import RecordIntake
from moorage.importer.report import Tally


class SideFiles:
    def __init__(self, db: sqlite3.Connection, tally: Tally, intake: RecordIntake) -> None:
        self._db = db
        self._tally = tally
        self._intake = intake
        self._relinked: set[str] = set()

    def read(self, member: Member) -> None:
        """Keep a member row by row, so that `forget` can take out the rows about one conversation."""
        with self._transaction():
            for raw, row in self._rows(member):
                if member.name == NAME_MAP:
                    for path, name in row.items():
                        self._note(asset_id_of_member(path) or path, "name", string(name))
                elif member.name == FILES_TRIED:
                    self._read_files_tried(row)
                elif member.name == LIBRARY:
                    self._read_library_row(raw, row, member.label)
                else:
                    self._intake.keep(raw, "side", member.label, first_string(row, "conversation_id"))

    def link_by_folder(self, members: list[Member]) -> None:
        with self._transaction():
            for member in members:
                conversation_id, asset_id = conversation_of_member(member.path), asset_id_of_member(member.path)
                if conversation_id and asset_id:
                    self._link(conversation_id, "", asset_id)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._relinked.clear()
        with deriving(self._db, providers.parse) as deriver:
            yield
            for conversation_id in self._relinked:
                deriver.derive("chatgpt", conversation_id)
            self._tally.save(self._db)

    def _rows(self, member: Member) -> Iterator[tuple[bytes, Record]]:
        for item in read_items(member.blocks(), lambda _: True):
            try:
                yield item.raw, obj(decode(item.raw))
            except UnreadableError:
                self._intake.keep(item.raw, "unreadable", member.label)
                kept = " That part is kept raw." if item.raw else ""
                message = f"{member.label} is not valid JSON from byte {item.offset:,}.{kept} Download it again."
                self._tally.warn("side-file-unreadable", message, incomplete=True)

    def _read_library_row(self, raw: bytes, row: Record, source: str) -> None:
        conversation_id = first_string(row, "origination_thread_id")
        if asset_id := first_string(row, "file_id"):
            if conversation_id:
                self._link(conversation_id, string(row.get("origination_message_id")), asset_id)
            if assets.is_forgotten(self._db, asset_id):
                return
            self._note(asset_id, "name", string(row.get("file_name")))
            self._note(asset_id, "media_type", string(row.get("mime_type")))
        self._intake.keep(raw, "side", source, conversation_id)

    def _link(self, conversation_id: str, message_id: str, asset_id: str) -> None:
        if tombstones.holds(self._db, conversation_id):
            tombstones.add(self._db, conversation_id, assets.unattached(self._db, [asset_id]))
            return
        is_news = assets.link(self._db, "chatgpt", conversation_id, message_id, asset_id)
        if is_news and conversation_rows.find(self._db, "chatgpt", conversation_id):
            self._relinked.add(conversation_id)

    def _read_files_tried(self, row: Record) -> None:
        for asset_id, name in obj(row.get("names")).items():
            self._note(asset_id, "name", string(name))
        if row_id := conversation_rows.find(self._db, "chatgpt", string(row.get("conversation_id"))):
            assets.mark_tried(self._db, row_id)

    def _note(self, asset_id: str, fact: assets.Fact, value: str) -> None:
        if value and not assets.is_forgotten(self._db, asset_id):
            assets.note(self._db, asset_id, fact, value)
