"""The JSON API, as a program that holds the token uses it."""

import json
import signal
import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from moorage.serve.panel import requests
from moorage.serve.panel.activity_chart import chart
from support.commands import PATIENCE, Moorage, Serve, wait_until
from support.export_files import zipped
from support.export_records import FILE_A, FILE_B, PNG, chatgpt, claude, image, multimodal, node

pytest_plugins = ["support.receiver_fixtures"]
PAGE = b"<html><script>alert(1)</script>"
UPLOADS = {"attachments": [{"id": FILE_B, "name": "page.png", "mime_type": "image/png"}]}
EXPORT = zipped(
    {
        "conversations.json": [
            chatgpt("herons", "Where do herons nest?", "In trees."),
            chatgpt("a/b c", node("m0", "user", multimodal(image(FILE_A), "Herons?"), metadata=UPLOADS)),
        ],
        f"{FILE_A}-photo.png": PNG,
        f"{FILE_B}-page.png": PAGE,
    }
)


@pytest.fixture
def ask(receiver):
    address = urlsplit(receiver.panel_url)
    token = address.query.removeprefix("token=")

    def ask(route, data=None, status=200, token=token):
        request = Request(f"http://{address.netloc}/api/{route}", data, {"Authorization": f"Bearer {token}"})
        try:
            response = build_opener(ProxyHandler({})).open(request)
        except HTTPError as error:
            response = error
        with response:
            body = response.read()
        assert response.status == status, body
        return json.loads(body) if response.headers["content-type"] == "application/json" else (response.headers, body)

    assert ask("import?name=export.zip&account=work", EXPORT)["conversations"]["new"] == 2
    return ask


def test_the_answers_are_those_of_the_python_api(ask, archive):
    def as_json(value):
        return json.loads(json.dumps(value))

    ask("import", json.dumps([claude("c1", "Herons again")]).encode())
    assert ask("search?q=herons&account=work&limit=1") == as_json(archive.search("herons", account="work", limit=1))
    assert ask("search?q=herons&role=assistant")["total"] == 0
    assert ask("conversations?provider=claude&since=") == archive.conversations(provider="claude")
    assert ask("conversations/her") == archive.get("herons")
    assert ask("conversations/a%2Fb%20c?all=1") == archive.get("a/b c", everything=True)
    assert ask("stats")["conversations"] == 3
    assert ask("filters")["accounts"] == ["work"]
    assert ask("activity?provider=chatgpt")["activity"] == [
        {"month": "2023-11", "provider": "chatgpt", "model": None, "answers": 1}
    ]
    first = ask("runs")["runs"][-1]
    assert first["sources"] == [{"path": "export.zip", "bytes": len(EXPORT)}]
    assert ask(f"runs/{first['runId']}") == first


def test_a_bad_request_is_told_its_cause(ask, home):
    for route, status, cause in [
        ("search?q=a&limit=-1", 400, "limit"),
        ("search?q=a&offset=99999999999999999999", 400, "offset"),
        ("search?query=a", 400, "query"),
        ("search?q=a&role=me", 400, "not a valid role"),
        ("conversations?provider=bard", 400, "not a valid provider"),
        ("conversations?since=soon", 400, "not a valid date"),
        ("conversations/nothing", 404, "No conversation"),
        ("files/archive.sqlite3", 404, "no such file"),
    ]:
        assert cause in ask(route, status=status)["error"]["message"]
    assert ask("import?name=notes.txt", b"Buy milk", status=400)["error"]["errorCode"] == "import.no-conversations"
    assert list((home / "scratch").iterdir()) == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_stopping_serve_during_an_upload_says_so_and_logs_no_error(home, capfd, request):
    serve = Serve(Moorage(home))
    request.addfinalizer(serve.kill)
    address = urlsplit(serve.panel_url)
    headers = {"Authorization": f"Bearer {address.query.removeprefix('token=')}", "Content-Length": "1000"}
    with closing(HTTPConnection(address.netloc, timeout=PATIENCE)) as connection:
        connection.request("POST", "/api/import", b"[{", headers)
        wait_until(lambda: list(home.glob("receiver/stages/*")), "the upload to begin")
        serve.process.send_signal(signal.SIGINT)
        assert json.load(connection.getresponse())["error"]["errorCode"] == "serve.stopping"
    assert serve.process.wait(PATIENCE) == 0
    assert capfd.readouterr().err == ""


def test_an_upload_that_stalls_is_given_up(receiver, home, monkeypatch):
    monkeypatch.setattr(requests, "_SECONDS_OF_SILENCE", 0.1)
    address = urlsplit(receiver.panel_url)
    headers = {"Authorization": f"Bearer {address.query.removeprefix('token=')}", "Content-Length": "1000"}
    with closing(HTTPConnection(address.netloc, timeout=PATIENCE)) as connection:
        connection.request("POST", "/api/import", b"[{", headers)
        assert json.load(connection.getresponse())["error"]["errorCode"] == "import.upload-stalled"
    assert list(home.glob("receiver/stages/*")) == []


def test_nothing_is_read_or_imported_without_the_token(ask):
    for route, data in [("search?q=herons", None), ("conversations/herons", None), ("import", EXPORT)]:
        assert ask(route, data, status=401, token="wrong")["error"]["errorCode"] == "panel.refused"


def test_a_file_is_shown_only_if_its_bytes_are_a_picture(ask):
    photo, page = (Path(file["path"]).name for file in ask("conversations/a%2F")["messages"][0]["attachments"])
    headers, body = ask(f"files/{photo}")
    assert (headers["content-type"], body) == ("image/png", PNG)
    headers, body = ask(f"files/{page}")
    assert (headers["content-type"], headers["content-disposition"]) == ("application/octet-stream", "attachment")
    assert body == PAGE


def test_the_chart_counts_every_answer_and_draws_short_gaps_only():
    rows = [{"month": "2024-01", "provider": "chatgpt", "model": f"m{n}", "answers": n} for n in range(1, 10)]
    rows += [{"month": month, "provider": "claude", "model": None, "answers": 20} for month in ("1970-01", "2023-11")]
    drawn = chart(rows)
    assert [(column.label, column.answers) for column in drawn.columns] == [
        ("Jan 1970", 20),
        ("Nov 2023", 20),
        ("Dec 2023", 0),
        ("Jan 2024", 45),
    ]
    assert (drawn.series[0].name, drawn.series[-1]) == ("Claude (model not stated)", ("Other models", 7, 6))
    assert drawn.columns[-1].bars[-1].top == 0


def test_kind_filters_lists_and_searches(ask):
    project = {"uuid": "p", "name": "Walrus studies", "prompt_template": "Mind the walrus.", "docs": []}
    ask("import?name=both.json", json.dumps([chatgpt("c", "walrus"), project]).encode())
    assert ask("search?q=walrus&all=1")["total"] == 2
    for route in ("find?q=walruses&kind=project", "find?q=walruses&in=p"):
        assert [one["conversationId"] for one in ask(route)["results"]] == ["p"]
    for route, key in (("search?q=walrus&all=1&", "results"), ("conversations?", "conversations")):
        assert [one["conversationId"] for one in ask(f"{route}kind=project")[key]] == ["p"]
