"""Erases conversations from every place in which moorage keeps them: the archive, transfers and sessions."""

import json
from collections.abc import Iterator
from contextlib import suppress

from moorage.api.receiver_data import discard_stages
from moorage.api.session_archive import archive_id
from moorage.archive import records, summaries, tombstones
from moorage.archive.database import storage_errors
from moorage.archive.model import Key
from moorage.archive.store import Store
from moorage.archive.upkeep.forget import Forgotten, forget, rows_to_forget, stopping_half_way
from moorage.core.errors import StorageError
from moorage.core.progress import Progress
from moorage.core.sanitising import encodable
from moorage.importer.providers.session_turn import TURN
from moorage.sessions.store import erasing
from moorage.sessions.store.file import agent_home
from moorage.sessions.store.sessions import SessionStore


def forget_everywhere(store: Store, references: list[str], progress: Progress) -> Forgotten:
    def is_forgotten(provider: str, conversation_id: str) -> bool:
        return tombstones.is_forgotten(store.db, Key(encodable(provider), encodable(conversation_id)))

    sessions = SessionStore(agent_home())
    with storage_errors(store.home):
        with store.reading():
            named = [summaries.summary(store.db, row_id) for row_id in rows_to_forget(store.db, references)]
            keys = [Key(summary["provider"], summary["conversationId"]) for summary in named]
            session_ids = {session_id for key in keys for session_id in _archived_sessions(store, key)}
        # This comes first, because once a session is pruned, only its archived turn ties it to the conversation.
        erasing.erase_artifacts(sessions, session_ids)
        forgotten = forget(store, references, progress)
        with stopping_half_way(store):
            discard_stages(store.home)
            forgotten["sessions"] = erasing.erase_sessions(sessions, is_forgotten, archive_id)
        forgotten["mayRemain"] += erasing.what_may_remain(sessions, [key.conversation_id for key in keys])
    return forgotten


def _archived_sessions(store: Store, key: Key) -> Iterator[str]:
    # A damaged record must not prevent erasing its conversation.
    with suppress(StorageError):
        for version, raw in records.versions(store.db, key):
            if version.format == TURN.name:
                yield str(json.loads(raw).get("sessionId"))
