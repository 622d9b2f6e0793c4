"""Loads a site's selectors from selectors.toml, and applies the user's overrides."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from moorage.sessions.browser.page import Selectors
from moorage.sessions.errors import SessionError

_TABLES = ("text", "routes")


def load_selectors(site: str, overrides: Path | None) -> Selectors:
    """The file of overrides is read on every call, so a repair takes effect without restarting `serve`."""
    selectors = Selectors({}, {}, {})
    for document in (_built_in(), _read_overrides(overrides) if overrides else {}):
        for section in ("common", site):
            _apply(selectors, document.get(section, {}))
    return selectors


@cache
def _built_in() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def _read_overrides(path: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise _invalid(path, f"it cannot be read as TOML in UTF-8 ({error})") from None
    for section, entries in document.items():
        _check(section, entries, path)
    return document


def _apply(selectors: Selectors, entries: dict[str, Any]) -> None:
    selectors.text.update(entries.get("text", {}))
    selectors.routes.update(entries.get("routes", {}))
    for name, value in entries.items():
        if name not in _TABLES:
            selectors.css[name] = [value] if isinstance(value, str) else value


def _check(section: str, entries: object, path: Path) -> None:
    """A misspelt name would otherwise be ignored, and the repair would seem not to work."""
    if section not in _built_in() or not isinstance(entries, dict):
        raise _invalid(path, f"{section} is not a section. Use {', '.join(f'[{name}]' for name in _built_in())}")
    known = _built_in()["common"] | _built_in()[section]
    names = [name for name in known if name not in _TABLES]
    for name, value in entries.items():
        if name in _TABLES and isinstance(value, dict):
            allowed = names if name == "text" else known.get("routes", ())
            if wrong := [key for key, text in value.items() if key not in allowed or not isinstance(text, str)]:
                raise _invalid(path, f"{wrong[0]} in [{section}.{name}] is an unknown name, or is not set to a string")
        elif name not in names:
            raise _invalid(path, f"[{section}] has no selector called {name}. Use {', '.join(names)}")
        elif not all(isinstance(one, str) and one for one in (value if isinstance(value, list) else [value])):
            raise _invalid(path, f"{name} in [{section}] must be a list of CSS selectors")


def _invalid(path: Path, problem: str) -> SessionError:
    return SessionError("input.invalid", f"Correct or delete {path}: {problem}.")
