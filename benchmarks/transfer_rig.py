"""What the transfer scripts share: a made-up export of any size, a real `moorage serve`, and a sender."""

import hashlib
import json
import os
import random
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from websockets.sync.client import connect
from websockets.typing import Origin

from moorage.api.receiver_client import ask_receiver
from moorage.core.home import Home

Json = dict[str, Any]
CHUNK, WINDOW = 262_144, 4
_SECONDS_FOR_AN_ANSWER = 1800


class Export:
    """A JSON array of ChatGPT conversations of one size, so that any part of it can be made on demand."""

    def __init__(self, conversations: int, bytes_each: int) -> None:
        self.conversations, self.length = conversations, conversations * bytes_each
        self._bytes_each = bytes_each
        self._noise = random.Random(0).randbytes(bytes_each // 2).hex().encode()
        digest = hashlib.sha256()
        for number in range(conversations):
            digest.update(self._piece(number))
        self.sha256 = digest.hexdigest()

    def read(self, offset: int, size: int) -> bytes:
        first, skipped = divmod(offset, self._bytes_each)
        last = (min(offset + size, self.length) - 1) // self._bytes_each
        return b"".join(map(self._piece, range(first, last + 1)))[skipped : skipped + size]

    def write(self, target: Path) -> None:
        """Synced, so that the disk is idle when a measurement begins."""
        with target.open("wb") as file:
            file.writelines(map(self._piece, range(self.conversations)))
            file.flush()
            os.fsync(file.fileno())

    def _piece(self, number: int) -> bytes:
        message = {"author": {"role": "user"}, "content": {"content_type": "text", "parts": [f"Question {number}"]}}
        record = {"id": f"c{number}", "title": "Ballast", "current_node": "m", "mapping": {"m": {"message": message}}}
        start = (b"," if number else b"[") + json.dumps({**record, "noise": ""}).encode()[:-2]
        end = b'"}]' if number == self.conversations - 1 else b'"}'
        return start + self._noise[: self._bytes_each - len(start) - len(end)] + end


@dataclass
class Running:
    home: Path
    process: "subprocess.Popen[bytes]"
    ready: Json

    def expect(self, kind: str) -> Json:
        """The next event must be of this kind."""
        assert self.process.stdout
        event: Json = json.loads(self.process.stdout.readline())
        assert event["event"] == kind, event
        return event

    def accept(self, offer_id: str) -> None:
        ask_receiver(Home(self.home), "POST", "offers/accept", {"id": offer_id, "account": "test"})


@contextmanager
def serve(home: Path) -> Iterator[Running]:
    command = [sys.executable, "-m", "moorage", "--home", str(home), "serve", "--port", "0", "--json"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            yield Running(home, process, json.loads(process.stdout.readline()))
        finally:
            process.kill()


class Sender:
    def __init__(self, export: Export) -> None:
        self.export, self.offer_id = export, str(uuid.uuid4())
        self.acknowledged = 0

    def run(self, receiver: Running, *, resume: bool = False) -> Iterator[Json]:
        """Offer and have it accepted, or resume. Yields each answer, and raises if an offset ever goes back."""
        url = receiver.ready["url"].replace("http", "ws") + "/v1/transfer"
        with connect(url, origin=Origin("chrome-extension://" + "a" * 32), proxy=None, ping_interval=None) as socket:
            code = receiver.ready["pairingCode"]
            if resume:
                socket.send(self._message("resume", pairingCode=code))
            else:
                socket.send(self._message("offer", pairingCode=code, bundle=self._bundle()))
                receiver.accept(receiver.expect("offer")["offerId"])
            sent = 0
            while True:
                answer: Json = json.loads(socket.recv(_SECONDS_FOR_AN_ANSWER))
                committed = answer.get("committedOffset", self.acknowledged)
                if committed < self.acknowledged:
                    raise AssertionError(f"the offset went back from {self.acknowledged} to {committed}")
                self.acknowledged, sent = committed, max(sent, committed)
                yield answer
                if answer["kind"] in ("imported", "failed", "rejected"):
                    return
                while sent < min(self.export.length, committed + WINDOW * CHUNK):
                    data = self.export.read(sent, CHUNK)
                    final = sent + len(data) == self.export.length
                    header = self._message("chunk", sequence=sent // CHUNK, offset=sent, final=final).encode()
                    socket.send(len(header).to_bytes(4, "big") + header + data)
                    sent += len(data)

    def _message(self, kind: str, **fields: object) -> str:
        tags = {"channel": "quixi-extension-import", "version": 1, "offerId": self.offer_id}
        return json.dumps({**tags, "kind": kind, **fields})

    def _bundle(self) -> Json:
        export = self.export
        file = {"name": "a.json", "mediaType": "application/json", "byteLength": export.length, "sha256": export.sha256}
        return {
            "version": 1,
            "bundleId": self.offer_id,
            "method": "extension",
            "provider": "openai",
            "extractor": {"name": "benchmark", "version": "1", "source": "official_export"},
            "sourceFormatVersion": "chatgpt-official-export",
            "capturedAt": 0,
            "file": file,
            "discovered": {"conversations": export.conversations, "attachments": 0, "unavailableAttachments": 0},
        }
