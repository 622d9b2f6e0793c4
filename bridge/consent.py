"""Remembers the user's answers to offers: labels, remembered browsers, and which offers need no answer. No I/O."""

from collections.abc import Mapping
from typing import NamedTuple

from moorage.bridge.protocol import Extraction
from moorage.bridge.settings import Pairing, ReceiverSettings, RunConsent
from moorage.bridge.signatures import key_id
from moorage.bridge.transfer import Transfer
from moorage.core.account_label import LONGEST_LABEL
from moorage.core.sanitising import one_line


class Choices(NamedTuple):
    """How far the user's accept reaches beyond one offer."""

    rest_of_run: bool = False
    remember: bool = False
    # Accept every later offer from this browser and this account. It implies `remember`.
    always: bool = False


def record_accept(
    settings: ReceiverSettings, transfer: Transfer, account: str, choices: Choices, now: float, until: float
) -> None:
    """`until` is when a consent to the rest of the run would expire."""
    extraction = transfer.bundle.extraction
    if extraction:
        settings.labels[extraction.site_account] = account
    settings.run_consents = {key: one for key, one in settings.run_consents.items() if one.expires_at > now}
    if choices.rest_of_run and (run := _run_key(transfer)):
        settings.run_consents[run] = RunConsent(account=account, expires_at=until)
    if (choices.remember or choices.always) and transfer.browser_key:
        new = Pairing(public_key=transfer.browser_key, origin=transfer.record.origin, account=account, created_at=now)
        pairing = settings.pairings.setdefault(key_id(transfer.browser_key), new)
        if choices.always and extraction:
            pairing.always_accept[extraction.site_account] = account_name(extraction) or account


def accepted_account(settings: ReceiverSettings, transfer: Transfer, now: float) -> str | None:
    """The label for an offer that an earlier answer covers, or None if the user has to be asked."""
    consent = settings.run_consents.get(_run_key(transfer) or "")
    if consent and consent.expires_at > now:
        return consent.account
    return last_label(settings, transfer) if is_always_accepted(settings, transfer) else None


def is_always_accepted(settings: ReceiverSettings, transfer: Transfer) -> bool:
    pairing, extraction = settings.pairing_of(transfer.browser_key), transfer.bundle.extraction
    return pairing is not None and extraction is not None and extraction.site_account in pairing.always_accept


def withdraw_run(settings: ReceiverSettings, transfer: Transfer) -> bool:
    """Returns whether there was a consent to withdraw."""
    return settings.run_consents.pop(_run_key(transfer) or "", None) is not None


def account_name(extraction: Extraction | None) -> str | None:
    """The account and the workspace, as the sender names them."""
    if extraction is None or not extraction.email:
        return None
    workspace = f"workspace {extraction.workspace_name}" if extraction.workspace_name else "personal workspace"
    return one_line(f"{extraction.email}, {workspace}", 600)


def last_label(settings: ReceiverSettings, transfer: Transfer) -> str | None:
    extraction = transfer.bundle.extraction
    return settings.labels.get(extraction.site_account) if extraction else None


def proposed_label(settings: ReceiverSettings, transfer: Transfer, archived_labels: Mapping[str, str]) -> str | None:
    """The last label; else that of the account's archived chats; else a free one that is made from its names."""
    extraction = transfer.bundle.extraction
    if extraction is None:
        return None
    name, email = extraction.workspace_name, extraction.email
    from_names = (name, f"{name} ({email})" if email else None) if name else ("personal", email)
    candidates = (archived_labels.get(extraction.site_account), *from_names)
    labels = (one_line(candidate, LONGEST_LABEL) for candidate in candidates if candidate)
    taken = labels_of_other_accounts(settings, transfer)
    return last_label(settings, transfer) or next((label for label in labels if label and label not in taken), None)


def labels_of_other_accounts(settings: ReceiverSettings, transfer: Transfer) -> list[str]:
    others = set(settings.labels.values()) - {last_label(settings, transfer)}
    return sorted(label for label in others if label) if transfer.bundle.extraction else []


def label_warning(settings: ReceiverSettings, transfer: Transfer, account: str) -> str | None:
    usual = last_label(settings, transfer)
    if usual not in (None, account):
        return f"This ChatGPT account was labelled {usual!r} last time."
    if account in labels_of_other_accounts(settings, transfer):
        return f"The label {account!r} was last used for another ChatGPT account or workspace."
    return None


def _run_key(transfer: Transfer) -> str | None:
    sender = key_id(transfer.browser_key) if transfer.browser_key else transfer.record.origin
    extraction = transfer.bundle.extraction
    return f"{sender} {extraction.id} {extraction.site_account}" if extraction else None
