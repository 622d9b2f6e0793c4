"""Which ChatGPT URLs name a conversation that can be opened again later.

No URL library is used: they forgive ports, user names, blanks and case that must be refused here.
"""

import re
from itertools import pairwise

_HOSTS = ("chatgpt.com", "chat.openai.com")
_URL = re.compile(r"https://([^/?#]*)([^?#]*)")
_ID = re.compile(r"[A-Za-z0-9-]+")
_BLANKS_AND_CONTROLS = "".join(map(chr, range(0x21)))


def extract_durable_conversation_id(url: object) -> str | None:
    """The conversation id in a durable ChatGPT URL, or None for any other value."""
    if not isinstance(url, str) or not (match := _URL.match(url)):
        return None
    host, path = match.groups()
    if not host.isascii() or host.lower() not in _HOSTS or any(part in path for part in ("..", "\\", "\0")):
        return None
    if match.end() == len(url):
        path = path.rstrip(_BLANKS_AND_CONTROLS)
    segments = _segments_as_a_browser_reads_them(path)
    pairs = pairwise(segments)
    return next((segment for before, segment in pairs if before == "c" and _ID.fullmatch(segment)), None)


def is_durable_conversation_url(url: object) -> bool:
    """Whether `url` is a ChatGPT conversation that is safe to store and to open."""
    return extract_durable_conversation_id(url) is not None


is_safe_chatgpt_conversation_url = is_durable_conversation_url


def chatgpt_conversation_url(conversation_id: str) -> str | None:
    """The URL of that conversation, or None if the id would lead anywhere else."""
    url = f"https://chatgpt.com/c/{conversation_id}"
    return url if extract_durable_conversation_id(url) == conversation_id else None


def _segments_as_a_browser_reads_them(path: str) -> list[str]:
    segments: list[str] = []
    for segment in re.sub(r"[\t\r\n]", "", path).split("/")[1:]:
        dots = segment.lower().replace("%2e", ".")
        if dots == "..":
            del segments[-1:]
        elif dots != ".":
            segments.append(segment)
    return segments
