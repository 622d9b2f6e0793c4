"""What the first release's extension stored must still work."""

import json
import time
import zipfile
from pathlib import Path

import pytest

from moorage import Archive
from moorage.fixtures.chatgpt_files import File
from support.extension_user import PAGE_URL, batch_reads, numbered_chats, raw_records, single_reads

pytestmark = [pytest.mark.browser, pytest.mark.shared_browser]
# The files that version 0.1 left in OPFS, for the history below. It met a rate limit after three chats and was paused,
# and that bundle was never accepted. After Resume, its page was closed between the two files of the fourth chat.
STOPPED_RUN = Path(__file__).parents[1] / "released" / "format-1" / "extension-run.zip"
WRITE_OPFS = """async (files) => {
  const root = await navigator.storage.getDirectory();
  for (const [name, bytes] of Object.entries(files)) {
    const stream = await (await root.getFileHandle(name, { create: true })).createWritable();
    await stream.write(new Uint8Array(bytes));
    await stream.close();
  }
}"""


def history(site):
    chats = numbered_chats(7)
    for chat, name in ((chats[6], "A"), (chats[3], "B"), (chats[3], "C")):
        site.files[f"file-{name * 22}"] = File(name, name.encode() * 3)
        chat.user("See this", attachments=[{"id": f"file-{name * 22}", "name": name}])
    site.chats = {chat.id: chat for chat in chats}
    return chats


def test_a_run_that_the_first_release_left_unfinished_resumes_at_its_pace(user, site, serve, home):
    chats = history(site)
    with zipfile.ZipFile(STOPPED_RUN) as stored:
        files = {name: stored.read(name) for name in stored.namelist()}
    # The times are moved a little ahead, so that the old pace still applies however slow this machine is.
    events = [json.loads(line) for line in files["journal-v1.jsonl"].splitlines()]
    moved = (event | {"at": (time.time() + 600) * 1000} if "at" in event else event for event in events)
    files["journal-v1.jsonl"] = "".join(f"{json.dumps(event)}\n" for event in moved).encode()
    user.page.goto(PAGE_URL.replace("import.html", "manifest.json"))
    user.page.evaluate(WRITE_OPFS, {name: list(content) for name, content in files.items()})
    user.page.close()
    user.open_page()

    user.enter(serve)
    user.press("Resume")
    user.page.locator("#pace", has_text="To keep your own ChatGPT working").wait_for()
    user.press("Pause")
    user.skip_time(600 + 70)
    user.press("Resume")
    counts = user.finish(serve)

    assert (counts["imported"], counts["files"]) == (7, 3)
    assert set(raw_records(home)) == set(site.chats)
    assert {*single_reads(site), *batch_reads(site)[0]} == {chat.id for chat in chats[:3]}
    assert sum("/files/download/" in request.path for request in site.requests) == 1
    with Archive.open(home) as archive:
        shown = [file for message in archive.get(chats[3].id)["messages"] for file in message["attachments"]]
    assert [Path(file["path"]).read_bytes() for file in shown] == [b"BBB", b"CCC"]
