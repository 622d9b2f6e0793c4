"""Calls the HTTP API of a home's running receiver from another process."""

import http.client
import json
from contextlib import closing
from typing import cast

from moorage.archive.database import storage_errors
from moorage.bridge.receiver_lock import receiver_lock
from moorage.bridge.views import Confirmation, NewCode, ReceiverView
from moorage.core.errors import MoorageError, ReceiverError
from moorage.core.home import Home

_SECONDS_TO_ANSWER = 30
_WHY_NOT_WATCHED = {
    "receiver.not-running": (
        "`moorage serve` is not running, so nothing watches it yet. "
        "Once you start it, it collects the answer and notifies you."
    ),
    "input.session-not-found": (
        "The running `moorage serve` reads another session store, so nothing watches it yet. "
        "Start it again with this shell's BROWSER_AGENT_HOME."
    ),
}


def receiver_view(home: Home) -> ReceiverView:
    return cast(ReceiverView, ask_receiver(home, "GET", "state"))


def accept_offer(
    home: Home, id_prefix: str, account: str, *, rest_of_run: bool, remember: bool, always: bool
) -> Confirmation:
    choices = {"restOfRun": rest_of_run, "remember": remember, "always": always}
    body = {"id": _full_offer_id(home, id_prefix), "account": account, **choices}
    return cast(Confirmation, ask_receiver(home, "POST", "offers/accept", body))


def reject_offer(home: Home, id_prefix: str) -> Confirmation:
    return cast(Confirmation, ask_receiver(home, "POST", "offers/reject", {"id": _full_offer_id(home, id_prefix)}))


def replace_pairing_code(home: Home) -> NewCode:
    return cast(NewCode, ask_receiver(home, "POST", "code/replace"))


def ask_receiver(home: Home, method: str, route: str, body: object = None) -> object:
    # Without the lock check, a killed receiver's token would be sent to whichever program has its port now.
    with storage_errors(home), receiver_lock(home) as acquired:
        if acquired:
            message = f"No receiver is running for {home.root}. Start one with `moorage serve`."
            raise ReceiverError("receiver.not-running", message, retry_hint="start-serve")
    try:
        address = json.loads(home.serve_address.read_bytes())
        with closing(
            http.client.HTTPConnection("127.0.0.1", address["port"], timeout=_SECONDS_TO_ANSWER)
        ) as connection:
            headers = {"Authorization": f"Bearer {address['token']}", "Content-Type": "application/json"}
            connection.request(method, f"/{address['path']}/api/{route}", json.dumps(body) if body else None, headers)
            answer = json.load(connection.getresponse())
    except (OSError, ValueError, http.client.HTTPException) as error:
        message = "The receiver is not responding; it may be starting or stopping. Try again in a moment."
        raise ReceiverError("receiver.unreachable", message, retry_hint="wait-and-retry") from error
    if failure := answer.get("error"):
        raise MoorageError(
            failure["errorCode"], failure["message"], stage=failure["stage"], retry_hint=failure["retryHint"]
        )
    return answer


def why_serve_does_not_watch(home: Home, session_id: str) -> str | None:
    """`serve` finds new watchers by itself. This request only checks that it runs and uses the same session store."""
    try:
        ask_receiver(home, "POST", "browser/web-ai/watchers", {"session": session_id})
    except MoorageError as error:
        if error.code not in _WHY_NOT_WATCHED:
            raise
        return _WHY_NOT_WATCHED[error.code]
    return None


def _full_offer_id(home: Home, prefix: str) -> str:
    ids = [transfer["offerId"] for transfer in receiver_view(home)["transfers"]]
    matching = [offer_id for offer_id in ids if prefix and offer_id.startswith(prefix)]
    return matching[0] if len(matching) == 1 else prefix
