"""Accepts connections one at a time, for both ports.

asyncio's own servers accept a whole backlog at once, before any limit can apply. When that uses up the process's file
descriptors, they log a traceback for every waiting connection.
"""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

SECONDS_TO_RETRY = 0.05
NewProtocol = Callable[[], Awaitable[asyncio.Protocol]]


@asynccontextmanager
async def accepting(listening: socket.socket, new_protocol: NewProtocol) -> AsyncIterator[None]:
    """While `new_protocol` waits, further connections wait in the system's queue. The socket is closed on exit."""
    listening.setblocking(False)
    task = asyncio.create_task(_accept(listening, new_protocol))
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])
        listening.close()


async def _accept(listening: socket.socket, new_protocol: NewProtocol) -> None:
    while True:
        try:
            connection, _ = await asyncio.get_running_loop().sock_accept(listening)
            await _hand_over(connection, new_protocol)
        except OSError:
            # No file descriptor is free, or the client has already left.
            await asyncio.sleep(SECONDS_TO_RETRY)


async def _hand_over(connection: socket.socket, new_protocol: NewProtocol) -> None:
    try:
        protocol = await new_protocol()
    except asyncio.CancelledError:
        connection.close()
        raise
    await asyncio.get_running_loop().connect_accepted_socket(lambda: protocol, connection)
