"""`web-ai-baselines.json`, deprecated: written for agbrowse's sake, and read only when no session fits."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from moorage.core.private_files import write_atomically
from moorage.core.times import iso_time
from moorage.sessions.store.lock import store_lock
from moorage.sessions.store.reading import Record, Store, encode
from moorage.sessions.store.writing import summary_of

_NAME = "web-ai-baselines.json"


class BaselineStore(Store):
    """Holds the record that stands for a baseline, in memory only, so that it can be followed like any session."""

    def __init__(self, real: Store, baseline: Record, target_id: str) -> None:
        super().__init__(real.folder, lambda _: None)
        self.record: Record = {
            "sessionId": None,
            "vendor": baseline["vendor"],
            "targetId": target_id,
            "envelopeSummary": {"assistantCount": baseline.get("assistantCount")},
            "fromBaseline": True,
        }

    def read(self) -> list[Record]:
        return [dict(self.record)]

    @contextmanager
    def changing(self) -> Iterator[list[Any]]:
        records = self.read()
        yield records
        [self.record] = records


def baseline_of(record: Record) -> Record:
    return {
        "vendor": record.get("vendor"),
        "url": record.get("originalUrl"),
        "promptHash": str(record.get("promptHash") or "").removeprefix("sha256:"),
        "assistantCount": summary_of(record).get("assistantCount", 0),
        "textHash": "0",
        "capturedAt": record.get("createdAt") or iso_time(time.time()),
    }


def save_baseline(store: Store, record: Record) -> None:
    """A file that cannot be read is left as it is; nothing needs it."""
    new = baseline_of(record)
    with store_lock(store.path):
        if (document := _load(store)) is not None:
            others = [
                one
                for one in document["baselines"]
                if (one.get("vendor"), one.get("url")) != (new["vendor"], new["url"])
            ]
            write_atomically(store.folder / _NAME, encode({**document, "baselines": [*others, new]}))


def find_baseline(store: Store, vendor: str, url: str) -> Record | None:
    """The one for this URL, else the vendor's latest."""
    own = [one for one in (_load(store) or {"baselines": []})["baselines"] if one.get("vendor") == vendor]
    return max(own, key=lambda one: (one.get("url") == url, str(one.get("capturedAt"))), default=None)


def _load(store: Store) -> Record | None:
    try:
        document: Record = json.loads((store.folder / _NAME).read_bytes())
        return document if all(isinstance(one, dict) for one in document["baselines"]) else None
    except FileNotFoundError:
        return {"baselines": []}
    except (OSError, ValueError, TypeError, KeyError):
        return None
