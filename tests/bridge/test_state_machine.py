"""The promise, under any order of mishaps: an acknowledged byte is never lost or asked for again, no unverified byte
is imported, and nothing is staged without the code and the accept.

The real state machine and the real stages run under a driver that can die between any two effects.
"""

import json
import shutil
import tempfile
from collections import deque
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from moorage.bridge import effects as fx
from moorage.bridge.consent import Choices
from moorage.bridge.limits import Limits
from moorage.bridge.protocol import read_text
from moorage.bridge.receiver import Receiver
from moorage.bridge.settings import ReceiverSettings
from moorage.bridge.staging import DiskStages
from moorage.bridge.transfer import ImportResult, Peer
from moorage.core.errors import MoorageError
from support.lines import CHROME, with_base64
from support.sender import WINDOW, another_code, bundle_for, new_id, tagged

pytestmark = pytest.mark.slow

PIECE = 7
senders = st.integers(0, 1)


class Party:
    """One sender with one offer, and what it has been promised."""

    def __init__(self, data, transport, honest):
        self.id, self.data, self.transport, self.honest = new_id(), data, transport, honest
        self.bundle = bundle_for(data if honest else bytes(byte ^ 1 for byte in data))
        self.peer = Peer(CHROME, transport)
        self.in_transit = []
        self.next_offset = self.acked = 0
        self.was_accepted = self.may_have_ended = self.is_imported = False
        self.ending = None


