"""Each filter works in the same way from Python, the command line and MCP."""

import pytest

from moorage.archive.filters import FILTERS
from moorage.core.home import Home
from moorage.mcp.server import mcp_server
from support.archives import Bench
from support.export_records import chatgpt

PROJECT = {"uuid": "p", "name": "Walrus studies", "prompt_template": "Mind the walrus.", "docs": []}


@pytest.fixture
def archive(home):
    with Bench(home) as bench:
        bench.take(chatgpt("c", "walrus"), PROJECT)
        yield bench


def test_a_kind_narrows_a_search_of_everything(archive):
    assert archive.found("walrus") == ["c"]
    assert archive.found("walrus", everything=True) == ["c", "p"]
    assert archive.found("walrus", everything=True, kind="project") == ["p"]
    assert archive.found("walrus", everything=True, kind="chat") == ["c"]


def test_the_command_line_filters_by_kind(archive, moorage):
    found = moorage.json("search", "walrus", "--all", "--kind", "project")
    assert [result["conversationId"] for result in found["results"]] == ["p"]
    assert moorage.json("search", "walrus", "--all")["total"] == 2


async def test_mcp_offers_every_filter_and_takes_an_empty_one_as_off(archive):
    server = mcp_server(Home(archive.home), allow_send=False)
    tools = {tool.name: tool.input_schema["properties"] for tool in await server.list_tools()}
    assert tools["search_conversations"].keys() & tools["list_conversations"].keys() >= FILTERS.keys()
    for kind, expected in (("project", ["p"]), ("", ["c"])):
        answer = await server.call_tool("search_conversations", {"query": "walrus", "kind": kind, "model": ""})
        assert [one["conversationId"] for one in answer.structured_content["results"]] == expected
