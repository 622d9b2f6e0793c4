"""An export's JSON members that hold no conversations: the catalogues of its files, and account data."""

import re
import sqlite3
from collections.abc import Iterator

from moorage.archive import assets, conversation_rows, tombstones
from moorage.archive.deriving import deriving
from moorage.importer import providers
from moorage.importer.asset_ids import asset_id_of_member
from moorage.importer.containers import Member
from moorage.importer.decoding import UnreadableError, decode
from moorage.importer.json_stream import read_items
from moorage.importer.providers.fields import Record, first_string, obj, string
from moorage.importer.record_intake import RecordIntake
from moorage.importer.report import Tally

_NAME_MAP = "conversation_asset_file_names.json"
_LIBRARY = "library_files.json"
# Written by our extension: one row for each conversation whose files it asked the site for.
FILES_TRIED = "files-tried-v1.json"
# Only known names are kept, since a folder may hold JSON that has nothing to do with the export.
_ACCOUNT_DATA = re.compile(
    r"(^|/)(users?|user_settings|message_feedback|(shared|sectioned)_conversations|group_chats|model_comparisons|sora"
    r"|shopping|ads|codex|conversation_summaries|login_history|textdocs/[^/]+)\.json$"
)
_CONVERSATION_FOLDER = re.compile(r"(?:^|/)([0-9a-f-]{36})/(?:audio|image)/")


def is_catalogue(member: Member) -> bool:
    return member.name in (_NAME_MAP, _LIBRARY)


def is_account_data(member: Member) -> bool:
    return not member.named and _ACCOUNT_DATA.search(member.path) is not None


class SideFiles:
    def __init__(self, db: sqlite3.Connection, tally: Tally, intake: RecordIntake) -> None:
        self._db = db
        self._tally = tally
        self._intake = intake

    def read(self, member: Member) -> None:
        """Keep a member row by row, so that `forget` can take out the rows about one conversation."""
        with deriving(self._db, providers.parse) as deriver:
            relinked = set()
            for raw, row in self._rows(member):
                conversation_id = first_string(row, "conversation_id", "origination_thread_id")
                if member.name == _NAME_MAP:
                    for path, name in row.items():
                        self._note(asset_id_of_member(path) or path, "name", string(name))
                elif member.name == FILES_TRIED:
                    self._read_files_tried(row)
                elif member.name != _LIBRARY:
                    self._intake.keep(raw, "side", member.label, conversation_id)
                elif asset_id := first_string(row, "file_id"):
                    if conversation_id and self._link(
                        conversation_id, string(row.get("origination_message_id")), asset_id
                    ):
                        relinked.add(conversation_id)
                    if not assets.is_forgotten(self._db, asset_id):
                        self._intake.keep(raw, "side", member.label, conversation_id)
                    self._note(asset_id, "name", string(row.get("file_name")))
                    self._note(asset_id, "media_type", string(row.get("mime_type")))
            for conversation_id in relinked:
                deriver.derive("chatgpt", conversation_id)
            self._tally.save(self._db)

    def link_by_folder(self, members: list[Member]) -> None:
        """Voice clips and images can lie in a folder named after their conversation."""
        with deriving(self._db, providers.parse) as deriver:
            relinked = {
                folder[1]
                for member in members
                if (folder := _CONVERSATION_FOLDER.search(member.path))
                and (asset_id := asset_id_of_member(member.path))
                and self._link(folder[1], "", asset_id)
            }
            for conversation_id in relinked:
                deriver.derive("chatgpt", conversation_id)

    def _rows(self, member: Member) -> Iterator[tuple[bytes, Record]]:
        for item in read_items(member.blocks(), lambda _: True):
            try:
                yield item.raw, obj(decode(item.raw))
            except UnreadableError:
                self._intake.keep(item.raw, "unreadable", member.label)
                message = f"{member.label} is not valid JSON at byte {item.offset:,}. That part is kept raw."
                self._tally.warn("side-file-unreadable", message, incomplete=True)

    def _link(self, conversation_id: str, message_id: str, asset_id: str) -> bool:
        """True if a stored conversation has gained a file by this."""
        if tombstones.holds(self._db, conversation_id):
            if not assets.is_attached(self._db, asset_id):
                tombstones.add(self._db, conversation_id, [asset_id])
            return False
        is_news = assets.link(self._db, "chatgpt", conversation_id, message_id, asset_id)
        return is_news and conversation_rows.find(self._db, "chatgpt", conversation_id) is not None

    def _read_files_tried(self, row: Record) -> None:
        for asset_id, name in obj(row.get("names")).items():
            self._note(asset_id, "name", string(name))
        if row_id := conversation_rows.find(self._db, "chatgpt", string(row.get("conversation_id"))):
            assets.mark_tried(self._db, row_id)

    def _note(self, asset_id: str, fact: assets.Fact, value: str) -> None:
        if value and not assets.is_forgotten(self._db, asset_id):
            assets.note(self._db, asset_id, fact, value)
