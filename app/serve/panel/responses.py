"""The panel's JSON response."""

from starlette import responses

from moorage.core.sanitising import as_json


class JSONResponse(responses.JSONResponse):
    """Written as the CLI writes JSON. Starlette's class fails on a lone surrogate, as in a path that is not UTF-8."""

    def render(self, content: object) -> bytes:
        return as_json(content).encode()
