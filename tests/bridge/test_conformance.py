"""One suite for all transports. MOORAGE_TEST_WEBKIT=1 adds the panel page in WebKit."""

import io
import os
import zipfile

import pytest
from playwright.sync_api import sync_playwright

from moorage.fixtures.browser import launch
from support.lines import CHROME, FIREFOX, PageLine, RelayLine, SocketLine
from support.receivers import staged_files
from support.sender import CHUNK, Sender, another_code, bundle_for, export, new_id, tagged
from support.webkit import webkit

pytest_plugins = ["support.receiver_fixtures"]
BROWSERS = ["chromium", "webkit"] if os.environ.get("MOORAGE_TEST_WEBKIT") else ["chromium"]
TRANSPORTS = ["binary", "text", "http", *(pytest.param(name, marks=pytest.mark.browser) for name in BROWSERS)]


@pytest.fixture(scope="module")
def chromium_browser(tmp_path_factory):
    with sync_playwright() as playwright, launch(playwright, tmp_path_factory.mktemp("profile")) as context:
        yield context


@pytest.fixture(scope="module")
def webkit_browser(tmp_path_factory):
    with webkit(tmp_path_factory.mktemp("webkit")) as browser:
        yield browser


@pytest.fixture(params=TRANSPORTS)
def connect(request, start_receiver):
    lines = []

    def connect(receiver, origin=CHROME):
        if request.param in BROWSERS:
            line = PageLine(request.getfixturevalue(f"{request.param}_browser").new_page(), receiver.panel_url)
        elif request.param == "http":
            line = RelayLine(receiver.port, origin)
        else:
            line = SocketLine(receiver.port, origin, binary=request.param == "binary")
        lines.append(line)
        return line

    yield connect
    for line in lines:
        line.close()


@pytest.fixture
def line(connect, receiver):
    return connect(receiver)


def test_an_accepted_offer_ends_up_in_the_archive_with_its_provenance(receiver, line, archive, home):
    sender = Sender(line, receiver.code, export(5 * CHUNK + 7)).offer()
    assert receiver.wait_for("offer")["bundle"] == sender.bundle
    receiver.panel.accept(sender, "work")
    sender.expect("accepted", maxChunkBytes=262_144, maxInFlight=4, committedOffset=0)
    ending = sender.finish()

    run = archive.run(ending["runId"])
    assert (run["method"], run["account"], run["bundle"]) == ("extension", "work", sender.bundle)
    assert (ending["reason"], ending["counts"]["new"]) == (None, 1)
    assert archive.search("herons", account="work")["total"] == 1
    assert staged_files(home) == []


def test_an_official_export_comes_as_a_zip(receiver, line, archive):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as container:
        container.writestr("conversations.json", export())
    official = {
        "extractor": {"name": "files", "version": "1", "source": "official_export"},
        "sourceFormatVersion": "chatgpt-official-export",
        "file": {"name": "export.zip", "mediaType": "application/zip"},
    }
    receiver.panel.begin(Sender(line, receiver.code, buffer.getvalue(), conversations=0, **official)).finish()
    assert archive.stats()["conversations"] == 1


def test_an_offer_without_the_right_code_never_reaches_the_user(receiver, line):
    for code in (another_code(receiver.code), receiver.code + "0", "", None):
        refusal = Sender(line, code).offer().expect("rejected", code="wrong-code")
        assert "pairing code" in refusal["reason"]
    assert receiver.panel.state()["transfers"] == []


def test_resume_of_a_waiting_offer_only_rebinds_it(receiver, connect, line, home):
    sender = Sender(line, receiver.code).offer().expect_silence()
    sender.line = connect(receiver, FIREFOX)
    sender.resume().expect_silence()
    assert receiver.panel.view(sender)["state"] == "offered"
    assert staged_files(home) == []

    receiver.panel.accept(sender)
    sender.expect("accepted", committedOffset=0)
    Sender(line, receiver.code).expect_silence()


def test_no_byte_is_staged_before_the_accept(receiver, line, archive, home):
    sender = Sender(line, receiver.code).offer().resume().chunk(0)
    assert "before the user had accepted" in sender.expect("failed")["reason"]
    assert (staged_files(home), archive.runs()) == ([], [])


