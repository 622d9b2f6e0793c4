import subprocess
import sys

import pytest

import moorage as package
from support.export_files import save
from support.export_records import chatgpt


def test_public_names_all_resolve_and_no_other_does():
    assert [name for name in package.__all__ if not callable(getattr(package, name))] == []
    with pytest.raises(AttributeError):
        _ = package.open_archive


def test_archive_opens_imports_searches_gets_and_iterates(tmp_path, home):
    with package.Archive.open() as archive:
        archive.import_paths(str(save(tmp_path / "a.json", [chatgpt("c", "walrus", "tusks")])), account=" my  work ")
        [result] = archive.search("walrus")["results"]
        assert result["accounts"] == ["my work"]
        assert list(archive) == [archive.get(result["conversationId"])]
        assert archive.stats()["home"] == str(home)
        with pytest.raises(TypeError, match="unknown filter 'provder'"):
            archive.conversations(provder="claude")
        with pytest.raises(package.MoorageError, match="printable"):
            archive.import_paths(tmp_path / "a.json", account="\x1b[2J")


def test_search_loads_neither_the_importer_nor_the_server():
    script = "import sys, moorage; moorage.Archive.open().search('a'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "moorage.archive.search" in loaded
    assert {"moorage.importer", "moorage.bridge", "pydantic", "rich"}.isdisjoint(loaded)
