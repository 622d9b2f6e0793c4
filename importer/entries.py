"""Decides what each record of a member is. This is the slow part of an import, so it runs outside any transaction."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from moorage.archive import records
from moorage.archive.conversation_rows import Prepared
from moorage.archive.deriving import prepare_alone
from moorage.archive.model import Conversation, Notice
from moorage.importer import providers
from moorage.importer.providers import gemini
from moorage.importer.providers.fields import first_string, obj
from moorage.importer.reading import limits
from moorage.importer.reading.decoding import TOO_DEEP, UnreadableError, decode, why_invalid
from moorage.importer.reading.json_stream import Item, read_items

_OTHER_ACTIVITY = Notice("not-a-prompt", "Gemini activity that is no prompt, such as feedback. It is kept raw.")
_ID_IN_BROKEN_JSON = re.compile(rb'"conversation_id"\s*:\s*"([\w-]{1,128})"')
LOOKS_LIKE_A_RECORD = re.compile(rb'"(?:mapping|chat_messages|responses|safeHtmlItem)"\s*:')
_REASONS = {
    "cut-off": "the file ends inside it",
    "too-deep": TOO_DEEP,
    "too-large": f"it is larger than the limit of {limits.RECORD_BYTES // 1024**2} MiB",
}


class Held(NamedTuple):
    """These very bytes are in the archive already."""

    row_id: int
    provider: str
    conversation_id: str
    kind: str


class Version(NamedTuple):
    digest: bytes
    size: int
    compressed: bytes
    conversation: Conversation
    notices: list[Notice]
    alone: Prepared | None


class Aside(NamedTuple):
    """No conversation, and no fault. It counts as skipped if it has a reason, and is kept raw if it has bytes."""

    raw: bytes
    reason: Notice | None


class Unreadable(NamedTuple):
    item: Item
    number: int
    reason: str
    # It has the keys of a known format, so its file is an export.
    familiar: bool
    provider: str | None = None
    conversation_id: str | None = None


Entry = Held | Version | Aside | Unreadable
_EMPTY_ENTRY = Aside(b"", Notice("empty-entries", "entries that hold nothing."))


class NoExportError(Exception):
    """A member holds no record of any known format. `damage` is set if it looks like a broken export."""

    def __init__(self, damage: str | None = None) -> None:
        self.damage = damage


class Holdings:
    """Tells which records the archive has. Asking it about each would cost a first import a twentieth of its time."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._digests = records.all_digests(db)
        self.conversation_ids = records.all_conversation_ids(db)

    def find(self, digest: bytes) -> Held | None:
        held = digest in self._digests and records.held_version(self._db, digest)
        return Held(*held) if held else None


def read_entries(holdings: Holdings, blocks: Iterable[bytes], *, is_shard: bool) -> Iterator[Entry]:
    """Nothing is given until one record shows that this is an export, so other JSON never reaches the archive.

    A shard may consist of empty entries alone.
    """
    entries = (
        _classify(holdings, item, number) for number, item in enumerate(read_items(blocks, providers.is_record), 1)
    )
    leading: list[Entry] = []
    strangers = stranger_bytes = 0
    for entry in entries:
        leading.append(entry)
        if _shows_an_export(entry):
            yield from leading
            yield from entries
            return
        if isinstance(entry, Unreadable):
            strangers += 1
            stranger_bytes += len(entry.item.raw)
        too_many = strangers > limits.LEADING_STRANGERS or len(leading) > 100 * limits.LEADING_STRANGERS
        if too_many or stranger_bytes > limits.LEADING_STRANGER_BYTES:
            break
    else:
        if is_shard and leading and all(entry == _EMPTY_ENTRY for entry in leading):
            yield from leading
            return
    raise NoExportError(next(filter(None, map(_damage, leading)), None))


def _shows_an_export(entry: Entry) -> bool:
    if isinstance(entry, Unreadable):
        return entry.familiar
    return not isinstance(entry, Aside) or entry.reason == _OTHER_ACTIVITY


def _damage(entry: Entry) -> str | None:
    if not isinstance(entry, Unreadable) or entry.item.fault is None:
        return None
    raw, offset, fault, _ = entry.item
    if fault == "cut-off":
        return f"it is cut off at byte {offset + len(raw):,}, before one whole conversation"
    if fault == "malformed" and not LOOKS_LIKE_A_RECORD.search(raw):
        return None
    return f"the record at byte {offset:,} was not read, because {entry.reason}"


def _classify(holdings: Holdings, item: Item, number: int) -> Entry:
    if item.fault:
        found = _ID_IN_BROKEN_JSON.search(item.raw)
        reason = why_invalid(item.raw, item.offset) if item.fault == "malformed" else _REASONS[item.fault]
        return Unreadable(item, number, reason, False, None, found[1].decode() if found else None)
    if item.key is not None:
        return Aside(item.raw if item.raw.strip(b"[]{} \t\r\n") else b"", None)
    digest = records.digest_of(item.raw)
    if held := holdings.find(digest):
        return held
    value = None
    try:
        value = decode(item.raw)
        if value is None or value == {}:
            return _EMPTY_ENTRY
        if gemini.is_activity(obj(value)) and gemini.is_other_activity(obj(value)):
            return Aside(item.raw, _OTHER_ACTIVITY)
        conversation = providers.read(value, item.raw)
    except UnreadableError as error:
        known = providers.format_of(value)
        header = obj(obj(value).get("conversation") or obj(value).get("listed") or value)
        conversation_id = first_string(header, "conversation_id", "id", "uuid")
        if value is None:
            item = item._replace(fault="too-deep" if str(error) == TOO_DEEP else "malformed")
        return Unreadable(item, number, str(error), known is not None, known and known.provider, conversation_id)
    # What arranging notices holds for this version alone, and a merge may not find it again.
    notices, conversation.notices = conversation.notices, []
    alone = None if conversation.id in holdings.conversation_ids else prepare_alone(conversation)
    return Version(digest, len(item.raw), records.compress(item.raw), conversation, notices, alone)
