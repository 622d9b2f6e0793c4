"""The panel's page and the API behind it."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.websockets import WebSocket

from moorage import extension_files
from moorage.bridge import consent
from moorage.bridge.overview import transfer_views
from moorage.bridge.protocol import Wire
from moorage.bridge.service import Event, Service
from moorage.bridge.transfer import Transfer
from moorage.core.account_label import account_label
from moorage.core.errors import InputError, MoorageError, NotFoundError
from moorage.panel.page_transport import serve_page

_STATIC = Path(__file__).parent / "static"
# The panel and the extension's page share their look and their framing.
_SHARED = [extension_files.SOURCE / name for name in ("page.css", "icon.svg", "dom.js", "wire.js")]
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_LARGEST_BODY = 16 * 1024
Body = TypeVar("Body", bound=Wire)


class _Named(Wire):
    id: str


class _Acceptance(_Named):
    account: str
    rest_of_run: bool = False
    remember: bool = False


def panel_app(service: Service, path: str, receiver_url: str) -> Starlette:
    api = _Api(service, receiver_url)
    routes = [
        Route("/api/state", api.state),
        Route("/api/offers/accept", api.accept, methods=["POST"]),
        Route("/api/offers/reject", api.reject, methods=["POST"]),
        Route("/api/code/replace", api.replace_code, methods=["POST"]),
        Route("/api/pairings/revoke", api.revoke, methods=["POST"]),
        Route("/api/stages/discard", api.discard_stages, methods=["POST"]),
        WebSocketRoute("/transfer", api.transfer),
        Route("/", _static(_STATIC / "index.html")),
        *(Route(f"/{file.name}", _static(file)) for file in (*_STATIC.iterdir(), *_SHARED)),
    ]
    return Starlette(
        routes=[Mount(f"/{path}", routes=routes)],
        exception_handlers={MoorageError: _failure, ClientDisconnect: lambda *_: Response(status_code=400)},
    )


class _Api:
    def __init__(self, service: Service, receiver_url: str) -> None:
        self._service = service
        self._receiver = service.receiver
        self._url = receiver_url
        self._own_origin = f"chrome-extension://{extension_files.extension_id()}"

    async def state(self, _: Request) -> Response:
        state = {
            "url": self._url,
            "ownOrigin": self._own_origin,
            "pairingCode": self._receiver.admission.code.digits,
            "codeWasGuessed": self._receiver.admission.code.delay > 0,
            "transfers": transfer_views(self._service),
            "pairings": self._receiver.memory.pairing_views(),
        }
        return JSONResponse(state)

    async def accept(self, request: Request) -> Response:
        body = await _read(request, _Acceptance)
        account = account_label(body.account)
        transfer = self._receiver.transfers.get(body.id)
        warning = " ".join(self._warnings(transfer, body, account)) if transfer else None
        accept = partial(self._receiver.accept, body.id, account, rest_of_run=body.rest_of_run, remember=body.remember)
        return await self._step(accept, **({"warning": warning} if warning else {}))

    async def reject(self, request: Request) -> Response:
        return await self._step(partial(self._receiver.turn_down, (await _read(request, _Named)).id))

    async def replace_code(self, _: Request) -> Response:
        await self._service.step(self._receiver.replace_code)
        return JSONResponse({"ok": True, "pairingCode": self._receiver.admission.code.digits})

    async def revoke(self, request: Request) -> Response:
        return await self._step(partial(self._receiver.revoke, (await _read(request, _Named)).id))

    async def discard_stages(self, _: Request) -> Response:
        return await self._step(self._receiver.discard_stages)

    async def transfer(self, socket: WebSocket) -> None:
        await serve_page(self._service, socket)

    def _warnings(self, transfer: Transfer, body: _Acceptance, account: str) -> Iterator[str]:
        if warning := consent.label_warning(self._receiver.memory, transfer, account):
            yield warning
        if body.remember and not transfer.browser_key:
            yield "This sender showed no key, so it cannot be remembered."
        if body.rest_of_run and not transfer.bundle.extraction:
            yield "This offer is not part of a run, so further offers will ask again."

    async def _step(self, event: Event, **extra: str) -> Response:
        await self._service.command(event)
        return JSONResponse({"ok": True, **extra})


async def _read(request: Request, model: type[Body]) -> Body:
    body = b""
    async for piece in request.stream():
        body += piece
        if len(body) > _LARGEST_BODY:
            raise InputError("panel.bad-request", f"The body is larger than {_LARGEST_BODY:,} bytes.")
    try:
        return model.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError("panel.bad-request", f"The body is not valid: {first['msg']} {first['loc']}.") from None


def _static(file: Path) -> Callable[[Request], Response]:
    return lambda _: Response(file.read_bytes(), media_type=_MEDIA_TYPES[file.suffix])


def _failure(_: Request, error: Exception) -> Response:
    assert isinstance(error, MoorageError)
    return JSONResponse(error.to_json(), 404 if isinstance(error, NotFoundError) else 400)
