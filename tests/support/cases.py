"""Small inputs in shapes that were seen in, or reported from, real exports. Their content is model-written."""

import zipfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.archives import Bench

CASES = Path(__file__).parents[1] / "importer" / "cases"
# For each case, the home that the first release made by importing it.
_OLD_HOMES = Path(__file__).parents[1] / "released" / "format-1" / "case-homes.zip"


@pytest.fixture(params=["imported", "upgraded"])
def case(request, tmp_path):
    """Opens an archive that holds one case: imported now, or imported by the first release and never again."""
    with ExitStack() as stack:

        def open_case(name):
            if request.param == "upgraded":
                with zipfile.ZipFile(_OLD_HOMES) as homes:
                    homes.extractall(tmp_path, [path for path in homes.namelist() if path.startswith(f"{name}/")])
            archive = stack.enter_context(Bench(tmp_path / name))
            if request.param == "imported":
                archive.import_paths(CASES / name)
            verdict = archive.verify()
            assert (verdict["problems"], verdict["warnings"]) == ([], [])
            return archive

        yield open_case
