"""Erases conversations from every place in which moorage keeps them: the archive, transfers and sessions."""

from moorage.api.receiver_data import discard_stages
from moorage.api.session_archive import erase_sessions
from moorage.archive import tombstones
from moorage.archive.database import storage_errors
from moorage.archive.model import Key
from moorage.archive.store import Store
from moorage.archive.upkeep.forget import Forgotten, forget
from moorage.core.progress import Progress


def forget_everywhere(store: Store, references: list[str], progress: Progress) -> Forgotten:
    with storage_errors(store.home):
        forgotten = forget(store, references, progress)
        discard_stages(store.home)
        forgotten["sessions"], unsearched = erase_sessions(lambda *key: tombstones.is_forgotten(store.db, Key(*key)))
    forgotten["mayRemain"] += [f"The damaged session store {path}." for path in unsearched]
    return forgotten
