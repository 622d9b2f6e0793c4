"""The code, remembered browsers, and what the user's one answer covers."""

import json
import time

import pytest
from websockets.exceptions import ConnectionClosed

from moorage.bridge.pairing_code import PairingCode
from moorage.serve.receiver_archive import ArchiveHost
from support.gate import Gate
from support.lines import CHROME, FIREFOX, RelayLine, request
from support.sender import BrowserKey, Sender, another_code, conversation, export, new_id

pytest_plugins = ["support.receiver_fixtures"]


@pytest.fixture
def key():
    return BrowserKey()


@pytest.fixture
def paired(receiver, new_sender, key):
    """A sender whose browser has just been remembered, 100 bytes into its transfer."""
    sender = new_sender(receiver, export(1000))
    assert key.introduce(sender.line, receiver.port) is False
    receiver.panel.accept(sender.offer(), remember=True)
    sender.expect("accepted", paired=True)
    return sender.send(until=100)


def run_of(user="user-1", workspace="home"):
    return {"id": new_id(), "userId": user, "workspaceId": workspace}


def test_codes_are_six_digits_from_the_whole_range():
    codes = [PairingCode().digits for _ in range(2000)]
    assert {len(code) for code in codes} == {6}
    assert [{code[place] for code in codes} for place in range(6)] == [set("0123456789")] * 6


def test_each_round_of_wrong_codes_slows_the_next_more():
    code, delays = PairingCode(), []
    for _ in range(6):
        delays.append(code.delay)
        assert not any(code.try_code("wrong", repeats_count=True) for _ in range(5))
    assert delays == [0, 0.5, 1, 2, 4, 4]
    assert code.try_code(code.digits, repeats_count=True)
    assert code.delay == 0


def test_five_wrong_codes_replace_the_code_and_slow_further_tries(receiver, new_sender):
    honest = receiver.panel.begin(new_sender(receiver, export(1000))).send(until=100)
    line = new_sender(receiver).line
    for number, kind in enumerate(("offer", "resume", "check", "cancel"), 2):
        guess = another_code(receiver.code, number)
        Sender(line, None).say(kind, pairingCode=guess).expect("rejected", code="wrong-code")
    assert receiver.panel.state()["pairingCode"] == receiver.code
    poll = {"offerId": honest.id, "pairingCode": another_code(receiver.code)}
    assert request(receiver.port, "POST", "/v1/poll", poll, Origin=CHROME).json[0]["code"] == "wrong-code"

    told = receiver.wait_for("pairing-code")
    assert "5 wrong codes" in told["reason"]
    assert receiver.panel.state()["codeWasGuessed"]
    started = time.monotonic()
    Sender(line, receiver.code).offer().expect("rejected", code="wrong-code")
    assert time.monotonic() - started > 0.45
    honest.finish()
    Sender(line, None).say("check", pairingCode=told["pairingCode"]).expect("welcome")


def test_an_old_code_in_a_window_of_http_requests_is_one_wrong_guess(start_receiver, receiver):
    sender = receiver.panel.begin(Sender(RelayLine(receiver.port), receiver.code, export(1000)))
    restarted = start_receiver()
    sender.line = RelayLine(restarted.port)
    for offset in range(6):
        sender.chunk(offset, 1, pairingCode=another_code(restarted.code)).expect("rejected", code="wrong-code")
    assert restarted.panel.state()["pairingCode"] == restarted.code


def test_a_remembered_browser_resumes_after_a_restart_with_nothing_to_type(start_receiver, new_sender, paired, key):
    pinned = key.receiver_key
    restarted = start_receiver()
    paired.line, paired.code = new_sender(restarted).line, None
    assert key.introduce(paired.line, restarted.port) is True
    assert key.receiver_key == pinned
    paired.resume().expect("accepted", committedOffset=100, paired=True)
    paired.finish()

    further = Sender(paired.line, None).offer()
    further.say("check").expect("welcome")
    assert restarted.panel.view(further)["state"] == "offered"


