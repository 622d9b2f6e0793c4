"""What a receiver keeps across restarts: its key, the paired browsers, and the user's choices."""

import secrets

from pydantic import BaseModel, Field, ValidationError

from moorage.bridge.signatures import key_id, new_private_key
from moorage.bridge.views import PairingView
from moorage.core.errors import NotFoundError, StorageError
from moorage.core.home import Home
from moorage.core.private_files import write_atomically
from moorage.core.times import iso_time


class Pairing(BaseModel):
    public_key: str
    origin: str
    account: str
    created_at: float
    # The site's accounts whose offers need no answer. Maps "user id/workspace id" to the account's name.
    always_accept: dict[str, str] = {}


class RunConsent(BaseModel):
    """The user accepted "the rest of this run"."""

    account: str
    expires_at: float


class ReceiverSettings(BaseModel):
    private_key: str = Field(default_factory=new_private_key, repr=False)
    panel_path: str = Field(default_factory=lambda: secrets.token_urlsafe(12), repr=False)
    pairings: dict[str, Pairing] = {}
    run_consents: dict[str, RunConsent] = {}
    # Maps "user id/workspace id" on the site to the label that the user last gave that account.
    labels: dict[str, str] = {}

    def pairing_of(self, browser_key: str | None) -> Pairing | None:
        pairing = self.pairings.get(key_id(browser_key)) if browser_key else None
        return pairing if pairing and pairing.public_key == browser_key else None

    def pairing_views(self) -> list[PairingView]:
        return [
            {
                "id": key,
                "origin": pairing.origin,
                "account": pairing.account,
                "createdAt": iso_time(pairing.created_at),
                "alwaysAccept": [
                    {"name": name, "account": self.labels[site_account]}
                    for site_account, name in pairing.always_accept.items()
                ],
            }
            for key, pairing in self.pairings.items()
        ]

    def revoke(self, pairing_id: str) -> Pairing:
        self.ask_again(pairing_id, None)
        return self.pairings.pop(pairing_id)

    def ask_again(self, pairing_id: str, account: str | None) -> None:
        """Withdraw "always accept" and "the rest of this run" from a browser, for one label or for all."""
        if pairing_id not in self.pairings:
            message = f"No pairing has the id {pairing_id}. See `moorage pairings list`."
            raise NotFoundError("pairing.not-found", message)
        pairing = self.pairings[pairing_id]
        withdrawn = [key for key in pairing.always_accept if account in (None, self.labels[key])]
        if account is not None and not withdrawn:
            message = f"That browser has no always accepted account labelled {account!r}. See `moorage pairings list`."
            raise NotFoundError("pairing.not-found", message)
        for site_account in withdrawn:
            del pairing.always_accept[site_account]
        self.run_consents = {
            key: one
            for key, one in self.run_consents.items()
            if not (key.startswith(f"{pairing_id} ") and account in (None, one.account))
        }

    def replace_label(self, old: str, new: str | None) -> None:
        """If the label is removed, its accounts are asked about again, since an import needs a label."""
        if new is None:
            self.labels = {key: label for key, label in self.labels.items() if label != old}
            self.run_consents = {key: one for key, one in self.run_consents.items() if one.account != old}
            for pairing in self.pairings.values():
                pairing.always_accept = {key: name for key, name in pairing.always_accept.items() if key in self.labels}
            return
        self.labels = {key: new if label == old else label for key, label in self.labels.items()}
        labelled: list[Pairing | RunConsent] = [*self.pairings.values(), *self.run_consents.values()]
        for one in labelled:
            if one.account == old:
                one.account = new


def load_settings(home: Home) -> ReceiverSettings:
    try:
        return ReceiverSettings.model_validate_json(home.receiver_settings.read_bytes())
    except FileNotFoundError:
        return ReceiverSettings()
    except ValidationError:
        message = (
            f"{home.receiver_settings} is damaged. Delete it and pair your browser again; the archive is not affected."
        )
        raise StorageError("receiver.memory-damaged", message) from None


def save_settings(home: Home, settings: ReceiverSettings) -> None:
    write_atomically(home.receiver_settings, settings.model_dump_json(indent=1).encode())
