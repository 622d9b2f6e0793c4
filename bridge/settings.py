"""What a receiver keeps across restarts: its key, the paired browsers, and the user's choices."""

import secrets

from pydantic import BaseModel, Field, ValidationError

from moorage.bridge.signatures import new_private_key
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

    def pairing_views(self) -> list[PairingView]:
        return [
            {"id": key, "origin": pairing.origin, "account": pairing.account, "createdAt": iso_time(pairing.created_at)}
            for key, pairing in self.pairings.items()
        ]

    def revoke(self, pairing_id: str) -> Pairing:
        if pairing_id not in self.pairings:
            raise NotFoundError(
                "pairing.not-found", f"No pairing has the id {pairing_id}. See `moorage pairings list`."
            )
        self.run_consents = {key: one for key, one in self.run_consents.items() if not key.startswith(f"{pairing_id} ")}
        return self.pairings.pop(pairing_id)


def load_settings(home: Home) -> ReceiverSettings:
    try:
        return ReceiverSettings.model_validate_json(home.receiver_settings.read_bytes())
    except FileNotFoundError:
        return ReceiverSettings()
    except ValidationError:
        message = (
            f"{home.receiver_settings} is damaged. Delete it and pair your browser again; the archive is not affected."
        )
        raise StorageError("receiver.settings-damaged", message) from None


def save_settings(home: Home, settings: ReceiverSettings) -> None:
    write_atomically(home.receiver_settings, settings.model_dump_json(indent=1).encode())