def test_a_key_is_remembered_only_if_the_user_says_so(receiver, new_sender, key):
    sender = new_sender(receiver)
    key.introduce(sender.line, receiver.port)
    Sender(sender.line, None).offer().expect("rejected", code="wrong-code")
    receiver.panel.accept(sender.offer())
    sender.expect("accepted", paired=False)
    assert key.introduce(new_sender(receiver).line, receiver.port) is False


def test_a_proof_is_good_once_for_one_key_and_one_address(receiver, new_sender, paired, key):
    first, second = new_sender(receiver), new_sender(receiver)
    proof = key.proof(first.line, receiver.port)
    first.say("proof", **proof).expect("recognized", paired=True)
    first.say("proof", **proof).expect("rejected", code="bad-proof")

    second.say("proof", **proof).expect("rejected", code="bad-proof")
    key.proof(second.line, receiver.port)
    second.say("proof", **proof).expect("rejected", code="bad-proof")
    # What a program on another port would get from the browser, and pass on.
    relayed = key.proof(second.line, receiver.port, signed_port=receiver.port + 1)
    second.say("proof", **relayed).expect("rejected", code="bad-proof")
    impostor = BrowserKey()
    impostor.public = key.public
    second.say("proof", **impostor.proof(second.line, receiver.port)).expect("rejected", code="bad-proof")
    impostor.public = "A" * 16
    second.say("proof", **impostor.proof(second.line, receiver.port)).expect("rejected", code="bad-proof")
    second.say("check").expect("rejected", code="wrong-code")


def test_a_code_that_a_paired_browser_made_up_opens_nothing(receiver, new_sender, paired):
    paired.code = another_code(receiver.code)
    paired.resume().expect("accepted")
    stranger = new_sender(receiver)
    stranger.id, stranger.code = paired.id, paired.code
    stranger.resume().expect("rejected", code="wrong-code")


def test_a_revoked_browser_is_dropped_and_needs_the_code_again(receiver, new_sender, paired, key):
    (pairing,) = receiver.panel.state()["pairings"]
    receiver.panel.call("pairings/revoke", {"id": pairing["id"]})
    with pytest.raises(ConnectionClosed, match="pairing was revoked"):
        paired.line.receive()
    paired.line = new_sender(receiver).line
    assert key.introduce(paired.line, receiver.port) is False
    paired.say("resume").expect("rejected", code="wrong-code")
    paired.resume().expect("accepted", committedOffset=100, paired=False)


def test_the_inventory_names_what_is_missing_or_over_two_seconds_older(
    receiver, new_sender, paired, key, archive, tmp_path
):
    pictured = conversation("pictured")
    image = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://file-abc"}
    pictured["mapping"]["m"]["message"]["content"] = {"content_type": "multimodal_text", "parts": [image]}
    held = [*map(conversation, ("same", "close", "stale", "undated", "forgotten")), pictured]
    (tmp_path / "held.json").write_text(json.dumps(held))
    archive.import_paths(tmp_path / "held.json")
    archive.forget("forgotten")

    ahead = {"same": 0, "close": 1.9, "stale": 2.1, "missing": 0, "forgotten": 50, "pictured": 0}
    items = [{"id": name, "updatedAt": 1_700_000_100 + seconds} for name, seconds in ahead.items()]
    items.append({"id": "undated", "updatedAt": None})
    asker = new_sender(receiver)
    key.introduce(asker.line, receiver.port)
    asker.say("inventory", items=items).expect("wanted", ids=["stale", "missing", "undated"])
    asker.say("inventory", items=items, files=True).expect("wanted", ids=["stale", "missing", "pictured", "undated"])


def test_the_code_alone_does_not_open_the_inventory(receiver, new_sender, key):
    sender = receiver.panel.begin(new_sender(receiver))
    key.introduce(sender.line, receiver.port)
    sender.say("inventory", pairingCode=receiver.code, items=[{"id": "a"}]).expect("rejected", code="not-paired")


