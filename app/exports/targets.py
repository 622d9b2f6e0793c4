"""Checks where an export is to go, before anything is written."""

from pathlib import Path

from moorage.core.errors import InputError
from moorage.core.home import Home
from moorage.exports.report import Format

SUFFIXES: dict[str, str] = {
    "markdown": ".md",
    "html": ".html",
    "jsonl": ".jsonl",
    "csv": ".csv",
    "parquet": ".parquet",
    "original": ".json",
}


def file_target(given: str, format: Format, home: Home) -> Path:
    target = _outside_archive(given, home)
    if target.is_dir() or given.endswith(("/", "\\")):
        target /= f"conversations{SUFFIXES[format]}"
        # It may well be the provider's own export.
        if target.exists():
            raise _refusal(f"{target} exists. To replace it, give --out that very file.")
    if target.exists() and not target.is_file():
        raise _refusal(f"{given} is no regular file. Give --out the name of one.")
    return target


def page_target(given: str, format: Format, home: Home, conversations: int) -> tuple[Path, bool]:
    """The path, and whether it is that of one page and not of a folder."""
    target = _outside_archive(given, home)
    one_file = target.suffix.lower() == SUFFIXES[format] and not target.is_dir()
    if one_file and conversations > 1:
        raise _refusal(f"{target} can hold one conversation, and {conversations:,} fit. Name one, or give a folder.")
    if not one_file and target.exists() and not target.is_dir():
        raise _refusal(f"{target} is a file. Give --out a folder, or a name that ends in {SUFFIXES[format]}.")
    return target, one_file


def _outside_archive(given: str, home: Home) -> Path:
    if given in ("", "-"):
        raise _refusal("An export is written to a file or a folder. Give --out its name.")
    try:
        # Through links, so that the file is replaced and not the link to it.
        target = Path(given).expanduser().resolve()
    except (RuntimeError, ValueError) as error:
        raise _refusal(f"{given!r} is no usable path ({error}). Give --out another.") from None
    folders = {folder.name for folder in (home.files, home.scratch, home.receiver, home.extension)}
    for path in (target, *target.parents):
        name = path.name.casefold()
        is_reserved = name in folders or name.startswith("archive.")
        if is_reserved and path.parent.exists() and path.parent.samefile(home.root):
            raise _refusal(f"{target} belongs to the archive itself. Give --out another place.")
    return target


def _refusal(message: str) -> InputError:
    return InputError("export.bad-target", message)
