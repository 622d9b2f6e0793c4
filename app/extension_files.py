"""The extension as the package ships it, and its copy for Chrome to load."""

import base64
import hashlib
import json
from pathlib import Path

from moorage.core.errors import InputError
from moorage.core.private_files import disk_error, write_atomically

SOURCE = Path(__file__).parent / "extension"


def extension_id() -> str:
    """Chrome derives the id from the manifest's key, so it is the same wherever the folder lies."""
    key = base64.b64decode(json.loads((SOURCE / "manifest.json").read_bytes())["key"])
    return hashlib.sha256(key).hexdigest()[:32].translate(str.maketrans("0123456789abcdef", "abcdefghijklmnop"))


def copy_extension(target: Path) -> None:
    """Write the files into `target`, which must be new, empty, or an earlier copy. Nothing there is deleted."""
    try:
        if target.exists() and any(target.iterdir()) and not _is_a_copy(target):
            message = f"{target} holds other files, so it is left alone. Give --out a new or empty folder."
            raise InputError("extension.folder-in-use", message)
        # The manifest goes first, so that a copy that was cut short is known as ours.
        for file in sorted(SOURCE.rglob("*"), key=lambda file: file.name != "manifest.json"):
            if file.is_file():
                write_atomically(target / file.relative_to(SOURCE), file.read_bytes())
    except OSError as error:
        raise disk_error(error, target) from error


def _is_a_copy(folder: Path) -> bool:
    manifest = folder / "manifest.json"
    return (
        manifest.is_file()
        and json.loads((SOURCE / "manifest.json").read_bytes())["key"].encode() in manifest.read_bytes()
    )
