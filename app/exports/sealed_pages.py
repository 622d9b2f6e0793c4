"""A folder of pages that a later export can bring up to date without harming the user's work.

Each page carries a seal near its top: its conversation's key, and the digest of the rest of the page. So a page is
known wherever it was moved, an edit shows as a digest that no longer fits, and there is no list of pages that a kill
could leave out of step with them.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from moorage.archive.views import Summary
from moorage.core.private_files import write_atomically
from moorage.exports.names import SHORT_KEY, key_of, page_name

# "edited" and "outdated" pages have the user's changes, and the second lacks ours. A "foreign" file has no seal.
Fate = Literal["written", "unchanged", "edited", "outdated", "foreign"]
_SEAL = re.compile(rb"^(?:<!-- )?moorage: ['\"]?(?P<key>\w+)-(?P<digest>[0-9a-f]{32})\b.*\n", re.MULTILINE)
_HEAD_BYTES = 8192
_FRONT_MATTER = b"---\n"


class Folder:
    """Knows which file is each conversation's page."""

    def __init__(self, root: Path, suffix: str) -> None:
        self._root = root
        self._suffix = suffix
        self._pages: dict[str, Path] = {}
        # Of a page and the user's copies of it, the page is taken to be the nearest one with the shortest name.
        for path in sorted(self._files(), key=lambda path: (len(path.parts), len(path.name), path)):
            if seal := _seal_of(path):
                self._pages.setdefault(seal["key"].decode(), path)
        self._short_keys = {key[:SHORT_KEY] for key in self._pages}

    def find(self, conversation: Summary) -> Path | None:
        return self._pages.get(key_of(conversation))

    def place(self, conversation: Summary) -> Path:
        """A page stays where it is when its chat is renamed, so that links to it hold."""
        key = key_of(conversation)
        if key not in self._pages:
            length = len(key) if key[:SHORT_KEY] in self._short_keys else SHORT_KEY
            self._pages[key] = self._root / page_name(conversation, self._suffix, length)
            self._short_keys.add(key[:SHORT_KEY])
        return self._pages[key]

    def _files(self) -> Iterator[Path]:
        for folder, subfolders, names in os.walk(self._root):
            # Obsidian's bin is one of these.
            subfolders[:] = [name for name in subfolders if not name.startswith(".")]
            yield from (Path(folder, name) for name in names if name.endswith(self._suffix) and name[0] != ".")


def write_page(path: Path, key: str, content: bytes) -> Fate:
    digest = _digest(content)
    if os.path.lexists(path):
        seal = _seal_of(path)
        if seal is None:
            return "foreign"
        present = path.read_bytes()
        is_current = seal["digest"].decode() == digest
        if _digest(present[: seal.start()] + present[seal.end() :]) != seal["digest"].decode():
            return "edited" if is_current else "outdated"
        if is_current:
            return "unchanged"
    line = f"moorage: {key}-{digest}".encode()
    if content.startswith(_FRONT_MATTER):
        write_atomically(path, _FRONT_MATTER + line + b"\n" + content.removeprefix(_FRONT_MATTER))
    else:
        write_atomically(path, b"<!-- " + line + b" -->\n" + content)
    return "written"


def _seal_of(path: Path) -> re.Match[bytes] | None:
    if path.is_symlink() or not path.is_file():
        return None
    try:
        with path.open("rb") as file:
            return _SEAL.search(file.read(_HEAD_BYTES))
    except PermissionError:
        return None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
