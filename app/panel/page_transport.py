"""The third binding. The panel's page passes `window.postMessage` traffic on to this WebSocket."""

import asyncio
import json
from contextlib import suppress

from starlette.websockets import WebSocket, WebSocketDisconnect

from moorage.bridge.protocol import Json, read_binary, read_text
from moorage.bridge.service import Service
from moorage.bridge.transfer import Peer

_MOST_UNSENT = 256


class _PageLink:
    def __init__(self) -> None:
        # None asks for the connection to be closed.
        self.outbox: asyncio.Queue[Json | None] = asyncio.Queue()

    def send(self, message: Json) -> None:
        if self.outbox.qsize() <= _MOST_UNSENT:
            self.outbox.put_nowait(message if self.outbox.qsize() < _MOST_UNSENT else None)

    def close(self, reason: str) -> None:
        self.outbox.put_nowait(None)


async def serve_page(service: Service, socket: WebSocket) -> None:
    await socket.accept()
    peer, link = Peer("the panel page", "panel"), _PageLink()
    service.connect(peer, link)
    writing = asyncio.create_task(_write(socket, link))
    try:
        while (event := await socket.receive())["type"] == "websocket.receive":
            frame = event.get("bytes")
            if message := read_text(event["text"]) if frame is None else read_binary(frame):
                await service.deliver(peer, message)
    finally:
        writing.cancel()
        await service.disconnect(peer)


async def _write(socket: WebSocket, link: _PageLink) -> None:
    with suppress(WebSocketDisconnect, RuntimeError):
        while (message := await link.outbox.get()) is not None:
            await socket.send_text(json.dumps(message))
        await socket.close(1008)
