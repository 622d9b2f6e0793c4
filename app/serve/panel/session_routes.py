"""Sessions, watchers and notifications over HTTP, at the paths that cli-jaw's clients use."""

import asyncio
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from moorage.api.sessions import Sessions
from moorage.core.background import in_background
from moorage.core.errors import MoorageError, ReceiverError
from moorage.core.home import Home
from moorage.serve.panel import session_parameters as parameters
from moorage.serve.panel.guard import refusal_without_token
from moorage.serve.panel.requests import read_body, read_query
from moorage.serve.panel.responses import JSONResponse

_BASE = "/api/browser/web-ai"
# The longest prompt takes 300 kB if JSON escapes each of its characters.
_MAX_PROMPT_BYTES = 1024**2


def session_routes(home: Home, store_folder: Path, stopping: asyncio.Event) -> list[BaseRoute]:
    api = _Api(home, store_folder, stopping)
    return [
        Route(f"{_BASE}/sessions", api.sessions),
        Route(f"{_BASE}/sessions/prune", api.prune, methods=["POST"]),
        Route(f"{_BASE}/status", api.status),
        Route(f"{_BASE}/send", api.send, methods=["POST"]),
        Route(f"{_BASE}/query", api.query, methods=["POST"]),
        Route(f"{_BASE}/poll", api.poll),
        Route(f"{_BASE}/stop", api.stop, methods=["POST"]),
        Route(f"{_BASE}/reattach", api.reattach, methods=["POST"]),
        Route(f"{_BASE}/watch", api.watch),
        Route(f"{_BASE}/watchers", api.watchers),
        Route(f"{_BASE}/watchers", api.add_watcher, methods=["POST"]),
        Route(f"{_BASE}/notifications", api.notifications),
    ]


class _Api:
    def __init__(self, home: Home, store_folder: Path, stopping: asyncio.Event) -> None:
        self._home = home
        self._store_folder = store_folder
        self._stopping = stopping

    async def sessions(self, request: Request) -> Response:
        query = read_query(request, parameters.Listing).model_dump()
        return await self._answer(request, lambda sessions: sessions.list(**query))

    async def prune(self, request: Request) -> Response:
        body = await read_body(request, parameters.Pruning)
        age = body.older_than if body.older_than_ms is None else _duration(body.older_than_ms / 1000)
        return await self._answer(
            request, lambda sessions: sessions.prune(older_than=age, before=body.before, status=body.status)
        )

    async def poll(self, request: Request) -> Response:
        query = read_query(request, parameters.Polling).model_dump()
        return await self._answer(request, lambda sessions: sessions.poll(**query))

    async def status(self, request: Request) -> Response:
        query = read_query(request, parameters.Target)
        # This is how cli-jaw's client reattaches.
        if session := query.session:
            return await self._answer(request, lambda sessions: sessions.reattach(session, navigate=query.navigate))
        return await self._answer(request, lambda sessions: sessions.status(query.vendor))

    async def send(self, request: Request) -> Response:
        return await self._send_prompt(request, parameters.Sending, Sessions.send)

    async def query(self, request: Request) -> Response:
        return await self._send_prompt(request, parameters.Querying, Sessions.query)

    async def stop(self, request: Request) -> Response:
        body = (await read_body(request, parameters.Waiting)).model_dump()
        return await self._answer(request, lambda sessions: sessions.stop(**body))

    async def reattach(self, request: Request) -> Response:
        body = await read_body(request, parameters.OneSession)
        return await self._answer(request, lambda sessions: sessions.reattach(body.session, navigate=body.navigate))

    async def watch(self, request: Request) -> Response:
        """As in cli-jaw, this adds a watcher. Without a session, or with `notify=false`, it is a poll."""
        query = read_query(request, parameters.Watching)
        options = query.model_dump(exclude={"notify"})
        if not (query.session and query.notify):
            return await self._answer(request, lambda sessions: sessions.poll(**options))
        # The session's own vendor counts, as it does in a poll.
        del options["vendor"]
        return await self._answer(request, lambda sessions: sessions.add_watcher(**options))

    async def watchers(self, request: Request) -> Response:
        query = read_query(request, parameters.Filter).model_dump()
        return await self._answer(request, lambda sessions: sessions.watchers(**query))

    async def add_watcher(self, request: Request) -> Response:
        body = await read_body(request, parameters.OneSession)
        return await self._answer(request, lambda sessions: sessions.add_watcher(body.session, navigate=body.navigate))

    async def notifications(self, request: Request) -> Response:
        query = read_query(request, parameters.NotificationFilter).model_dump()
        return await self._answer(request, lambda sessions: sessions.notifications(**query))

    async def _send_prompt(self, request: Request, model: type[BaseModel], call: Callable[..., object]) -> Response:
        """The panel's page never sends a prompt, so its cookie is not enough."""
        if refusal := refusal_without_token(request):
            return refusal
        body = (await read_body(request, model, _MAX_PROMPT_BYTES)).model_dump()
        return await self._answer(request, lambda sessions: call(sessions, **body))

    async def _answer(self, request: Request, call: Callable[[Sessions], object]) -> Response:
        """A poll can take an hour, so the work is cancelled when the client leaves or `serve` stops."""
        cancel = threading.Event()
        sessions = Sessions(self._home.root, store=self._store_folder, cancel=cancel)
        work = in_background(lambda: _response(lambda: call(sessions)))
        ends = [asyncio.create_task(self._stopping.wait()), asyncio.create_task(_disconnection(request))]
        awaited: list[asyncio.Future[Any]] = [work, *ends]
        try:
            await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
        finally:
            cancel.set()
            for end in ends:
                end.cancel()
        if work.done():
            return work.result()
        message = (
            "`moorage serve` is stopping. No session is lost; try again once it is running. "
            "A prompt may have been sent, so repeat one only with the same requestId."
        )
        return JSONResponse(ReceiverError("serve.stopping", message, retry_hint="wait-and-retry").to_json(), 503)


def _duration(seconds: float) -> str:
    """Use hours for a long time, because a duration may have at most eight digits."""
    return f"{seconds:.3f}s" if seconds < 1e7 else f"{seconds / 3600:.9f}h"


async def _disconnection(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


def _response(call: Callable[[], object]) -> Response:
    try:
        return JSONResponse(call(), 200)
    except MoorageError as error:
        return JSONResponse(error.to_json(), 404 if error.code == "input.session-not-found" else 400)
