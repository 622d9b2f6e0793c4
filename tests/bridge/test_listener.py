"""Whom the transfer port admits, and what it does with nonsense."""

import http.client
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from websockets.exceptions import InvalidStatus

from moorage.bridge.protocol import read_binary, read_poll, read_text
from moorage.core.version import VERSION
from support.commands import PATIENCE, wait_until
from support.lines import CHROME, FIREFOX, RelayLine, SocketLine, binary_frame, request, with_base64
from support.sender import CHUNK, Sender, bundle_for, export, new_id, tagged

pytest_plugins = ["support.receiver_fixtures"]


def test_only_an_extensions_origin_is_admitted(receiver):
    offer = tagged("offer", new_id(), pairingCode=receiver.code, bundle=bundle_for(b"[]"))
    near_misses = (CHROME + "a", CHROME[:-1] + "q", CHROME + "/", FIREFOX[:-1], f"https://{CHROME}", CHROME.upper())
    for origin in (None, "null", "https://chatgpt.com", receiver.url, receiver.panel.origin, *near_misses):
        for method, path in (("POST", "/v1/messages"), ("POST", "/v1/poll"), ("OPTIONS", "/v1/messages")):
            answer = request(receiver.port, method, path, offer, Origin=origin)
            assert (answer.status, answer.headers["Access-Control-Allow-Origin"]) == (403, None)
            assert "Only browser extensions" in answer.json["error"]
        with pytest.raises(InvalidStatus, match="403"):
            SocketLine(receiver.port, origin)
    assert receiver.panel.state()["transfers"] == []


def test_only_the_receivers_own_host_is_admitted(receiver):
    def status(host):
        return request(receiver.port, "GET", "/v1/hello", Origin=CHROME, Host=host).status

    port = receiver.port
    assert [status(host) for host in (f"127.0.0.1:{port}", f"localhost:{port}")] == [200, 200]
    assert {status(host) for host in ("127.0.0.1", f"rebound.example:{port}", f"127.0.0.1:{port + 1}")} == {403}


@pytest.mark.parametrize("origin", [CHROME, FIREFOX])
def test_a_preflight_names_exactly_the_origin_that_asked(receiver, origin):
    answer = request(receiver.port, "OPTIONS", "/v1/messages", Origin=origin)
    allowed = [answer.headers[f"Access-Control-Allow-{what}"] for what in ("Origin", "Methods", "Headers")]
    assert (answer.status, allowed) == (204, [origin, "POST", "content-type"])


def test_hello_needs_no_code_and_is_not_for_web_pages(receiver):
    for origin in (CHROME, None):
        answer = request(receiver.port, "GET", "/v1/hello", Origin=origin)
        assert answer.json == {"name": "moorage", "version": VERSION, "protocolVersions": [1]}
        assert answer.headers["Connection"] == "close"
    assert request(receiver.port, "GET", "/v1/hello", Origin="https://chatgpt.com").status == 403


