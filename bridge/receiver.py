"""The receiver's state machine, for all transports. It does no I/O, and returns effects.

`Receiver` knows all peers and transfers, and decides what each peer may do. `Lifecycle` changes one transfer's state.
"""

from collections import deque
from collections.abc import Callable

from moorage.bridge import chunks, consent
from moorage.bridge.admission import Admission
from moorage.bridge.effects import (
    Announce,
    AnswerInventory,
    Append,
    ClearStages,
    Drop,
    Effect,
    RemoveStage,
    SaveRecord,
    SaveSettings,
    Send,
)
from moorage.bridge.events import OfferEvent, StoppedState
from moorage.bridge.lifecycle import Lifecycle
from moorage.bridge.limits import Limits
from moorage.bridge.protocol import (
    MAX_LISTED_CHATS,
    Cancel,
    Challenge,
    Check,
    Chunk,
    Inventory,
    Listing,
    Message,
    Offer,
    Poll,
    Proof,
    Resume,
    read_bundle,
    reply,
)
from moorage.bridge.settings import ReceiverSettings
from moorage.bridge.transfer import UNDER_WAY, Peer, Transfer, TransferRecord
from moorage.bridge.views import State
from moorage.core.errors import NotFoundError, ReceiverError
from moorage.core.quantities import size_text
from moorage.core.sanitising import one_line

# Disk space is needed for the staged file, the archive that it becomes, and SQLite's log.
_DISK_PER_BYTE, _DISK_RESERVE = 2.5, 64 * 1024**2