def test_a_bad_bundle_is_rejected_with_its_cause(receiver, line):
    good = bundle_for(b"[]")
    deep = []
    for _ in range(40):
        deep = [deep]
    faults = [
        ("version", {"version": 2}),
        ("version", {"version": True}),
        ("bundleId", {"bundleId": "7"}),
        ("method", {"method": "file"}),
        ("provider", {"provider": "google"}),
        ("extractor.name", {"extractor": {**good["extractor"], "name": "n" * 65}}),
        ("extractor.version", {"extractor": {**good["extractor"], "version": "1" * 33}}),
        ("extractor.source", {"extractor": {**good["extractor"], "source": "guess"}}),
        ("sourceFormatVersion", {"sourceFormatVersion": "gemini-takeout"}),
        ("sourceFormatVersion", {"extractor": {**good["extractor"], "source": "official_export"}}),
        ("sourceFormatVersion", {"provider": "anthropic"}),
        ("capturedAt", {"capturedAt": 1.5}),
        *(("file.name", {"file": {**good["file"], "name": name}}) for name in ("../a", "a\\b", "a\n", "a" * 256)),
        ("file.mediaType", {"file": {**good["file"], "mediaType": "text/html"}}),
        *(("file.byteLength", {"file": {**good["file"], "byteLength": size}}) for size in (0, 2**32 + 1, "2")),
        ("file.sha256", {"file": {**good["file"], "sha256": "A" * 64}}),
        ("discovered.conversations", {"discovered": {**good["discovered"], "conversations": -1}}),
        ("sourceUrl", {"sourceUrl": "u" * 2049}),
        ("checkpoint.cursor", {"checkpoint": {"cursor": "c" * 1025, "sinceUpdateTime": None}}),
        ("65,536 bytes", {"extra": "x" * 65_536}),
        ("lone surrogate", {"extra": "\ud83d"}),
        ("nested", {"extra": deep}),
    ]
    for cause, change in faults:
        sender = Sender(line, receiver.code).say("offer", pairingCode=receiver.code, bundle={**good, **change})
        assert cause in sender.expect("rejected", code="bad-bundle")["reason"]
    Sender(line, receiver.code).say("offer", pairingCode=receiver.code).expect("rejected", code="bad-bundle")
    assert receiver.panel.state()["transfers"] == []


def test_a_known_offer_id_resumes_with_its_own_bundle_and_takes_no_other(receiver, line):
    sender = receiver.panel.begin(Sender(line, receiver.code, export(1000))).send(until=400)
    sender.say("offer", pairingCode=receiver.code, bundle=bundle_for(b"[]")).expect("rejected", code="offer-id-taken")
    sender.offer().expect("accepted", committedOffset=400)
    sender.finish()


def test_other_messages_are_dropped_and_unknown_keys_ignored(receiver, line):
    sender = Sender(line, receiver.code, laterAddition={"a": 1})
    offer = tagged("offer", sender.id, pairingCode=receiver.code, bundle=sender.bundle)
    for change in ({"channel": "other"}, {"version": 2}, {"version": "1"}, {"kind": "greeting"}, {"offerId": "../x"}):
        line.send({**offer, **change})
    sender.expect_silence()
    assert receiver.panel.state()["transfers"] == []

    line.send({**offer, "laterAddition": True})
    receiver.panel.accept(sender)
    sender.expect("accepted")


def test_offsets_decide_and_every_chunk_gets_one_ack(receiver, line):
    sender = receiver.panel.begin(Sender(line, receiver.code, export(1000)))
    sender.chunk(0, 300, sequence=41).expect("ack", sequence=41, committedOffset=300)
    # Were these written, the digest would not match.
    sender.chunk(0, 300, sequence=41, bytes=b"x" * 300).expect("ack", sequence=41, committedOffset=300)
    overlapping = b"x" * 100 + sender.data[300:500]
    sender.chunk(200, 300, sequence=0, bytes=overlapping).expect("ack", sequence=0, committedOffset=500)
    sender.expect_silence().finish()
    sender.chunk(500, sequence=9).expect("ack", sequence=9, committedOffset=1000)


def test_a_bad_chunk_fails_the_transfer(receiver, line, archive, home):
    size = 6 * CHUNK
    faults = [
        ("gap", {"offset": 4 * CHUNK}),
        ("262,145 bytes", {"offset": 0, "size": CHUNK + 1}),
        ("0 bytes", {"offset": 0, "size": 0}),
        ("past", {"offset": size - 1, "bytes": b"xx"}),
        ("final", {"offset": 0, "final": True}),
        ("final", {"offset": size - 1, "final": False}),
    ]
    for cause, chunk in faults:
        sender = receiver.panel.begin(Sender(line, receiver.code, export(size)))
        assert cause in sender.chunk(**chunk).expect("failed", code="bad-chunk")["reason"]
        sender.resume().expect("failed", code="bad-chunk")
    assert (staged_files(home), archive.runs()) == ([], [])


def test_only_the_peer_that_offered_or_resumed_may_send_or_cancel(receiver, connect, line):
    sender = receiver.panel.begin(Sender(line, receiver.code, export(1000)))
    stranger = Sender(connect(receiver, FIREFOX), another_code(receiver.code), b"x" * 1000)
    stranger.id = sender.id
    stranger.chunk(0).expect("failed", code="not-bound")
    stranger.chunk(0, pairingCode=receiver.code).expect("failed", code="not-bound")
    stranger.say("cancel", reason="").expect("rejected", code="wrong-code")
    stranger.resume().expect("rejected", code="wrong-code")
    sender.finish()


