"""Copies attachments into the folder beside the Markdown notes."""

import os
import shutil
from pathlib import Path
from typing import Literal, NamedTuple

from moorage.archive import file_store
from moorage.core.private_files import output_file
from moorage.exports.lost_files import digest_of


class Copy(NamedTuple):
    stored: Path
    path: Path
    status: Literal["written", "unchanged", "differs"]


def copy_attachment(stored: Path, path: Path) -> Copy:
    """`stored` must be intact. A truncated copy is replaced, but any other difference may be the user's edit."""
    if os.path.lexists(path):
        if path.is_file() and file_store.is_intact(path, digest_of(stored)):
            return Copy(stored, path, "unchanged")
        if not _is_truncated_copy(path, stored):
            return Copy(stored, path, "differs")
    with stored.open("rb") as source, output_file(path, clean_up=False) as destination:
        shutil.copyfileobj(source, destination)
    return Copy(stored, path, "written")


def _is_truncated_copy(path: Path, stored: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as copy, stored.open("rb") as original:
        return all(block == original.read(len(block)) for block in iter(lambda: copy.read(2**16), b""))
