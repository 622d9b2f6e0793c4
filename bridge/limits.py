"""The receiver's limits on connections, sizes and waiting times."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    connections: int = 8
    panel_connections: int = 100
    head_bytes: int = 16 * 1024
    # For a request body and for a WebSocket message: a full chunk in base64, with room to spare.
    message_bytes: int = 1024 * 1024
    unsent_bytes: int = 1024 * 1024
    mailboxes: int = 64
    waiting_offers: int = 4
    remembered_endings: int = 200
    seconds_to_authenticate: float = 10
    seconds_of_silence: float = 120
    seconds_of_polling: float = 25
    seconds_resumable: float = 7 * 24 * 3600
