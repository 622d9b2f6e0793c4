"""What stands above a message, in a note and in the terminal."""

from moorage.archive.views import MessageView

_SPEAKERS = {"user": "You", "assistant": "Assistant", "tool": "Tool", "system": "System"}


def message_heading(message: MessageView) -> str:
    parts = (
        _SPEAKERS.get(message["role"], message["role"]),
        message["model"],
        f"hidden {message['kind'].replace('_', ' ')}" if message["hidden"] else None,
        None if message["onCurrentBranch"] else "on another branch",
    )
    return " · ".join(filter(None, parts))