class Receiver:
    def __init__(
        self,
        settings: ReceiverSettings,
        address: str,
        limits: Limits,
        clock: Callable[[], float],
        free_bytes: Callable[[], int],
    ) -> None:
        self.settings = settings
        self.admission = Admission(settings, address)
        self.lifecycle = Lifecycle(clock, settings)
        self.transfers: dict[str, Transfer] = {}
        # For each listed account on the site, the label that its archived chats have.
        self.archived_labels: dict[str, str] = {}
        self._limits = limits
        self._clock = clock
        self._free_bytes = free_bytes
        self._peers: set[Peer] = set()

    # What senders do.

    def receive(self, peer: Peer, message: Message | Poll) -> list[Effect]:
        self._peers.add(peer)
        peer.last_heard = self._clock()
        transfer = self.transfers.get(message.offer_id)
        match message:
            case Challenge():
                return self.admission.answer_challenge(peer, message)
            case Proof():
                return self.admission.check_proof(peer, message)
            case Inventory() if self.admission.is_paired(peer.browser_key):
                return [AnswerInventory(peer, message)]
            case Inventory():
                return _refuse(peer, message, "not-paired", "Only a remembered browser may ask what the archive holds.")
            case Chunk() if transfer and transfer.peer is peer:
                return self.lifecycle.chunk(transfer, peer, message)
            case Cancel() if transfer and _is_sender(peer, transfer):
                return self._cancel(peer, message, transfer)
            case Chunk() if not message.pairing_code:
                return _not_bound(peer, message)
            case Poll() if peer.trusted:
                return []
        return self.admission.refusal(peer, message, transfer) or self._admitted(peer, message, transfer)

    def receive_next(self, peer: Peer, arrived: deque[Message | Poll]) -> list[Effect]:
        """Removes and handles the first message. Consecutive chunks are handled together, to share an fsync."""
        effects = self.receive(peer, arrived.popleft())
        if not effects or not isinstance(write := effects[0], Append):
            return effects
        while arrived and chunks.continues(write.transfer, peer, arrived[0]):
            effects += self.receive(peer, arrived.popleft())
        return chunks.join_writes(effects)

    def disconnected(self, peer: Peer) -> list[Effect]:
        self._peers.discard(peer)
        for transfer in self.transfers_of(peer):
            transfer.peer, transfer.early_chunks = None, []
        return []

    def transfers_of(self, peer: Peer) -> list[Transfer]:
        return [transfer for transfer in self.transfers.values() if transfer.peer is peer]

    def waiting_offers(self) -> list[Transfer]:
        return [transfer for transfer in self.transfers.values() if transfer.record.state == "offered"]

    def proposed_label(self, transfer: Transfer) -> str | None:
        return consent.proposed_label(self.settings, transfer, self.archived_labels)

    # What the user does.

    def accept(self, offer_id: str, account: str, choices: consent.Choices) -> list[Effect]:
        transfer = self._find(offer_id, ("offered",))
        now = self._clock()
        warning = consent.label_warning(self.settings, transfer, account)
        consent.record_accept(self.settings, transfer, account, choices, now, now + self._limits.seconds_resumable)
        effects = [SaveSettings(), *self.lifecycle.begin(transfer, account, warning)]
        for other in self.waiting_offers():
            if covered := consent.accepted_account(self.settings, other, now):
                effects += self.lifecycle.begin(other, covered, None)
        return effects

    def decline(self, offer_id: str) -> list[Effect]:
        """Reject a waiting offer, or cancel a transfer in any later state."""
        transfer = self._find(offer_id, UNDER_WAY)
        state: StoppedState = "rejected" if transfer.record.state == "offered" else "cancelled"
        reason = f"The {'offer' if state == 'rejected' else 'transfer'} was {state} in moorage."
        ended = self.lifecycle.end(transfer, state, "declined", reason)
        return [SaveSettings(), *ended] if consent.withdraw_run(self.settings, transfer) else ended

    def replace_code(self) -> list[Effect]:
        self.admission.code.replace()
        return [Announce({"event": "pairing-code", "pairingCode": self.admission.code.digits, "reason": None})]

    def revoke(self, pairing_id: str) -> list[Effect]:
        key = self.settings.revoke(pairing_id).public_key
        peers = [peer for peer in self._peers if peer.browser_key == key]
        return [SaveSettings(), *(self._drop(peer, "This browser's pairing was revoked.") for peer in peers)]

    def ask_again(self, pairing_id: str, account: str | None) -> list[Effect]:
        self.settings.ask_again(pairing_id, account)
        return [SaveSettings()]

    def replace_label(self, old: str, new: str | None) -> list[Effect]:
        self.settings.replace_label(old, new)
        self.archived_labels = {
            key: kept for key, label in self.archived_labels.items() if (kept := new if label == old else label)
        }
        records = [t.record for t in self.transfers.values() if t.under_way and t.record.account == old]
        for record in records:
            record.account = new
        return [SaveSettings(), *map(SaveRecord, records)]

    def discard_stages(self) -> list[Effect]:
        """For `forget`: any staged file may contain the forgotten text. The senders still have their copies."""
        reason = "`moorage forget` deleted the staged file. Offer it again."
        effects: list[Effect] = []
        for transfer in [one for one in self.transfers.values() if one.record.state != "offered"]:
            if transfer.under_way and transfer.peer:
                effects.append(self._drop(transfer.peer, reason))
            effects += self.lifecycle.end(transfer, "cancelled", "cleared", reason)
            del self.transfers[transfer.id]
        return [*effects, ClearStages()]

    # What the driver reports. Results for a single transfer go straight to `lifecycle`.

    def restored(self, record: TransferRecord, committed: int) -> list[Effect]:
        transfer = self.transfers[record.offer_id] = Transfer(record, read_bundle(record.bundle), committed)
        return self.lifecycle.restored(transfer)

    def tick(self) -> list[Effect]:
        return [*self._drop_silent_peers(), *self._expire_transfers()]

    def _admitted(self, peer: Peer, message: Message | Poll, transfer: Transfer | None) -> list[Effect]:
        match message:
            case Check():
                return [Send(peer, reply("welcome", message.offer_id))]
            case Listing():
                return _listing_page(peer, message)
            case Offer() if transfer and transfer.record.bundle == message.bundle:
                return self.lifecycle.bind(transfer, peer, message.pairing_code)
            case Offer():
                return self._new_offer(peer, message)
            case Resume() if transfer:
                return self.lifecycle.bind(transfer, peer, message.pairing_code)
            case Resume():
                reason = "This offer is unknown here, or has expired. Offer it again."
                return _refuse(peer, message, "unknown-offer", reason)
            case Chunk():
                return _not_bound(peer, message)
            case Cancel() if transfer:
                return self._cancel(peer, message, transfer)
        return []

    def _new_offer(self, peer: Peer, offer: Offer) -> list[Effect]:
        # On some file systems, ids that differ only in case would share a stage.
        if any(offer_id.lower() == offer.offer_id.lower() for offer_id in self.transfers):
            return _refuse(peer, offer, "offer-id-taken", "This offerId was used for another bundle. Use a new one.")
        try:
            bundle = read_bundle(offer.bundle)
        except ValueError as error:
            return _refuse(peer, offer, "bad-bundle", f"The bundle is not valid: {error}.")
        if shortage := self._disk_shortage(bundle.file.byte_length):
            return _refuse(peer, offer, "disk-full", shortage)

        now = self._clock()
        record = TransferRecord(
            offer_id=offer.offer_id, bundle=offer.bundle, origin=peer.origin, transport=peer.transport, changed_at=now
        )
        transfer = Transfer(record, bundle)
        self.lifecycle.bind(transfer, peer, offer.pairing_code)
        account = consent.accepted_account(self.settings, transfer, now)
        if account is None and (waiting := len(self.waiting_offers())) >= self._limits.waiting_offers:
            reason = f"{waiting} offers are already waiting. Accept or reject them in moorage, then offer this again."
            return _refuse(peer, offer, "too-many-offers", reason)
        self.transfers[transfer.id] = transfer
        if account is not None:
            return self.lifecycle.begin(transfer, account, None)
        event = OfferEvent(
            event="offer",
            offerId=transfer.id,
            bundle=record.bundle,
            origin=peer.origin,
            accountName=consent.account_name(bundle.extraction),
            proposedAccount=self.proposed_label(transfer),
        )
        return [Announce(event)]

    def _disk_shortage(self, length: int) -> str | None:
        moving = [t for t in self.transfers.values() if t.record.state == "receiving" and t.peer]
        promised = sum(t.length * _DISK_PER_BYTE - t.committed for t in moving)
        needed, free = length * _DISK_PER_BYTE + _DISK_RESERVE, max(0, self._free_bytes() - promised)
        if needed <= free:
            return None
        return (
            f"Staging and importing this needs {size_text(needed)} of disk space, and {size_text(free)} is free. "
            "Free some space, then offer it again."
        )

    def _cancel(self, peer: Peer, cancel: Cancel, transfer: Transfer) -> list[Effect]:
        why = f"“{one_line(cancel.reason, 1024)}”" if cancel.reason else "no reason given"
        reason = f"The sender cancelled the transfer: {why}."
        return self.lifecycle.end(transfer, "cancelled", "cancelled", reason, tell_sender=transfer.peer is not peer)

    def _drop_silent_peers(self) -> list[Effect]:
        now = self._clock()
        for transfer in self.transfers.values():
            if transfer.peer and transfer.sender_is_waiting:
                transfer.peer.last_heard = now
        silent = [peer for peer in self._peers if now - peer.last_heard > self._limits.seconds_of_silence]
        return [self._drop(peer, "The connection was idle for too long. Resume to continue.") for peer in silent]

    def _expire_transfers(self) -> list[Effect]:
        oldest_kept = self._clock() - self._limits.seconds_resumable
        ended = [t for t in self.transfers.values() if not t.under_way and not t.holds_bytes]
        surplus = sorted(ended, key=lambda t: t.record.changed_at)[: -self._limits.remembered_endings]
        effects: list[Effect] = []
        for transfer in list(self.transfers.values()):
            if transfer in surplus or (transfer.record.changed_at < oldest_kept and not transfer.sender_is_waiting):
                del self.transfers[transfer.id]
                effects.append(RemoveStage(transfer.id))
                if transfer.holds_bytes:
                    effects.append(Announce({"event": "expired", "offerId": transfer.id}))
        return effects

    def _find(self, offer_id: str, states: tuple[State, ...]) -> Transfer:
        transfer = self.transfers.get(offer_id)
        if transfer is None:
            raise NotFoundError("offer.not-found", f"No offer has the id {offer_id}. See `moorage offers list`.")
        if transfer.record.state not in states:
            raise ReceiverError("offer.answered", f"That offer is no longer waiting: it is {transfer.record.state}.")
        return transfer

    def _drop(self, peer: Peer, reason: str) -> Drop:
        self.disconnected(peer)
        return Drop(peer, reason)


