"""A sender written from the protocol's description. It shares no code and no constant with the receiver."""

import base64
import hashlib
import json
import random
import time
import uuid

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

CHUNK = 262_144
WINDOW = 4


def new_id():
    return str(uuid.uuid4())


def tagged(kind, offer_id, **fields):
    return {"channel": "quixi-extension-import", "version": 1, "kind": kind, "offerId": offer_id, **fields}


def another_code(code, number=1):
    return f"{(int(code) + number) % 1_000_000:06}"


def conversation(conversation_id, text="Where do the herons nest?", updated=1_700_000_100, **extra):
    message = {"id": "m", "author": {"role": "user"}, "content": {"content_type": "text", "parts": [text]}}
    mapping = {"m": {"id": "m", "message": message, "parent": None, "children": []}}
    times = {"create_time": 1_700_000_000, "update_time": updated}
    return {"id": conversation_id, "title": "Birds", **times, "mapping": mapping, "current_node": "m", **extra}


def export(size=0, conversation_id="herons"):
    """A ChatGPT export of one conversation, filled up to `size` bytes with noise, so that no two chunks are alike."""
    room = max(0, size - len(json.dumps([conversation(conversation_id, noise="")])))
    noise = random.Random(size).randbytes(room // 2 + 1).hex()[:room]
    return json.dumps([conversation(conversation_id, noise=noise)]).encode()


def bundle_for(data, conversations=1, *, file=(), **changes):
    described = {"byteLength": len(data), "sha256": hashlib.sha256(data).hexdigest()}
    return {
        "version": 1,
        "bundleId": new_id(),
        "method": "extension",
        "provider": "openai",
        "extractor": {"name": "test-sender", "version": "1.0", "source": "page_extraction"},
        "sourceFormatVersion": "chatgpt-web-test",
        "capturedAt": 1_700_000_200_000,
        "file": {"name": "conversations.json", "mediaType": "application/json", **described, **dict(file)},
        "discovered": {"conversations": conversations, "attachments": 0, "unavailableAttachments": 0},
        "sourceUrl": None,
        "checkpoint": None,
        **changes,
    }


class Sender:
    """One offer. `line` is any of the transports in `support.lines`, and may be replaced to reconnect."""

    def __init__(self, line, code, data=None, **bundle_changes):
        self.line, self.code, self.id = line, code, new_id()
        self.data = export() if data is None else data
        self.bundle = bundle_for(self.data, **bundle_changes)
        self.acked = 0

    def say(self, kind, **fields):
        self.line.send(tagged(kind, self.id, **fields))
        return self

    def offer(self):
        return self.say("offer", pairingCode=self.code, bundle=self.bundle)

    def resume(self):
        return self.say("resume", pairingCode=self.code)

    def chunk(self, offset, size=CHUNK, **changes):
        piece = self.data[offset : offset + size]
        fields = {"sequence": offset // CHUNK, "offset": offset, "final": offset + len(piece) == len(self.data)}
        return self.say("chunk", **{**fields, "bytes": piece, **changes})

    def listing(self, extraction, ids, updated=1_700_000_100, **changes):
        """Tells the receiver what a run has listed, in one page."""
        items = [{"id": one, "updatedAt": updated} for one in ids]
        fields = {"items": items, "final": True, "complete": True, "listedAt": int(time.time() * 1000)}
        return self.say("listing", **{"pairingCode": self.code, "extraction": extraction, **fields, **changes})

    def expect(self, kind, **fields):
        """The next message must be this one."""
        message = self.line.receive()
        expected = tagged(kind, self.id, **fields)
        assert {key: message.get(key, "(missing)") for key in expected} == expected, message
        self.acked = message.get("committedOffset", self.acked)
        return message

    def expect_silence(self):
        """Answers come in order, so anything that was due would come before the answer to this."""
        Sender(self.line, self.code).resume().expect("rejected", code="unknown-offer")
        return self

    def send(self, until=None):
        """Keep the window full, from the last acknowledged byte on."""
        until = len(self.data) if until is None else until
        sent, in_flight = self.acked, 0
        while self.acked < until:
            while in_flight < WINDOW and sent < until:
                size = min(CHUNK, until - sent)
                self.chunk(sent, size)
                sent, in_flight = sent + size, in_flight + 1
            self.expect("ack")
            in_flight -= 1
        assert (self.acked, in_flight) == (until, 0)
        return self

    def finish(self, outcome="complete"):
        self.send().expect("staged")
        return self.expect("imported", outcome=outcome)


class BrowserKey:
    """The browser's half of remembered pairing."""

    def __init__(self):
        self._private = ec.generate_private_key(ec.SECP256R1())
        forms = (serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint)
        self.public = base64.b64encode(self._private.public_key().public_bytes(*forms)).decode()
        self.receiver_key = None

    def proof(self, line, port, signed_port=None):
        """Challenge the receiver on `port` and check its answer. Gives the fields of our own proof."""
        nonce = base64.b64encode(uuid.uuid4().bytes * 2).decode()
        identity = Sender(line, None).say("challenge", browserKey=self.public, nonce=nonce).expect("identity")
        self.receiver_key = identity["receiverKey"]

        def statement(signer, port):
            terms = (self.receiver_key, self.public, identity["nonce"], nonce)
            return "\n".join(("moorage-pairing-v1", signer, f"127.0.0.1:{port}", *terms)).encode()

        ecdsa, theirs = ec.ECDSA(hashes.SHA256()), base64.b64decode(identity["signature"])
        key = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), base64.b64decode(self.receiver_key))
        signature = utils.encode_dss_signature(int.from_bytes(theirs[:32]), int.from_bytes(theirs[32:]))
        key.verify(signature, statement("receiver", port), ecdsa)
        r, s = utils.decode_dss_signature(self._private.sign(statement("browser", signed_port or port), ecdsa))
        return {"signature": base64.b64encode(r.to_bytes(32) + s.to_bytes(32)).decode()}

    def introduce(self, line, port):
        """Whether the receiver remembers this key."""
        proof = self.proof(line, port)
        return Sender(line, None).say("proof", **proof).expect("recognized")["paired"]
