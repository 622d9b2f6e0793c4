"""What the state machine asks its driver to do. The driver finishes each effect before it starts the next.

That order is the durability rule: an `Append` stands before the `Send` of its ack.
"""

from typing import NamedTuple

from moorage.bridge.protocol import Inventory, Json
from moorage.bridge.transfer import Peer, Record


class Send(NamedTuple):
    peer: Peer
    message: Json


class Drop(NamedTuple):
    peer: Peer
    reason: str


class Announce(NamedTuple):
    """Tell the user."""

    event: Json


class OpenStage(NamedTuple):
    record: Record


class Append(NamedTuple):
    offer_id: str
    offset: int
    data: bytes


class SaveRecord(NamedTuple):
    record: Record


class DiscardBytes(NamedTuple):
    offer_id: str


class RemoveStage(NamedTuple):
    offer_id: str


class SaveMemory(NamedTuple):
    pass


class Verify(NamedTuple):
    """In the background; answered with `Receiver.verified`."""

    offer_id: str


class Import(NamedTuple):
    """In the background; answered with `Receiver.import_started`, then `imported` or `import_stopped`."""

    record: Record


class StopImport(NamedTuple):
    offer_id: str


class AnswerInventory(NamedTuple):
    peer: Peer
    request: Inventory


Effect = (
    Send
    | Drop
    | Announce
    | OpenStage
    | Append
    | SaveRecord
    | DiscardBytes
    | RemoveStage
    | SaveMemory
    | Verify
    | Import
    | StopImport
    | AnswerInventory
)
