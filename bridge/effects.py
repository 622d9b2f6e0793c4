"""What the state machine asks its driver to do. The driver finishes each effect before it starts the next.

That order is the durability rule: an `Append` stands before the `Send` of its ack.
"""

from typing import NamedTuple

from moorage.bridge.protocol import Inventory, Json
from moorage.bridge.transfer import Peer, Record, Transfer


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
    """A failure is answered with `Lifecycle.open_failed`."""

    transfer: Transfer


class Append(NamedTuple):
    """A failure is answered with `Lifecycle.append_failed`."""

    transfer: Transfer
    offset: int
    data: bytes


class SaveRecord(NamedTuple):
    record: Record


class DiscardBytes(NamedTuple):
    offer_id: str


class RemoveStage(NamedTuple):
    offer_id: str


class ClearStages(NamedTuple):
    pass


class SaveMemory(NamedTuple):
    pass


class Verify(NamedTuple):
    """In the background; answered with `Lifecycle.verified` or `verify_failed`."""

    transfer: Transfer


class Import(NamedTuple):
    """In the background; answered with `Lifecycle.import_started`, then `imported` or `import_stopped`."""

    transfer: Transfer


class StopImport(NamedTuple):
    transfer: Transfer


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
    | ClearStages
    | SaveMemory
    | Verify
    | Import
    | StopImport
    | AnswerInventory
)


def not_about(offer_id: str, effects: list[Effect]) -> list[Effect]:
    """What is still to be done after a write for that transfer has failed. Above all, its ack is not."""
    return [effect for effect in effects if _offer_id_of(effect) != offer_id]


def _offer_id_of(effect: Effect) -> str | None:
    match effect:
        case Send(_, message) | Announce(message):
            return message.get("offerId")
        case Append(transfer, _, _) | Verify(transfer):
            return transfer.id
    return None
