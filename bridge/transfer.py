"""The things that the receiver keeps track of: who is connected, and each offer's way to the archive."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pydantic import BaseModel

from moorage.bridge.protocol import Bundle, Chunk, Json

State = Literal["offered", "receiving", "verifying", "staged", "imported", "rejected", "failed", "cancelled"]
UNDER_WAY: tuple[State, ...] = ("offered", "receiving", "verifying", "staged")


@dataclass(eq=False)
class Peer:
    """One sender's line to the receiver. A transport makes it; only the state machine changes it."""

    origin: str
    transport: Literal["websocket", "http", "panel"]
    last_heard: float = 0
    # It has shown the code or a pairing.
    trusted: bool = False
    # The browser key that it has proved to hold, paired or not.
    browser_key: str | None = None
    # The key that it claims, and what it has to sign with it.
    challenge: tuple[str, bytes] | None = None


class Record(BaseModel):
    """The part of a transfer that outlives the process."""

    offer_id: str
    bundle: Json
    origin: str
    transport: str
    state: State = "offered"
    account: str | None = None
    changed_at: float
    import_attempts: int = 0
    # The message that ended it, to say again to a sender that missed it.
    ending: Json | None = None
    # Its import kept crashing, so its bytes are left for the user.
    set_aside: bool = False


@dataclass(eq=False)
class Transfer:
    record: Record
    bundle: Bundle
    committed: int = 0
    peer: Peer | None = None
    browser_key: str | None = None
    # The code that it was offered or resumed with, which stays good for it when the code is replaced.
    code: str | None = field(default=None, repr=False)
    early_chunks: list[Chunk] = field(default_factory=list)
    importing: bool = False
    # Why it is not moving, while that can still be mended.
    hitch: str | None = None
    report: Json | None = None
    # It had ended before this process started.
    history: bool = False

    @property
    def id(self) -> str:
        return self.record.offer_id

    @property
    def length(self) -> int:
        return self.bundle.file.byte_length

    @property
    def under_way(self) -> bool:
        return self.record.state in UNDER_WAY

    @property
    def holds_bytes(self) -> bool:
        return self.record.set_aside or (self.under_way and self.record.state != "offered")

    @property
    def is_our_turn(self) -> bool:
        """The sender waits for the user or for the receiver, so its silence means nothing."""
        return self.record.state in ("offered", "verifying") or self.importing


class ImportResult(NamedTuple):
    report: Json | None
    complete: bool
    reason: str | None
    # The cause may pass (a full disk, a busy archive), so the stage is kept for another try.
    retryable: bool = False
