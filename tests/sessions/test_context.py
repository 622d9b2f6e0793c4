"""Which files go into a prompt's context, and what the two context commands report."""

import json
from pathlib import Path

import pytest

from support.export_records import PNG
from support.web_ai import failure


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    files = {
        "src/a.py": "print('a')\n",
        "src/deep/b.md": "# B\n",
        "src/tokenizer.py": "split()\n",
        "src/server.key": "PRIVATE",
        "src/.env": "PASSWORD=1",
        "src/.git/config": "[core]",
        "src/node_modules/x/index.js": "x",
        "one, two.txt": "comma",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content.encode())
    (tmp_path / "src/logo.png").write_bytes(PNG)
    monkeypatch.chdir(tmp_path)


def included(sessions, *patterns, **options):
    report = sessions.context_dry_run("Why?", context_from_files=patterns, **options)
    return [file["relativePath"] for file in report["files"]]


def test_a_folder_gives_its_text_files_and_the_report_says_what_was_left_out(sessions):
    report = sessions.context_dry_run("Why?", context_from_files=["src"])
    assert report["files"][0] == {
        "path": str(Path("src/a.py").absolute()),
        "relativePath": "src/a.py",
        "sizeBytes": 11,
        "estimatedTokens": 20,
        "language": "python",
    }
    assert included(sessions, "src") == ["src/a.py", "src/deep/b.md"]
    assert {file["relativePath"]: file["reason"] for file in report["excluded"]} == {
        "src/.git": "hidden-or-generated-folder",
        "src/node_modules": "hidden-or-generated-folder",
        "src/.env": "may-hold-secrets",
        "src/server.key": "may-hold-secrets",
        "src/tokenizer.py": "may-hold-secrets",
        "src/logo.png": "binary-or-non-text",
    }
    assert "leaves out 6 files" in sessions.render("Why?", context_from_files=["src"])["warnings"][0]


def test_a_key_file_is_taken_only_if_it_is_named(sessions):
    assert included(sessions, "src/*") == ["src/a.py", "src/tokenizer.py"]
    assert included(sessions, "src/*.key", "src/server.key") == ["src/server.key"]
    assert failure(sessions.render, "Why?", context_from_files=["src/*.key"]).code == "context.over-budget"
    assert "not a text file" in failure(included, sessions, "src/logo.png").message


def test_patterns_are_excluded_negated_and_separated_by_commas(sessions):
    assert included(sessions, "src", context_exclude=["src/deep"]) == ["src/a.py"]
    assert included(sessions, "src/**/*.py, src/deep,!**/a.py") == ["src/tokenizer.py", "src/deep/b.md"]
    assert included(sessions, "one, two.txt") == ["one, two.txt"]
    assert "is excluded" in failure(included, sessions, "src/a.py", context_exclude=["src/**"]).message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "listing", ["# Sources\r\nsrc\r\n\r\n!src/deep/**\r\n", json.dumps({"include": "src", "exclude": ["src/deep"]})]
)
def test_a_list_file_has_lines_or_json(sessions, listing, encoding):
    Path("list").write_bytes(listing.encode(encoding))
    assert included(sessions, context_file="list") == ["src/a.py"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        *((content, "names no files") for content in (b"", b"{}", b"!src")),
        *((content, "not valid text or JSON") for content in (b'{"include": ["src"],}', b"\xff\xfe\xfd")),
        (b"scr", "list: scr matches no file"),
    ],
)
def test_a_bad_list_file_is_refused_with_the_cause(sessions, content, cause):
    Path("list").write_bytes(content)
    assert cause in failure(sessions.render, "Why?", context_file="list").message


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({}, "--context-transport upload"),
        ({"context_transport": "upload", "max_input": 20_000}, "--max-input 20,000"),
        ({"context_transport": "upload", "max_context_file_size": 59_999}, "long.txt is too large"),
    ],
)
def test_a_dry_run_fails_for_the_same_reason_as_the_send(sessions, store, options, advice):
    Path("long.txt").write_text("x" * 60_000)
    options = {"context_from_files": ["long.txt"], **options}
    report, refusal = sessions.context_dry_run("Why?", **options), failure(sessions.send, "Why?", **options)
    assert (report["ok"], report["budget"]["status"], report["warnings"]) == (False, "over-budget", [refusal.message])
    assert (refusal.code, advice in refusal.message, store.all()) == ("context.over-budget", True, [])


def test_the_commands_print_a_summary_or_the_text(moorage, sessions):
    arguments = ["--prompt", "Why?", "--context-from-files", "src", "--new-tab"]
    summary = moorage.run("web-ai", "context-dry-run", *arguments).stdout
    assert "2 files, about " in summary
    assert "  + src/a.py  about 20 tokens\n" in summary
    assert "  - src/.env  may-hold-secrets\n" in summary
    typed = sessions.render("Why?", context_from_files=["src"])["rendered"]["composerText"]
    assert moorage.run("web-ai", "context-render", *arguments).stdout == typed + "\n"
    uploaded = moorage.json("web-ai", "context-render", *arguments, "--context-transport", "upload")
    assert (uploaded["composerText"], "### src/deep/b.md\n# B" in uploaded["attachmentText"]) == ("Why?", True)
    assert failure(sessions.context_render, "Why?").code == "input.context-source-missing"


@pytest.mark.browser
def test_the_package_is_uploaded_and_no_copy_of_it_is_kept(chatgpt, sessions, store):
    options = {"context_from_files": ["src"], "context_transport": "upload"}
    session = sessions.send("Why?", **options)["sessionId"]
    package = sessions.context_render("Why?", **options)["attachmentText"]
    assert (chatgpt.sent[0]["prompt"], chatgpt.sent[0]["files"]) == ("Why?", {"context-package.md": package})
    assert not Path(store.get(session).first_file).exists()
