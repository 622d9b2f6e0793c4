"""A program on a port of its own that the extension takes for a receiver. It can watch, and pass traffic on."""

import json
import threading
from contextlib import suppress

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve

HELLO = {"name": "moorage", "version": "0.1.0", "protocolVersions": [1]}


class GoBetween:
    def __init__(self, receiver=None, port=0, hello=HELLO):
        self.code = receiver.code if receiver else "123456"
        self.frames = []
        self.replies = []
        # Acks past this many are kept from the sender.
        self.acks_to_pass = float("inf")
        self._receiver, self._hello = receiver, hello
        self._senders = []
        self._server = serve(self._relay, "127.0.0.1", port, process_request=self._greet, compression=None)
        self.url = f"http://127.0.0.1:{self._server.socket.getsockname()[1]}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()

    def kinds(self):
        return ["chunk" if isinstance(frame, bytes) else json.loads(frame)["kind"] for frame in self.frames]

    def chunks(self):
        """(header, bytes) of each."""
        ends = ((frame, 4 + int.from_bytes(frame[:4])) for frame in self.frames if isinstance(frame, bytes))
        return [(json.loads(frame[4:end]), frame[end:]) for frame, end in ends]

    def round_trip(self):
        """Returns once all that the sender had sent has arrived: its pong comes in order."""
        assert self._senders[-1].ping().wait(60)

    def cut(self):
        self._senders[-1].close_socket()

    def _greet(self, connection, request):
        if request.path == "/v1/transfer":
            return None
        response = connection.respond(200, json.dumps(self._hello))
        if self._hello:
            response.headers["Access-Control-Allow-Origin"] = request.headers.get("Origin", "*")
        return response

    def _relay(self, sender):
        self._senders.append(sender)
        url = f"ws://127.0.0.1:{self._receiver.port}/v1/transfer"
        with connect(url, origin=sender.request.headers["Origin"], proxy=None) as receiver, suppress(ConnectionClosed):
            threading.Thread(target=self._relay_back, args=(receiver, sender), daemon=True).start()
            for frame in sender:
                self.frames.append(frame)
                receiver.send(frame)

    def _relay_back(self, receiver, sender):
        with suppress(ConnectionClosed):
            for frame in receiver:
                self.replies.append(json.loads(frame))
                acks = sum(reply["kind"] == "ack" for reply in self.replies)
                if self.replies[-1]["kind"] != "ack" or acks <= self.acks_to_pass:
                    sender.send(frame)
