"""The id under which a file is known, whether a message points at it or an export holds it."""

import re
from pathlib import PurePosixPath

# A page render of an upload has a compound id.
_CHATGPT_ID = re.compile(r"(?:[0-9a-f]+#file[-_][A-Za-z0-9]+#p_\d+|file[-_][A-Za-z0-9]+)(?=[-.]|$)")
_GROK_MEMBER = re.compile(r"prod-mc-asset-server/+([^/]+)/content$")
# Voice clips and images can lie in a folder named after their conversation.
_CONVERSATION_MEMBER = re.compile(r"(?:^|/)(([0-9a-f-]{36})/(?:audio|image)/.+)")
_SANDBOX_MEMBER = re.compile(r"(?:^|/)(user-[^/]+/[^/]+/mnt/data/.+)")
# Real ids are longer than this, so a shorter one may be somebody's own "file-1.json".
_SHORTEST_REAL_ID = 20


def asset_id_of_pointer(pointer: str) -> str:
    bare = pointer.rpartition("://")[2]
    found = _CHATGPT_ID.match(bare) if "#" in bare else None
    return found[0] if found else bare


def asset_id_of_member(path: str) -> str | None:
    """A file that an export holds under no id goes by its path."""
    if found := _GROK_MEMBER.search(path) or _SANDBOX_MEMBER.search(path):
        return found[1]
    if found := _CHATGPT_ID.match(PurePosixPath(path).name):
        return found[0]
    found = _CONVERSATION_MEMBER.search(path)
    return found[1] if found else None


def conversation_of_member(path: str) -> str | None:
    found = _CONVERSATION_MEMBER.search(path)
    return found[2] if found else None


def is_surely_an_asset(path: str) -> bool:
    return len(asset_id_of_member(path) or "") >= _SHORTEST_REAL_ID


def name_in_member(path: str, asset_id: str) -> str | None:
    """What follows the id in `file-<id>-<original name>`."""
    name = PurePosixPath(path).name
    if asset_id.endswith(f"/{name}"):
        return name
    return name.removeprefix(f"{asset_id}-") if name.startswith(f"{asset_id}-") else None


def takeout_asset_id(name: str) -> str:
    """Takeout often gives a file another extension than its entry names."""
    return f"gemini/{PurePosixPath(name).stem}"
