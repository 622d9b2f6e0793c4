from types import SimpleNamespace

import pytest

from support.commands import wait_until
from support.extension_user import batch_reads, free_port_pair, numbered_chats
from support.go_between import HELLO, GoBetween

pytestmark = [pytest.mark.browser, pytest.mark.shared_browser]
BROWSER_KEY_IS_EXTRACTABLE = """() => new Promise((resolve) => {
  indexedDB.open("identity").onsuccess = ({target}) => {
    target.result.transaction("keys").objectStore("keys").get("browser").onsuccess =
      ({target}) => resolve(target.result.privateKey.extractable);
  };
})"""


def test_each_wrong_receiver_has_its_own_advice_before_anything_is_read(user, site, serve):
    def problem_with(receiver):
        user.start(receiver)
        return user.problem()

    assert problem_with(SimpleNamespace(url="http://example.com:80", code=serve.code)) == "bad_address"
    assert problem_with(SimpleNamespace(url=serve.url, code="")) == "code_needed"
    assert problem_with(SimpleNamespace(url=serve.url, code=f"{(int(serve.code) + 1) % 10**6:06}")) == "wrong_code"
    for hello, code in (
        (None, "other_program"),
        ({"name": "zotero"}, "other_program"),
        ({**HELLO, "protocolVersions": [0]}, "receiver_too_old"),
        ({**HELLO, "protocolVersions": [2]}, "extension_too_old"),
    ):
        with GoBetween(hello=hello) as other:
            assert problem_with(other) == code
    serve.kill()
    assert problem_with(serve) == "receiver_down"
    assert not any(request.path.startswith(("/api/", "/backend-api/")) for request in site.requests)


def test_a_remembered_browser_needs_no_code_until_it_is_revoked(user, add, start_serve, moorage):
    port = free_port_pair()
    add(*numbered_chats(1))
    first = start_serve(port)
    user.run(first, remember=True)
    assert user.page.evaluate(BROWSER_KEY_IS_EXTRACTABLE) is False
    first.kill()

    second = start_serve(port)
    add(*numbered_chats(1, first=1))
    user.page.reload()
    user.page.get_by_text("This browser is remembered").wait_for()
    user.press("Start")
    assert user.finish(second)["imported"] == 1

    [pairing] = moorage.json("pairings", "list")["pairings"]
    moorage.run("pairings", "revoke", pairing["id"])
    user.press("Start")
    assert user.problem() == "revoked"
    assert user.run(second)["listed"] == 2


def test_a_stand_in_on_the_port_gets_no_history_from_a_paired_browser(user, add, hold, start_serve):
    port = free_port_pair()
    add(*numbered_chats(1))
    real = start_serve(port)
    user.run(real, remember=True)
    held = hold(*add(*numbered_chats(1, first=1)))
    user.press("Start")
    held.wait()
    real.kill()

    # The strongest stand-in: it passes the challenge on to the real receiver, which now listens elsewhere.
    with GoBetween(start_serve(), port) as stand_in:
        held.release()
        assert user.wait_for_problem() == "other_receiver"
        user.enter(stand_in)
        user.press("Resume")
        assert user.problem() == "other_receiver"
    assert set(stand_in.kinds()) == {"challenge"}


def test_a_receiver_that_was_set_up_anew_is_used_only_after_the_old_one_is_forgotten(
    user, add, start_serve, moorage, tmp_path
):
    port = free_port_pair()
    add(*numbered_chats(1))
    old = start_serve(port)
    user.run(old, remember=True)
    old.kill()
    user.home = moorage.home = tmp_path / "new-home"
    new = start_serve(port)
    user.start(new)
    assert user.problem() == "other_receiver"
    user.press("Forget this receiver")
    assert user.run(new)["imported"] == 1


def test_an_unpaired_run_reconnects_by_itself_and_asks_only_for_the_new_code(user, site, add, start_serve):
    port = free_port_pair()
    add(*numbered_chats(2))
    first = start_serve(port)
    user.start(first)
    first.wait_for("offer")
    first.kill()
    wait_until(lambda: "Reconnecting automatically" in user.text("delivery"), "the page to notice")

    second = start_serve(port)
    assert user.wait_for_problem() == "wrong_code"
    user.enter(second)
    user.press("Resume")
    assert user.finish(second)["imported"] == 2
    assert len(batch_reads(site)) == 1
