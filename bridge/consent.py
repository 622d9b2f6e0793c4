"""Remembers the user's answers to offers: labels, "the rest of this run", and "remember this browser". No I/O."""

from moorage.bridge.settings import Pairing, ReceiverSettings, RunConsent
from moorage.bridge.signatures import key_id
from moorage.bridge.transfer import Transfer


def record_accept(
    settings: ReceiverSettings, transfer: Transfer, account: str, now: float, *, remember: bool, until: float | None
) -> None:
    """`until` is given if the user accepted the remaining batches of the extension's run."""
    if site_account := _site_account(transfer):
        settings.labels[site_account] = account
    settings.run_consents = {key: one for key, one in settings.run_consents.items() if one.expires_at > now}
    if until and (run := _run_key(transfer)):
        settings.run_consents[run] = RunConsent(account=account, expires_at=until)
    if remember and transfer.browser_key:
        pairing = Pairing(
            public_key=transfer.browser_key, origin=transfer.record.origin, account=account, created_at=now
        )
        settings.pairings.setdefault(key_id(transfer.browser_key), pairing)


def account_for_run(settings: ReceiverSettings, transfer: Transfer, now: float) -> str | None:
    consent = settings.run_consents.get(_run_key(transfer) or "")
    return consent.account if consent and consent.expires_at > now else None


def withdraw_run(settings: ReceiverSettings, transfer: Transfer) -> bool:
    """Returns whether there was a consent to withdraw."""
    return settings.run_consents.pop(_run_key(transfer) or "", None) is not None


def proposed_label(settings: ReceiverSettings, transfer: Transfer) -> str | None:
    return settings.labels.get(_site_account(transfer) or "")


def labels_of_other_accounts(settings: ReceiverSettings, transfer: Transfer) -> list[str]:
    own = _site_account(transfer)
    return sorted(set(settings.labels.values()) - {settings.labels.get(own)}) if own else []


def label_warning(settings: ReceiverSettings, transfer: Transfer, account: str) -> str | None:
    usual = proposed_label(settings, transfer)
    if usual not in (None, account):
        return f"This ChatGPT account was labelled {usual!r} last time."
    if account in labels_of_other_accounts(settings, transfer):
        return f"The label {account!r} was last used for another ChatGPT account or workspace."
    return None


def _site_account(transfer: Transfer) -> str | None:
    extraction = transfer.bundle.extraction
    return f"{extraction.user_id}/{extraction.workspace_id}" if extraction else None


def _run_key(transfer: Transfer) -> str | None:
    sender = key_id(transfer.browser_key) if transfer.browser_key else transfer.record.origin
    extraction = transfer.bundle.extraction
    return f"{sender} {extraction.id} {_site_account(transfer)}" if extraction else None
