"""The transport through the panel, whose page forwards `window.postMessage` traffic to this WebSocket."""

import asyncio
import json
from contextlib import suppress

from starlette.websockets import WebSocket, WebSocketDisconnect

from moorage.bridge.protocol import Reply, read_binary, read_text
from moorage.bridge.service import Service
from moorage.bridge.transfer import Peer

_MAX_UNSENT = 256


class _PageLink:
    def __init__(self) -> None:
        # A string asks for the connection to be closed, and gives the reason.
        self.outbox: asyncio.Queue[Reply | str] = asyncio.Queue()
        self.dropped = False

    def send(self, message: Reply) -> None:
        if self.outbox.qsize() >= _MAX_UNSENT:
            self.close("The page did not read the receiver's replies. Resume to continue.")
        else:
            self.outbox.put_nowait(message)

    def close(self, reason: str) -> None:
        if not self.dropped:
            self.dropped = True
            self.outbox.put_nowait(reason)


async def serve_page(service: Service, socket: WebSocket) -> None:
    await socket.accept()
    peer, link = Peer("the panel page", "panel"), _PageLink()
    service.connect(peer, link)
    writing = asyncio.create_task(_write(socket, link))
    try:
        while (event := await socket.receive())["type"] == "websocket.receive":
            frame = event.get("bytes")
            message = read_text(event["text"]) if frame is None else read_binary(frame)
            if message and not link.dropped:
                await service.deliver(peer, message)
    finally:
        writing.cancel()
        await service.disconnect(peer)


async def _write(socket: WebSocket, link: _PageLink) -> None:
    with suppress(WebSocketDisconnect, RuntimeError):
        while not isinstance(message := await link.outbox.get(), str):
            await socket.send_text(json.dumps(message))
        await socket.close(1008, message)
