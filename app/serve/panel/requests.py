"""Reads a request's JSON body or query string into a model, or says what is wrong with it."""

import asyncio
from collections.abc import AsyncIterator
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from starlette.requests import Request

from moorage.core.errors import InputError

_MAX_BODY_BYTES = 16 * 1024
_SECONDS_OF_SILENCE = 20
Model = TypeVar("Model", bound=BaseModel)


async def body_blocks(request: Request, stalled: InputError) -> AsyncIterator[bytes]:
    """Raises `stalled` if the client stops sending, so that it does not keep one of the limited connections."""
    stream = request.stream()
    try:
        while block := await asyncio.wait_for(anext(stream, b""), _SECONDS_OF_SILENCE):
            yield block
    except TimeoutError:
        raise stalled from None


async def read_body(request: Request, model: type[Model], max_bytes: int = _MAX_BODY_BYTES) -> Model:
    body = b""
    async for piece in body_blocks(request, InputError("panel.bad-request", "The body stalled. Send it again.")):
        body += piece
        if len(body) > max_bytes:
            raise InputError("panel.bad-request", f"The body is larger than {max_bytes:,} bytes.")
    try:
        return model.model_validate_json(body or b"{}")
    except ValidationError as error:
        raise _invalid("body", error) from None


def read_query(request: Request, model: type[Model]) -> Model:
    """An empty value, which a form sends for a blank field, counts as absent."""
    try:
        return model.model_validate(
            {name: value for name, value in request.query_params.items() if value}, strict=False
        )
    except ValidationError as error:
        raise _invalid("query string", error) from None


def _invalid(what: str, error: ValidationError) -> InputError:
    first = error.errors()[0]
    field = ".".join(map(str, first["loc"]))
    problem = first["msg"].removeprefix("Value error, ")
    return InputError("panel.bad-request", f"The {what} is not valid: {f'{field}: ' if field else ''}{problem}.")