def test_wrong_requests_are_told_what_is_wrong(receiver):
    cases = [
        ("GET", "/", None, 404, "/v1/transfer"),
        ("GET", "/v1/messages", None, 405, "POST"),
        ("GET", "/v1/transfer", None, 426, "WebSocket"),
        ("POST", "/v1/poll", "{", 400, "offerId"),
    ]
    for method, path, body, status, hint in cases:
        answer = request(receiver.port, method, path, body, Origin=CHROME)
        assert (answer.status, hint in answer.json["error"]) == (status, True)
    assert request(receiver.port, "GET", "/v1/transfer", Origin=CHROME, Odd="\x01\xe9").status == 426
    with socket.create_connection(("127.0.0.1", receiver.port), PATIENCE) as connection:
        connection.sendall(b"\x16\x03\x01 not HTTP\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


def test_no_compression_is_agreed(receiver, new_sender):
    handshake = new_sender(receiver).line.socket
    assert "deflate" in handshake.request.headers["Sec-WebSocket-Extensions"]
    assert "Sec-WebSocket-Extensions" not in handshake.response.headers


def test_nonsense_leaves_a_connection_usable(receiver, new_sender):
    sender = receiver.panel.begin(new_sender(receiver, export(1000)))
    chunk = tagged("chunk", sender.id, sequence=0, offset=0, final=False)
    texts = ["", "[]", "[" * 100_000, "9" * 5000, json.dumps(chunk), json.dumps({**chunk, "bytesBase64": "é!"})]
    frames = [b"", b"\xff" * 9, binary_frame({**chunk, "offset": -1, "bytes": b"x"}), json.dumps(chunk).encode()]
    for nonsense in (*texts, *frames):
        sender.line.socket.send(nonsense)
    sender.expect_silence()
    Sender(sender.line, "\ud83d").offer().expect("rejected", code="wrong-code")

    frame = binary_frame({**chunk, "bytes": sender.data[:100]})
    sender.line.socket.send([frame[:2], frame[2:50], frame[50:]])
    sender.expect("ack", committedOffset=100)
    sender.finish()


def test_a_number_that_json_cannot_hold_does_not_break_the_panel(receiver, new_sender):
    sender = new_sender(receiver, extra="NUMBER")
    offer = json.dumps(tagged("offer", sender.id, pairingCode=sender.code, bundle=sender.bundle))
    sender.line.socket.send(offer.replace('"NUMBER"', "1e999"))
    assert "not finite" in sender.expect("rejected", code="bad-bundle")["reason"]
    assert receiver.panel.state()["transfers"] == []


def test_ids_that_differ_only_in_case_cannot_share_a_stage(receiver, new_sender):
    first, second = new_sender(receiver), new_sender(receiver)
    first.id = "a" + first.id[1:]
    second.id = first.id.upper()
    receiver.panel.begin(first)
    second.offer().expect("rejected", code="offer-id-taken")


def test_http_chunks_may_be_sent_side_by_side(receiver):
    sender = receiver.panel.begin(Sender(RelayLine(receiver.port), receiver.code, export(12 * CHUNK)))

    def post(number):
        piece = {"offset": number * CHUNK, "bytes": sender.data[number * CHUNK :][:CHUNK], "final": number == 11}
        chunk = with_base64(tagged("chunk", sender.id, pairingCode=sender.code, sequence=number, **piece))
        return request(receiver.port, "POST", "/v1/messages", chunk, Origin=CHROME).json

    with ThreadPoolExecutor(4) as pool:
        answers = [answer for start in (0, 4, 8) for answer in pool.map(post, range(start + 3, start - 1, -1))]
    assert sorted(one["sequence"] for answer in answers for one in answer if one["kind"] == "ack") == list(range(12))
    receiver.panel.wait_for(sender, outcome="complete")


def post_without_code(receiver, kind, sender, origin=CHROME, **fields):
    message = with_base64(tagged(kind, sender.id, **fields))
    return request(receiver.port, "POST", "/v1/messages", message, Origin=origin).json


def test_an_http_sender_may_give_the_code_only_with_its_offer_as_quixi_does(receiver):
    whole, cancelled = (receiver.panel.begin(Sender(RelayLine(receiver.port), receiver.code)) for _ in range(2))
    answers = post_without_code(receiver, "chunk", whole, sequence=0, offset=0, final=True, bytes=whole.data)
    assert answers[0]["kind"] == "ack"
    receiver.panel.wait_for(whole, outcome="complete")
    post_without_code(receiver, "cancel", cancelled)
    receiver.panel.wait_for(cancelled, state="cancelled")


def test_an_http_chunk_without_the_code_cannot_put_other_bytes_in(receiver, new_sender, archive):
    over_http = receiver.panel.begin(Sender(RelayLine(receiver.port), receiver.code))
    over_a_socket = receiver.panel.begin(new_sender(receiver))
    chunk = {"sequence": 0, "offset": 0, "final": True, "bytes": over_http.data.replace(b"herons", b"ravens")}
    assert post_without_code(receiver, "chunk", over_http, FIREFOX, **chunk)[0]["code"] == "not-bound"
    assert post_without_code(receiver, "chunk", over_a_socket, **chunk)[0]["code"] == "not-bound"
    assert post_without_code(receiver, "resume", over_http)[0]["code"] == "wrong-code"
    post_without_code(receiver, "chunk", over_http, **chunk)
    assert "digest" in receiver.panel.wait_for(over_http, state="failed")["reason"]
    assert archive.runs() == []


def test_a_poller_that_hangs_up_loses_no_message(receiver):
    sender = Sender(RelayLine(receiver.port), receiver.code).offer()
    poller = http.client.HTTPConnection("127.0.0.1", receiver.port, timeout=PATIENCE)
    poller.request(
        "POST", "/v1/poll", json.dumps({"offerId": sender.id, "pairingCode": sender.code}), {"Origin": CHROME}
    )
    poller.sock.shutdown(socket.SHUT_WR)
    assert poller.sock.recv(1) == b""
    poller.close()
    receiver.panel.accept(sender)
    sender.expect("accepted")


def test_a_waiting_poll_is_told_when_its_sender_is_dropped(receiver):
    sender = receiver.panel.begin(Sender(RelayLine(receiver.port), receiver.code))
    peer = receiver.service.receiver.transfers[sender.id].peer
    heard = peer.last_heard
    with ThreadPoolExecutor(1) as pool:
        told = pool.submit(sender.expect, "failed", code="disconnected", resumable=True)
        wait_until(lambda: peer.last_heard > heard, "the poll to arrive")
        receiver.pass_time(121)
        assert "idle" in told.result()["reason"]
    sender.resume().expect("accepted")


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(codec=None), max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "updatedAt"]), inner),
    max_leaves=3,
)
KINDS = ["offer", "chunk", "resume", "cancel", "check", "challenge", "proof", "inventory"]
KEYS = ["kind", "offerId", "pairingCode", "bundle", "offset", "final", "bytesBase64", "reason", "items", "signature"]


@given(st.sampled_from(KINDS), st.dictionaries(st.sampled_from(KEYS), json_values), st.binary(max_size=12))
def test_reading_gives_a_message_of_that_offer_or_nothing(kind, fields, noise):
    offer_id = "3f2b8c1e-5d4a-4b6f-9c7e-0a1b2c3d4e5f"
    message = {**tagged(kind, offer_id, sequence=0, offset=0, final=True, bytesBase64="eA=="), **fields}
    text, frame = json.dumps(message).encode(), binary_frame({**message, "bytes": noise})
    for read in (read_text(text), read_poll(text), read_binary(frame), read_text(noise), read_binary(noise)):
        assert read is None or read.offer_id == offer_id
