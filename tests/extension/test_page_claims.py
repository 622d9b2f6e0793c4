"""The page claims only what is so: after Cancel, after a refusal, and about the archive."""

import zipfile

import pytest
from playwright.sync_api import expect

from moorage.fixtures.chatgpt import TEAM
from moorage.fixtures.chatgpt_files import File
from support.commands import wait_until
from support.extension_user import free_port_pair, numbered_chats, raw_records

pytestmark = [pytest.mark.browser, pytest.mark.shared_browser]


def cancel(user):
    user.page.once("dialog", lambda dialog: dialog.accept())
    user.press("Cancel")


def test_cancel_on_a_reopened_page_withdraws_the_offer_and_says_what_was_kept(user, add, serve, moorage):
    add(*numbered_chats(103))
    user.start(serve)
    moorage.run("offers", "accept", serve.wait_for("offer")["offerId"], "--account", "personal")
    serve.wait_for("offer", 2)
    user.reopen_page()
    cancel(user)
    serve.wait_for("cancelled")
    assert moorage.json("offers", "list")["offers"] == []
    assert "keeps the 100 chats that this run imported. Discarded here: 3 chats" in user.text("status")


def test_a_cancel_that_the_receiver_missed_reaches_it_after_its_restart(user, add, start_serve, moorage):
    port = free_port_pair()
    serve = start_serve(port)
    add(*numbered_chats(1))
    user.start(serve)
    offer = serve.wait_for("offer")
    user.page.close()
    panel = user.context.new_page()
    panel.goto(serve.panel_url)
    expect(panel.get_by_role("article")).to_contain_text("If its page was closed, open it and press Resume")
    panel.get_by_role("button", name="Accept").click()
    serve.wait_for("accepted")
    serve.kill()
    user.open_page()
    cancel(user)

    serve = start_serve(port)
    user.reopen_page()
    assert serve.wait_for("cancelled")["offerId"] == offer["offerId"]
    assert moorage.json("offers", "list")["offers"] == []


def test_a_browser_that_is_not_remembered_asks_the_archive(user, site, add, start_serve, moorage, home):
    serve = start_serve()
    chats = add(*numbered_chats(3))
    user.run(serve)
    moorage.run("forget", chats[0].id, "--yes")
    assert user.run(serve)["fetched"] == 0
    assert user.text("status") == "Done. Your archive was already up to date."
    moorage.run("forget", "--undo", chats[0].id)
    assert user.run(serve)["imported"] == 1

    for path in home.glob("archive.sqlite3*"):
        path.unlink()
    user.start(serve)
    assert user.wait_for_problem() == "archive_unavailable"
    assert "moorage restore" in user.text("problem")
    user.press("Cancel")
    serve.kill()
    assert "moorage serve --start-again" in moorage.run("serve", "--port", 0, status=1).stderr
    serve = start_serve(0, "--start-again")
    assert user.run(serve)["imported"] == 3
    assert set(raw_records(home)) == set(site.chats)

    site.reads.clear()
    user.press("Read everything again")
    assert user.finish(serve)["imported"] == 3
    assert set(site.reads) == set(site.chats)


def test_with_a_receiver_that_cannot_be_asked_the_page_does_not_speak_for_the_archive(user, add, serve):
    hide_features = """() => {
      const parse = JSON.parse;
      JSON.parse = (text) => parse(text, (key, value) => (key === "features" ? undefined : value));
    }"""
    user.page.evaluate(hide_features)
    add(*numbered_chats(2))
    user.run(serve)
    add(*numbered_chats(1, first=2))
    assert user.run(serve)["fetched"] == 1
    assert user.run(serve)["fetched"] == 0
    assert "Nothing has changed since this browser's last copy" in user.text("status")


def test_a_refused_start_shows_nothing_of_the_last_run(user, add, serve):
    add(*numbered_chats(1))
    user.run(serve, files=False)
    user.page.get_by_label("Pairing code").fill("")
    user.press("Start")
    assert user.problem() == "code_needed"
    assert (user.text("status"), user.counts()) == ("", {})
    expect(user.page.locator("#files-left")).to_be_hidden()


