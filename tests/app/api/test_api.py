import re
import subprocess
import sys
from pathlib import Path

import pytest

import moorage as package
from support.export_files import save, zipped
from support.export_records import chatgpt

GUIDE = (Path(__file__).parents[3] / "docs" / "python.md").read_text("utf-8")
EXAMPLES = re.findall(r"```python\n([^`]*)```\n\n```text\n([^`]*)```", GUIDE)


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
    assert "moorage.archive.search.ranking" in loaded
    assert {"moorage.importer", "moorage.bridge", "pydantic", "rich", "zstandard"}.isdisjoint(loaded)


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (lambda archive: archive.search("a", limit=-1), "paging.bad-limit"),
        (lambda archive: archive.conversations(offset=-1), "paging.bad-offset"),
        (lambda archive: archive.conversations(provider="ChatGPT"), "filter.bad-provider"),
        (lambda archive: archive.activity(kind="chats"), "filter.bad-kind"),
        (lambda archive: archive.conversations(since="yesterday"), "filter.bad-time"),
        (lambda archive: archive.iterate(provider="bing"), "filter.bad-provider"),
        (lambda archive: archive.export("pdf", "out"), "export.bad-format"),
        (lambda archive: archive.export("csv", "out", model="\ud800"), "export.nothing"),
        (lambda archive: archive.get("\ud800"), "conversation.not-found"),
    ],
)
def test_bad_argument_is_an_error_with_a_code(call, code):
    with package.Archive() as archive, pytest.raises(package.MoorageError) as raised:
        call(archive)
    assert raised.value.code == code


def test_iterating_passes_over_a_conversation_forgotten_meanwhile(tmp_path):
    with package.Archive() as archive:
        archive.import_paths(save(tmp_path / "a.json", [chatgpt(name, "hi") for name in "abc"]))
        conversations = iter(archive)
        assert next(conversations)["conversationId"] == "a"
        archive.forget("b")
        assert [conversation["conversationId"] for conversation in conversations] == ["c"]


def test_documented_examples_run_and_print_what_they_say(tmp_path, monkeypatch, capsys):
    record = chatgpt("6f1c0a52", "How do I feed a sourdough starter?", "Twice a day.", title="Feeding schedule")
    save(tmp_path / "export.zip", zipped({"conversations.json": [record]}))
    monkeypatch.chdir(tmp_path)
    assert len(EXAMPLES) == GUIDE.count("```python") > 0
    for code, output in EXAMPLES:
        exec(code, {})
        assert capsys.readouterr().out == output


def test_documented_examples_pass_strict_type_checks_and_mistakes_do_not(tmp_path):
    for number, (code, _) in enumerate(EXAMPLES):
        save(tmp_path / f"example{number}.py", code.encode())
    mistakes = (
        "import moorage\nmoorage.Archiv\nmoorage.Archive().get('c')['titel']\nmoorage.Archive().export('pdf', '')"
    )
    save(tmp_path / "mistakes.py", mistakes.encode())
    command = [sys.executable, "-m", "mypy", "--strict", "--no-error-summary", "."]
    checked = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert re.findall(r"(\w+\.py:\d+): error", checked.stdout) == ["mistakes.py:2", "mistakes.py:3", "mistakes.py:4"]
