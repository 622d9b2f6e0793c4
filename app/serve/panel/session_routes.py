"""Sessions, watchers and notifications over HTTP, at the paths that cli-jaw's clients use."""

import asyncio
import json
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from moorage.api.sessions import Sessions
from moorage.core.background import in_background
from moorage.core.errors import MoorageError, ReceiverError
from moorage.core.home import Home
from moorage.serve.panel.requests import read_body, read_query

_BASE = "/api/browser/web-ai"


class _Filter(BaseModel):
    vendor: str | None = None
    status: str | None = None


class _Listing(_Filter):
    limit: int = Field(20, ge=0)


class _NotificationFilter(_Filter):
    session: str | None = None


class _Polling(BaseModel):
    session: str | None = None
    vendor: str | None = None
    timeout: str | None = None
    deadline: str | None = None
    navigate: bool = False


class _Pruning(BaseModel):
    # Otherwise a misspelt key would be ignored, and the default age would be used.
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid")

    older_than: str = "30d"
    older_than_ms: float | None = Field(None, ge=0, lt=1e13)
    before: str | None = None
    status: str | None = None


class _Watching(BaseModel):
    session: str = Field(validation_alias=AliasChoices("session", "sessionId"))
    navigate: bool = False


def session_routes(home: Home, store_folder: Path, stopping: asyncio.Event) -> list[BaseRoute]:
    api = _Api(home, store_folder, stopping)
    return [
        Route(f"{_BASE}/sessions", api.sessions),
        Route(f"{_BASE}/sessions/prune", api.prune, methods=["POST"]),
        Route(f"{_BASE}/poll", api.poll),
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
        query = read_query(request, _Listing).model_dump()
        return await self._answer(request, lambda sessions: sessions.list(**query))

    async def prune(self, request: Request) -> Response:
        body = await read_body(request, _Pruning)
        age = body.older_than if body.older_than_ms is None else _duration(body.older_than_ms / 1000)
        return await self._answer(
            request, lambda sessions: sessions.prune(older_than=age, before=body.before, status=body.status)
        )

    async def poll(self, request: Request) -> Response:
        query = read_query(request, _Polling).model_dump()
        return await self._answer(request, lambda sessions: sessions.poll(**query))

    async def watchers(self, request: Request) -> Response:
        query = read_query(request, _Filter).model_dump()
        return await self._answer(request, lambda sessions: sessions.watchers(**query))

    async def add_watcher(self, request: Request) -> Response:
        body = await read_body(request, _Watching)
        return await self._answer(request, lambda sessions: sessions.add_watcher(body.session, navigate=body.navigate))

    async def notifications(self, request: Request) -> Response:
        query = read_query(request, _NotificationFilter).model_dump()
        return await self._answer(request, lambda sessions: sessions.notifications(**query))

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
        message = "`moorage serve` is stopping. No session is lost; try again once it is running."
        return _json(ReceiverError("serve.stopping", message, retry_hint="wait-and-retry").to_json(), 503)


def _duration(seconds: float) -> str:
    """Use hours for a long time, because a duration may have at most eight digits."""
    return f"{seconds:.3f}s" if seconds < 1e7 else f"{seconds / 3600:.9f}h"


async def _disconnection(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


def _response(call: Callable[[], object]) -> Response:
    try:
        return _json(call(), 200)
    except MoorageError as error:
        return _json(error.to_json(), 404 if error.code == "input.session-not-found" else 400)


def _json(document: object, status: int) -> Response:
    """The JSON is ASCII, because a page's text can hold a lone surrogate, which UTF-8 cannot encode."""
    return Response(json.dumps(document), status, media_type="application/json")
