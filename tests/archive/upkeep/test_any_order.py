"""Imports and upkeep in any order, while files of the home are deleted, cut and changed between them.

After every step, two things must hold. `verify` passes only if everything that was acknowledged is there. And whatever
could be got back from the home or the backup before a command can still be got back after it, unless it was forgotten.
"""

import os
import random
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from moorage import MoorageError
from support.archives import Bench
from support.export_files import as_bytes
from support.export_records import PNG, chatgpt, image, multimodal, node

pytestmark = pytest.mark.slow

CHATS = [f"chat{number}" for number in range(4)]
SEEDS = range(int(os.environ.get("MOORAGE_SEEDS", "8")))
STEPS = 25


def file_of(chat):
    return f"file_{CHATS.index(chat):032x}", PNG + chat.encode()


def texts_of(chat, length):
    return [f"{chat}word{turn} {random.Random(turn).randbytes(4000).hex()}" for turn in range(length)]


def record_of(chat, length):
    first, *others = texts_of(chat, length)
    return chatgpt(chat, node("m0", "user", multimodal(image(file_of(chat)[0]), first)), *others)


def readable(archive):
    """Each message and attachment that the archive gives, as (chat, content)."""
    found = set()
    for chat in CHATS:
        with suppress(MoorageError):
            for message in archive.get(chat)["messages"]:
                found.add((chat, message["text"]))
                paths = (Path(file["path"]) for file in message["attachments"] if file["available"])
                found |= {(chat, path.read_bytes()) for path in paths if path.is_file()}
    return found


class Machine:
    def __init__(self, folder, seed):
        self.dice, self.folder = random.Random(seed), folder
        self.home, self.target = folder / "home", folder / "backup"
        self.genuine = {(chat, one) for chat in CHATS for one in (*texts_of(chat, 6), file_of(chat)[1])}
        # What this database has acknowledged: the messages and attachments, and the raw records.
        self.expected, self.raw = set(), set()
        self.forgotten = set()

    def do_import(self):
        chat = self.dice.choice(CHATS)
        lengths = self.dice.sample(range(1, 7), self.dice.choice([1, 4]))
        name, content = file_of(chat)
        with Bench(self.home) as archive:
            report = archive.take_zip({"conversations.json": [record_of(chat, n) for n in lengths], name: content})
        if report["outcome"] == "complete" and not report["conversations"]["skipped"]:
            self.expected |= {(chat, one) for one in (*texts_of(chat, max(lengths)), content)}
            self.raw |= {(chat, as_bytes(record_of(chat, length))) for length in lengths}

    def do_backup(self):
        with Bench(self.home) as archive:
            archive.backup(self.target)

    def do_restore(self):
        self._note_a_new_database()
        with Bench(self.home) as archive:
            archive.restore(self.target)
        self.expected |= {one for one in self.from_backup() if one[0] not in self.forgotten}

    def do_forget(self):
        chat = self.dice.choice(CHATS)
        with Bench(self.home) as archive:
            archive.to_forget(chat)
            # Even if it fails, it may have got far enough.
            self.forgotten.add(chat)
            self.expected = {one for one in self.expected if one[0] != chat}
            self.raw = {one for one in self.raw if one[0] != chat}
            archive.forget(chat)

    def do_reindex(self):
        with Bench(self.home) as archive:
            archive.reindex()

    def do_start_again(self):
        self._note_a_new_database()
        Bench(self.home, start_again=True).close()

    def _note_a_new_database(self):
        database = self.home / "archive.sqlite3"
        if not database.exists() or not database.stat().st_size:
            self.expected, self.raw = set(), set()

    def damage(self):
        files = sorted(path for path in self.home.rglob("*") if path.is_file())
        databases = [path for path in files if path.suffix == ".sqlite3"]
        if not files:
            return
        path = self.dice.choice(databases if databases and self.dice.random() < 0.7 else files)
        content = bytearray(path.read_bytes())
        how = self.dice.choice(["delete", "empty", "cut", "zero", "zero", *["flip"] * 8])
        # Most of a small database is empty space, where damage would test nothing.
        used = [at for at in self.dice.choices(range(len(content) or 1), k=500) if content and content[at]]
        if how == "delete" or not used:
            path.unlink()
            return
        if how == "flip":
            content[used[0]] ^= 1 << self.dice.randrange(8)
        elif how == "zero":
            start = self.dice.randrange(len(content)) // 16384 * 16384
            content[start : start + 16384] = bytes(len(content[start : start + 16384]))
        path.write_bytes(content[: {"empty": 0, "cut": used[0]}.get(how)])

    def from_backup(self):
        return self._from(self.target)

    def _from(self, backup):
        shutil.rmtree(self.folder / "trial", ignore_errors=True)
        with Bench(self.folder / "trial") as archive, suppress(MoorageError):
            archive.restore(backup)
            return readable(archive)
        return set()

    def recoverable(self):
        """What a user can get from a copy of the home, as it is or rebuilt, and from the backup."""
        copy, found = self.folder / "copy", self.from_backup()
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(self.home, copy)
        with suppress(MoorageError), Bench(copy) as archive:
            found |= readable(archive)
            if not found >= self.expected:
                with suppress(MoorageError):
                    archive.reindex()
                found |= readable(archive)
        contents = {path.read_bytes() for path in copy.glob("files/*/*")}
        found |= {(chat, file_of(chat)[1]) for chat in CHATS if file_of(chat)[1] in contents}
        return {one for one in found & self.genuine if one[0] not in self.forgotten}

    def check_verify(self):
        """Returns whether it passed."""
        try:
            with Bench(self.home) as archive:
                if not archive.verify()["ok"]:
                    return False
        except MoorageError:
            return False
        with Bench(self.home) as archive:
            assert self.expected <= readable(archive) <= self.genuine
            assert {raw for _, raw in self.raw} <= set(archive.raw_records())
            for chat, text in self.expected:
                assert isinstance(text, bytes) or archive.found(text.split()[0]) == [chat]
        return True


@pytest.mark.parametrize("seed", SEEDS)
def test_verify_is_honest_and_no_command_loses_a_last_copy(tmp_path, seed):
    machine = Machine(tmp_path, seed)
    commands = [machine.do_import] * 3 + [machine.do_backup, machine.do_restore, machine.do_reindex] * 2
    commands += [machine.do_forget, machine.do_start_again]
    machine.do_import()
    assert machine.check_verify()
    before = machine.recoverable()
    assert before == machine.expected
    for step in range(STEPS):
        if step > 3 and machine.dice.random() < 0.2:
            machine.damage()
            before = machine.recoverable()
        else:
            command = machine.dice.choice(commands)
            print(command.__name__)
            with suppress(MoorageError):
                command()
            after = machine.recoverable()
            assert {one for one in before if one[0] not in machine.forgotten} <= after
            before = after
        machine.check_verify()
    # Chance seldom brings the worst order: the database is lost, a new one is begun, and the nightly backup runs.
    in_backup = {one for one in machine.from_backup() if one[0] not in machine.forgotten}
    (machine.home / "archive.sqlite3").unlink(missing_ok=True)
    machine.do_start_again()
    with suppress(MoorageError):
        machine.do_backup()
    assert in_backup <= machine.from_backup()
