"""`web-ai-sessions.json`, in agbrowse's format. It knows no vendor, and keeps every key that it does not know.

What only a write needs is imported there, so that listing sessions stays quick.
"""

import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from moorage.core.quantities import counted
from moorage.sessions.errors import SessionError

Record = dict[str, Any]
_RECORD_START = re.compile(r'\{\s*"sessionId"')


def agent_home() -> Path:
    return Path(os.environ.get("BROWSER_AGENT_HOME") or "~/.browser-agent").expanduser().absolute()


def encode(document: object) -> bytes:
    """A lone surrogate comes out as its JSON escape."""
    return (json.dumps(document, ensure_ascii=False, indent=2) + "\n").encode(errors="backslashreplace")


class Store:
    def __init__(self, folder: Path, warn: Callable[[str], None]) -> None:
        self.folder = folder
        self.path = folder / "web-ai-sessions.json"
        self._warn = warn

    def read(self) -> list[Record]:
        """Needs no lock, since each write replaces the file whole."""
        document, damaged = self._load()
        records = [record for record in document["sessions"] if isinstance(record, dict)]
        if damaged is not None:
            message = (
                f"{self.path} is damaged; {counted(len(records), 'whole record')} can be read. "
                "Mend it, or send a prompt: that keeps the damaged file aside and goes on with those records."
            )
            if not records:
                raise SessionError("session.store-damaged", message)
            self._warn(message)
        return records

    @contextmanager
    def changing(self) -> Iterator[list[Any]]:
        """The records, read under the lock and written back durably if the block ends well."""
        from moorage.core.private_files import disk_error, write_atomically
        from moorage.sessions.store.lock import store_lock

        try:
            with store_lock(self.path):
                document, damaged = self._load()
                yield document["sessions"]
                if damaged is not None:
                    aside = self.path.with_name(f"{self.path.name}.damaged-{time.time_ns()}")
                    write_atomically(aside, damaged)
                    self._warn(
                        f"The session store was damaged. Its whole records were taken over, and it is kept as {aside}."
                    )
                write_atomically(self.path, encode(document))
        except OSError as error:
            raise disk_error(error, self.folder) from error

    def _load(self) -> tuple[Record, bytes | None]:
        """The document, and the file's bytes if they are damaged."""
        try:
            content = self.path.read_bytes()
        except FileNotFoundError:
            return {"version": 1, "sessions": []}, None
        except OSError as error:
            from moorage.core.private_files import disk_error

            raise disk_error(error, self.folder) from error
        with suppress(ValueError, RecursionError):
            document = json.loads(content)
            if isinstance(document, dict) and isinstance(document.get("sessions"), list):
                return document, None
        return {"version": 1, "sessions": list(_whole_records(content.decode(errors="replace")))}, content


def _whole_records(text: str) -> Iterator[Record]:
    at = 0
    while start := _RECORD_START.search(text, at):
        at = start.end()
        with suppress(ValueError, RecursionError):
            record, at = json.JSONDecoder().raw_decode(text, start.start())
            if "vendor" in record:
                yield record