def test_resume_goes_on_from_the_committed_offset_and_later_replays_the_ending(receiver, connect, line):
    sender = receiver.panel.begin(Sender(line, receiver.code, export(3 * CHUNK))).send(until=CHUNK)
    line.close()
    sender.line = connect(receiver)
    sender.resume().expect("accepted", committedOffset=CHUNK)
    ending = sender.finish()

    sender.resume().expect("accepted", committedOffset=3 * CHUNK)
    sender.expect("staged")
    assert sender.expect("imported") == ending
    assert len(receiver.of_kind("offer")) == len(receiver.of_kind("staged")) == 1


def test_resume_after_a_restart_needs_the_new_code_and_no_second_accept(start_receiver, receiver, connect, line):
    sender = receiver.panel.begin(Sender(line, receiver.code, export(2 * CHUNK))).send(until=CHUNK + 5)
    restarted = start_receiver()
    sender.line, sender.code = connect(restarted), another_code(restarted.code)
    sender.resume().expect("rejected", code="wrong-code")
    sender.code = restarted.code
    sender.resume().expect("accepted", committedOffset=CHUNK + 5)
    sender.finish()


def test_a_wrong_digest_imports_nothing(receiver, line, archive, home):
    sender = receiver.panel.begin(Sender(line, receiver.code, file={"sha256": "0" * 64})).send()
    assert "SHA-256" in sender.expect("failed", code="digest-mismatch")["reason"]
    assert (staged_files(home), archive.runs(), archive.stats()["conversations"]) == ([], [], 0)


def test_a_file_that_is_no_export_imports_nothing_and_says_why(receiver, line, archive):
    sender = receiver.panel.begin(Sender(line, receiver.code, b"<!doctype html><html>Sign in</html>"))
    assert "conversations.json" in sender.finish("failed")["reason"]
    assert archive.stats()["conversations"] == 0


def test_complete_needs_every_record_stored(receiver, line):
    short = receiver.panel.begin(Sender(line, receiver.code, conversations=2))
    assert "announced 2 conversations" in short.finish("failed")["reason"]
    cut_off = receiver.panel.begin(Sender(line, receiver.code, export()[:-1] + b', {"id": "cut", "mapp'))
    assert cut_off.finish("failed")["reason"]
    unread = receiver.panel.begin(Sender(line, receiver.code, export()[:-1] + b', {"mapping": 7}]', conversations=2))
    assert "1 record" in unread.finish("complete")["reason"]


def test_the_user_can_reject_an_offer_and_cancel_a_transfer(receiver, line, home):
    offered = Sender(line, receiver.code).offer()
    receiver.panel.reject(offered)
    offered.expect("rejected", code="declined")
    offered.resume().expect("rejected", code="declined")

    moving = receiver.panel.begin(Sender(line, receiver.code, export(1000))).send(until=10)
    receiver.panel.reject(moving)
    moving.expect("failed", code="declined")
    assert staged_files(home) == []


def test_the_sender_can_cancel_an_offer_and_a_transfer(receiver, line, home):
    offered = Sender(line, receiver.code).offer().say("cancel", reason="half an emoji \ud83d")
    assert "half an emoji" in receiver.panel.wait_for(offered, state="cancelled")["reason"]

    moving = receiver.panel.begin(Sender(line, receiver.code, export(1000))).send(until=10)
    moving.say("cancel", reason="changed my mind").expect_silence()
    assert staged_files(home) == []
    assert "changed my mind" in moving.resume().expect("failed", code="cancelled")["reason"]


def test_a_new_code_does_not_disturb_a_transfer_under_way(receiver, connect, line):
    sender = receiver.panel.begin(Sender(line, receiver.code, export(1000))).send(until=10)
    assert receiver.panel.call("code/replace", {})["pairingCode"] != receiver.code
    sender.send(until=20)
    Sender(line, receiver.code).offer().expect("rejected", code="wrong-code")
    sender.line = connect(receiver)
    sender.resume().expect("accepted", committedOffset=20)
    sender.finish()


def test_a_fifth_waiting_offer_is_rejected_while_a_transfer_goes_on(receiver, line):
    honest = receiver.panel.begin(Sender(line, receiver.code, export(1000))).send(until=10)
    waiting = [Sender(line, receiver.code).offer() for _ in range(4)]
    fifth = Sender(line, receiver.code).offer()
    assert "4 offers are already waiting" in fifth.expect("rejected", code="too-many-offers")["reason"]
    honest.finish()
    waiting[0].say("cancel", reason="")
    receiver.panel.begin(fifth).finish()


def test_a_sender_that_ignores_the_window_still_gets_every_ack_in_order(receiver, line):
    sender = receiver.panel.begin(Sender(line, receiver.code, export(12 * CHUNK)))
    for number in range(12):
        sender.chunk(number * CHUNK)
    for number in range(12):
        sender.expect("ack", sequence=number, committedOffset=(number + 1) * CHUNK)
    sender.finish()


def test_resume_of_an_unknown_offer_is_rejected(receiver, line):
    line.send(tagged("resume", new_id(), pairingCode=receiver.code))
    refusal = line.receive()
    assert (refusal["kind"], refusal["reason"]) == (
        "rejected",
        "This offer is unknown here, or has expired. Offer it again.",
    )
