"""One import, from paths to a report."""

import hashlib
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from moorage.archive import assets, file_store
from moorage.archive.database import archive_lock, transaction
from moorage.archive.views import Method, RunReport, Source
from moorage.core.errors import InputError
from moorage.core.home import Home
from moorage.core.private_files import disk_full
from moorage.core.progress import Progress, no_progress
from moorage.core.wording import counted
from moorage.importer import asset_ids, diagnosis, side_files
from moorage.importer.containers import Contents, Member, MemberError, open_paths, printable
from moorage.importer.entries import NoExportError, read_entries
from moorage.importer.json_stream import as_utf8
from moorage.importer.manifest import CONVERSATION_FILE, check_manifest, is_manifest
from moorage.importer.record_intake import RecordIntake
from moorage.importer.report import Tally

# They repeat what the JSON holds.
_VIEWER_PAGES = ("chat.html", "index.html", "report.html", "archive_browser.html")


class NothingFoundError(InputError):
    """The input holds no conversation. The failed run is on record, and `report` is its report."""

    def __init__(self, message: str, report: RunReport) -> None:
        super().__init__("import.no-conversations", message)
        self.report = report


def import_paths(
    db: sqlite3.Connection,
    home: Home,
    paths: list[Path],
    *,
    account: str | None = None,
    bundle: dict[str, Any] | None = None,
    progress: Progress = no_progress,
) -> RunReport:
    """Import files, folders and ZIPs. `bundle` describes the transfer that brought the one path, if one did."""
    labels = {path: printable(bundle["file"]["name"] if bundle else path.absolute().name) for path in paths}
    method: Method = "extension" if bundle else "file"
    with archive_lock(home, exclusive=False), ExitStack() as stack:
        contents = open_paths(labels, home, stack)
        sources = [
            Source(
                path=label if bundle else printable(str(path.absolute())), bytes=path.stat().st_size * path.is_file()
            )
            for path, label in labels.items()
        ]
        tally = Tally(method, account, sources, bundle)
        return _Run(db, home, contents, tally, progress).carry_out(", ".join(labels.values()))


