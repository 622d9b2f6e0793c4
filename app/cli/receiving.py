"""`serve`, `offers` and `pairings`."""

from collections.abc import Iterator
from typing import Any

import click

from moorage.cli.console import Command, Group, emit, home, tell, text, wants_json
from moorage.cli.serve_text import offer_lines
from moorage.core.sanitising import one_line

Json = dict[str, Any]


@click.command(cls=Command)
@click.option(
    "--port",
    type=click.IntRange(0, 65534),
    default=7733,
    show_default=True,
    help="The panel takes the next one. 0 picks free ports.",
)
@click.option("--open", "open_panel", is_flag=True, help="Open the panel in your browser.")
def serve(port: int, open_panel: bool) -> None:
    """Receive history from the browser extension, and show the panel."""
    import asyncio

    from moorage.cli.serve_loop import serve_until_stopped

    asyncio.run(serve_until_stopped(home(), port, json_lines=wants_json(), open_panel=open_panel))


@click.group(cls=Group)
def offers() -> None:
    """Answer the running receiver's offers from another shell."""


@offers.command("list")
def list_offers() -> None:
    """Show the offers that wait for an answer, and the transfers under way."""
    transfers = _ask("GET", "state")["transfers"]
    result = {
        "offers": [transfer for transfer in transfers if transfer["state"] == "offered"],
        "transfers": [transfer for transfer in transfers if transfer["state"] in ("receiving", "verifying", "staged")],
    }
    emit(result, _offer_list_lines)


@offers.command()
@click.argument("offer_id", type=text)
@click.option("--account", type=text, metavar="LABEL", required=True, help="A name for the account, such as personal.")
@click.option("--rest-of-run", is_flag=True, help="Also accept this sender's further batches of the same run.")
@click.option("--remember", is_flag=True, help="Remember this browser, so that it needs no code from now on.")
def accept(offer_id: str, account: str, rest_of_run: bool, remember: bool) -> None:
    """Accept an offer."""
    body = {"id": _full_id(offer_id), "account": account, "restOfRun": rest_of_run, "remember": remember}
    answer = _ask("POST", "offers/accept", body)
    emit(answer, lambda _: ["Accepted. `moorage runs` will have the report."])
    if "warning" in answer:
        tell(f"Warning: {answer['warning']}")


@offers.command()
@click.argument("offer_id", type=text)
def reject(offer_id: str) -> None:
    """Reject an offer, or cancel a transfer that is under way."""
    emit(_ask("POST", "offers/reject", {"id": _full_id(offer_id)}), lambda _: ["Rejected."])


@click.group(cls=Group)
def pairings() -> None:
    """Manage remembered browsers and the pairing code."""


@pairings.command("list")
def list_pairings() -> None:
    """Show the browsers that need no pairing code."""
    from moorage.archive.database import storage_errors
    from moorage.bridge.memory import load_memory

    with storage_errors(home()):
        emit({"pairings": load_memory(home()).pairing_views()}, _pairing_lines)


@pairings.command()
@click.argument("pairing_id", metavar="ID", type=text)
def revoke(pairing_id: str) -> None:
    """Make a remembered browser enter the code again."""
    from moorage.api.receiver_client import revoke_pairing
    from moorage.archive.database import storage_errors

    with storage_errors(home()):
        revoke_pairing(home(), pairing_id)
    emit({"ok": True}, lambda _: ["Revoked."])


@pairings.command("new-code")
def new_code() -> None:
    """Replace the running receiver's pairing code."""
    emit(_ask("POST", "code/replace"), lambda answer: [f"The pairing code is now {answer['pairingCode']}."])


def _ask(method: str, route: str, body: object = None) -> Json:
    from moorage.api.receiver_client import ask_receiver
    from moorage.archive.database import storage_errors

    with storage_errors(home()):
        return ask_receiver(home(), method, route, body)


def _full_id(prefix: str) -> str:
    ids = [transfer["offerId"] for transfer in _ask("GET", "state")["transfers"]]
    fitting: list[str] = [offer_id for offer_id in ids if prefix and offer_id.startswith(prefix)]
    return fitting[0] if len(fitting) == 1 else prefix


def _offer_list_lines(result: Json) -> Iterator[str]:
    for offer in result["offers"]:
        yield from offer_lines(offer)
    if not result["offers"]:
        yield "No offer is waiting."
    for transfer in result["transfers"]:
        share = transfer["committedOffset"] / transfer["bundle"]["file"]["byteLength"]
        yield f"Under way: {transfer['offerId']}, {transfer['state']}, {share:.0%} received"


def _pairing_lines(result: Json) -> Iterator[str]:
    for pairing in result["pairings"]:
        yield f"{pairing['id']}  since {pairing['createdAt'][:10]}  {pairing['origin']}  {one_line(pairing['account'])}"
    if not result["pairings"]:
        yield "No browser is remembered."


COMMANDS = [serve, offers, pairings]
