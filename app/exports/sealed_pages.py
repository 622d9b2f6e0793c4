"""A folder of pages that a later export can bring up to date without harming the user's work.

Each page carries a seal near its top: its conversation's key, and the digest of the rest of the page. So a page is
known wherever it was moved, an edit shows as a digest that no longer fits, and there is no list of pages that a kill
could leave out of step with them.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Literal

from moorage.archive.views import Summary
from moorage.core.private_files import output_file
from moorage.exports.names import SHORT_KEY, key_of, page_name

# "edited" and "outdated" pages have the user's changes, and the second lacks ours. A "foreign" file has no seal.
Fate = Literal["written", "unchanged", "edited", "outdated", "foreign"]
_SEAL = re.compile(rb"^(?:<!-- )?moorage: ['\"]?(?P<key>\w+)-(?P<digest>[0-9a-f]{32})(?: -->)?\n?", re.MULTILINE)
_HEAD_BYTES = 8192
# A page of HTML holds all of its conversation's files.
_LARGEST_IN_MEMORY = 16 * 2**20
_FRONT_MATTER = b"---\n"


class Folder:
    """Knows which file is each conversation's page."""

    def __init__(self, root: Path, suffix: str) -> None:
        self._root = root
        self._suffix = suffix
        sealed = [(seal["key"].decode(), path) for path in self._files() if (seal := _seal_of(path))]
        self._pages = dict(sorted(sealed, key=lambda found: _likeness_to_a_copy(*found), reverse=True))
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


def _likeness_to_a_copy(key: str, path: Path) -> tuple[bool, int, int, Path]:
    """Among a page and the user's copies of it, the page has our name, else the nearest place and shortest name."""
    return f"({key[:SHORT_KEY]}" not in path.name, len(path.parts), len(path.name), path


def write_page(path: Path, key: str, write: Callable[[IO[bytes]], object]) -> Fate:
    with SpooledTemporaryFile(_LARGEST_IN_MEMORY) as page:
        write(page)
        digest = _digest(page)
        if os.path.lexists(path) and (fate := _reason_to_leave(path, digest)):
            return fate
        page.seek(0)
        start = page.read(len(_FRONT_MATTER))
        seal = f"moorage: {key}-{digest}".encode()
        with output_file(path) as file:
            file.write(b"%s%s\n" % (start, seal) if start == _FRONT_MATTER else b"<!-- %s -->\n%s" % (seal, start))
            shutil.copyfileobj(page, file)
    return "written"


def _reason_to_leave(path: Path, new_digest: str) -> Fate | None:
    seal = _seal_of(path)
    if seal is None:
        return "foreign"
    sealed_digest = seal["digest"].decode()
    with path.open("rb") as file:
        if _digest(file, without=seal.span()) != sealed_digest:
            return "edited" if sealed_digest == new_digest else "outdated"
    return "unchanged" if sealed_digest == new_digest else None


def _seal_of(path: Path) -> re.Match[bytes] | None:
    if path.is_symlink() or not path.is_file():
        return None
    try:
        with path.open("rb") as file:
            return _SEAL.search(file.read(_HEAD_BYTES))
    except PermissionError:
        return None


def _digest(file: IO[bytes], without: tuple[int, int] = (0, 0)) -> str:
    file.seek(0)
    digest = hashlib.sha256(file.read(without[0]))
    file.seek(without[1])
    while block := file.read(2**16):
        digest.update(block)
    return digest.hexdigest()[:32]
