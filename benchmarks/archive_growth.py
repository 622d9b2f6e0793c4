"""Check that the cost of a job follows the job, and not the archive or a chat's past.

./dev python benchmarks/archive_growth.py [syncs] [small-jobs] [disk]
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from contenders import Moorage
from measuring import Row, check

from moorage import Archive

SYNCS, SMALL, LARGE, REPEATS = 300, 2000, 200_000, 7


def chat(name: str, texts: list[str]) -> dict[str, object]:
    mapping = {}
    for number, text in enumerate(texts):
        author = {"role": ("user", "assistant")[number % 2]}
        message = {"id": f"m{number}", "author": author, "content": {"content_type": "text", "parts": [text]}}
        mapping[f"m{number}"] = {"id": f"m{number}", "parent": f"m{number - 1}" if number else None, "message": message}
    updated = 1.7e9 + random.Random(name).randrange(10**7) + len(texts)
    return {"id": name, "title": name, "update_time": updated, "mapping": mapping, "current_node": f"m{len(texts) - 1}"}


def bytes_in(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            total += path.stat().st_size if path.is_file() else 0
    return total


def syncs(folder: Path) -> Iterator[Row]:
    dice = random.Random(1)
    words = ["".join(dice.choices("etaoinshrdlucmfwyp", k=dice.randint(2, 9))) for _ in range(5000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    texts = [" ".join(dice.choices(words, weights, k=150)) for _ in range(2 * SYNCS)]
    export, seconds = folder / "chat.json", 0.0
    for turns in range(1, SYNCS + 1):
        export.write_text(json.dumps([chat("long", texts[: 2 * turns])]))
        began = time.process_time()
        with Archive.open(folder / "home") as archive:
            archive.import_paths(export)
        seconds += time.process_time() - began
    with Archive.open(folder / "home") as archive:
        verdict = archive.verify()
    check("the versions and the problems", (verdict["rawRecords"], verdict["problems"]), (SYNCS, []))
    work = f"A chat imported after each of {SYNCS} turns"
    measured = f"the last version has {export.stat().st_size / 1e3:.0f} kB"
    yield Row(work, measured, seconds, " CPU s", at_most=30)
    yield Row("Its home afterwards", "", bytes_in(folder / "home") / 1e6, " MB", at_most=5)


def cost(moorage: Moorage, *arguments: str | Path) -> tuple[float, float]:
    """The CPU seconds and the peak megabytes of one command, as Linux counts them."""
    # A small process starts the command, because a child's peak begins at the size of its parent.
    starter = "import resource as r, subprocess as s, sys; s.check_call(sys.argv[1:], stdout=s.DEVNULL); "
    starter += "u = r.getrusage(r.RUSAGE_CHILDREN); print(u.ru_utime + u.ru_stime, u.ru_maxrss / 1e3)"
    command = [sys.executable, "-c", starter, sys.executable, "-m", "moorage", *map(str, arguments)]
    seconds, megabytes = map(float, subprocess.check_output(command, env=moorage.environment).split())
    return seconds, megabytes


def small_jobs(folder: Path) -> Iterator[Row]:
    export, homes = folder / "chats.json", {}
    for size in (SMALL, LARGE):
        export.write_text(json.dumps([chat(f"c{n}", [f"question {n}", f"answer {n}"]) for n in range(size)]))
        homes[size] = Moorage(folder / str(size))
        check("the chats", homes[size].run("import", export).output["conversations"]["new"], size)
    jobs: dict[str, tuple[str | Path, ...]] = {
        "Import one chat": ("import", export),
        "`list --limit 20`": ("list", "--limit", "20"),
    }
    for work, arguments in jobs.items():
        costs: dict[int, list[tuple[float, float]]] = {size: [] for size in homes}
        for repeat in range(REPEATS):
            export.write_text(json.dumps([chat(f"new{repeat}", ["question", "answer"])]))
            for size, moorage in homes.items():
                costs[size].append(cost(moorage, *arguments))
        for column, unit in enumerate(("CPU s", "MB")):
            large, small = (statistics.median(one[column] for one in costs[size]) for size in (LARGE, SMALL))
            measured = f"{large:.3g} and {small:.3g} {unit}"
            yield Row(f"{work}, {LARGE:,} chats against {SMALL:,}", measured, large / small, "×", at_most=1.5)
    yield Row(f"`list --json` of {LARGE:,} chats", "peak memory", cost(homes[LARGE], "list", "--json")[1], " MB")


def disk(folder: Path) -> Iterator[Row]:
    """Random Chinese is the worst case: it hardly compresses, and nearly every pair of characters is a new word."""
    dice, letters = random.Random(1), [chr(code) for code in range(0x4E00, 0x9FA6)]
    chats = [chat(f"c{n}", ["".join(dice.choices(letters, k=5000)) for _ in range(4)]) for n in range(1060)]
    export = folder / "chinese.json"
    export.write_text(json.dumps(chats, ensure_ascii=False), encoding="utf-8")
    moorage, sizes, ended = Moorage(folder / "home"), [0], threading.Event()

    def watch() -> None:
        while not ended.wait(0.02):
            sizes.append(bytes_in(moorage.home))

    threading.Thread(target=watch).start()
    try:
        moorage.run("import", export)
    finally:
        ended.set()
    given, peak = export.stat().st_size, max(sizes)
    measured = f"{peak / 1e6:.0f} MB at the peak, {bytes_in(moorage.home) / 1e6:.0f} MB at the end"
    yield Row(f"Disk for {given / 1e6:.0f} MB of random Chinese", measured, peak / given, "× the JSON")


def main() -> None:
    parts = {"syncs": syncs, "small-jobs": small_jobs, "disk": disk}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help="Default: all.")
    missed = False
    for name in parser.parse_args().parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            for row in parts[name](Path(folder)):
                print(row, flush=True)
                missed |= not row.is_met
    if missed:
        raise SystemExit("A target was missed.")


if __name__ == "__main__":
    main()
