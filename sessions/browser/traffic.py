"""Watches the page's own requests while Send is pressed.

Chrome's events include the request headers, and ChatGPT's stream includes tokens. Only ids and statuses are kept.
"""

import base64
import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from moorage.sessions.browser.cdp import Json, NoResponseError
from moorage.sessions.browser.page import Page

_EVENT = re.compile(rb"^data: ?(\{.*\})\r?$", re.MULTILINE)
# The conversation's id, or an error, is in the first few events of the stream.
_MAX_STREAM_BYTES = 256 * 1024


@dataclass
class SendRequest:
    """ChatGPT's request that carries a prompt, and what is known of the response."""

    request_id: str
    message_id: str | None = None
    conversation_id: str | None = None
    is_work: bool = False
    is_temporary_chat: bool = False
    # The HTTP status, and the monotonic time at which it arrived.
    status: int | None = None
    responded_at: float = 0
    # The stream has named the conversation, or has ended.
    has_started: bool = False
    # ChatGPT reports some failures inside a response with the status 200.
    error_code: str | None = None
    stream: bytes = field(default=b"", repr=False)


class Traffic:
    def __init__(self, page: Page) -> None:
        self._page = page
        # The page has sent some data. It may or may not have been the prompt.
        self.has_posted = False
        self._request: SendRequest | None = None
        self._has_body = self._has_stream = self._has_ended = False

    def send_request(self) -> SendRequest | None:
        """The latest request that carries a prompt, as far as the events received so far describe it."""
        if (request := self._request) is None:
            return None
        if not self._has_body:
            with suppress(NoResponseError):
                # An event leaves out a long body.
                self._read_body(request, self._ask("getRequestPostData", request)["postData"])
        if not self._has_stream:
            with suppress(NoResponseError):
                self._start_reading(request)
        for found in _EVENT.finditer(request.stream):
            with suppress(ValueError):
                event = json.loads(found[1])
                if isinstance(conversation_id := event.get("conversation_id"), str):
                    request.conversation_id, request.has_started = conversation_id, True
                if event.get("error_code"):
                    request.error_code = str(event["error_code"])
        # If the response ended just as its stream was asked for, the next call reads it whole.
        request.has_started |= self._has_ended and self._has_stream
        return request

    def on_event(self, name: str, event: Json) -> None:
        if name == "Network.webSocketFrameSent":
            self.has_posted = True
        elif name == "Network.requestWillBeSent" and event["request"]["method"] != "GET":
            self.has_posted = True
            if urlsplit(event["request"]["url"]).path == self._page.selectors.routes.get("send"):
                self._request = SendRequest(event["requestId"])
                self._has_body = self._has_stream = self._has_ended = False
                if body := event["request"].get("postData"):
                    self._read_body(self._request, body)
        elif (request := self._request) and event.get("requestId") == request.request_id:
            if name == "Network.responseReceived":
                request.status, request.responded_at = event["response"]["status"], time.monotonic()
            elif name == "Network.dataReceived" and len(request.stream) < _MAX_STREAM_BYTES:
                request.stream += base64.b64decode(event.get("data", ""))
            elif name in ("Network.loadingFinished", "Network.loadingFailed"):
                self._has_ended = True

    def _read_body(self, request: SendRequest, text: str) -> None:
        self._has_body = True
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            body = json.loads(text)
            request.message_id = [one["id"] for one in body["messages"] if one["author"]["role"] == "user"][-1]
            request.conversation_id = body.get("conversation_id")
            request.is_temporary_chat = bool(body.get("history_and_training_disabled"))
            request.is_work = body["conversation_mode"]["kind"] == "work"

    def _start_reading(self, request: SendRequest) -> None:
        if self._has_ended:
            self._has_stream = True
            body = self._ask("getResponseBody", request)
            request.stream = base64.b64decode(body["body"]) if body["base64Encoded"] else body["body"].encode()
        else:
            received_so_far = base64.b64decode(self._ask("streamResourceContent", request)["bufferedData"])
            request.stream, self._has_stream = received_so_far + request.stream, True

    def _ask(self, method: str, request: SendRequest) -> Json:
        return self._page.call(f"Network.{method}", requestId=request.request_id)


@contextmanager
def watching_traffic(page: Page) -> Iterator[Traffic]:
    traffic = Traffic(page)
    with page.listening(traffic.on_event):
        page.call("Network.enable")
        try:
            yield traffic
        finally:
            with suppress(NoResponseError):
                page.call("Network.disable")
