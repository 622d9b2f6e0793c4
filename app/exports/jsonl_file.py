"""JSON Lines: on each line, a conversation as `show --json` prints it."""

from collections.abc import Iterable
from typing import IO

from moorage.archive.views import ConversationView
from moorage.core.sanitising import as_json


def write_jsonl(conversations: Iterable[ConversationView], file: IO[bytes]) -> None:
    for conversation in conversations:
        file.write(f"{as_json(conversation)}\n".encode())
