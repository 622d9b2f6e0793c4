"""Functions, flags, JSON keys, routes, tools and views keep working once released."""

import inspect
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import click
import pytest

import moorage as package
from moorage.cli.main import cli
from moorage.core.home import Home
from moorage.mcp.server import mcp_server
from moorage.serve import server
from support.export_files import save
from support.export_records import chatgpt
from support.surface import assert_as_promised, key_paths

SOURCE_FOLDERS = ("app", "archive", "bridge", "core", "importer", "sessions")


def signature_facts(name, function):
    yield name
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        is_positional = parameter.kind == parameter.POSITIONAL_OR_KEYWORD
        how = f"at {place}" if is_positional else parameter.kind.description
        yield f"{name}: {parameter.name}, {how}"
        if parameter.default is not parameter.empty:
            default = "a function" if callable(parameter.default) else repr(parameter.default)
            yield f"{name}: {parameter.name} = {default}"


def command_facts(command, path):
    yield path
    for place, parameter in enumerate(command.params):
        names = (
            parameter.opts + parameter.secondary_opts if isinstance(parameter, click.Option) else [f"argument {place}"]
        )
        for name in names:
            yield f"{path} {name}"
            yield from (f"{path} {name} {choice}" for choice in getattr(parameter.type, "choices", ()))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from command_facts(command.get_command(context, name), f"{path} {name}")


def test_python_names_and_arguments():
    facts = []
    for name in package.__all__:
        value = getattr(package, name)
        facts += signature_facts(name, value)
        for member in vars(value) if inspect.isclass(value) else ():
            if not member.startswith("_") or member in ("__iter__", "__enter__"):
                found = getattr(value, member)
                facts += signature_facts(f"{name}.{member}", found) if callable(found) else [f"{name}.{member}"]
    assert_as_promised("python", facts)


def test_commands_and_flags():
    assert_as_promised("commands", command_facts(cli, "moorage"))


@pytest.mark.parametrize("stored", ["format-1"], indirect=True)
def test_json_keys(stored, moorage, serve, tmp_path):
    session = json.loads((stored / "web-ai-sessions.json").read_bytes())["sessions"][0]["sessionId"]
    export = save(tmp_path / "export.json", [chatgpt("new-1", "Hello"), {}])
    arguments = {
        "import": [export],
        "runs": [],
        "list": [],
        "show": ["bread-1", "--all"],
        "search": ["sourdough"],
        "find": ["sourdough"],
        "stats": [],
        "export": ["--format", "markdown", "--out", tmp_path / "notes"],
        "labels list": [],
        "verify": [],
        "reindex": [],
        "backup": [tmp_path / "backup"],
        "restore": [tmp_path / "backup"],
        "forget": ["new-1", "--yes"],
        "extension": [],
        "offers list": [],
        "pairings list": [],
        "web-ai render": ["--prompt", "Why?"],
        "web-ai poll": ["--session", session],
        "web-ai sessions list": [],
        "web-ai sessions show": [session],
        "web-ai sessions prune": ["--before", "2000-01-01T00:00:00Z"],
    }
    answers = {command: moorage.json(*command.split(), *rest) for command, rest in arguments.items()}
    answers |= {"serve": serve.events[0], "error": moorage.error("show", "nothing")}
    assert_as_promised("json", (path for command, answer in answers.items() for path in key_paths(answer, command)))


async def test_http_routes(home, monkeypatch):
    routes, panel_app = [], server.panel_app
    monkeypatch.setattr(server, "panel_app", lambda path, own: routes.extend(own) or panel_app(path, own))
    async with server.serving(Home(home), 0, lambda _: None):
        api = [route for route in routes if route.path.startswith("/api/")]
    assert_as_promised("routes", (f"{method} {route.path}" for route in api for method in route.methods - {"HEAD"}))


async def test_mcp_tools(home):
    tools = await mcp_server(Home(home), allow_send=True).list_tools()
    assert_as_promised("mcp", (f"{tool.name}: {name}" for tool in tools for name in tool.input_schema["properties"]))


def test_error_codes_of_the_first_release_are_still_in_the_source():
    modules = [path for folder in SOURCE_FOLDERS for path in (Path(__file__).parents[2] / folder).rglob("*.py")]
    source = "".join(path.read_text("utf-8") for path in modules)
    codes = Path(__file__).with_name("error-codes.txt").read_text("utf-8").split()
    assert [code for code in codes if f'"{code}"' not in source] == []


def test_sql_views(home):
    package.Archive.open(home).close()
    with closing(sqlite3.connect(Home(home).database)) as db:
        columns = (
            "SELECT v.name || '.' || c.name FROM sqlite_master v, pragma_table_info(v.name) c WHERE v.type = 'view'"
        )
        assert_as_promised("sql", (column for (column,) in db.execute(columns)))
