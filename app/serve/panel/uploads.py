"""Imports a file that was dropped on the page, or posted by a program."""

import asyncio
import shutil
import threading
from collections.abc import AsyncIterator
from pathlib import Path

import aiofiles
from anyio import from_thread, to_thread
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from moorage.api.opening import open_store
from moorage.archive.views import RunReport
from moorage.core.account_label import account_label
from moorage.core.errors import InputError, ReceiverError
from moorage.core.home import Home
from moorage.core.private_files import disk_full, draft
from moorage.core.progress import Progress
from moorage.importer.run import import_paths
from moorage.serve.panel.queries import Query
from moorage.serve.panel.requests import read_query

# A stalled upload must time out, because it holds a lock that `forget` waits for.
_SECONDS_OF_SILENCE = 20


class _Upload(Query):
    name: str = "upload"
    account: str | None = None


def upload_routes(home: Home, stopping: asyncio.Event) -> list[BaseRoute]:
    fractions: dict[str, float] = {}

    async def receive(request: Request) -> Response:
        upload = read_query(request, _Upload)
        account = None if upload.account is None else account_label(upload.account)
        if int(request.headers.get("content-length", 0)) > shutil.disk_usage(home.root).free:
            raise disk_full(home.root)
        abandoned = threading.Event()

        def progress(done: int, total: int) -> None:
            if abandoned.is_set():
                raise ClientDisconnect
            fractions[upload.name] = done / max(total, 1)

        arguments = (home, request.stream(), upload.name, account, progress)
        work = asyncio.create_task(to_thread.run_sync(_import, *arguments, abandon_on_cancel=True))
        stop = asyncio.create_task(stopping.wait())
        try:
            await asyncio.wait((work, stop), return_when=asyncio.FIRST_COMPLETED)
            if work.done():
                return JSONResponse(work.result())
        finally:
            # The import stops at its next progress report. What it has already stored is intact.
            abandoned.set()
            work.cancel()
            stop.cancel()
            fractions.pop(upload.name, None)
        message = "`moorage serve` was stopped during the import. Import the file again to get the rest."
        return JSONResponse(ReceiverError("serve.stopping", message, retry_hint="wait-and-retry").to_json(), 503)

    return [
        Route("/api/import", receive, methods=["POST"]),
        Route("/api/import", lambda _: JSONResponse({"progress": dict(fractions)})),
    ]


def _import(home: Home, body: AsyncIterator[bytes], name: str, account: str | None, progress: Progress) -> RunReport:
    """Runs in a worker thread, which owns the database connection and the lock."""
    with (
        open_store(home) as store,
        # The lock keeps other commands from deleting the draft.
        store.writing(),
        draft(home.scratch) as (file, path),
    ):
        file.close()
        from_thread.run(_save_body, body, path, name)
        return import_paths(store, [path], account=account, sent_as=name, progress=progress)


async def _save_body(body: AsyncIterator[bytes], path: Path, name: str) -> None:
    async with aiofiles.open(path, "wb") as file:
        while block := await _next_block(body, name):
            await file.write(block)


async def _next_block(body: AsyncIterator[bytes], name: str) -> bytes:
    try:
        return await asyncio.wait_for(anext(body, b""), _SECONDS_OF_SILENCE)
    except TimeoutError:
        message = (
            f"The upload of {name} stalled for {_SECONDS_OF_SILENCE} seconds. Nothing was imported; send it again."
        )
        raise InputError("import.upload-stalled", message) from None
