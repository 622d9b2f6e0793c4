"""moorage keeps your AI chat history on your own disk. The names in `__all__` are its whole public API."""

from importlib import import_module

# Importing `typing` would double the time in which Ctrl-C cannot be caught yet.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from moorage.api.archive import Archive
    from moorage.api.sessions import Sessions
    from moorage.core.errors import MoorageError
    from moorage.core.sites import (
        extract_durable_conversation_id,
        is_durable_conversation_url,
        is_safe_chatgpt_conversation_url,
    )

__all__ = [
    "Archive",
    "MoorageError",
    "Sessions",
    "extract_durable_conversation_id",
    "is_durable_conversation_url",
    "is_safe_chatgpt_conversation_url",
]

# Every part is a subpackage of this one, so importing here would load all of them with each of them.
_MODULE_OF = {
    "Archive": "moorage.api.archive",
    "MoorageError": "moorage.core.errors",
    "Sessions": "moorage.api.sessions",
    "extract_durable_conversation_id": "moorage.core.sites",
    "is_durable_conversation_url": "moorage.core.sites",
    "is_safe_chatgpt_conversation_url": "moorage.core.sites",
}


def __dir__() -> list[str]:
    return __all__


# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'moorage' has no attribute {name!r}")
        return getattr(import_module(_MODULE_OF[name]), name)
