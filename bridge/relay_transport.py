"""The HTTP transport. HTTP has no lasting connection, so a peer is identified by its origin, offer id and code."""

import asyncio
from collections import deque
from collections.abc import Callable

from moorage.bridge.http_exchange import Exchange, RefusedError
from moorage.bridge.protocol import Cancel, Chunk, Message, Poll, Reply, read_poll, read_text, reply
from moorage.bridge.service import Service
from moorage.bridge.transfer import Peer

_MAILBOX_MESSAGES = 64
Key = tuple[str, str, str | None]


class _Mailbox:
    def __init__(self, key: Key, forget: Callable[[], object]) -> None:
        self.peer = Peer(key[0], "http")
        self._offer_id = key[1]
        self.requests = 0
        self.has_messages = asyncio.Event()
        self._messages: deque[Reply] = deque(maxlen=_MAILBOX_MESSAGES)
        self._forget = forget

    def send(self, message: Reply) -> None:
        self._messages.append(message)
        self.has_messages.set()

    def close(self, reason: str) -> None:
        """There is no connection to close, so a waiting poll gets a `failed` reply instead."""
        self._forget()
        self.send(reply("failed", self._offer_id, reason=reason, code="disconnected", resumable=True))

    def take_messages(self) -> list[Reply]:
        messages = list(self._messages)
        self._messages.clear()
        self.has_messages.clear()
        return messages


class Relay:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._mailboxes: dict[Key, _Mailbox] = {}

    async def serve(self, exchange: Exchange, origin: str, on_trusted: Callable[[], None]) -> None:
        polling = exchange.path == "/v1/poll"
        body = await exchange.read_body()
        message = read_poll(body) if polling else read_text(body)
        if message is None:
            if polling:
                raise RefusedError(400, "A poll is a JSON object with offerId and pairingCode.")
            exchange.respond(200, [])
            return
        key = (origin, message.offer_id, message.pairing_code or self._code_of_sender(message))
        if key not in self._mailboxes:
            await self._make_room()
        mailbox = self._mailbox(key)
        mailbox.requests += 1
        try:
            await self._service.deliver(mailbox.peer, message)
            if mailbox.peer.trusted:
                on_trusted()
                if polling and not await self._wait(exchange, mailbox):
                    return
            exchange.respond(200, mailbox.take_messages())
        finally:
            mailbox.requests -= 1
            if not mailbox.requests and not self._service.receiver.transfers_of(mailbox.peer):
                await self._discard(key, mailbox)

    def _code_of_sender(self, message: Message | Poll) -> str | None:
        """Quixi's sender gives the code only with `offer` and `resume`. Its other messages have just the offer id.

        That is safe for a chunk, because the bytes must match the digest that was offered with the code.
        """
        transfer = self._service.receiver.transfers.get(message.offer_id)
        is_bound = transfer and transfer.peer and transfer.peer.transport == "http"
        return transfer.code if transfer and is_bound and isinstance(message, Chunk | Cancel) else None

    def _mailbox(self, key: Key) -> _Mailbox:
        if key not in self._mailboxes:
            self._mailboxes[key] = mailbox = _Mailbox(key, lambda: self._mailboxes.pop(key, None))
            self._service.connect(mailbox.peer, mailbox)
        return self._mailboxes[key]

    async def _make_room(self) -> None:
        """Each batch leaves a mailbox behind. A finished one can be discarded, since `resume` repeats its replies."""
        if len(self._mailboxes) < self._service.limits.mailboxes:
            return
        for key, mailbox in self._mailboxes.items():
            transfers = self._service.receiver.transfers_of(mailbox.peer)
            if not mailbox.requests and not any(transfer.under_way for transfer in transfers):
                await self._discard(key, mailbox)
                return
        raise RefusedError(503, "Too many transfers are open over HTTP. Try again in two minutes.")

    async def _discard(self, key: Key, mailbox: _Mailbox) -> None:
        # The receiver may have dropped this one, and a new one may have its key by now.
        if self._mailboxes.get(key) is mailbox:
            del self._mailboxes[key]
        await self._service.disconnect(mailbox.peer)

    async def _wait(self, exchange: Exchange, mailbox: _Mailbox) -> bool:
        """Returns False if the client disconnected. Its messages then stay for its next request."""
        has_messages = asyncio.create_task(mailbox.has_messages.wait())
        disconnected = asyncio.create_task(_wait_for_disconnect(exchange))
        try:
            timeout = self._service.limits.seconds_of_polling
            done, _ = await asyncio.wait(
                (has_messages, disconnected), timeout=timeout, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            has_messages.cancel()
            disconnected.cancel()
            await asyncio.wait((has_messages, disconnected))
        return disconnected not in done


async def _wait_for_disconnect(exchange: Exchange) -> None:
    try:
        await exchange.reader.read(1)
    except OSError:
        return