def test_a_slow_inventory_holds_up_no_other_sender(receiver, new_sender, paired, monkeypatch):
    gate = Gate(monkeypatch, ArchiveHost, "wanted")
    paired.say("inventory", items=[{"id": "a"}])
    gate.wait()
    receiver.panel.begin(new_sender(receiver)).finish()
    gate.open()
    paired.expect("wanted", ids=["a"])


def test_the_rest_of_a_run_covers_that_senders_batches_of_that_run_only(receiver, new_sender):
    run, line = run_of(), new_sender(receiver).line
    first, already_waiting = (Sender(line, receiver.code, extraction=run).offer() for _ in range(2))
    receiver.panel.wait_for(already_waiting)
    receiver.panel.accept(first, "work", restOfRun=True)
    first.expect("accepted")
    already_waiting.expect("accepted")
    later = Sender(line, receiver.code, extraction=run).offer()
    later.expect("accepted")
    assert receiver.panel.view(later)["account"] == "work"

    Sender(line, another_code(receiver.code), extraction=run).offer().expect("rejected", code="wrong-code")
    Sender(line, receiver.code, extraction=run_of()).offer().expect_silence()
    Sender(line, receiver.code, extraction={**run, "workspaceId": "office"}).offer().expect_silence()
    Sender(RelayLine(receiver.port, FIREFOX), receiver.code, extraction=run).offer().expect_silence()
    assert len(receiver.service.receiver.waiting_offers()) == 3


def test_the_rest_of_a_run_outlives_a_restart_and_ends_with_a_cancel(start_receiver, receiver, new_sender):
    run = run_of()
    receiver.panel.begin(new_sender(receiver, extraction=run), restOfRun=True)
    second = start_receiver()
    batch = new_sender(second, extraction=run).offer()
    batch.expect("accepted")
    second.panel.reject(batch)
    third = start_receiver()
    third.panel.wait_for(new_sender(third, extraction=run).offer(), state="offered")


def test_a_plain_accept_covers_one_batch(receiver, new_sender):
    run = run_of()
    receiver.panel.begin(new_sender(receiver, extraction=run))
    receiver.panel.wait_for(new_sender(receiver, extraction=run).offer(), state="offered")


def test_the_last_label_is_proposed_and_another_draws_a_warning(receiver, new_sender):
    assert receiver.panel.accept(new_sender(receiver, extraction=run_of()).offer(), "work") == {"ok": True}
    again = new_sender(receiver, extraction=run_of()).offer()
    assert receiver.panel.wait_for(again)["proposedAccount"] == "work"
    assert "labelled 'work' last time" in receiver.panel.accept(again, "office")["warning"]
    other = new_sender(receiver, extraction=run_of("user-2")).offer()
    assert "another ChatGPT account" in receiver.panel.accept(other, "office")["warning"]


def test_choices_that_cannot_apply_draw_a_warning(receiver, new_sender):
    warning = receiver.panel.accept(new_sender(receiver).offer(), remember=True, restOfRun=True)["warning"]
    assert "cannot be remembered" in warning
    assert "not part of a run" in warning


def in_browser(key, receiver, new_sender, **bundle_changes):
    sender = new_sender(receiver, **bundle_changes)
    key.introduce(sender.line, receiver.port)
    return sender


