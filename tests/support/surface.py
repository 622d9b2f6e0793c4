"""Holds a part of the public surface against its list in tests/released/surface/."""

import os
from pathlib import Path

_LISTS = Path(__file__).parents[1] / "released" / "surface"
# Their keys are data, or a sender's own.
_OPEN_OBJECTS = ("providers", "bundle")


def key_paths(value, path):
    """Each key of a JSON value, such as `search.results[].hits[].snippet`."""
    if isinstance(value, list):
        for item in value:
            yield from key_paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            if key not in _OPEN_OBJECTS:
                yield from key_paths(item, f"{path}.{key}")


def assert_as_promised(name, facts):
    """A list only ever grows."""
    file, facts = _LISTS / f"{name}.txt", set(facts)
    promised = set(file.read_text("utf-8").splitlines())
    assert sorted(promised - facts) == [], "programs may rely on these"
    if os.environ.get("MOORAGE_PROMISE_MORE"):
        file.write_text("".join(f"{fact}\n" for fact in sorted(facts)), "utf-8")
    else:
        assert sorted(facts - promised) == [], "these are new: run this test with MOORAGE_PROMISE_MORE=1 to list them"
