"""The receiver's state machine. Every transition is here, for all transports; it does no I/O, and returns effects.

    offered ─► receiving ─► verifying ─► staged ─► imported
       └───────────┴────────────┴──────────┴─► rejected, failed or cancelled

No byte is staged before the code and the user's accept, and none is imported before the digest has matched.
"""

from collections.abc import Callable

from moorage.bridge import chunks, consent
from moorage.bridge.admission import Admission
from moorage.bridge.effects import (
    Announce,
    AnswerInventory,
    DiscardBytes,
    Drop,
    Effect,
    Import,
    OpenStage,
    RemoveStage,
    SaveMemory,
    SaveRecord,
    Send,
    StopImport,
    Verify,
)
from moorage.bridge.limits import Limits
from moorage.bridge.memory import Memory
from moorage.bridge.protocol import (
    MAX_CHUNK_BYTES,
    MAX_IN_FLIGHT,
    Cancel,
    Challenge,
    Check,
    Chunk,
    Inventory,
    Json,
    Message,
    Offer,
    Proof,
    read_bundle,
    reply,
)
from moorage.bridge.transfer import UNDER_WAY, ImportResult, Peer, Record, State, Transfer
from moorage.core.errors import NotFoundError, ReceiverError
from moorage.core.wording import size_text

# The stage, the archive that it becomes (about 1.4 times the JSON), and SQLite's log.
_DISK_PER_BYTE, _DISK_RESERVE = 2.5, 64 * 1024**2
_IMPORT_ATTEMPTS = 2


