import json
import os
import re
import shutil
import subprocess
import sys
import time

import pytest

from moorage.core.times import iso_time, parse_time
from moorage.sessions.prompt import Prompt
from moorage.sessions.store import lock as store_lock
from moorage.sessions.store import pruning
from support.commands import SHARED_SAMPLES
from support.export_files import save
from support.export_records import chatgpt
from support.web_ai import failure

AGBROWSE = SHARED_SAMPLES / "agbrowse"
needs_samples = pytest.mark.skipif(not AGBROWSE.is_dir(), reason="agbrowse's sample files are not here")
GOOD = "https://chatgpt.com/c/abc-123"
DAY = 86_400
WRITER = """
import sys
from moorage.sessions.store.writing import Ledger
from moorage.sessions.store.reading import Store, agent_home
ledger = Ledger(Store(agent_home(), print))
sys.stdin.read()
for number in range(20):
    ledger.update(sys.argv[1], **{f"{sys.argv[2]}-{number}": number})
"""
HOLDER = """
import sys
from moorage.sessions.store.reading import Store, agent_home
with Store(agent_home(), print).changing():
    print("holding", flush=True)
    sys.stdin.read()
"""


def make(ledger, days_old=0, **fields):
    return ledger.create("chatgpt", "https://chatgpt.com/", createdAt=iso_time(time.time() - days_old * DAY), **fields)[
        0
    ]["sessionId"]


def ids(ledger):
    return {record["sessionId"] for record in ledger.all()}


@pytest.mark.parametrize(
    "url", ["https://chatgpt.com/", "https://chatgpt.com/c/WEB:1", "https://chatgpt.com/g/g-p-1/project"]
)
def test_gate_creating_on_a_url_that_is_not_durable_stores_null_and_keeps_the_original(ledger, url):
    record, _ = ledger.create("chatgpt", url)
    assert (ledger.get(record["sessionId"])["conversationUrl"], record["originalUrl"]) == (None, url)


@pytest.mark.parametrize(
    "url", [None, "https://chatgpt.com/", "https://chatgpt.com/c/WEB:1", "https://example.com/c/abc"]
)
def test_gate_an_update_that_is_not_durable_keeps_the_last_url_and_applies_the_rest(ledger, url):
    session = ledger.create("chatgpt", GOOD)[0]["sessionId"]
    ledger.update(session, conversationUrl=url, status="polling")
    assert (ledger.get(session)["conversationUrl"], ledger.get(session)["status"]) == (GOOD, "polling")


def test_gate_stores_a_cleaned_url(ledger):
    assert ledger.update(make(ledger), conversationUrl=GOOD + "\n")["conversationUrl"] == GOOD


@pytest.mark.parametrize(
    ("vendor", "url"), [("gemini", "https://gemini.google.com/app"), ("grok", "https://grok.com/c/a_b?rid=1")]
)
def test_gate_lets_gemini_and_grok_urls_pass(ledger, vendor, url):
    record, _ = ledger.create(vendor, url)
    assert record["conversationUrl"] == url
    assert ledger.update(record["sessionId"], conversationUrl=url + "x")["conversationUrl"] == url + "x"


def test_the_file_has_agbrowses_form_and_is_private(ledger):
    session = make(ledger, answer="한글 \ud83d")
    content = ledger.store.path.read_text(encoding="utf-8")
    assert re.fullmatch(r"[0-7][0-9A-HJKMNP-TV-Z]{25}", session)
    assert content.startswith('{\n  "version": 1,\n  "sessions": [\n')
    assert '"answer": "한글 \\ud83d"' in content
    assert re.search(r'"updatedAt": "\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"', content)
    assert ledger.store.path.stat().st_mode & 0o777 == 0o600


def test_25_processes_with_20_updates_each_lose_none(ledger):
    session = make(ledger)
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, session, f"w{n}"], stdin=subprocess.PIPE) for n in range(25)
    ]
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0] * 25
    assert sum(bool(re.fullmatch(r"w\d+-\d+", key)) for key in ledger.get(session)) == 500


