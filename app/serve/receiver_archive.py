"""Connects the receiver to the importer and the archive."""

import time
from collections.abc import Callable
from pathlib import Path

from moorage.api.opening import open_store
from moorage.archive import inventory, listings
from moorage.archive.database import transaction
from moorage.archive.listings import SiteListing, Workspace
from moorage.bridge.events import Event
from moorage.bridge.protocol import Inventory, Listing
from moorage.bridge.settings import ReceiverSettings, save_settings
from moorage.bridge.transfer import ImportResult, TransferRecord
from moorage.core.errors import MoorageError, StorageError
from moorage.core.home import Home
from moorage.core.progress import Progress
from moorage.core.quantities import counted
from moorage.importer.report import losses
from moorage.importer.run import NothingFoundError, import_paths


class ArchiveHost:
    """Each call opens its own database connection, because it runs in its own thread."""

    def __init__(self, home: Home, on_event: Callable[[Event], None]) -> None:
        self._home = home
        self._on_event = on_event

    def import_stage(self, path: Path, record: TransferRecord, progress: Progress) -> ImportResult:
        """A complete result lets the sender delete its copy, so every record must be stored, at least raw."""
        try:
            with open_store(self._home) as store:
                report = import_paths(
                    store,
                    [path],
                    account=record.account,
                    bundle=record.bundle,
                    sent_as=record.bundle["file"]["name"],
                    progress=progress,
                )
        except NothingFoundError as error:
            return ImportResult(error.report, False, error.message)
        except MoorageError as error:
            return ImportResult(None, False, error.message, retryable=isinstance(error, StorageError))
        counts, announced = report["conversations"], record.bundle["discovered"]["conversations"]
        if lost := losses(report):
            return ImportResult(report, False, lost[0])
        if counts["found"] < announced:
            reason = (
                f"The sender announced {counted(announced, 'conversation')}, but its file holds {counts['found']:,}."
            )
            return ImportResult(report, False, reason)
        unread = f"Stored raw, but not read: {counted(counts['failed'], 'record')}." if counts["failed"] else None
        return ImportResult(report, True, unread)

    def wanted(self, request: Inventory | Listing) -> list[str]:
        items = request.items + request.projects if isinstance(request, Listing) else request.items
        listed = {item.id: item.updated_at for item in items}
        with open_store(self._home) as store, store.reading():
            return inventory.wanted(store.db, "chatgpt", listed, files=request.files)

    def save_listing(self, last_page: Listing, chats: dict[str, float | None]) -> str | None:
        source, named = last_page.extraction, last_page.other_workspaces
        workspace = Workspace("chatgpt", source.user_id, source.workspace_id, source.email, source.workspace_name)
        others = None if named is None else [workspace._replace(workspace_id=one.id, name=one.name) for one in named]
        # A listing that is dated in the future would block all later ones.
        listing = SiteListing(workspace, min(last_page.listed_at / 1000, time.time()), last_page.complete, chats)
        with open_store(self._home) as store, store.writing(), transaction(store.db):
            listings.save(store.db, listing, others)
            return listings.usual_label(store.db, workspace)

    def save_settings(self, settings: ReceiverSettings) -> None:
        save_settings(self._home, settings)

    def announce(self, event: Event) -> None:
        self._on_event(event)