def test_always_accept_covers_one_browser_and_one_account_until_it_is_withdrawn(
    start_receiver, receiver, new_sender, key, moorage
):
    first = in_browser(key, receiver, new_sender, extraction={**run_of(), "email": "ann@example.com"})
    receiver.panel.accept(first.offer(), "work", always=True)
    first.expect("accepted", paired=True, alwaysAccept=True)

    receiver = start_receiver()
    later = in_browser(key, receiver, new_sender, extraction=run_of())
    later.code = None
    later.offer().expect("accepted")
    assert receiver.panel.view(later)["account"] == "work"
    for other in (
        in_browser(key, receiver, new_sender, extraction=run_of(workspace="office")),
        in_browser(key, receiver, new_sender),
        in_browser(BrowserKey(), receiver, new_sender, extraction=run_of()),
        new_sender(receiver, extraction=run_of()),
    ):
        receiver.panel.wait_for(other.offer(), state="offered")
        receiver.panel.reject(other)

    assert "Always accepts ann@example.com, personal workspace as 'work'" in moorage.run("pairings", "list").stdout
    [pairing] = receiver.panel.state()["pairings"]
    assert moorage.error("pairings", "ask-again", pairing["id"], "--account", "x")["errorCode"] == "pairing.not-found"
    moorage.run("pairings", "ask-again", pairing["id"])
    receiver.panel.wait_for(
        in_browser(key, receiver, new_sender, extraction=run_of()).offer(), state="offered", paired=True
    )


def test_remembering_a_browser_does_not_always_accept_it(receiver, new_sender, key):
    receiver.panel.begin(in_browser(key, receiver, new_sender, extraction=run_of()), remember=True, restOfRun=True)
    receiver.panel.wait_for(in_browser(key, receiver, new_sender, extraction=run_of()).offer(), state="offered")


def test_a_browser_cancels_its_own_transfer_without_the_code_even_after_a_restart(
    start_receiver, receiver, new_sender, key
):
    sender = receiver.panel.begin(in_browser(key, receiver, new_sender))
    receiver = start_receiver()
    sender.line = in_browser(BrowserKey(), receiver, new_sender).line
    sender.say("cancel").expect("rejected", code="wrong-code")
    sender.line = in_browser(key, receiver, new_sender).line
    sender.say("cancel")
    receiver.panel.wait_for(sender, state="cancelled")


def test_a_label_is_proposed_from_the_names_of_the_account_and_the_workspace(receiver, new_sender):
    def proposed(user, workspace, name=None):
        run = {**run_of(user, workspace), "email": f"{user}@example.com", "workspaceName": name}
        sender = new_sender(receiver, extraction=run).offer()
        view = receiver.panel.wait_for(sender)
        assert receiver.panel.accept(sender, view["proposedAccount"]) == {"ok": True}
        return view["accountName"], view["proposedAccount"]

    assert proposed("ann", "team", "Acme\n\x1b") == ("ann@example.com, workspace Acme \ufffd", "Acme \ufffd")
    assert proposed("ann", "home") == ("ann@example.com, personal workspace", "personal")
    assert proposed("bob", "other")[1] == "bob@example.com"


def test_the_run_after_an_export_is_proposed_the_exports_label(receiver, new_sender):
    receiver.panel.begin(new_sender(receiver), account="work").finish()
    run = run_of()
    new_sender(receiver).listing(run, ["herons", "new"]).expect("wanted", ids=["new"])
    assert receiver.panel.wait_for(new_sender(receiver, extraction=run).offer())["proposedAccount"] == "work"


def test_a_listing_needs_the_code_and_is_stored_only_when_it_is_whole(receiver, new_sender, archive, monkeypatch):
    sender, run = new_sender(receiver), run_of()
    sender.listing(run, ["a"], pairingCode=None).expect("rejected", code="wrong-code")
    sender.listing(run, ["a", "b"], final=False).expect("wanted", ids=["a", "b"])
    assert archive.coverage()["accounts"] == []
    sender.listing(run, ["c"], projects=[{"id": "p", "updatedAt": 0}]).expect("wanted", ids=["c", "p"])
    assert archive.coverage()["accounts"][0]["listed"] == 3

    monkeypatch.setattr("moorage.bridge.receiver.MAX_LISTED_CHATS", 2)
    sender.listing(run, ["d", "e", "f"], final=False).expect("rejected", code="too-many-chats")
    sender.listing(run, ["g"]).expect("rejected", code="too-many-chats")
    assert [chat["conversationId"] for chat in archive.coverage()["accounts"][0]["missingChats"]].count("a") == 1
