"""The receiver's events and offers in words. Whatever a sender chose passes through `one_line`."""

from collections.abc import Iterator
from typing import Any

import click

from moorage.cli.importing import report_lines
from moorage.core.quantities import counted, size_text
from moorage.core.sanitising import one_line

Json = dict[str, Any]
_SITES = {"openai": "ChatGPT", "anthropic": "Claude"}


def offer_lines(offer: Json) -> Iterator[str]:
    bundle = offer["bundle"]
    found = bundle["discovered"]["conversations"]
    what = (
        counted(found, f"{_SITES[bundle['provider']]} conversation")
        if found
        else f"a {_SITES[bundle['provider']]} export"
    )
    yield click.style(f"Offer {offer['offerId']}: {what}, {size_text(bundle['file']['byteLength'])}", bold=True)
    yield f"  File: {one_line(bundle['file']['name'])}"
    yield f"  From: {offer['origin']}, which calls itself {one_line(bundle['extractor']['name'])!r}"
    if bundle.get("sourceUrl"):
        yield f"  Read from: {one_line(bundle['sourceUrl'])}"


def event_lines(event: Json) -> Iterator[str]:
    short_id = event.get("offerId", "")[:8]
    reason = one_line(event.get("reason") or "", 2000)
    match event["event"]:
        case "ready":
            yield f"Receiver address:  {event['url']}"
            yield f"Pairing code:      {click.style(event['pairingCode'], bold=True)}"
            yield f"Panel:             {event['panelUrl']}"
            yield "Enter the address and the code in the extension, and press Start. Ctrl-C stops the receiver."
        case "pairing-code":
            yield f"{reason} The pairing code is now {click.style(event['pairingCode'], bold=True)}.".lstrip()
        case "offer":
            yield from offer_lines(event)
            yield f"  Answer in the panel, or with: moorage offers accept {event['offerId']} --account LABEL"
        case "accepted":
            yield f"Receiving {short_id} for the account {event['account']!r}. {event['warning'] or ''}".rstrip()
        case "staged":
            yield f"Received and verified {short_id}. Importing."
        case "imported":
            yield from report_lines(event["report"])
            if event["report"]["warnings"]:
                count = counted(len(event["report"]["warnings"]), "warning")
                yield f"{count}: see `moorage runs {event['report']['runId'][:8]}`."
            if event["outcome"] != "complete":
                yield f"Transfer {short_id} was not imported in full, so the sender keeps its copy."
            if reason:
                yield reason
        case "expired":
            yield f"Transfer {short_id} lay untouched for a week, so its bytes were deleted."
        case "set-aside":
            yield f"Transfer {short_id}: {reason} The file is {one_line(event['path'], 2000)}"
        case "notification":
            yield one_line(f"Session {event['sessionId']}: {event['type'].rpartition('.')[2]}. {reason}", 2000)
            if event.get("error"):
                yield f"No desktop notification was shown: {event['error']}"
        case "warning":
            yield f"Warning: {reason}"
        case state:
            yield f"Transfer {short_id} {state}. {reason}"
