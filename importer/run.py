"""One import, from paths to a report."""

import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from moorage.archive import assets, file_store
from moorage.archive.database import open_database, storage_errors, transaction
from moorage.archive.store import Store
from moorage.archive.views import Method, RunReport, Source
from moorage.core.errors import InputError
from moorage.core.private_files import disk_full
from moorage.core.progress import Progress, no_progress
from moorage.core.quantities import counted
from moorage.importer import asset_ids, diagnosis, member_roles
from moorage.importer.entries import Holdings, NoExportError, read_entries
from moorage.importer.manifest import check_manifest
from moorage.importer.reading.containers import Contents, Member, MemberError, open_paths, printable
from moorage.importer.reading.json_stream import as_utf8
from moorage.importer.record_intake import RecordIntake
from moorage.importer.report import Tally
from moorage.importer.side_files import SideFiles


class NothingFoundError(InputError):
    """The input holds no conversation. The failed run is on record, and `report` is its report."""

    def __init__(self, message: str, report: RunReport) -> None:
        super().__init__("import.no-conversations", message)
        self.report = report


def import_paths(
    store: Store,
    paths: list[Path],
    *,
    account: str | None = None,
    bundle: dict[str, Any] | None = None,
    sent_as: str | None = None,
    progress: Progress = no_progress,
) -> RunReport:
    """Import files, folders and ZIPs.

    If the one path is our copy of a file that was sent, `sent_as` is that file's name, and `bundle` its transfer.
    """
    labels = {path: printable(sent_as or path.absolute().name) for path in paths}
    method: Method = "extension" if bundle else "file"
    with storage_errors(store.home):
        file_store.sweep_scratch(store.home)
    with store.writing(), ExitStack() as stack:
        contents = open_paths(labels, store.home, stack, progress)
        sources = [
            Source(
                path=label if sent_as else printable(str(path.absolute())),
                bytes=path.stat().st_size if path.is_file() else 0,
            )
            for path, label in labels.items()
        ]
        tally = Tally(method, account, sources, bundle)
        return _Run(store, contents, tally, progress).carry_out(", ".join(labels.values()))


def import_session_turn(store: Store, raw: bytes, label: str) -> RunReport:
    contents = Contents([Member(label, "turn.json", len(raw), lambda: iter([raw]), named=True)])
    tally = Tally("session", None, [Source(path=label, bytes=len(raw))], None)
    with store.writing():
        return _Run(store, contents, tally, no_progress).carry_out(label)


class _Run:
    def __init__(self, store: Store, contents: Contents, tally: Tally, progress: Progress) -> None:
        self._db = store.db
        self._home = store.home
        self._contents = contents
        self._tally = tally
        self._progress = progress
        self._intake = RecordIntake(store.db, tally)
        self._unread = dict.fromkeys(contents.members)
        self._stored_assets: set[str] = set()
        self._problems = list(contents.damage)
        self._total = sum(member.size for member in contents.members if not member.opened)
        self._done = 0

    def carry_out(self, label: str) -> RunReport:
        members = self._contents.members
        for damage in self._contents.damage:
            self._tally.warn("container-damaged", damage)
        for recovery in self._contents.recovered:
            self._tally.warn("container-recovered", recovery)
        # Conversations come first: they decide which files are wanted, and which were forgotten.
        with closing(open_database(self._home)) as reader, self._intake.adding():
            self._each(member_roles.may_hold_conversations, partial(self._read_conversations, Holdings(reader)))
        if not self._intake.saw_conversations and not any(self._asset_id(member) for member in self._unread):
            raise self._nothing_found(" ".join(self._problems) or diagnosis.what_they_are(members, label))

        side = SideFiles(self._db, self._tally, self._intake)
        side.link_by_folder(members)
        self._each(member_roles.is_catalogue, side.read)
        self._each(member_roles.is_account_data, side.read)
        self._each(self._asset_id, self._store_asset)
        self._each(member_roles.is_files_tried, side.read)
        self._each(member_roles.is_manifest, lambda manifest: check_manifest(manifest, members, self._tally))
        self._account_for_the_rest()
        if not self._intake.saw_conversations:
            self._account_for_files_alone(label)

        self._tally.finish()
        self._save_report()
        self._progress(self._total, self._total)
        return self._tally.report

    def _each(self, fits: Callable[[Member], object], read: Callable[[Member], None]) -> None:
        for member in [member for member in self._unread if fits(member)]:
            try:
                read(member)
            except NoExportError as error:
                if error.damage is None or not (member.named or member_roles.is_named_for_conversations(member)):
                    continue
                self._lose(f"{member.label} could not be imported: {error.damage}. Download it again.")
            except MemberError as error:
                self._lose(f"{member.label} could not be read: {error}")
            del self._unread[member]
            self._done += member.size

    def _read_conversations(self, holdings: Holdings, member: Member) -> None:
        failure: MemberError | None = None

        def readable_part() -> Iterator[bytes]:
            nonlocal failure
            try:
                yield from self._metered(member)
            except MemberError as error:
                failure = error

        is_shard = member_roles.is_named_for_conversations(member)
        start = next(as_utf8([member.head()]), b"").lstrip(b"\xef\xbb\xbf \t\r\n\x1e")
        if start[:1] not in b"[{" and not is_shard:
            raise NoExportError
        try:
            self._intake.add(member.label, read_entries(holdings, readable_part(), is_shard=is_shard))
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
        return member.metered(lambda done, _: self._progress(min(self._done + done, self._total), self._total))

    def _account_for_the_rest(self) -> None:
        left_out = []
        for member in self._unread:
            is_viewer = member_roles.is_viewer_page(member)
            is_empty_list = member.size < 16 and b"".join(member.head().split()) == b"[]"
            if member.named:
                self._tally.warn("no-conversations", diagnosis.what_it_is(member), incomplete=not is_viewer)
            elif is_empty_list or is_viewer or member.opened:
                continue
            elif member_roles.is_named_for_conversations(member):
                self._lose(diagnosis.what_it_is(member))
            else:
                left_out.append(member)
        if left_out:
            files = f"{counted(len(left_out), 'file')} that no conversation uses"
            self._tally.warn("files-left-out", f"Left out {files}: {diagnosis.some_names(left_out)}.")

    def _account_for_files_alone(self, label: str) -> None:
        """One part of an export can hold only files. That is a success if they fill in what the archive lacked."""
        message = f"{label} has no conversations in it, only {counted(len(self._stored_assets), 'attached file')}."
        if not any(assets.is_attached(self._db, asset_id) for asset_id in self._stored_assets):
            advice = "The files are kept. Import the part of the export that holds conversations.json, or its shards."
            raise self._nothing_found(" ".join([*self._problems, message, advice]))
        self._tally.warn("only-files", message)

    def _lose(self, message: str) -> None:
        self._problems.append(message)
        self._tally.warn("member-unreadable", message)

    def _nothing_found(self, message: str) -> NothingFoundError:
        self._tally.fail("import.no-conversations", message)
        self._save_report()
        return NothingFoundError(message, self._tally.report)

    def _save_report(self) -> None:
        held, missing = assets.split_by_availability(self._db, self._intake.row_ids)
        self._tally.report["attachments"] = {"stored": len(held | self._stored_assets), "unavailable": len(missing)}
        with transaction(self._db):
            self._tally.save(self._db)
