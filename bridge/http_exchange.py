"""One HTTP/1.1 request and its response on one connection, with bounded head and body."""

import asyncio
import json
from collections.abc import Iterable
from contextlib import suppress
from http import HTTPStatus

import h11

from moorage.bridge.limits import Limits

SECONDS_TO_LINGER = 1


class RefusedError(Exception):
    def __init__(self, status: int, reason: str) -> None:
        self.status = status
        self.reason = reason


class Exchange:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, limits: Limits) -> None:
        self.reader = reader
        self.writer = writer
        # Set once the request's Origin has been admitted.
        self.origin: str | None = None
        self.method = ""
        self.path = ""
        self.headers: list[tuple[str, str]] = []
        self._limits = limits
        self._parser = h11.Connection(h11.SERVER, max_incomplete_event_size=limits.head_bytes)

    async def read_head(self) -> None:
        received = 0
        while (event := self._next_event()) is h11.NEED_DATA:
            if received >= self._limits.head_bytes:
                raise RefusedError(431, f"The request head is larger than {self._limits.head_bytes:,} bytes.")
            data = await self.reader.read(self._limits.head_bytes - received)
            received += len(data)
            self._parser.receive_data(data)
        if not isinstance(event, h11.Request):
            raise ConnectionResetError
        self.method = event.method.decode()
        self.path = event.target.decode().partition("?")[0]
        self.headers = [(name.decode(), value.decode("latin-1")) for name, value in event.headers]

    def header(self, name: str) -> str | None:
        """A repeated header is returned joined, so it never matches an allowed value."""
        return ", ".join(value for key, value in self.headers if key == name) or None

    async def read_body(self) -> bytes:
        too_large = RefusedError(413, f"The body is larger than {self._limits.message_bytes:,} bytes.")
        if int(self.header("content-length") or 0) > self._limits.message_bytes:
            raise too_large
        if self._parser.they_are_waiting_for_100_continue:
            self.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = bytearray()
        while not isinstance(event := self._next_event(), h11.EndOfMessage):
            if isinstance(event, h11.Data):
                body += event.data
            else:
                self._parser.receive_data(await self.reader.read(256 * 1024))
            if len(body) > self._limits.message_bytes:
                raise too_large
        return bytes(body)

    def unread(self) -> bytes:
        """The bytes that arrived after the request head."""
        return self._parser.trailing_data[0]

    def respond(self, status: int, content: object = None, headers: Iterable[tuple[str, str]] = ()) -> None:
        body = b"" if content is None else json.dumps(content).encode()
        fields = [("Connection", "close"), ("Cache-Control", "no-store"), ("Vary", "Origin"), *headers]
        if content is not None:
            fields += [("Content-Type", "application/json"), ("Content-Length", str(len(body)))]
        if self.origin:
            fields.append(("Access-Control-Allow-Origin", self.origin))
        head = "".join(f"{name}: {value}\r\n" for name, value in fields)
        self.writer.write(f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\n{head}\r\n".encode() + body)

    async def finish(self) -> None:
        """Closing with input unread would reset the connection, and the sender might never see why it was refused."""
        try:
            with suppress(OSError, TimeoutError):
                async with asyncio.timeout(SECONDS_TO_LINGER):
                    self.writer.write_eof()
                    while await self.reader.read(256 * 1024):
                        pass
        finally:
            self.writer.transport.abort()

    def _next_event(self) -> object:
        try:
            return self._parser.next_event()
        except h11.RemoteProtocolError as error:
            # h11's own message would repeat the request, which may hold a code.
            raise RefusedError(error.error_status_hint, "This is not a valid HTTP/1.1 request.") from None
