"""Reads from ChatGPT's backend through the user's tab. It never writes: prompts go through the page."""

import base64
import json
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import msgspec

from moorage.sessions.browser.cdp import NoResponseError
from moorage.sessions.browser.page import Page

_SCRIPT = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
_SECONDS_FOR_STATUS, SECONDS_FOR_RECORD, _SECONDS_FOR_FILE = 5, 60, 120
# The longest Retry-After that the read limit has been seen to give.
_SECONDS_IF_LIMITED = 60
_SECONDS_AFTER_A_FAULT = 5
_STREAMING = {"IS_STREAMING": True, "COMPLETE": False}
# The `async_status` of a chat while a deep research runs in it.
_RESEARCHING = 7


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
        self._gives_status = self._gives_summaries = True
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

    def is_researching(self, conversation_id: str) -> bool:
        """Whether ChatGPT says that a deep research is running in the chat. This is outside the read limit too."""
        if not self._gives_summaries:
            return False
        question = {"conversation_ids": [conversation_id], "include_full_history": False}
        response = self._get("summaries", conversation_id, _SECONDS_FOR_STATUS, renew=False, question=question)
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            return bool(json.loads(response.body)[0].get("async_status") == _RESEARCHING)
        self._gives_summaries = response.status == 0 or response.status >= 500
        return False

    def link_to_file(self, file_id: str, conversation_id: str) -> str | None:
        response = self._get("file", conversation_id, SECONDS_FOR_RECORD, renew=False, file_id=file_id)
        with suppress(ValueError, LookupError, TypeError):
            return str(json.loads(response.body)["download_url"])
        return None

    def download(self, link: str) -> bytes | None:
        call = f"download(...{json.dumps([link, _SECONDS_FOR_FILE])})"
        data_url = self._page.run_privately(f"{_SCRIPT}\n{call}", _SECONDS_FOR_FILE + 1)
        return base64.b64decode(data_url.rpartition(",")[2]) if data_url else None

    def read_record(self, conversation_id: str) -> Response:
        """Fetch the whole chat. This counts against a limit that the user's own ChatGPT needs to open chats."""
        # With an expired token the response would be a 404, and the read would be wasted.
        return self._get("record", conversation_id, SECONDS_FOR_RECORD, renew=True)

    def _get(
        self,
        route: str,
        conversation_id: str,
        seconds: float,
        *,
        renew: bool,
        file_id: str = "",
        question: object = None,
    ) -> Response:
        routes = self._page.selectors.routes
        path = routes[route].replace("{id}", quote(conversation_id)).replace("{file}", quote(file_id, safe=""))
        arguments = json.dumps([routes, path, renew, seconds, question])
        try:
            reply = self._page.run_privately(f"{_SCRIPT}\ngetFromBackend(...{arguments})", seconds + 1)
        except NoResponseError:
            return Response(0)
        self.account = reply.get("account") or self.account
        return msgspec.convert(reply, Response)
