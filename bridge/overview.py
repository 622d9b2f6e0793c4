"""The receiver's state as the panel, the prompt and `moorage offers` show it."""

from moorage.bridge import consent
from moorage.bridge.protocol import ReplyFields
from moorage.bridge.service import Service
from moorage.bridge.transfer import Transfer
from moorage.bridge.views import ShortenedReport, TransferView
from moorage.core.run_report import RunReport
from moorage.core.sites import SITES, extract_durable_conversation_id

_WARNINGS_SHOWN = 10


def transfer_views(service: Service) -> list[TransferView]:
    return [transfer_view(service, t) for t in service.receiver.transfers.values() if not t.ended_before_restart]


def transfer_view(service: Service, transfer: Transfer) -> TransferView:
    record, settings = transfer.record, service.receiver.settings
    ending = record.ending or ReplyFields()
    source_id = extract_durable_conversation_id(transfer.bundle.source_url)
    paired = service.receiver.admission.is_paired(transfer.browser_key)
    is_identified = transfer.browser_key is not None and transfer.bundle.extraction is not None
    return {
        "offerId": transfer.id,
        "bundle": record.bundle,
        "state": record.state,
        "origin": record.origin,
        "transport": record.transport,
        "connected": transfer.peer is not None,
        "paired": paired,
        "canRemember": transfer.browser_key is not None and not paired,
        "canAlwaysAccept": is_identified and not consent.is_always_accepted(settings, transfer),
        "accountName": consent.account_name(transfer.bundle.extraction),
        "partOfRun": transfer.bundle.extraction is not None,
        "sourceLink": SITES["chatgpt"].conversation_url(source_id) if source_id else None,
        "account": record.account,
        "lastAccount": consent.last_label(settings, transfer),
        "proposedAccount": service.receiver.proposed_label(transfer),
        "otherAccounts": consent.labels_of_other_accounts(settings, transfer),
        "committedOffset": transfer.committed,
        "importProgress": service.import_progress.get(transfer),
        "outcome": ending.get("outcome"),
        "reason": transfer.stall_reason or ending.get("reason"),
        "setAsidePath": str(service.stages.path(transfer.id)) if record.set_aside else None,
        "report": _shortened(transfer.report) if transfer.report else None,
    }


def _shortened(report: RunReport) -> ShortenedReport:
    """The panel polls several times a second, and a report can have thousands of warnings."""
    warnings = report["warnings"]
    return {**report, "warnings": warnings[:_WARNINGS_SHOWN], "moreWarnings": len(warnings[_WARNINGS_SHOWN:])}
