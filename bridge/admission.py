"""Decides who may talk to the receiver: a peer with the pairing code or a remembered key. No I/O."""

import secrets
from base64 import b64encode

from moorage.bridge import signatures
from moorage.bridge.effects import Announce, Effect, Send
from moorage.bridge.pairing_code import GUESSES_PER_CODE, PairingCode, same_code
from moorage.bridge.protocol import FEATURES, Challenge, Check, Listing, Message, Offer, Poll, Proof, Resume, reply
from moorage.bridge.settings import ReceiverSettings
from moorage.bridge.transfer import Peer, Transfer


class Admission:
    def __init__(self, settings: ReceiverSettings, address: str) -> None:
        self.code = PairingCode()
        self._settings = settings
        self._address = address
        self._public_key = signatures.public_key_of(settings.private_key)

    def is_paired(self, browser_key: str | None) -> bool:
        return self._settings.pairing_of(browser_key) is not None

    def is_a_guess(self, peer: Peer, code: str | None, transfer: Transfer | None) -> bool:
        known = self.is_paired(peer.browser_key) or same_code(code, transfer.code if transfer else None)
        return bool(code) and not known

    def refusal(self, peer: Peer, message: Message | Poll, transfer: Transfer | None) -> list[Effect]:
        """Returns the effects that refuse the peer, or an empty list if it is admitted."""
        before, code = self.code.digits, message.pairing_code
        if code and self.is_a_guess(peer, code, transfer):
            admitted = self.code.try_code(code, repeats_count=isinstance(message, Offer | Resume | Check | Listing))
        else:
            admitted = bool(code) or self.is_paired(peer.browser_key)
        if admitted:
            peer.trusted = True
            return []
        cause = "The pairing code is wrong." if code else "This sender is not paired, and gave no pairing code."
        reason = f"{cause} Enter the code that `moorage serve` shows now."
        effects: list[Effect] = [Send(peer, reply("rejected", message.offer_id, reason=reason, code="wrong-code"))]
        if self.code.digits != before:
            why = f"{GUESSES_PER_CODE} wrong codes were tried. If that was not you, another program is guessing."
            effects.append(Announce({"event": "pairing-code", "pairingCode": self.code.digits, "reason": why}))
        return effects

    def answer_challenge(self, peer: Peer, challenge: Challenge) -> list[Effect]:
        nonce = b64encode(secrets.token_bytes(32)).decode()
        terms = (self._address, self._public_key, challenge.browser_key, nonce, challenge.nonce)
        peer.challenge = (challenge.browser_key, signatures.statement("browser", *terms))
        signature = signatures.sign(self._settings.private_key, signatures.statement("receiver", *terms))
        answer = reply(
            "identity",
            challenge.offer_id,
            receiverKey=self._public_key,
            nonce=nonce,
            signature=signature,
            features=FEATURES,
        )
        return [Send(peer, answer)]

    def check_proof(self, peer: Peer, proof: Proof) -> list[Effect]:
        challenge, peer.challenge = peer.challenge, None
        if challenge is None or not signatures.is_signed(challenge[0], proof.signature, challenge[1]):
            reason = "The signature does not match this receiver's challenge. Check the address, and connect again."
            return [Send(peer, reply("rejected", proof.offer_id, reason=reason, code="bad-proof"))]
        peer.browser_key = challenge[0]
        pairing = self._settings.pairing_of(peer.browser_key)
        peer.trusted |= pairing is not None
        always = bool(pairing and pairing.always_accept)
        return [Send(peer, reply("recognized", proof.offer_id, paired=pairing is not None, alwaysAccept=always))]
