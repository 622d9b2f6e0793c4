"""Every change of one transfer's state. No I/O: each method returns the effects that the change needs.

    offered ─► receiving ─► verifying ─► staged ─► imported
       └───────────┴────────────┴──────────┴─► rejected, failed or cancelled

No byte is staged before the user's accept, and none is imported before the digest has matched.
"""

from collections.abc import Callable
from typing import Literal

from moorage.bridge import chunks
from moorage.bridge.effects import (
    Announce,
    AnnounceSetAside,
    DiscardBytes,
    Effect,
    Import,
    OpenStage,
    SaveRecord,
    Send,
    StopImport,
    Verify,
)
from moorage.bridge.events import ImportedEvent, StoppedState, TransferOutcome
from moorage.bridge.protocol import MAX_CHUNK_BYTES, MAX_IN_FLIGHT, Chunk, Reply, reply
from moorage.bridge.settings import ReceiverSettings
from moorage.bridge.transfer import ImportResult, Peer, Transfer
from moorage.bridge.views import State

_IMPORT_ATTEMPTS = 2


class Lifecycle:
    def __init__(self, clock: Callable[[], float], settings: ReceiverSettings) -> None:
        self._clock = clock
        self._settings = settings

    def begin(self, transfer: Transfer, account: str, warning: str | None) -> list[Effect]:
        record = transfer.record
        record.state, record.account, record.changed_at = "receiving", account, self._clock()
        transfer.stall_reason = None
        if transfer.peer:
            transfer.peer.last_heard = self._clock()
        announcement = Announce({"event": "accepted", "offerId": transfer.id, "account": account, "warning": warning})
        return [OpenStage(transfer), *_send(transfer, self._accepted(transfer)), announcement]

    def restored(self, transfer: Transfer) -> list[Effect]:
        """Continue a transfer that an earlier process saved."""
        record = transfer.record
        if not transfer.under_way:
            transfer.ended_before_restart, transfer.committed = not record.set_aside, transfer.length
            return [] if record.set_aside else [DiscardBytes(transfer.id)]
        if record.import_attempts >= _IMPORT_ATTEMPTS:
            record.set_aside = True
            reason = "The import crashed twice, so the file was set aside. Run `moorage import` on it to see why."
            return self._finish(transfer, ImportResult(None, False, reason))
        record.state = "receiving"
        return _verify_if_complete(transfer)

    def bind(self, transfer: Transfer, peer: Peer, code: str | None) -> list[Effect]:
        """Make `peer` the transfer's sender, and send it the replies that it has missed."""
        record = transfer.record
        transfer.peer, transfer.early_chunks, record.browser_key = peer, [], peer.browser_key
        # A paired peer's code is never checked, so it must not become valid for the transfer.
        transfer.code = None if self._settings.pairing_of(peer.browser_key) else code
        record.changed_at = self._clock()
        if record.state == "offered":
            # The user must see whom they are about to accept.
            record.origin, record.transport = peer.origin, peer.transport
            return []
        transfer.stall_reason = None
        effects: list[Effect] = []
        if record.state in ("receiving", "verifying", "staged", "imported"):
            effects.append(Send(peer, self._accepted(transfer)))
        if record.state in ("staged", "imported"):
            effects.append(Send(peer, reply("staged", transfer.id)))
        if record.state == "staged" and not transfer.importing:
            transfer.importing = True
            effects.append(Import(transfer))
        if record.ending:
            effects.append(Send(peer, record.ending))
        return effects

    def chunk(self, transfer: Transfer, peer: Peer, chunk: Chunk) -> list[Effect]:
        state = transfer.record.state
        if state == "offered":
            return self.end(transfer, "failed", "not-accepted", "A chunk came before the user had accepted the offer.")
        if state in ("rejected", "failed", "cancelled"):
            return []
        if error := chunks.find_error(transfer, peer, chunk):
            if state == "receiving":
                return self.end(transfer, "failed", "bad-chunk", error)
            # All bytes have arrived, so a stray chunk does not fail the transfer.
            return [Send(peer, reply("failed", transfer.id, reason=error, code="bad-chunk"))]
        transfer.record.changed_at = self._clock()
        return [*chunks.write_and_acknowledge(transfer, peer, chunk), *_verify_if_complete(transfer)]

    def open_failed(self, transfer: Transfer, cause: str) -> list[Effect]:
        """The sender was not yet told of the acceptance, so it can keep waiting."""
        transfer.record.state, transfer.record.account = "offered", None
        transfer.stall_reason = f"The receiver cannot write to its disk: {cause}. Free some space, then accept again."
        return [_announce_stop("stalled", transfer, transfer.stall_reason)]

    def append_failed(self, transfer: Transfer, committed: int, cause: str) -> list[Effect]:
        transfer.record.state, transfer.committed = "receiving", committed
        transfer.stall_reason = f"The receiver cannot write to its disk: {cause}. Free some space, then resume."
        replies = _send(
            transfer, reply("failed", transfer.id, reason=transfer.stall_reason, code="disk-full", resumable=True)
        )
        transfer.peer, transfer.early_chunks = None, []
        return [*replies, _announce_stop("stalled", transfer, transfer.stall_reason)]

    def verified(self, transfer: Transfer, size: int, sha256: str) -> list[Effect]:
        if transfer.record.state != "verifying":
            return []
        if (size, sha256) != (transfer.length, transfer.bundle.file.sha256):
            reason = "The SHA-256 digest of the bytes does not match the offer, so nothing was imported."
            return self.end(transfer, "failed", "digest-mismatch", f"{reason} Make a new offer.")
        transfer.record.state, transfer.importing = "staged", True
        announcement = Announce({"event": "staged", "offerId": transfer.id})
        return [*_send(transfer, reply("staged", transfer.id)), announcement, Import(transfer)]

    def verify_failed(self, transfer: Transfer, cause: str) -> list[Effect]:
        reason = f"The receiver cannot read back what it staged: {cause}. Check its disk, then make a new offer."
        return self.end(transfer, "failed", "stage-unreadable", reason)

    def import_started(self, transfer: Transfer) -> list[Effect]:
        return _count_attempt(transfer, 1)

    def import_stopped(self, transfer: Transfer) -> list[Effect]:
        """The import ended without a crash, so the attempt does not count."""
        return _count_attempt(transfer, -1)

    def imported(self, transfer: Transfer, result: ImportResult) -> list[Effect]:
        if transfer.record.state != "staged":
            return []
        transfer.importing, transfer.report = False, result.report
        if not result.retryable:
            return self._finish(transfer, result)
        transfer.stall_reason = result.reason
        message = reply("imported", transfer.id, runId=None, outcome="failed", reason=result.reason, resumable=True)
        announcement = _announce_stop("stalled", transfer, result.reason)
        return [*self.import_stopped(transfer), *_send(transfer, message), announcement]

    def end(
        self, transfer: Transfer, state: StoppedState, code: str, reason: str, *, tell_sender: bool = True
    ) -> list[Effect]:
        if not transfer.under_way:
            return []
        if transfer.record.state == "staged":
            reason += " Anything that was already imported stays in the archive."
        ending = reply("rejected" if state == "rejected" else "failed", transfer.id, reason=reason, code=code)
        replies = _send(transfer, ending) if tell_sender else []
        closed = self._close(transfer, state, ending)
        return [StopImport(transfer), *closed, *replies, _announce_stop(state, transfer, reason)]

    def _finish(self, transfer: Transfer, result: ImportResult) -> list[Effect]:
        outcome: TransferOutcome = "complete" if result.complete else "failed"
        ending = reply("imported", transfer.id, runId=None, outcome=outcome, reason=result.reason)
        announcement: Effect
        if report := result.report:
            ending["runId"], ending["counts"] = report["runId"], report["conversations"]
            announcement = Announce(
                ImportedEvent(
                    event="imported", offerId=transfer.id, outcome=outcome, reason=result.reason, report=report
                )
            )
        elif transfer.record.set_aside:
            announcement = AnnounceSetAside(transfer.id, result.reason)
        else:
            announcement = _announce_stop("failed", transfer, result.reason)
        return [*self._close(transfer, "imported", ending), *_send(transfer, ending), announcement]

    def _close(self, transfer: Transfer, state: State, ending: Reply) -> list[Effect]:
        record = transfer.record
        has_stage = record.state != "offered"
        record.state, record.ending, record.changed_at = state, ending, self._clock()
        transfer.early_chunks, transfer.importing, transfer.stall_reason = [], False, None
        if not has_stage:
            return []
        return [SaveRecord(record)] if record.set_aside else [SaveRecord(record), DiscardBytes(transfer.id)]

    def _accepted(self, transfer: Transfer) -> Reply:
        pairing = self._settings.pairing_of(transfer.browser_key)
        return reply(
            "accepted",
            transfer.id,
            maxChunkBytes=MAX_CHUNK_BYTES,
            maxInFlight=MAX_IN_FLIGHT,
            committedOffset=transfer.committed,
            paired=pairing is not None,
            alwaysAccept=bool(pairing and pairing.always_accept),
        )


def _verify_if_complete(transfer: Transfer) -> list[Effect]:
    if transfer.record.state != "receiving" or transfer.committed < transfer.length:
        return []
    transfer.record.state = "verifying"
    return [Verify(transfer)]


def _count_attempt(transfer: Transfer, change: int) -> list[Effect]:
    if transfer.record.state != "staged":
        return []
    transfer.record.import_attempts += change
    return [SaveRecord(transfer.record)]


def _send(transfer: Transfer, message: Reply) -> list[Effect]:
    return [Send(transfer.peer, message)] if transfer.peer else []


def _announce_stop(event: StoppedState | Literal["stalled"], transfer: Transfer, reason: str | None) -> Announce:
    return Announce({"event": event, "offerId": transfer.id, "reason": reason})