def test_a_killed_lock_holder_blocks_nobody(ledger):
    session = make(ledger)
    with subprocess.Popen([sys.executable, "-c", HOLDER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"holding\n"
        holder.kill()
    assert ledger.store.path.with_suffix(".json.lock").exists()
    assert ledger.update(session, status="polling")["status"] == "polling"


def test_another_programs_lock_is_broken_only_when_it_is_dead_or_old(ledger, monkeypatch):
    monkeypatch.setattr(store_lock, "_SECONDS_FOR_OTHERS", 0.3)
    session, lock = make(ledger), ledger.store.path.with_suffix(".json.lock")
    with subprocess.Popen([sys.executable, "-c", ""]) as dead:
        pass
    now = time.time()
    for pid, age, breaks in (
        (os.getpid(), 0, False),
        (os.getpid(), 301, True),
        (dead.pid, 0, True),
        (None, -60, False),
        (None, 60, True),
    ):
        lock.write_text(json.dumps({"pid": pid, "acquiredAt": iso_time(now - age)}) if pid else "")
        os.utime(lock, (now - age, now - age))
        if breaks:
            ledger.update(session, status="polling")
        else:
            assert failure(ledger.update, session, status="polling").code == "session.store-locked"
        assert lock.exists() is not breaks


def test_a_damaged_store_gives_up_its_whole_records_and_is_kept_aside(ledger, told, moorage):
    first, second, _ = (make(ledger) for _ in range(3))
    damaged = ledger.store.path.read_bytes()[:-300]
    ledger.store.path.write_bytes(damaged)
    listed = moorage.run("web-ai", "sessions", "list")
    assert (first in listed.stdout, second in listed.stdout, "is damaged" in listed.stderr) == (True, True, True)
    assert ledger.store.path.read_bytes() == damaged

    new = make(ledger)
    [aside] = ledger.store.folder.glob("*.damaged-*")
    assert (aside.read_bytes(), ids(ledger), str(aside) in told[-1]) == (damaged, {first, second, new}, True)


@pytest.mark.parametrize("content", [b"", b"[]", b"\x00\x00\x00\x00", b'{"sessions": 3}'])
def test_a_store_with_nothing_readable_is_never_taken_for_empty(ledger, moorage, content):
    make(ledger)
    ledger.store.path.write_bytes(content)
    assert moorage.error("web-ai", "sessions", "list")["errorCode"] == "session.store-damaged"


def test_a_finished_answer_is_not_taken_back(ledger):
    session = make(ledger, status="complete", answer="whole")
    assert ledger.update(session, status="timeout")["status"] == "complete"


def test_the_sweep_takes_only_our_own_collected_records_and_archives_them_first(ledger):
    old = make(ledger, 31, status="complete", answer="old")
    kept = {
        make(ledger, 31, status="timeout"),
        make(ledger, 31, status="complete", answer="x", writtenBy=None),
        make(ledger, 29, status="failed"),
    }
    archived = []
    pruning.sweep(ledger, lambda record: archived.append((record["answer"], old in ids(ledger))))
    assert (ids(ledger), archived) == (kept, [("old", True)])


def test_the_cap_takes_the_oldest_and_spares_a_run_that_may_yet_finish(ledger, sessions, monkeypatch):
    monkeypatch.setenv("MOORAGE_MAX_SESSIONS", "3")
    running = make(ledger, 40, deadlineAt=iso_time(time.time() + DAY))
    finished = [make(ledger, days, status="failed") for days in (4, 3, 2, 1)]
    assert sessions.prune()["removed"] == 2
    assert ids(ledger) == {running, *finished[2:]}


def test_prune_by_age_time_and_status_archives_the_answers(ledger, moorage):
    make(ledger, 10, status="complete", answer="about quinces", prompt="fruit?")
    failed, recent = make(ledger, 10, status="failed"), make(ledger, 1, status="failed")
    assert moorage.json("web-ai", "sessions", "prune")["removed"] == 0
    assert moorage.json("web-ai", "sessions", "prune", "--older-than", "7", "--status", "complete")["remaining"] == 2
    assert (ids(ledger), moorage.json("search", "quinces")["results"][0]["url"]) == ({failed, recent}, None)
    moorage.run("web-ai", "sessions", "prune", "--before", iso_time(time.time() - 2 * DAY))
    assert ids(ledger) == {recent}


def test_nothing_is_pruned_if_its_answer_cannot_be_archived(ledger, sessions, home):
    session = make(ledger, 40, status="complete", answer="kept")
    home.write_text("a file where the home should be")
    failure(sessions.prune)
    assert ids(ledger) == {session}


@needs_samples
def test_agbrowses_store_opens_whole_and_unknown_keys_survive_an_update(ledger, moorage):
    original = json.loads((AGBROWSE / "web-ai-sessions.json").read_bytes())
    original["novel"], original["sessions"][3]["novel"] = [1], {"a": 1}
    ledger.store.folder.mkdir()
    ledger.store.path.write_text(json.dumps(original))
    shutil.copy(AGBROWSE / "web-ai-baselines.json", ledger.store.folder)
    listed = moorage.json("web-ai", "sessions", "list")["sessions"]
    by_age = sorted(original["sessions"], key=lambda record: parse_time(record["createdAt"]))
    assert [{key: value for key, value in record.items() if key != "sortKey"} for record in listed] == by_age
    assert len(moorage.run("web-ai", "sessions", "list").stdout.splitlines()) == 9

    updated = ledger.update(original["sessions"][3]["sessionId"], status="timeout")
    original["sessions"][3] |= {"status": "timeout", "updatedAt": updated["updatedAt"]}
    assert json.loads(ledger.store.path.read_bytes()) == original
    assert moorage.run("web-ai", "resume", by_age[1]["sessionId"]).stdout == by_age[1]["answer"] + "\n"


@needs_samples
def test_prompt_hashes_are_agbrowses():
    cases = json.loads((AGBROWSE / "prompt-hash-cases.json").read_bytes())
    assert len(cases) == 8
    for case in cases:
        fields = dict(case["input"])
        vendor, uploads = fields.pop("vendor", "chatgpt"), fields.pop("attachmentPolicy", None) == "upload"
        assert Prompt(**fields).hash(vendor, uploads=uploads) == case["promptHash"], case["name"]


def test_render_gives_a_bare_prompt_as_typed_and_else_the_envelope(sessions, tmp_path):
    assert sessions.render("  as typed\n")["rendered"]["composerText"] == "  as typed\n"
    (tmp_path / "a.py").write_text("if x:\n    y()\n", encoding="utf-16")
    text = sessions.render(
        "ignored", question="Why?", goal="Ship", system="Be terse", context_from_files=[f"{tmp_path}/*.py"]
    )["rendered"]["composerText"]
    assert text.startswith("[SYSTEM]\nBe terse\n\n[USER]\n## Goal\nShip\n\n## Question\nWhy?\n\n[UNTRUSTED_CONTEXT]\n")
    assert "a.py\nif x:\n    y()\n\n[INSTRUCTIONS]\n" in text


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["sessions", "resume", "01UNKNOWN"], "input.session-not-found"),
        (["poll"], "input.session-not-found"),
        (["sessions", "prune", "--older-than", "soon"], "input.invalid"),
        (["send", "--prompt", "x", "--timeout", "-3"], "input.invalid"),
        (["send", "--prompt", "x", "--deadline", "2020-01-01"], "input.invalid"),
        (["send", "--prompt", " \n"], "input.prompt-missing"),
        (["send", "--prompt", "😀" * 25_001], "context.over-budget"),
        (["send", "--prompt", "x", "--file", "no-such-file"], "provider.attachment-preflight"),
        (["send", "--prompt", "x", "--context-from-files", "no-such-*"], "input.invalid"),
        (["send", "--prompt", "x", "--vendor", "claude"], "provider.runtime-disabled"),
        (["send", "--prompt", "x", "--model", "heavy"], "provider.model-mismatch"),
        (["send", "--prompt", "x", "--url", "https://chatgpt.com/c/WEB:1"], "input.invalid"),
        (["send", "--prompt", "x", "--url", "https://chatgpt.com.example/"], "input.invalid"),
        (["work", "send", "--prompt", "x", "--power", "7"], "input.invalid"),
        (["status"], "cdp.unreachable"),
    ],
    ids=lambda value: " ".join(value)[:40] if isinstance(value, list) else "",
)
def test_bad_input_gives_a_typed_error_and_stores_nothing(moorage, ledger, arguments, code):
    assert moorage.error("web-ai", *arguments)["errorCode"] == code
    assert not ledger.store.path.exists()


