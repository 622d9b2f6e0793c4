"""Remembers the user's answers to offers: labels, "the rest of this run", and "remember this browser". No I/O."""

from moorage.bridge.memory import Memory, Pairing, RunConsent
from moorage.bridge.signatures import key_id
from moorage.bridge.transfer import Transfer


def record_accept(
    memory: Memory, transfer: Transfer, account: str, now: float, *, remember: bool, until: float | None
) -> None:
    """`until` is given if the user accepted the rest of the run."""
    if site_account := _site_account(transfer):
        memory.labels[site_account] = account
    memory.run_consents = {key: one for key, one in memory.run_consents.items() if one.expires_at > now}
    if until and (run := _run_key(transfer)):
        memory.run_consents[run] = RunConsent(account=account, expires_at=until)
    if remember and transfer.browser_key:
        pairing = Pairing(
            public_key=transfer.browser_key, origin=transfer.record.origin, account=account, created_at=now
        )
        memory.pairings.setdefault(key_id(transfer.browser_key), pairing)


def account_for_run(memory: Memory, transfer: Transfer, now: float) -> str | None:
    consent = memory.run_consents.get(_run_key(transfer) or "")
    return consent.account if consent and consent.expires_at > now else None


def withdraw_run(memory: Memory, transfer: Transfer) -> bool:
    """Whether there was a consent to withdraw."""
    return memory.run_consents.pop(_run_key(transfer) or "", None) is not None


def proposed_label(memory: Memory, transfer: Transfer) -> str | None:
    return memory.labels.get(_site_account(transfer) or "")


def labels_of_other_accounts(memory: Memory, transfer: Transfer) -> list[str]:
    own = _site_account(transfer)
    return sorted(set(memory.labels.values()) - {memory.labels.get(own)}) if own else []


def label_warning(memory: Memory, transfer: Transfer, account: str) -> str | None:
    usual = proposed_label(memory, transfer)
    if usual not in (None, account):
        return f"This ChatGPT account was labelled {usual!r} last time."
    if account in labels_of_other_accounts(memory, transfer):
        return f"The label {account!r} was last used for another ChatGPT account or workspace."
    return None


def _site_account(transfer: Transfer) -> str | None:
    extraction = transfer.bundle.extraction
    return f"{extraction.user_id}/{extraction.workspace_id}" if extraction else None


def _run_key(transfer: Transfer) -> str | None:
    sender = key_id(transfer.browser_key) if transfer.browser_key else transfer.record.origin
    extraction = transfer.bundle.extraction
    return f"{sender} {extraction.id} {_site_account(transfer)}" if extraction else None
