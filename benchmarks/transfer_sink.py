"""The yardstick for `transfer_speed.py`: a bare WebSocket server that hashes, writes and fsyncs each chunk.

It prints its port, stores one connection's binary frames in the file that it is given, and answers a text frame with
their SHA-256.
"""

import asyncio
import hashlib
import os
import sys
from pathlib import Path

from websockets.asyncio.server import ServerConnection, serve


async def main(target: Path) -> None:
    async def store(connection: ServerConnection) -> None:
        digest = hashlib.sha256()
        with target.open("wb") as file:
            async for chunk in connection:
                if isinstance(chunk, str):
                    await connection.send(digest.hexdigest())
                    return
                digest.update(chunk)
                file.write(chunk)
                file.flush()
                os.fsync(file.fileno())
                await connection.send("ack")

    async with serve(store, "127.0.0.1", 0, compression=None) as server:
        print(next(iter(server.sockets)).getsockname()[1], flush=True)
        await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
