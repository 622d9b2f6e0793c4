"""Reads from ChatGPT's backend through the user's tab. It never writes: prompts go through the page."""

import json
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import msgspec

from moorage.sessions.browser.cdp import NoResponseError
from moorage.sessions.browser.page import Page

_SCRIPT = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
_SECONDS_FOR_STATUS, _SECONDS_FOR_RECORD = 5, 60
# The longest Retry-After that the read limit has been seen to give.
_SECONDS_IF_LIMITED = 60
_SECONDS_AFTER_A_FAULT = 5
_STREAMING = {"IS_STREAMING": True, "COMPLETE": False}


class Response(msgspec.Struct, frozen=True, rename="camel"):
    # 0 if there was no response.
    status: int
    body: str = ""
    retry_after: str = ""

    @property
    def seconds_to_wait(self) -> float | None:
        """How long to wait before trying again, or None if trying again would not help."""
        if self.status == 429:
            return int(self.retry_after) if self.retry_after.isdecimal() else _SECONDS_IF_LIMITED
        return _SECONDS_AFTER_A_FAULT if self.status == 0 or self.status >= 500 else None


class Backend:
    def __init__(self, page: Page) -> None:
        self._page = page
        self._gives_status = True
        # "user id/workspace id" of the signed-in account, once a request has shown it.
        self.account: str | None = None

    def is_streaming(self, conversation_id: str) -> bool | None:
        """Whether ChatGPT is writing an answer in the chat, or None if it does not say. This is outside the read limit.

        ChatGPT also reports an unknown chat, and a turn that died, as not streaming.
        """
        if not self._gives_status:
            return None
        response = self._get("status", conversation_id, _SECONDS_FOR_STATUS, renew=False)
        with suppress(ValueError, LookupError, TypeError):
            return _STREAMING[json.loads(response.body)["status"]]
        # After a refusal, or a reply in an unknown form, the question is not repeated.
        self._gives_status = response.status == 0 or response.status >= 500
        return None

    def read_record(self, conversation_id: str) -> Response:
        """Fetch the whole chat. This counts against a limit that the user's own ChatGPT needs to open chats."""
        # With an expired token the response would be a 404, and the read would be wasted.
        return self._get("record", conversation_id, _SECONDS_FOR_RECORD, renew=True)

    def _get(self, route: str, conversation_id: str, seconds: float, *, renew: bool) -> Response:
        routes = self._page.selectors.routes
        arguments = json.dumps([routes, routes[route].replace("{id}", quote(conversation_id)), renew, seconds])
        try:
            reply = self._page.run_privately(f"{_SCRIPT}\ngetFromBackend(...{arguments})", seconds + 1)
        except NoResponseError:
            return Response(0)
        self.account = reply.get("account") or self.account
        return msgspec.convert(reply, Response)