class Receiver:
    def __init__(
        self, memory: Memory, address: str, limits: Limits, clock: Callable[[], float], free_bytes: Callable[[], int]
    ) -> None:
        self.memory = memory
        self.admission = Admission(memory, address)
        self.transfers: dict[str, Transfer] = {}
        self._limits = limits
        self._clock = clock
        self._free_bytes = free_bytes
        self._peers: set[Peer] = set()

    # What senders do.

    def receive(self, peer: Peer, message: Message) -> list[Effect]:
        self._hear(peer)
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
        is_its_sender = transfer is not None and transfer.peer is peer and isinstance(message, Chunk | Cancel)
        shows_nothing = isinstance(message, Chunk) and not message.pairing_code
        if not is_its_sender and not shows_nothing:
            if refusal := self.admission.refusal(peer, message.offer_id, message.pairing_code, transfer):
                return refusal
        match message:
            case Check():
                return [Send(peer, reply("welcome", message.offer_id))]
            case Offer():
                return self._offer(peer, message, transfer)
            case Chunk() if transfer and is_its_sender:
                return self._chunk(peer, message, transfer)
            case Chunk():
                reason = "No transfer with this offerId is bound to this connection. Offer or resume it first."
                return [Send(peer, reply("failed", message.offer_id, reason=reason, code="not-bound"))]
            case Cancel():
                reason = f"The sender cancelled the transfer: {message.reason or 'no reason given'}"
                return self._end(transfer, "cancelled", "cancelled", reason, tell=False) if transfer else []
        if transfer is None:
            return _refuse(
                peer, message, "unknown-offer", "This offer is unknown here, or has expired. Offer it again."
            )
        return self._rebind(peer, message, transfer)

    def polled(self, peer: Peer, offer_id: str, code: str) -> list[Effect]:
        self._hear(peer)
        return [] if peer.trusted else self.admission.refusal(peer, offer_id, code, self.transfers.get(offer_id))

    def disconnected(self, peer: Peer) -> list[Effect]:
        self._peers.discard(peer)
        for transfer in self.transfers.values():
            if transfer.peer is peer:
                transfer.peer, transfer.early_chunks = None, []
        return []

    def is_bound(self, peer: Peer) -> bool:
        return any(transfer.peer is peer for transfer in self.transfers.values())

    # What the user does.

    def accept(self, offer_id: str, account: str, *, rest_of_run: bool, remember: bool) -> list[Effect]:
        transfer = self._find(offer_id, ("offered",))
        now = self._clock()
        until = now + self._limits.seconds_resumable if rest_of_run else None
        warning = consent.label_warning(self.memory, transfer, account)
        consent.record_accept(self.memory, transfer, account, now, remember=remember, until=until)
        return [SaveMemory(), *self._begin(transfer, account, warning)]

    def turn_down(self, offer_id: str) -> list[Effect]:
        """Reject an offer that waits, or cancel a transfer at any later state."""
        transfer = self._find(offer_id, UNDER_WAY)
        consent.withdraw_run(self.memory, transfer)
        if transfer.record.state == "offered":
            return self._end(transfer, "rejected", "declined", "The offer was rejected in moorage.")
        return [SaveMemory(), *self._end(transfer, "cancelled", "declined", "The transfer was cancelled in moorage.")]

    def replace_code(self) -> list[Effect]:
        self.admission.code.replace()
        return [Announce({"event": "pairing-code", "pairingCode": self.admission.code.digits, "reason": None})]

    def revoke(self, pairing_id: str) -> list[Effect]:
        key = self.memory.revoke(pairing_id).public_key
        peers = [peer for peer in self._peers if peer.browser_key == key]
        return [SaveMemory(), *(self._drop(peer, "This browser's pairing was revoked.") for peer in peers)]

    def discard_stages(self) -> list[Effect]:
        """For `forget`: any staged byte may hold the text. The senders still have their copies."""
        effects: list[Effect] = []
        for transfer in list(self.transfers.values()):
            transfer.report = None
            if transfer.record.state in UNDER_WAY[1:] or transfer.record.set_aside:
                del self.transfers[transfer.id]
                effects += [StopImport(transfer.id), RemoveStage(transfer.id)]
                if transfer.peer:
                    effects.append(
                        self._drop(transfer.peer, "The stage was cleared by `moorage forget`. Offer it again.")
                    )
        return effects

    # What the driver reports.

    def restored(self, record: Record, committed: int) -> list[Effect]:
        """A transfer from before this process started."""
        transfer = self.transfers[record.offer_id] = Transfer(record, read_bundle(record.bundle), committed)
        if record.state not in UNDER_WAY:
            transfer.history = not record.set_aside
            transfer.committed = transfer.length
            return [] if record.set_aside else [DiscardBytes(transfer.id)]
        if record.import_attempts >= _IMPORT_ATTEMPTS:
            record.set_aside = True
            reason = "The import died twice, so it was set aside. `moorage import` on the staged file shows why."
            return self._finish(transfer, ImportResult(None, False, reason))
        record.state = "receiving"
        return self._verify_if_whole(transfer)

    def verified(self, offer_id: str, size: int, sha256: str) -> list[Effect]:
        transfer = self.transfers.get(offer_id)
        if transfer is None or transfer.record.state != "verifying":
            return []
        if (size, sha256) != (transfer.length, transfer.bundle.file.sha256):
            reason = "The SHA-256 digest of the bytes does not match the offer, so nothing was imported. Send it again."
            return self._end(transfer, "failed", "digest-mismatch", reason)
        transfer.record.state, transfer.importing = "staged", True
        announcement = Announce({"event": "staged", "offerId": offer_id})
        return [*_tell(transfer, reply("staged", offer_id)), announcement, Import(transfer.record)]

    def import_started(self, offer_id: str) -> list[Effect]:
        return self._count_attempt(offer_id, 1)

    def import_stopped(self, offer_id: str) -> list[Effect]:
        """It ended without a crash, so the attempt does not count."""
        return self._count_attempt(offer_id, -1)

    def imported(self, offer_id: str, result: ImportResult) -> list[Effect]:
        transfer = self.transfers.get(offer_id)
        if transfer is None or transfer.record.state != "staged":
            return []
        transfer.importing, transfer.report = False, result.report
        if not result.retryable:
            return self._finish(transfer, result)
        transfer.hitch = result.reason
        message = reply("imported", offer_id, runId=None, outcome="failed", reason=result.reason, resumable=True)
        return [*self.import_stopped(offer_id), *_tell(transfer, message), _stalled(transfer)]

    def stage_failed(self, offer_id: str, committed: int | None, cause: str) -> list[Effect]:
        """A write failed, and the effects after it were not carried out. `committed` is None if no stage exists."""
        transfer = self.transfers[offer_id]
        if committed is None:
            transfer.record.account = None
            return self._end(transfer, "failed", "disk-full", f"The receiver cannot stage the transfer: {cause}.")
        transfer.record.state, transfer.committed = "receiving", committed
        transfer.hitch = f"The receiver cannot write to its disk: {cause}. Free some space, then resume."
        effects = _tell(transfer, reply("failed", offer_id, reason=transfer.hitch, code="disk-full", resumable=True))
        transfer.peer, transfer.early_chunks = None, []
        return [*effects, _stalled(transfer)]

    def tick(self) -> list[Effect]:
        """Drop silent peers, and let old transfers go."""
        now = self._clock()
        waiting = {t.peer for t in self.transfers.values() if t.record.state in ("offered", "verifying") or t.importing}
        for peer in waiting & self._peers:
            peer.last_heard = now
        silent = [peer for peer in self._peers if now - peer.last_heard > self._limits.seconds_of_silence]
        effects: list[Effect] = [
            self._drop(peer, "The connection was silent for too long. Resume to go on.") for peer in silent
        ]
        ended = [t for t in self.transfers.values() if t.record.state not in UNDER_WAY and not t.record.set_aside]
        surplus = ended[: -self._limits.remembered_endings]
        for transfer in list(self.transfers.values()):
            abandoned = transfer.record.state not in ("offered", "verifying") and not transfer.importing
            if transfer in surplus or (abandoned and now - transfer.record.changed_at > self._limits.seconds_resumable):
                del self.transfers[transfer.id]
                effects.append(RemoveStage(transfer.id))
                if transfer.record.state in UNDER_WAY:
                    effects.append(Announce({"event": "expired", "offerId": transfer.id}))
        return effects

    # Transitions.

    def _offer(self, peer: Peer, offer: Offer, known: Transfer | None) -> list[Effect]:
        if known and known.record.bundle == offer.bundle:
            return self._rebind(peer, offer, known)
        # On some file systems, ids that differ only in case would share a stage.
        if any(offer_id.lower() == offer.offer_id.lower() for offer_id in self.transfers):
            return _refuse(peer, offer, "offer-id-taken", "This offerId was used for another bundle. Use a new one.")
        try:
            bundle = read_bundle(offer.bundle)
        except ValueError as error:
            return _refuse(peer, offer, "bad-bundle", f"The bundle is not valid: {error}.")
        promised = sum(
            t.length - t.committed for t in self.transfers.values() if t.record.state == "receiving" and t.peer
        )
        needed, free = bundle.file.byte_length * _DISK_PER_BYTE + _DISK_RESERVE, max(0, self._free_bytes() - promised)
        if needed > free:
            reason = (
                f"Staging and importing this needs {size_text(needed)} of disk space, and {size_text(free)} is free."
            )
            return _refuse(peer, offer, "disk-full", f"{reason} Free some space, then offer it again.")

        now = self._clock()
        record = Record(
            offer_id=offer.offer_id, bundle=offer.bundle, origin=peer.origin, transport=peer.transport, changed_at=now
        )
        transfer = Transfer(record, bundle, peer=peer, browser_key=peer.browser_key, code=self._code_shown(peer, offer))
        account = consent.account_for_run(self.memory, transfer, now)
        waiting = sum(t.record.state == "offered" for t in self.transfers.values())
        if account is None and waiting >= self._limits.waiting_offers:
            reason = f"{waiting} offers are waiting already. Accept or reject them in moorage, then offer this again."
            return _refuse(peer, offer, "too-many-offers", reason)
        self.transfers[transfer.id] = transfer
        if account is not None:
            return self._begin(transfer, account, None)
        return [Announce({"event": "offer", "offerId": transfer.id, "bundle": record.bundle, "origin": peer.origin})]

    def _begin(self, transfer: Transfer, account: str, warning: str | None) -> list[Effect]:
        record = transfer.record
        record.state, record.account, record.changed_at = "receiving", account, self._clock()
        if transfer.peer:
            self._hear(transfer.peer)
        announcement = Announce({"event": "accepted", "offerId": transfer.id, "account": account, "warning": warning})
        return [OpenStage(record), *_tell(transfer, self._accepted(transfer)), announcement]

    def _rebind(self, peer: Peer, message: Message, transfer: Transfer) -> list[Effect]:
        transfer.peer, transfer.early_chunks, transfer.hitch = peer, [], None
        transfer.browser_key, transfer.code = peer.browser_key, self._code_shown(peer, message)
        state = transfer.record.state
        effects: list[Effect] = []
        if state in ("receiving", "verifying", "staged", "imported"):
            effects.append(Send(peer, self._accepted(transfer)))
        if state in ("staged", "imported"):
            effects.append(Send(peer, reply("staged", transfer.id)))
        if state == "staged" and not transfer.importing:
            transfer.importing = True
            effects.append(Import(transfer.record))
        if transfer.record.ending:
            effects.append(Send(peer, transfer.record.ending))
        return effects

    def _chunk(self, peer: Peer, chunk: Chunk, transfer: Transfer) -> list[Effect]:
        state = transfer.record.state
        if state == "offered":
            return self._end(transfer, "failed", "not-accepted", "A chunk came before the user had accepted the offer.")
        if state in ("rejected", "failed", "cancelled"):
            return []
        if fault := chunks.fault_in(transfer, peer, chunk):
            if state == "receiving":
                return self._end(transfer, "failed", "bad-chunk", fault)
            # All bytes are in, and a stray chunk cannot undo that.
            return [Send(peer, reply("failed", transfer.id, reason=fault, code="bad-chunk"))]
        transfer.record.changed_at = self._clock()
        return [*chunks.take(transfer, peer, chunk), *self._verify_if_whole(transfer)]

    def _verify_if_whole(self, transfer: Transfer) -> list[Effect]:
        if transfer.record.state != "receiving" or transfer.committed < transfer.length:
            return []
        transfer.record.state = "verifying"
        return [Verify(transfer.id)]

    def _count_attempt(self, offer_id: str, change: int) -> list[Effect]:
        transfer = self.transfers.get(offer_id)
        if transfer is None or transfer.record.state != "staged":
            return []
        transfer.record.import_attempts += change
        return [SaveRecord(transfer.record)]

    def _finish(self, transfer: Transfer, result: ImportResult) -> list[Effect]:
        outcome = "complete" if result.complete else "failed"
        run_id = result.report["runId"] if result.report else None
        ending = reply("imported", transfer.id, runId=run_id, outcome=outcome, reason=result.reason)
        if result.report:
            ending["counts"] = result.report["conversations"]
        event: Json = {"offerId": transfer.id, "reason": result.reason}
        if result.report:
            event = {"event": "imported", **event, "report": result.report}
        else:
            event = {"event": "set-aside" if transfer.record.set_aside else "failed", **event}
        return [*self._close(transfer, "imported", ending), *_tell(transfer, ending), Announce(event)]

    def _end(self, transfer: Transfer, state: State, code: str, reason: str, *, tell: bool = True) -> list[Effect]:
        if transfer.record.state not in UNDER_WAY:
            return []
        ending = reply("rejected" if state == "rejected" else "failed", transfer.id, reason=reason, code=code)
        announcement = Announce({"event": state, "offerId": transfer.id, "reason": reason})
        told = _tell(transfer, ending) if tell else []
        return [StopImport(transfer.id), *self._close(transfer, state, ending), *told, announcement]

    def _close(self, transfer: Transfer, state: State, ending: Json) -> list[Effect]:
        record = transfer.record
        record.state, record.ending, record.changed_at = state, ending, self._clock()
        transfer.early_chunks, transfer.importing, transfer.hitch = [], False, None
        if record.account is None:
            return []
        return [SaveRecord(record)] if record.set_aside else [SaveRecord(record), DiscardBytes(transfer.id)]

    def _accepted(self, transfer: Transfer) -> Json:
        window = {"maxChunkBytes": MAX_CHUNK_BYTES, "maxInFlight": MAX_IN_FLIGHT}
        paired = self.admission.is_paired(transfer.browser_key)
        return reply("accepted", transfer.id, **window, committedOffset=transfer.committed, paired=paired)

    def _code_shown(self, peer: Peer, message: Message) -> str | None:
        """A paired peer's code is never checked, so it must not come to stand for the transfer."""
        return None if self.admission.is_paired(peer.browser_key) else message.pairing_code

    def _find(self, offer_id: str, states: tuple[State, ...]) -> Transfer:
        transfer = self.transfers.get(offer_id)
        if transfer is None:
            raise NotFoundError("offer.not-found", f"No offer has the id {offer_id}. See `moorage offers list`.")
        if transfer.record.state not in states:
            raise ReceiverError("offer.answered", f"That offer is no longer waiting: it is {transfer.record.state}.")
        return transfer

    def _hear(self, peer: Peer) -> None:
        self._peers.add(peer)
        peer.last_heard = self._clock()

    def _drop(self, peer: Peer, reason: str) -> Drop:
        self.disconnected(peer)
        return Drop(peer, reason)


def _tell(transfer: Transfer, message: Json) -> list[Effect]:
    return [Send(transfer.peer, message)] if transfer.peer else []


def _refuse(peer: Peer, message: Message, code: str, reason: str) -> list[Effect]:
    return [Send(peer, reply("rejected", message.offer_id, reason=reason, code=code))]


def _stalled(transfer: Transfer) -> Announce:
    return Announce({"event": "stalled", "offerId": transfer.id, "reason": transfer.hitch})
