"""Writes conversations as the provider's own JSON array, from each one's newest raw record."""

import sqlite3
from pathlib import Path
from typing import TypedDict

from moorage.archive import conversation_rows, records
from moorage.archive.model import Parser
from moorage.core.errors import InputError
from moorage.core.private_files import output_file
from moorage.core.progress import Progress


class Exported(TypedDict):
    ok: bool
    path: str
    conversations: int
    providers: list[str]
    # Conversations for which the archive has messages that their newest record lacks.
    fullerInArchive: int


def export_original(
    db: sqlite3.Connection, parse: Parser, row_ids: list[int], target: Path, progress: Progress
) -> Exported:
    if target.is_dir():
        target /= "conversations.json"
        # It may well be the provider's own export.
        if target.exists():
            raise InputError("export.bad-target", f"{target} exists. To replace it, give --out that very file.")
    if target.exists() and not target.is_file():
        raise InputError("export.bad-target", f"{target} is no regular file. Give --out the name of one.")
    providers = set()
    fuller = 0
    with output_file(target) as file:
        file.write(b"[")
        for done, row_id in enumerate(row_ids):
            progress(done, len(row_ids))
            raw = records.newest(db, row_id)
            file.write(b",\n" + raw if done else raw)
            stored = conversation_rows.load(db, row_id)
            providers.add(stored.provider)
            fuller += len(parse(raw).messages) < len(stored.messages)
        file.write(b"]\n")
    return {
        "ok": True,
        "path": str(target),
        "conversations": len(row_ids),
        "providers": sorted(providers),
        "fullerInArchive": fuller,
    }
