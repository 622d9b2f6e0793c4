"""The shapes of the receiver's JSON in the HTTP API and the CLI. Add keys, but never change them."""

from typing import Literal, NotRequired, TypedDict

from moorage.bridge.events import StoppedState, TransferOutcome
from moorage.core.run_report import BundleJson, RunReport

State = Literal["offered", "receiving", "verifying", "staged", "imported"] | StoppedState


class ShortenedReport(RunReport):
    # The number of warnings that were left out.
    moreWarnings: int


class TransferView(TypedDict):
    offerId: str
    bundle: BundleJson
    state: State
    origin: str
    transport: str
    connected: bool
    paired: bool
    canRemember: bool
    canAlwaysAccept: bool
    partOfRun: bool
    accountName: str | None
    sourceLink: str | None
    account: str | None
    lastAccount: str | None
    proposedAccount: str | None
    otherAccounts: list[str]
    committedOffset: int
    importProgress: float | None
    outcome: TransferOutcome | None
    reason: str | None
    setAsidePath: str | None
    report: ShortenedReport | None


class AlwaysAccepted(TypedDict):
    # The account and the workspace, as the sender named them.
    name: str
    account: str


class PairingView(TypedDict):
    id: str
    origin: str
    account: str
    createdAt: str
    alwaysAccept: list[AlwaysAccepted]


class ReceiverView(TypedDict):
    url: str
    ownOrigin: str
    pairingCode: str
    codeWasGuessed: bool
    transfers: list[TransferView]
    pairings: list[PairingView]


class Confirmation(TypedDict):
    ok: bool
    warning: NotRequired[str]


class NewCode(TypedDict):
    ok: bool
    pairingCode: str