class _Run:
    def __init__(
        self, db: sqlite3.Connection, home: Home, contents: Contents, tally: Tally, progress: Progress
    ) -> None:
        self._db = db
        self._home = home
        self._contents = contents
        self._tally = tally
        self._progress = progress
        self._intake = RecordIntake(db, tally)
        self._unread = dict.fromkeys(contents.members)
        self._stored_assets: set[str] = set()
        self._problems = list(contents.damage)
        self._total = sum(member.size for member in contents.members)
        self._done = 0

    def carry_out(self, label: str) -> RunReport:
        members = self._contents.members
        for damage in self._contents.damage:
            self._tally.warn("container-damaged", damage)
        # Conversations come first: they decide which files are wanted, and which were forgotten.
        self._each(_may_hold_conversations, self._read_conversations)
        self._intake.commit()
        recognised = self._intake.row_ids or self._tally.report["conversations"]["found"]
        if not recognised and not any(self._asset_id(member) for member in self._unread):
            raise self._nothing_found(label)

        side = side_files.SideFiles(self._db, self._tally, self._intake)
        side.link_by_folder(members)
        self._each(side_files.is_catalogue, side.read)
        self._each(side_files.is_account_data, side.read)
        self._each(self._asset_id, self._store_asset)
        self._each(lambda member: member.name == side_files.FILES_TRIED, side.read)
        self._each(is_manifest, lambda manifest: check_manifest(manifest, members, self._tally))
        self._account_for_the_rest()

        held, missing = assets.split_by_availability(self._db, self._intake.row_ids)
        self._tally.report["attachments"] = {"stored": len(held | self._stored_assets), "unavailable": len(missing)}
        self._tally.finish()
        with transaction(self._db):
            self._tally.save(self._db)
        self._progress(self._total, self._total)
        return self._tally.report

    def _each(self, fits: Callable[[Member], object], read: Callable[[Member], None]) -> None:
        for member in [member for member in self._unread if fits(member)]:
            before = self._done
            try:
                read(member)
            except NoExportError as error:
                if error.damage is None or not _should_hold_conversations(member):
                    self._done = before
                    continue
                self._lose(f"{member.label} could not be imported: {error.damage}. Download it again.")
            except MemberError as error:
                self._lose(f"{member.label} could not be read: {error}.")
            del self._unread[member]
            self._done = before + member.size

    def _read_conversations(self, member: Member) -> None:
        failure: MemberError | None = None

        def readable_part() -> Iterator[bytes]:
            nonlocal failure
            try:
                yield from self._metered(member)
            except MemberError as error:
                failure = error

        start = next(as_utf8([member.head()]), b"").lstrip(b"\xef\xbb\xbf \t\r\n\x1e")
        if start[:1] not in b"[{" and not CONVERSATION_FILE.fullmatch(member.name):
            raise NoExportError
        try:
            self._intake.add(member.label, read_entries(self._db, readable_part()))
        except NoExportError as error:
            if failure is None or error.damage:
                raise
        if failure:
            raise failure

    def _asset_id(self, member: Member) -> str | None:
        asset_id = asset_ids.asset_id_of_member(member.path)
        if asset_ids.is_surely_an_asset(member.path):
            return asset_id
        candidates = (asset_id, asset_ids.takeout_asset_id(member.name))
        return next((one for one in candidates if one and assets.is_attached(self._db, one)), None)

    def _store_asset(self, member: Member) -> None:
        asset_id = self._asset_id(member) or ""
        if assets.is_forgotten(self._db, asset_id):
            return
        file = None
        if assets.has_bytes(self._db, asset_id):
            # Most likely the same bytes again, which need not be written.
            digest = hashlib.sha256()
            for block in self._metered(member):
                digest.update(block)
            file = file_store.find_intact(self._db, self._home, digest.hexdigest())
        if file is None:
            if shutil.disk_usage(self._home.root).free < member.size:
                raise disk_full(self._home.root)
            file = file_store.store(self._home, self._metered(member))
        with transaction(self._db):
            file_store.register(self._db, file)
            assets.note(self._db, asset_id, "sha256", file.sha256)
            if name := asset_ids.name_in_member(member.path, asset_id):
                assets.note(self._db, asset_id, "member_name", name)
        self._stored_assets.add(asset_id)

    def _metered(self, member: Member) -> Iterator[bytes]:
        done = self._done
        for block in member.blocks():
            yield block
            done += len(block)
            self._progress(min(done, self._total), self._total)

    def _account_for_the_rest(self) -> None:
        left_out = []
        for member in self._unread:
            if _should_hold_conversations(member) and (member.named or member.head().strip(b"[] \t\r\n")):
                code = "no-conversations" if member.named else "member-unreadable"
                self._tally.warn(code, diagnosis.what_it_is(member), incomplete=True)
            elif member.name not in _VIEWER_PAGES and member.size > len("[]\r\n"):
                left_out.append(member)
        if left_out:
            message = f"Left out {counted(len(left_out), 'file')} that no conversation uses: {diagnosis.some_names(left_out)}."
            self._tally.warn("files-left-out", message)

    def _lose(self, message: str) -> None:
        self._problems.append(message)
        self._tally.warn("member-unreadable", message)

    def _nothing_found(self, label: str) -> NothingFoundError:
        message = " ".join(self._problems) or diagnosis.what_they_are(self._contents.members, label)
        self._tally.fail("import.no-conversations", message)
        with transaction(self._db):
            self._tally.save(self._db)
        return NothingFoundError(message, self._tally.report)


def _may_hold_conversations(member: Member) -> bool:
    if member.named:
        return not side_files.is_catalogue(member)
    is_other = side_files.is_catalogue(member) or side_files.is_account_data(member) or is_manifest(member)
    is_upload = asset_ids.is_surely_an_asset(member.path) or "/mnt/data/" in member.path
    return member.name.lower().endswith((".json", ".jsonl", ".ndjson")) and not is_other and not is_upload


def _should_hold_conversations(member: Member) -> bool:
    return member.named or bool(CONVERSATION_FILE.fullmatch(member.name)) or member.name == "prod-grok-backend.json"