def test_a_double_click_on_start_or_enter_in_the_code_field_does_not_disturb_the_run(user, site, add, hold, serve):
    held = hold(add(*numbered_chats(2))[0])
    user.enter(serve)
    user.press("Start")
    held.wait()
    # The second click of a double click lands on the button that has taken Start's place.
    box = user.page.get_by_role("button", name="Pause").bounding_box()
    user.page.mouse.move(box["x"] + 20, box["y"] + 10)
    user.page.mouse.down(click_count=2)
    user.page.mouse.up(click_count=2)
    user.page.get_by_label("Pairing code").press("Enter")
    held.release()
    assert user.finish(serve)["imported"] == 2
    assert site.reads == dict.fromkeys(site.chats, 1)


def test_the_panels_link_is_recognised_and_the_right_address_is_named(user, serve):
    user.page.get_by_label("Receiver address").fill(serve.panel_url)
    user.press("Start")
    assert user.problem() == "panel_address"
    assert f"It is {serve.url}." in user.text("problem")
    assert "token" not in user.stored()


def test_only_a_zip_that_is_an_export_is_offered(user, serve, tmp_path, moorage):
    def choose(*names, cut=0):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.zip"
        with zipfile.ZipFile(path, "w") as archive:
            for name in names:
                archive.writestr(name, "[]")
        path.write_bytes(path.read_bytes()[: -cut or None])
        user.page.get_by_label("Export file").set_input_files(path)
        expect(user.page.locator("#export-status")).not_to_contain_text("Checking")

    user.enter(serve)
    for names in (["holiday/beach.jpg"], ["Takeout/My Activity/Gemini Apps/MyActivity.json"], ["my memories.txt"], []):
        choose(*names)
        assert "not a ChatGPT or Claude export" in user.text("export-status")
    assert serve.of_kind("offer") == []

    exports = (
        ("openai", ["user.json", "conversations-000.json"], 0),
        ("openai", [f"file-{'A' * 22}.dat"], 0),
        ("openai", ["User Online Activity/Conversations__1f-chatgpt-0001.zip"], 0),
        ("openai", ["user.json", "conversations.json"], 22 + 46 + 9 + 46 + 18),
        ("anthropic", ["users.json", "conversations.json"], 0),
    )
    for number, (provider, names, cut) in enumerate(exports, 1):
        choose(*names, cut=cut)
        assert serve.wait_for("offer", number)["bundle"]["provider"] == provider
        user.press("Stop sending")
        wait_until(lambda: user.text("export-status") == "Cancelled.", "the page to stop")


def test_coverage_follows_a_partial_run_a_missing_file_a_deletion_and_a_second_workspace(
    user, site, add, hold, serve, moorage
):
    def counts(status):
        report = moorage.json("coverage", status=status)
        keys = ("listed", "held", "missing", "onlyHere", "filesMissing")
        assert report["ok"] is (status == 0)
        return {one["account"]: tuple(one[key] for key in keys) for one in report["accounts"]}

    chats = add(*numbered_chats(4))
    file_id = f"file-{'A' * 22}"
    site.files[file_id] = File("plan.txt", b"plan")
    chats[3].user("See this", attachments=[{"id": file_id, "name": "plan.txt"}])
    held = hold(chats[1])
    user.start(serve, files=False)
    held.wait()
    user.press("Pause")
    user.wait(serve, lambda: serve.of_kind("imported"), "the import")
    assert counts(1) == {"personal": (4, 2, 2, 0, 1)}

    held.release()
    user.press("Resume")
    user.finish(serve)
    assert counts(1) == {"personal": (4, 4, 0, 0, 1)}

    del site.chats[chats[0].id]
    user.run(serve)
    assert counts(0) == {"personal": (3, 3, 0, 1, 0)}

    add(*numbered_chats(2, first=10, workspace=TEAM))
    user.run(serve)
    assert [one["workspace"] for one in moorage.json("coverage", status=1)["workspacesNeverCopied"]] == ["Acme"]
    user.select_workspace(TEAM)
    offers = len(serve.of_kind("offer"))
    user.press("Start")
    offer = serve.wait_for("offer", offers + 1)
    assert (offer["accountName"], offer["proposedAccount"]) == ("you@example.com, workspace Acme", "Acme")
    moorage.run("offers", "accept", offer["offerId"], "--account", "Acme")
    user.page.locator("#status", has_text="Done: 2 chats").wait_for()
    assert counts(0) == {"personal": (3, 3, 0, 1, 0), "Acme": (2, 2, 0, 0, 0)}
