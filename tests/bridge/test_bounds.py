"""Each test crosses one bound of the transfer port, while an honest transfer and the panel must go on."""

import json
import socket
import threading
import tracemalloc
from contextlib import ExitStack, contextmanager, suppress

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from moorage.bridge.limits import Limits
from moorage.bridge.staging import DiskStages
from support.commands import PATIENCE, wait_until
from support.gate import Gate
from support.lines import CHROME, FIREFOX, RelayLine, SocketLine, binary_frame, request
from support.sender import CHUNK, Sender, export, new_id, tagged

pytestmark = pytest.mark.slow

pytest_plugins = ["support.receiver_fixtures"]
MIB = 1024 * 1024
FLOOD = 64 * MIB


@pytest.fixture
def beside_an_honest_transfer(new_sender):
    """Memory is counted as Python's own allocations in this process, which do not depend on the machine's load."""

    @contextmanager
    def beside(receiver):
        honest = receiver.panel.begin(new_sender(receiver, export(1000))).send(until=100)
        tracemalloc.start()
        try:
            yield honest
            assert tracemalloc.get_traced_memory()[1] < FLOOD / 4
        finally:
            tracemalloc.stop()
        assert receiver.panel.view(honest)["state"] == "receiving"
        honest.finish()

    return beside


def raw(port):
    return socket.create_connection(("127.0.0.1", port), PATIENCE)


def head(port, *fields, start="POST /v1/messages"):
    lines = (f"{start} HTTP/1.1", f"Host: 127.0.0.1:{port}", f"Origin: {CHROME}", *fields)
    return "".join(f"{line}\r\n" for line in lines).encode()


def answer_on(connection):
    with connection.makefile("rb") as stream:
        status_and_headers, _, body = stream.read().partition(b"\r\n\r\n")
    return int(status_and_headers.split()[1]), json.loads(body)["error"]


