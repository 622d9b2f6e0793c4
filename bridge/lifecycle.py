"""Every change of one transfer's state. No I/O: each method returns the effects that the change needs.

    offered ─► receiving ─► verifying ─► staged ─► imported
       └───────────┴────────────┴──────────┴─► rejected, failed or cancelled

No byte is staged before the user's accept, and none is imported before the digest has matched.
"""

from collections.abc import Callable

from moorage.bridge import chunks
from moorage.bridge.effects import (
    Announce,
    DiscardBytes,
    Effect,
    Import,
    OpenStage,
    SaveRecord,
    Send,
    StopImport,
    Verify,
)
from moorage.bridge.protocol import MAX_CHUNK_BYTES, MAX_IN_FLIGHT, Chunk, Json, reply
from moorage.bridge.transfer import ImportResult, Peer, State, Transfer

_IMPORT_ATTEMPTS = 2


class Lifecycle:
    def __init__(self, clock: Callable[[], float], is_paired: Callable[[str | None], bool]) -> None:
        self._clock = clock
        self._is_paired = is_paired

    def begin(self, transfer: Transfer, account: str, warning: str | None) -> list[Effect]:
        record = transfer.record
        record.state, record.account, record.changed_at = "receiving", account, self._clock()
        transfer.hitch = None
        if transfer.peer:
            transfer.peer.last_heard = self._clock()
        announcement = _announce("accepted", transfer, account=account, warning=warning)
        return [OpenStage(transfer), *_tell(transfer, self._accepted(transfer)), announcement]

    def restored(self, transfer: Transfer) -> list[Effect]:
        """It is from before this process started."""
        record = transfer.record
        if not transfer.under_way:
            transfer.history, transfer.committed = not record.set_aside, transfer.length
            return [] if record.set_aside else [DiscardBytes(transfer.id)]
        if record.import_attempts >= _IMPORT_ATTEMPTS:
            record.set_aside = True
            reason = "The import died twice, so it was set aside. `moorage import` on the staged file shows why."
            return self._finish(transfer, ImportResult(None, False, reason))
        record.state = "receiving"
        return _verify_if_whole(transfer)

    def bind(self, transfer: Transfer, peer: Peer, code: str | None) -> list[Effect]:
        """Make `peer` its sender, and tell it all that it has missed."""
        record = transfer.record
        transfer.peer, transfer.early_chunks, transfer.browser_key = peer, [], peer.browser_key
        # A paired peer's code is never checked, so it must not come to stand for the transfer.
        transfer.code = None if self._is_paired(peer.browser_key) else code
        record.changed_at = self._clock()
        if record.state == "offered":
            # The user must see whom they are about to accept.
            record.origin, record.transport = peer.origin, peer.transport
            return []
        transfer.hitch = None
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
        if fault := chunks.fault_in(transfer, peer, chunk):
            if state == "receiving":
                return self.end(transfer, "failed", "bad-chunk", fault)
            # All bytes are in, and a stray chunk cannot undo that.
            return [Send(peer, reply("failed", transfer.id, reason=fault, code="bad-chunk"))]
        transfer.record.changed_at = self._clock()
        return [*chunks.take(transfer, peer, chunk), *_verify_if_whole(transfer)]

    def open_failed(self, transfer: Transfer, cause: str) -> list[Effect]:
        """The sender has not heard of the accept, so it can simply go on waiting."""
        transfer.record.state, transfer.record.account = "offered", None
        transfer.hitch = f"The receiver cannot write to its disk: {cause}. Free some space, then accept again."
        return [_announce("stalled", transfer, reason=transfer.hitch)]

    def append_failed(self, transfer: Transfer, committed: int, cause: str) -> list[Effect]:
        transfer.record.state, transfer.committed = "receiving", committed
        transfer.hitch = f"The receiver cannot write to its disk: {cause}. Free some space, then resume."
        told = _tell(transfer, reply("failed", transfer.id, reason=transfer.hitch, code="disk-full", resumable=True))
        transfer.peer, transfer.early_chunks = None, []
        return [*told, _announce("stalled", transfer, reason=transfer.hitch)]

    def verified(self, transfer: Transfer, size: int, sha256: str) -> list[Effect]:
        if transfer.record.state != "verifying":
            return []
        if (size, sha256) != (transfer.length, transfer.bundle.file.sha256):
            reason = "The SHA-256 digest of the bytes does not match the offer, so nothing was imported."
            return self.end(transfer, "failed", "digest-mismatch", f"{reason} Make a new offer.")
        transfer.record.state, transfer.importing = "staged", True
        return [*_tell(transfer, reply("staged", transfer.id)), _announce("staged", transfer), Import(transfer)]

    def verify_failed(self, transfer: Transfer, cause: str) -> list[Effect]:
        reason = f"The receiver cannot read back what it staged: {cause}. Check its disk, then make a new offer."
        return self.end(transfer, "failed", "stage-unreadable", reason)

    def import_started(self, transfer: Transfer) -> list[Effect]:
        return _count_attempt(transfer, 1)

    def import_stopped(self, transfer: Transfer) -> list[Effect]:
        """It ended without a crash, so the attempt does not count."""
        return _count_attempt(transfer, -1)

    def imported(self, transfer: Transfer, result: ImportResult) -> list[Effect]:
        if transfer.record.state != "staged":
            return []
        transfer.importing, transfer.report = False, result.report
        if not result.retryable:
            return self._finish(transfer, result)
        transfer.hitch = result.reason
        message = reply("imported", transfer.id, runId=None, outcome="failed", reason=result.reason, resumable=True)
        announcement = _announce("stalled", transfer, reason=result.reason)
        return [*self.import_stopped(transfer), *_tell(transfer, message), announcement]

    def end(self, transfer: Transfer, state: State, code: str, reason: str, *, tell: bool = True) -> list[Effect]:
        if not transfer.under_way:
            return []
        if transfer.record.state == "staged":
            reason += " Whatever it had imported by then stays in the archive."
        ending = reply("rejected" if state == "rejected" else "failed", transfer.id, reason=reason, code=code)
        told = _tell(transfer, ending) if tell else []
        closed = self._close(transfer, state, ending)
        return [StopImport(transfer), *closed, *told, _announce(state, transfer, reason=reason)]

    def _finish(self, transfer: Transfer, result: ImportResult) -> list[Effect]:
        outcome = "complete" if result.complete else "failed"
        ending = reply("imported", transfer.id, runId=None, outcome=outcome, reason=result.reason)
        if result.report:
            ending |= {"runId": result.report["runId"], "counts": result.report["conversations"]}
            announcement = _announce("imported", transfer, outcome=outcome, reason=result.reason, report=result.report)
        else:
            event = "set-aside" if transfer.record.set_aside else "failed"
            announcement = _announce(event, transfer, reason=result.reason)
        return [*self._close(transfer, "imported", ending), *_tell(transfer, ending), announcement]

    def _close(self, transfer: Transfer, state: State, ending: Json) -> list[Effect]:
        record = transfer.record
        has_stage = record.state != "offered"
        record.state, record.ending, record.changed_at = state, ending, self._clock()
        transfer.early_chunks, transfer.importing, transfer.hitch = [], False, None
        if not has_stage:
            return []
        return [SaveRecord(record)] if record.set_aside else [SaveRecord(record), DiscardBytes(transfer.id)]

    def _accepted(self, transfer: Transfer) -> Json:
        window = {"maxChunkBytes": MAX_CHUNK_BYTES, "maxInFlight": MAX_IN_FLIGHT}
        paired = self._is_paired(transfer.browser_key)
        return reply("accepted", transfer.id, **window, committedOffset=transfer.committed, paired=paired)


def _verify_if_whole(transfer: Transfer) -> list[Effect]:
    if transfer.record.state != "receiving" or transfer.committed < transfer.length:
        return []
    transfer.record.state = "verifying"
    return [Verify(transfer)]


def _count_attempt(transfer: Transfer, change: int) -> list[Effect]:
    if transfer.record.state != "staged":
        return []
    transfer.record.import_attempts += change
    return [SaveRecord(transfer.record)]


def _tell(transfer: Transfer, message: Json) -> list[Effect]:
    return [Send(transfer.peer, message)] if transfer.peer else []


def _announce(event: str, transfer: Transfer, **details: object) -> Announce:
    return Announce({"event": event, "offerId": transfer.id, **details})
