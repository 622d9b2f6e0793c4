"""Opens a home's archive with the importer's readers."""

from moorage.archive.model import Conversation
from moorage.archive.store import Store
from moorage.core.home import Home


def open_store(home: Home) -> Store:
    return Store(home, _parse)


def _parse(raw: bytes) -> Conversation:
    from moorage.importer.providers import parse

    return parse(raw)