def answer_to_flood(port, start, piece):
    with raw(port) as connection:

        def flood():
            with suppress(OSError):
                connection.sendall(start)
                for _ in range(FLOOD // len(piece)):
                    connection.sendall(piece)

        flooder = threading.Thread(target=flood)
        flooder.start()
        try:
            return answer_on(connection)
        finally:
            flooder.join()


def closing_of(line):
    with pytest.raises(ConnectionClosed) as closed:
        line.receive()
    return closed.value.rcvd.code, closed.value.rcvd.reason


def hello(receiver):
    return request(receiver.port, "GET", "/v1/hello", Origin=CHROME)


def test_a_ninth_connection_is_refused_until_one_is_free(start_receiver, beside_an_honest_transfer):
    receiver = start_receiver(seconds_to_authenticate=PATIENCE)
    with beside_an_honest_transfer(receiver) as honest, ExitStack() as stack:
        held = [stack.enter_context(raw(receiver.port)) for _ in range(7)]
        status, reason = answer_on(stack.enter_context(raw(receiver.port)))
        assert (status, reason) == (503, "The receiver already has 8 connections. Try again in a few seconds.")
        busy = hello(receiver)
        assert (busy.status, busy.headers["Access-Control-Allow-Origin"]) == (503, CHROME)
        with pytest.raises(InvalidStatus, match="503"):
            SocketLine(receiver.port)
        flood = [stack.enter_context(raw(receiver.port)) for _ in range(200)]
        # Once the last one is turned away, none is left in the queue to take the place that is freed below.
        with suppress(ConnectionError):
            flood[-1].recv(1)
        honest.send(until=200)
        assert receiver.panel.view(honest)["committedOffset"] == 200

        held[0].close()

        def is_served():
            with suppress(OSError):
                return hello(receiver).status == 200

        wait_until(is_served, "the free place")


def test_a_long_head_is_refused(receiver, beside_an_honest_transfer):
    with beside_an_honest_transfer(receiver):
        assert request(receiver.port, "GET", "/v1/hello", Origin=CHROME, Filler="x" * 16_000).status == 200
        answer = answer_to_flood(receiver.port, head(receiver.port) + b"Filler: ", b"x" * MIB)
        assert answer == (431, "The request head is larger than 16,384 bytes.")


@pytest.mark.parametrize("framing", [f"Content-Length: {FLOOD}", "Transfer-Encoding: chunked"])
def test_a_long_body_is_refused(receiver, beside_an_honest_transfer, framing):
    with beside_an_honest_transfer(receiver):
        piece = b"10000\r\n" + b" " * 0x10000 + b"\r\n"
        answer = answer_to_flood(receiver.port, head(receiver.port, framing, ""), piece)
        assert answer == (413, "The body is larger than 1,048,576 bytes.")


@pytest.mark.parametrize("fragments", [1, 20])
def test_a_long_frame_closes_its_connection(receiver, beside_an_honest_transfer, fragments):
    with beside_an_honest_transfer(receiver):
        line = SocketLine(receiver.port)
        with suppress(ConnectionClosed):
            line.socket.send(bytes(MIB + 1) if fragments == 1 else [bytes(MIB // 10)] * fragments)
        code, reason = closing_of(line)
        assert code == 1009
        assert "1048576" in reason


@pytest.mark.parametrize("route", ["transfer port", "panel"])
def test_a_sender_that_ignores_the_window_meets_back_pressure(receiver, beside_an_honest_transfer, monkeypatch, route):
    panel = receiver.panel
    page = {"path": f"{panel.path}transfer", "additional_headers": {"Authorization": f"Bearer {panel.token}"}}
    with beside_an_honest_transfer(receiver) as honest:
        line = SocketLine(receiver.port) if route == "transfer port" else SocketLine(panel.port, panel.origin, **page)
        greedy = panel.begin(Sender(line, receiver.code, file={"byteLength": FLOOD + 1}))
        slow_disk, sent = Gate(monkeypatch, DiskStages, "append"), []

        def flood():
            for offset in range(0, FLOOD, CHUNK):
                sent.append(greedy.chunk(offset, bytes=bytes(CHUNK), final=False))

        flooder = threading.Thread(target=flood)
        flooder.start()
        slow_disk.wait()
        # A hundred turns of the receiver's loop without one more chunk leaving: it has stopped reading.
        while (before := len(sent)) and [panel.state() for _ in range(100)] and len(sent) > before:
            pass
        assert len(sent) < FLOOD // CHUNK
        slow_disk.open()
        honest.send(until=200)
        greedy.expect("ack", committedOffset=CHUNK)
        while greedy.acked < FLOOD:
            greedy.expect("ack", committedOffset=greedy.acked + CHUNK)
        flooder.join()
        line.close()


def test_http_holds_three_early_chunks_and_not_four(receiver, beside_an_honest_transfer):
    with beside_an_honest_transfer(receiver):
        sender = receiver.panel.begin(Sender(RelayLine(receiver.port), receiver.code, export(1000)))
        for offset in (30, 10, 20):
            sender.chunk(offset, 10, sequence=offset)
        sender.expect_silence().chunk(0, 10)
        for offset in (0, 10, 20, 30):
            sender.expect("ack", sequence=offset, committedOffset=offset + 10)
        for offset in (50, 60, 70, 80):
            sender.chunk(offset, 10)
        assert "gap" in sender.expect("failed", code="bad-chunk")["reason"]


def test_a_peer_that_never_reads_its_answers_is_cut_off(receiver, beside_an_honest_transfer):
    handshake = ("Upgrade: websocket", "Connection: Upgrade", "Sec-WebSocket-Version: 13")
    key = "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA=="
    with beside_an_honest_transfer(receiver), raw(receiver.port) as connection:
        connection.sendall(head(receiver.port, *handshake, key, "", start="GET /v1/transfer"))
        check = json.dumps(tagged("check", new_id(), pairingCode=receiver.code)).encode()
        connection.sendall(b"\x81\xfe" + len(check).to_bytes(2, "big") + bytes(4) + check)
        pings = (b"\x89\xfd" + bytes(4 + 125)) * 1000
        with pytest.raises(ConnectionError):  # noqa: PT012 - it is not known which write meets the reset
            for _ in range(FLOOD // len(pings)):
                connection.sendall(pings)


def test_a_connection_that_shows_no_code_in_time_is_dropped(start_receiver, beside_an_honest_transfer):
    assert Limits().seconds_to_authenticate == 10
    receiver = start_receiver(seconds_to_authenticate=3)
    with beside_an_honest_transfer(receiver), ExitStack() as stack:
        silent, slow_head, slow_body = [stack.enter_context(raw(receiver.port)) for _ in range(3)]
        slow_head.sendall(head(receiver.port))
        slow_body.sendall(head(receiver.port, "Content-Length: 100", "") + b"{")
        chatty = SocketLine(receiver.port)
        with suppress(ConnectionClosed):
            # Talking does not put the deadline off.
            wait_until(lambda: chatty.socket.send("{}"), "the drop")

        reason = "No complete request with a pairing code or a pairing arrived within 3 seconds."
        assert closing_of(chatty) == (1008, reason)
        assert [answer_on(one) for one in (silent, slow_head, slow_body)] == [(408, reason)] * 3


def test_a_silent_sender_is_dropped_and_can_resume_while_a_waiting_one_stays(receiver, new_sender):
    waiting = new_sender(receiver).offer()
    senders = [new_sender(receiver, export(1000)) for _ in range(2)]
    for sender in senders:
        receiver.panel.begin(sender).send(until=100)
    silent, dribbling = senders
    frame = binary_frame(tagged("chunk", dribbling.id, sequence=1, offset=100, final=False, bytes=b"x"))
    dribbling.line.socket.socket.sendall(b"\x82\xfe" + len(frame).to_bytes(2, "big") + bytes(4) + frame[:-1])

    receiver.pass_time(121)
    for sender in senders:
        assert closing_of(sender.line) == (1008, "The connection was idle for too long. Resume to continue.")
    assert receiver.panel.view(silent)["connected"] is False
    silent.line = new_sender(receiver).line
    silent.resume().expect("accepted", committedOffset=100)
    receiver.pass_time(60)
    silent.finish()
    receiver.panel.accept(waiting)
    waiting.expect("accepted")


def test_a_poll_ends_empty_after_its_time(start_receiver):
    receiver = start_receiver(seconds_of_polling=0.05)
    sender = Sender(RelayLine(receiver.port), receiver.code).offer()
    poll = {"offerId": sender.id, "pairingCode": sender.code}
    assert request(receiver.port, "POST", "/v1/poll", poll, Origin=CHROME).json == []
    receiver.panel.accept(sender)
    assert request(receiver.port, "POST", "/v1/poll", poll, Origin=FIREFOX).json == []
    sender.expect("accepted")


def test_finished_http_transfers_make_room_and_open_ones_do_not(start_receiver):
    receiver = start_receiver(mailboxes=2)
    line = RelayLine(receiver.port)
    for _ in range(3):
        receiver.panel.begin(Sender(line, receiver.code)).finish()
    honest = receiver.panel.begin(Sender(line, receiver.code))
    Sender(line, receiver.code).offer()
    with pytest.raises(AssertionError, match="Too many transfers are open over HTTP"):
        Sender(line, receiver.code).offer()
    honest.send()
    receiver.wait_for("imported", 4)
