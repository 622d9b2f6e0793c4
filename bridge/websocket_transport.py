"""The WebSocket transport: a text frame is a JSON message, and a binary frame is a chunk."""

import asyncio
import json
from collections import deque
from collections.abc import Callable, Iterator

from websockets.datastructures import Headers
from websockets.frames import DATA_OPCODES, CloseCode, Frame, Opcode
from websockets.http11 import Request
from websockets.protocol import State
from websockets.server import ServerProtocol

from moorage.bridge.http_exchange import SECONDS_TO_LINGER, Exchange, RefusedError
from moorage.bridge.protocol import Message, Poll, Reply, read_binary, read_text
from moorage.bridge.service import Service
from moorage.bridge.transfer import Peer


class WebSocketLink:
    def __init__(self, exchange: Exchange, service: Service) -> None:
        """Answers the handshake. Compression is not negotiated, because it slows a transfer down."""
        headers = Headers((name, value) for name, value in exchange.headers if value.isprintable())
        response = ServerProtocol().accept(Request(exchange.path, headers))
        if response.status_code != 101:
            raise RefusedError(426, "This route takes a WebSocket handshake.")
        exchange.writer.write(response.serialize())
        self._exchange = exchange
        self._service = service
        self._protocol = ServerProtocol(state=State.OPEN, max_size=service.limits.message_bytes)
        self._fragments = bytearray()
        self._binary = False
        self._dropped = False

    async def serve(self, origin: str, on_trusted: Callable[[], None]) -> None:
        peer = Peer(origin, "websocket")
        self._service.connect(peer, self)
        try:
            data = self._exchange.unread()
            while True:
                self._protocol.receive_data(data)
                arrived: deque[Message | Poll] = deque(self._messages())
                while arrived and not self._dropped:
                    await self._service.deliver_next(peer, arrived)
                    if peer.trusted:
                        on_trusted()
                self._flush()
                if self._protocol.state is not State.OPEN or not (data := await self._exchange.reader.read(512 * 1024)):
                    return
        finally:
            await self._service.disconnect(peer)

    def send(self, message: Reply) -> None:
        if self._protocol.state is State.OPEN:
            self._protocol.send_text(json.dumps(message).encode())
            self._flush()

    def close(self, reason: str) -> None:
        self._dropped = True
        if self._protocol.state is State.OPEN:
            self._protocol.send_close(CloseCode.POLICY_VIOLATION, reason)
            self._flush()
        # A peer that ignores the close frame must not keep using one of the limited connections.
        asyncio.get_running_loop().call_later(SECONDS_TO_LINGER, self._exchange.writer.transport.abort)

    def _messages(self) -> Iterator[Message]:
        """Yields each complete, valid message. `ServerProtocol` limits the total size of the fragments."""
        for frame in self._protocol.events_received():
            if not isinstance(frame, Frame) or frame.opcode not in DATA_OPCODES:
                continue
            if frame.opcode is not Opcode.CONT:
                self._binary = frame.opcode is Opcode.BINARY
            self._fragments += frame.data
            if frame.fin:
                payload, self._fragments = self._fragments, bytearray()
                if message := read_binary(payload) if self._binary else read_text(payload):
                    yield message

    def _flush(self) -> None:
        transport = self._exchange.writer.transport
        data = b"".join(self._protocol.data_to_send())
        if data and not transport.is_closing():
            transport.write(data)
        if transport.get_write_buffer_size() > self._service.limits.unsent_bytes:
            transport.abort()