def _is_sender(peer: Peer, transfer: Transfer) -> bool:
    """A browser is also recognised by its key, so that a reopened page can cancel without the code."""
    return transfer.peer is peer or (peer.browser_key is not None and peer.browser_key == transfer.browser_key)


def _listing_page(peer: Peer, page: Listing) -> list[Effect]:
    listed = peer.listing[1] if peer.listing and peer.listing[0] == page.offer_id else {}
    # Past the limit nothing is added, but the listing is kept so that its remaining pages are refused too.
    if len(listed) <= MAX_LISTED_CHATS:
        listed |= {item.id: item.updated_at for item in page.items}
    peer.listing = None if page.final else (page.offer_id, listed)
    if len(listed) > MAX_LISTED_CHATS:
        return _refuse(peer, page, "too-many-chats", f"A listing may have at most {MAX_LISTED_CHATS:,} chats.")
    return [AnswerInventory(peer, page, listed if page.final else None)]


def _refuse(peer: Peer, message: Message, code: str, reason: str) -> list[Effect]:
    return [Send(peer, reply("rejected", message.offer_id, reason=reason, code=code))]


def _not_bound(peer: Peer, chunk: Chunk) -> list[Effect]:
    """The reply is the same whether or not the transfer exists, because the peer may not have given a code."""
    reason = "No transfer with this offerId is bound to this connection. Offer or resume it first."
    return [Send(peer, reply("failed", chunk.offer_id, reason=reason, code="not-bound", resumable=True))]
