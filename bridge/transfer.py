"""What the receiver keeps track of: the connected peers, and the progress of each transfer."""

from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, GetPydanticSchema

from moorage.bridge.protocol import Bundle, Chunk, Reply
from moorage.bridge.views import State
from moorage.core.run_report import BundleJson, RunReport

# Makes pydantic load and save a typed dict as a plain JSON object, so that unknown keys are kept.
_WITH_ALL_KEYS = GetPydanticSchema(lambda _, schema_of: schema_of(dict[str, object]))
UNDER_WAY: tuple[State, ...] = ("offered", "receiving", "verifying", "staged")


@dataclass(eq=False)
class Peer:
    """One sender's connection to the receiver. A transport creates it; only the state machine changes it."""

    origin: str
    transport: Literal["websocket", "http", "panel"]
    last_heard: float = 0
    # Whether it has given the code or proved a pairing.
    trusted: bool = False
    # The browser key that it has proved it holds, whether paired or not.
    browser_key: str | None = None
    # The key that it claims, and what it has to sign with it.
    challenge: tuple[str, bytes] | None = None
    # The offer id of the listing that it is sending, and the chats of the pages so far.
    listing: tuple[str, dict[str, float | None]] | None = None


class TransferRecord(BaseModel):
    """The part of a transfer that is saved on disk."""

    offer_id: str
    bundle: Annotated[BundleJson, _WITH_ALL_KEYS]
    origin: str
    transport: str
    # The key that the sender proved it holds.
    browser_key: str | None = None
    state: State = "offered"
    account: str | None = None
    changed_at: float
    import_attempts: int = 0
    # The final reply, which is repeated to a sender that missed it.
    ending: Annotated[Reply, _WITH_ALL_KEYS] | None = None
    # Its import kept crashing, so its bytes are left for the user.
    set_aside: bool = False


@dataclass(eq=False)
class Transfer:
    record: TransferRecord
    bundle: Bundle
    committed: int = 0
    peer: Peer | None = None
    # The code that it was offered or resumed with. It stays valid for this transfer when the code is replaced.
    code: str | None = field(default=None, repr=False)
    early_chunks: list[Chunk] = field(default_factory=list)
    importing: bool = False
    # Why it has stalled, if it can still be resumed.
    stall_reason: str | None = None
    report: RunReport | None = None
    ended_before_restart: bool = False

    @property
    def id(self) -> str:
        return self.record.offer_id

    @property
    def browser_key(self) -> str | None:
        return self.record.browser_key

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
    def sender_is_waiting(self) -> bool:
        """The sender waits for the user or for the receiver, so its silence means nothing."""
        return self.record.state in ("offered", "verifying") or self.importing


class ImportResult(NamedTuple):
    report: RunReport | None
    complete: bool
    reason: str | None
    # The cause may be temporary (a full disk, a busy archive), so the stage is kept for another attempt.
    retryable: bool = False
