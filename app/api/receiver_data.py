"""Reads and changes the receiver's saved data. If a receiver is running, it owns the files and makes the change."""

import shutil

from moorage.api.receiver_client import ask_receiver
from moorage.archive.database import storage_errors
from moorage.bridge.receiver_lock import receiver_lock
from moorage.bridge.settings import load_settings, save_settings
from moorage.bridge.views import PairingView
from moorage.core.home import Home


def saved_pairings(home: Home) -> list[PairingView]:
    with storage_errors(home):
        return load_settings(home).pairing_views()


def revoke_pairing(home: Home, pairing_id: str) -> None:
    with storage_errors(home), receiver_lock(home) as acquired:
        if acquired:
            settings = load_settings(home)
            settings.revoke(pairing_id)
            save_settings(home, settings)
            return
    ask_receiver(home, "POST", "pairings/revoke", {"id": pairing_id})


def discard_stages(home: Home) -> None:
    if not home.stages.exists():
        return
    with receiver_lock(home) as acquired:
        if acquired:
            shutil.rmtree(home.stages)
            return
    ask_receiver(home, "POST", "stages/discard")
