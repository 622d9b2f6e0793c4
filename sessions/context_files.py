"""Finds the files that the patterns of a prompt's context select."""

import glob
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from moorage.core.private_files import disk_error
from moorage.sessions.errors import SessionError

# A prompt cannot be taken back, so these files are sent only if they are named one by one.
_KEY_FILES = (".env", ".env.*", "*.pem", "*.key")
# When a whole folder is named, these are left out too.
_SENSITIVE_NAMES = ("*token*", "*secret*")
_GENERATED_FOLDERS = ("node_modules", "dist", "build", "coverage", "__pycache__")
_SENSITIVE = "may-hold-secrets"


class Match(NamedTuple):
    path: Path
    # The user gave this very path, and not a pattern or folder that includes it.
    is_named: bool = False
    reason_to_skip: str | None = None


def select_files(
    patterns: Sequence[str], exclude: Sequence[str], list_file: str | os.PathLike[str] | None
) -> list[Match]:
    """The matches in the order of their patterns. A pattern that starts with ! excludes."""
    listed = _patterns_in(Path(list_file)) if list_file else []
    given = [*_split(patterns), *listed]
    negated = [pattern[1:] for pattern in given if _is_negated(pattern)]
    unwanted = {path.resolve() for pattern in (*_split(exclude), *negated) for path in _glob(pattern)}
    matches: dict[Path, Match] = {}
    for pattern in (pattern for pattern in given if not _is_negated(pattern)):
        if not (found := list(_matches(pattern))):
            source = (
                f"--context-file {list_file}: {pattern}" if pattern in listed else f"--context-from-files {pattern}"
            )
            raise SessionError("input.invalid", f"{source} matches no file. Check the pattern.")
        for match in found:
            real = match.path.resolve()
            if unwanted.isdisjoint((real, *real.parents)) and (match.is_named or match.path not in matches):
                matches[match.path] = match
    return list(matches.values())


def _is_negated(pattern: str) -> bool:
    return pattern.startswith("!") and not os.path.lexists(pattern)


def _split(patterns: Iterable[str]) -> Iterator[str]:
    """agbrowse takes several patterns in one value, separated by commas. A name can also hold a comma."""
    for pattern in patterns:
        is_list = "," in pattern and not _glob(pattern)
        yield from filter(None, map(str.strip, pattern.split(","))) if is_list else [pattern]


def _glob(pattern: str) -> list[Path]:
    # Path.glob does not accept an absolute pattern.
    names = [pattern] if os.path.lexists(pattern) else sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
    return [Path(name) for name in names]


def _matches(pattern: str) -> Iterator[Match]:
    if os.path.isfile(pattern):  # noqa: PTH113 - Path.is_file raises for a name that is too long.
        yield Match(Path(pattern), is_named=True)
    elif os.path.isdir(pattern):  # noqa: PTH112
        yield from _in_folder(pattern)
    else:
        for path in filter(Path.is_file, _glob(pattern)):
            yield Match(path, reason_to_skip=_SENSITIVE if _is_like(path, _KEY_FILES) else None)


def _in_folder(top: str) -> Iterator[Match]:
    for folder, subfolders, names in os.walk(top):
        subfolders.sort()
        for name in [name for name in subfolders if name.startswith(".") or name in _GENERATED_FOLDERS]:
            subfolders.remove(name)
            yield Match(Path(folder, name), reason_to_skip="hidden-or-generated-folder")
        for path in (Path(folder, name) for name in sorted(names)):
            if path.is_symlink() or not path.is_file():
                yield Match(path, reason_to_skip="not-a-regular-file")
            else:
                is_sensitive = path.name.startswith(".") or _is_like(path, _KEY_FILES + _SENSITIVE_NAMES)
                yield Match(path, reason_to_skip=_SENSITIVE if is_sensitive else None)


def _is_like(path: Path, names: Sequence[str]) -> bool:
    return any(fnmatch(path.name.lower(), name) for name in names)


def _patterns_in(list_file: Path) -> list[str]:
    """A list file has a pattern on each line, or is a JSON object with `include` and `exclude`."""
    try:
        content = list_file.read_bytes()
        text = content.decode(json.detect_encoding(content)).strip()
        if text.startswith("{"):
            lists = json.loads(text)
            included = lists.get("include") or lists.get("files") or lists.get("contextFromFiles") or []
            excluded = lists.get("exclude") or lists.get("contextExclude") or []
            patterns = [*_as_patterns(included), *(f"!{pattern}" for pattern in _as_patterns(excluded))]
        else:
            patterns = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
    except OSError as error:
        raise disk_error(error, list_file) from error
    except (ValueError, RecursionError) as error:
        message = f"--context-file {list_file} is not valid text or JSON ({error}). Correct it."
        raise SessionError("input.invalid", message) from None
    if all(pattern.startswith("!") for pattern in patterns):
        message = (
            f"--context-file {list_file} names no files. Write a pattern on each line, "
            'or JSON such as {"include": ["src"], "exclude": ["src/old"]}.'
        )
        raise SessionError("input.invalid", message)
    return patterns


def _as_patterns(value: object) -> Iterator[str]:
    return _split(str(one).strip() for one in (value if isinstance(value, list) else [value]))