class Transfers(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.parties = []
        self.effects_to_live = None
        self.disk_is_full = False
        self.start_receiver()

    # The senders.

    @initialize(
        transports=st.lists(st.sampled_from(["websocket", "http"]), min_size=2, max_size=2), early=st.booleans()
    )
    def two_senders_offer(self, transports, early):
        for number, transport in enumerate(transports):
            self.parties.append(party := Party(bytes(range(number, 20 + number * 25)), transport, honest=True))
            self.offer(party)
            if number == 0 or early:
                self.user_accepts(number)

    @rule(who=senders, size=st.integers(1, 60), honest=st.booleans())
    def sender_moves_on_to_a_new_offer(self, who, size, honest):
        if self.parties[who].ending:
            self.parties.append(self.parties[who])
            self.parties[who] = Party(bytes(range(size)), self.parties[who].transport, honest)
            self.offer(self.parties[who])

    @rule(who=senders, delivered=st.integers(0, WINDOW))
    def sender_fills_its_window(self, who, delivered):
        party = self.parties[who]
        self.fill_window(party)
        arrived = deque(party.in_transit[:delivered])
        del party.in_transit[:delivered]
        peer = party.peer
        while arrived and party.peer is peer:
            self.deliver_next(party, arrived)

    @rule(who=senders, which=st.integers(0, WINDOW - 1), mishap=st.sampled_from(["overtakes", "repeats", "is lost"]))
    def network_mistreats_a_chunk(self, who, which, mishap):
        party = self.parties[who]
        self.fill_window(party)
        if which < len(party.in_transit):
            chunk = party.in_transit[which] if mishap == "repeats" else party.in_transit.pop(which)
            if mishap != "is lost":
                self.deliver(party, chunk)

    @rule(who=senders, noticed=st.booleans())
    def sender_reconnects(self, who, noticed):
        """Chunks of the old connection may still arrive, and the receiver may not know that it is gone."""
        party = self.parties[who]
        old, late = party.peer, party.in_transit
        if noticed:
            self.run(self.receiver.disconnected(old))
        self.reconnect(party)
        for chunk in late:
            self.run(self.receiver.receive(old, chunk))

    @rule(who=senders)
    def sender_cancels(self, who):
        party = self.parties[who]
        party.may_have_ended = True
        self.deliver(party, self.message(party, "cancel", reason="no", pairingCode=self.code()))

    @rule(who=senders, kind=st.sampled_from(["offer", "resume", "chunk", "cancel"]), guesses=st.booleans())
    def stranger_tries(self, who, kind, guesses):
        party = self.parties[who]
        transfer = self.receiver.transfers.get(party.id)
        taken = {self.code(), transfer and transfer.code}
        guess = min({another_code(self.code(), step) for step in (1, 2)} - taken) if guesses else None
        fields = {"bundle": party.bundle, "sequence": 0, "offset": party.acked, "final": False, "bytes": b"!"}
        effects = self.receiver.receive(Peer(CHROME, "http"), self.message(party, kind, pairingCode=guess, **fields))
        assert {type(effect) for effect in effects} <= {fx.Send, fx.Announce}
        assert [one.message["code"] for one in effects if isinstance(one, fx.Send)] in (["wrong-code"], ["not-bound"])

    # The user, and the machine.

    @rule(who=senders)
    def user_accepts(self, who):
        party = self.parties[who]
        if any(transfer.id == party.id for transfer in self.receiver.waiting_offers()):
            party.was_accepted = True
            self.run(self.receiver.accept(party.id, "personal", Choices()))

    @rule(who=senders)
    def user_turns_down(self, who):
        try:
            effects = self.receiver.decline(self.parties[who].id)
        except MoorageError:
            return
        self.parties[who].may_have_ended = True
        self.run(effects)

    @precondition(lambda self: self.jobs)
    @rule()
    def background_work_goes_on(self):
        self.jobs.pop(0)()

    @rule(after=st.integers(0, 6))
    def receiver_will_be_killed(self, after):
        self.effects_to_live = after

    @rule()
    def receiver_is_killed_between_events(self):
        self.die_during(None)

    @rule()
    def disk_refuses_the_next_write(self):
        self.disk_is_full = True

    @invariant()
    def acknowledged_bytes_are_on_disk(self):
        for party in self.parties:
            path = self.stages.path(party.id)
            staged = path.read_bytes() if path.exists() else b""
            assert party.data.startswith(staged)
            assert party.was_accepted or not path.exists()
            assert len(staged) >= party.acked or party.may_have_ended or party.is_imported

    def teardown(self):
        """Once the mishaps stop, each honest transfer that nobody ended must reach the archive."""
        try:
            self.effects_to_live, self.disk_is_full = None, False
            for who, party in enumerate(self.parties[:2]):
                self.reconnect(party)
                self.user_accepts(who)
                while not party.ending and party.acked < len(party.data):
                    before = party.acked
                    self.sender_fills_its_window(who, WINDOW)
                    assert party.acked > before
                while self.jobs:
                    self.background_work_goes_on()
                assert party.ending
                assert party.ending.get("outcome") == "complete" or party.may_have_ended
        finally:
            self.stages.close()
            shutil.rmtree(self.folder)

    # The senders' behaviour.

    def code(self):
        return self.receiver.admission.code.digits

    def message(self, party, kind, **fields):
        return read_text(json.dumps(with_base64(tagged(kind, party.id, **fields))))

    def offer(self, party):
        self.deliver(party, self.message(party, "offer", pairingCode=self.code(), bundle=party.bundle))

    def reconnect(self, party):
        party.peer, party.in_transit = Peer(CHROME, party.transport), []
        self.deliver(party, self.message(party, "resume", pairingCode=self.code()))

    def fill_window(self, party):
        while party.was_accepted and len(party.in_transit) < WINDOW and party.next_offset < len(party.data):
            offset, piece = party.next_offset, party.data[party.next_offset :][:PIECE]
            party.next_offset += len(piece)
            final = party.next_offset == len(party.data)
            party.in_transit.append(self.message(party, "chunk", sequence=0, offset=offset, bytes=piece, final=final))

    def deliver(self, party, message):
        self.deliver_next(party, deque([message]))

    def deliver_next(self, party, arrived):
        transfer, message = self.receiver.transfers.get(party.id), arrived[0]
        if message.kind == "chunk" and transfer:
            # A gap ends a transfer, unless it is HTTP and there is room to hold the chunk.
            held = party.transport == "http" and len(transfer.early_chunks) < 3
            is_early = message.offset > transfer.committed and not held
            party.may_have_ended |= transfer.peer is party.peer and (is_early or transfer.record.state == "offered")
        self.run(self.receiver.receive_next(party.peer, arrived))

    def hear(self, party, message):
        if "committedOffset" in message:
            assert party.was_accepted
            assert message["committedOffset"] >= party.acked
            party.acked = message["committedOffset"]
        if message["kind"] == "accepted":
            party.next_offset, party.in_transit = party.acked, []
        elif message.get("code") == "unknown-offer":
            assert party.acked == 0
            self.offer(party)
        elif message["kind"] in ("imported", "failed", "rejected") and not message.get("resumable"):
            assert party.is_imported or message.get("outcome") != "complete"
            party.ending = message

    # The driver.

    def start_receiver(self):
        self.jobs, self.stages = [], DiskStages(self.folder)
        self.receiver = Receiver(ReceiverSettings(), "127.0.0.1:1", Limits(), lambda: 0, lambda: 2**40)
        self.lifecycle = self.receiver.lifecycle
        # Not in the order of the files' times, which would differ from one run of an example to the next.
        order = [party.id for party in self.parties]
        for record, committed in sorted(self.stages.load().transfers, key=lambda one: order.index(one[0].offer_id)):
            if record.import_attempts == 2:
                self.party_of(record.offer_id).may_have_ended = True
            self.run(self.receiver.restored(record, committed))

    def party_of(self, offer_id):
        return next(party for party in self.parties if party.id == offer_id)

    def run(self, effects):
        receiver = self.receiver
        while effects and self.receiver is receiver:
            effect = effects.pop(0)
            if self.effects_to_live == 0:
                self.die_during(effect)
                return
            self.effects_to_live = self.effects_to_live and self.effects_to_live - 1
            if self.disk_is_full and isinstance(effect, fx.Append):
                self.disk_is_full = False
                stalled = self.lifecycle.append_failed(effect.transfer, effect.offset, "full")
                effects = stalled + fx.without_transfer(effect.transfer.id, effects)
            else:
                self.carry_out(effect)

    def die_during(self, effect):
        if isinstance(effect, fx.Append):
            self.stages.append(effect.transfer.id, effect.offset, effect.data[:-3])
        self.effects_to_live = None
        self.stages.close()
        self.start_receiver()
        for party in self.parties[:2]:
            self.reconnect(party)

    def carry_out(self, effect):
        match effect:
            case fx.Send(peer, message) if (party := self.party_of(message["offerId"])).peer is peer:
                self.hear(party, message)
            case fx.OpenStage(transfer):
                self.stages.open(transfer.record)
            case fx.Append(transfer, offset, data):
                assert offset == self.stages.path(transfer.id).stat().st_size
                self.stages.append(transfer.id, offset, data)
            case fx.SaveRecord(record):
                self.stages.save(record)
            case fx.DiscardBytes(offer_id):
                self.stages.discard_bytes(offer_id)
            case fx.Verify(transfer):
                self.jobs.append(lambda: self.verify(transfer))
            case fx.Import(transfer):
                self.jobs.append(lambda: self.run(self.lifecycle.import_started(transfer)))
                self.jobs.append(lambda: self.import_stage(transfer))

    def verify(self, transfer):
        party = self.party_of(transfer.id)
        party.may_have_ended |= not party.honest
        if self.stages.path(transfer.id).exists():
            self.run(self.lifecycle.verified(transfer, *self.stages.measure(transfer.id)))

    def import_stage(self, transfer):
        party = self.party_of(transfer.id)
        assert party.honest
        if self.stages.path(transfer.id).exists():
            assert self.stages.path(transfer.id).read_bytes() == party.data
            party.is_imported = True
        self.run(self.lifecycle.imported(transfer, ImportResult(None, True, None)))


TestTransfers = Transfers.TestCase
TestTransfers.settings = settings(max_examples=200, stateful_step_count=40)
