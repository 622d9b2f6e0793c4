"""The panel's JSON response."""

from starlette import responses

from moorage.core.sanitising import as_json


class JSONResponse(responses.JSONResponse):
    """Written as the CLI writes JSON. Starlette's own class fails on a path that is not valid UTF-8."""

    def render(self, content: object) -> bytes:
        return as_json(content).encode()
