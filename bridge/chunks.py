"""Decides what a chunk does to its transfer, by its offset. The sequence number is only echoed. No I/O."""

from moorage.bridge.effects import Append, Effect, Send
from moorage.bridge.protocol import MAX_CHUNK_BYTES, MAX_IN_FLIGHT, Chunk, Message, Poll, reply
from moorage.bridge.transfer import Peer, Transfer


def find_error(transfer: Transfer, peer: Peer, chunk: Chunk) -> str | None:
    size = len(chunk.data)
    end = chunk.offset + size
    if not 0 < size <= MAX_CHUNK_BYTES:
        return f"A chunk has {size:,} bytes; it must have 1 to {MAX_CHUNK_BYTES:,}."
    if end > transfer.length:
        return f"A chunk ends at byte {end:,}, past the {transfer.length:,} bytes that were offered."
    if chunk.final != (end == transfer.length):
        return f"A chunk that ends at byte {end:,} of {transfer.length:,} has the wrong value of final."
    if chunk.offset > transfer.committed and not _may_wait(transfer, peer, chunk):
        return f"There is a gap: a chunk starts at byte {chunk.offset:,}, but the next byte is {transfer.committed:,}."
    return None


def write_and_acknowledge(transfer: Transfer, peer: Peer, chunk: Chunk) -> list[Effect]:
    """Write and acknowledge this chunk, and those that were waiting for it."""
    waiting = sorted([*transfer.early_chunks, chunk], key=lambda one: one.offset)
    effects: list[Effect] = []
    while waiting and waiting[0].offset <= transfer.committed:
        due = waiting.pop(0)
        if fresh := due.data[transfer.committed - due.offset :]:
            effects.append(Append(transfer, transfer.committed, fresh))
            transfer.committed += len(fresh)
        effects.append(Send(peer, reply("ack", transfer.id, sequence=due.sequence, committedOffset=transfer.committed)))
    transfer.early_chunks = waiting
    return effects


def continues(transfer: Transfer, peer: Peer, message: Message | Poll) -> bool:
    """Whether this message is a valid chunk that holds the transfer's next bytes."""
    if not isinstance(message, Chunk) or (message.offer_id, message.offset) != (transfer.id, transfer.committed):
        return False
    return find_error(transfer, peer, message) is None


def join_writes(effects: list[Effect]) -> list[Effect]:
    """Joins the writes of consecutive chunks, so that all their acks wait for a single fsync."""
    writes = [effect for effect in effects if isinstance(effect, Append)]
    joined = writes[0]._replace(data=b"".join(write.data for write in writes))
    return [joined, *(effect for effect in effects if not isinstance(effect, Append))]


def _may_wait(transfer: Transfer, peer: Peer, chunk: Chunk) -> bool:
    """Parallel HTTP requests can arrive out of order, but only within the window."""
    room = MAX_IN_FLIGHT - 1
    within_window = chunk.offset <= transfer.committed + room * MAX_CHUNK_BYTES
    return peer.transport == "http" and within_window and len(transfer.early_chunks) < room
