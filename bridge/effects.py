"""What the state machine asks its driver to do. The driver finishes each effect before it starts the next.

That order makes transfers durable: an `Append` comes before the `Send` of its ack.
"""

from typing import NamedTuple

from moorage.bridge.events import Event
from moorage.bridge.protocol import Inventory, Listing, Reply
from moorage.bridge.transfer import Peer, Transfer, TransferRecord


class Send(NamedTuple):
    peer: Peer
    message: Reply


class Drop(NamedTuple):
    peer: Peer
    reason: str


class Announce(NamedTuple):
    """Report an event to the user."""

    event: Event


class AnnounceSetAside(NamedTuple):
    """Report a `set-aside` event. The driver adds the path of the staged file."""

    offer_id: str
    reason: str | None


class OpenStage(NamedTuple):
    """On failure, the driver calls `Lifecycle.open_failed`."""

    transfer: Transfer


class Append(NamedTuple):
    """On failure, the driver calls `Lifecycle.append_failed`."""

    transfer: Transfer
    offset: int
    data: bytes


class SaveRecord(NamedTuple):
    record: TransferRecord


class DiscardBytes(NamedTuple):
    offer_id: str


class RemoveStage(NamedTuple):
    offer_id: str


class ClearStages(NamedTuple):
    pass


class SaveSettings(NamedTuple):
    pass


class Verify(NamedTuple):
    """Runs in the background. The driver then calls `Lifecycle.verified` or `verify_failed`."""

    transfer: Transfer


class Import(NamedTuple):
    """Runs in the background. The driver calls `Lifecycle.import_started`, then `imported` or `import_stopped`."""

    transfer: Transfer


class StopImport(NamedTuple):
    transfer: Transfer


class AnswerInventory(NamedTuple):
    peer: Peer
    request: Inventory | Listing
    # On a listing's last page: the chats of all its pages, which are to be stored.
    listed: dict[str, float | None] | None = None


Effect = (
    Send
    | Drop
    | Announce
    | AnnounceSetAside
    | OpenStage
    | Append
    | SaveRecord
    | DiscardBytes
    | RemoveStage
    | ClearStages
    | SaveSettings
    | Verify
    | Import
    | StopImport
    | AnswerInventory
)


def without_transfer(offer_id: str, effects: list[Effect]) -> list[Effect]:
    """The effects that remain after a write for that transfer has failed. Above all, its ack must not be sent."""
    return [effect for effect in effects if _offer_id_of(effect) != offer_id]


def _offer_id_of(effect: Effect) -> str | None:
    match effect:
        case Send(_, message):
            return message["offerId"]
        case Announce(event) if "offerId" in event:
            return str(event.get("offerId"))
        case Append(transfer, _, _) | Verify(transfer):
            return transfer.id
    return None