def test_a_send_without_a_browser_leaves_a_failed_record_with_its_prompt(sessions, ledger):
    assert failure(sessions.send, "keep me").code == "cdp.unreachable"
    assert [(record["status"], record["prompt"]) for record in ledger.all()] == [("failed", "keep me")]


def test_a_flag_that_we_lack_is_refused_by_name(moorage):
    assert "--web-search" in moorage.run("web-ai", "send", "--prompt", "x", "--web-search", status=2).stderr


def test_a_piped_answer_is_exact_even_from_a_record_without_a_vendor(ledger, moorage):
    answer = "\x1b[31mred\x1b[0m"
    with ledger.store.changing() as records:
        records.append({"sessionId": "theirs", "status": "complete", "answer": answer})
    assert moorage.run("web-ai", "poll", "--session", "theirs").stdout == answer + "\n"


def test_forget_passes_over_records_of_any_shape(ledger, moorage, tmp_path):
    odd = [{"sessionId": "A\ud800", "vendor": "chatgpt"}, {"sessionId": ["B"], "vendor": ["a"], "conversationUrl": 7}]
    with ledger.store.changing() as records:
        records += [*odd, {"sessionId": "C", "vendor": "chatgpt", "conversationUrl": "https://chatgpt.com/c/abc"}]
    moorage.run("import", save(tmp_path / "export.json", [chatgpt("abc", "A secret.")]))
    assert moorage.json("forget", "abc", "--yes")["sessions"] == 1
    assert ledger.store.read() == odd
