"""Idle connections and stalled requests must not stop the panel, or fill the terminal."""

import json
import socket
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

import pytest

from moorage.serve.panel import requests
from support.commands import PATIENCE, Moorage, Serve, wait_until
from support.lines import request
from support.receivers import Panel
from support.sender import export

pytest_plugins = ["support.receiver_fixtures"]


def stalled_post(panel, route):
    connection = HTTPConnection("127.0.0.1", panel.port, timeout=PATIENCE)
    headers = {"Authorization": f"Bearer {panel.token}", "Content-Length": "1000"}
    connection.request("POST", f"/api/{route}", b"[{", headers)
    return closing(connection)


def upload(panel):
    return request(panel.port, "POST", "/api/import", export(), Authorization=f"Bearer {panel.token}")


@pytest.fixture
def serve_with_descriptors(home, capfd):
    resource = pytest.importorskip("resource")
    if not hasattr(resource, "prlimit"):
        pytest.skip("needs prlimit")
    serve = Serve(Moorage(home))

    def limited(descriptors):
        resource.prlimit(serve.process.pid, resource.RLIMIT_NOFILE, (descriptors, descriptors))
        return serve

    yield limited
    serve.kill()
    assert capfd.readouterr().err == ""


def test_idle_connections_on_both_ports_leave_the_panel_usable(serve_with_descriptors):
    serve = serve_with_descriptors(256)
    panel = Panel(serve)
    with ExitStack() as stack:
        for port in (panel.port, serve.port) * 300:
            stack.enter_context(socket.create_connection(("127.0.0.1", port), PATIENCE))
        assert panel.call("stats")["conversations"] == 0


def test_serve_recovers_quietly_after_it_has_run_out_of_descriptors(serve_with_descriptors):
    serve = serve_with_descriptors(40)
    panel = Panel(serve)
    with ExitStack() as stack:
        for port in (panel.port, serve.port) * 60:
            stack.enter_context(socket.create_connection(("127.0.0.1", port), PATIENCE))
        wait_until(
            lambda: len(list(Path(f"/proc/{serve.process.pid}/fd").iterdir())) == 40, "the descriptors to run out"
        )
    assert panel.state()["pairingCode"] == serve.code
    assert request(serve.port, "GET", "/v1/hello").status == 200


def test_stalled_uploads_delay_nothing_else_and_their_number_is_limited(receiver, home, archive, monkeypatch):
    monkeypatch.setattr(requests, "_SECONDS_OF_SILENCE", 10 * PATIENCE)
    panel = receiver.panel

    def stall(count, total):
        for _ in range(count):
            stack.enter_context(stalled_post(panel, "import"))
        wait_until(lambda: len(list(home.glob("receiver/stages/*.moorage"))) == total, "the uploads to begin")

    with ExitStack() as stack:
        stall(45, 45)
        assert upload(panel).json["conversations"]["new"] == 1
        assert panel.call("search?q=herons")["total"] == 1
        assert archive.forget("herons")["conversations"] == 1
        stall(5, 50)
        with stalled_post(panel, "import") as refused:
            assert json.load(refused.getresponse())["error"]["errorCode"] == "import.too-many-uploads"
    wait_until(lambda: not list(home.glob("receiver/stages/*")), "the partial uploads to be deleted")


def test_a_stalled_json_body_is_given_up(receiver, monkeypatch):
    monkeypatch.setattr(requests, "_SECONDS_OF_SILENCE", 0.1)
    with stalled_post(receiver.panel, "offers/accept") as connection:
        assert "stalled" in json.load(connection.getresponse())["error"]["message"]


def test_the_upload_of_a_killed_receiver_is_deleted_at_the_next_start(start_serve, home):
    serve = start_serve()
    with stalled_post(Panel(serve), "import"):
        wait_until(lambda: list(home.glob("receiver/stages/*")), "the upload to begin")
        serve.kill()
    start_serve()
    assert not list(home.glob("receiver/stages/*"))
