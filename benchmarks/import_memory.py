"""Peak memory of `moorage import`, on a large export and on a ZIP with one huge member. Linux and macOS.

    ./dev python benchmarks/import_memory.py [--export-mb 1000] [--member-mb 5000]

It needs about twice the member's size in free disk space, and deletes what it wrote.
The exit status is 1 if an import passes the budget or stores other counts than its input holds.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

BUDGET_MB = 250
VIDEO = "file_00000000000000000000000000000001"


def write_export(folder: Path, megabytes: int) -> tuple[Path, dict[str, int]]:
    # In a process of its own: a child's peak memory starts at its parent's.
    script, path = Path(__file__).with_name("make_corpus.py"), folder / "export.json"
    truth = json.loads(subprocess.check_output([sys.executable, script, path, "--mb", str(megabytes), "--zip"]))
    path.unlink()
    return path.with_suffix(".zip"), {name: truth[name] for name in ("conversations", "messages")}


def write_zip_with_video(folder: Path, megabytes: int) -> tuple[Path, dict[str, int]]:
    message = {
        "author": {"role": "user"},
        "content": {"content_type": "text", "parts": ["What happens in this video?"]},
        "metadata": {"attachments": [{"id": VIDEO, "name": "holiday.mp4"}]},
    }
    record = {"id": "video", "current_node": "m", "mapping": {"m": {"parent": None, "message": message}}}
    path, megabyte = folder / "export.zip", random.Random(1).randbytes(10**6)
    with zipfile.ZipFile(path, "w") as export:
        export.writestr("conversations-000.json", json.dumps([record]))
        with export.open(f"{VIDEO}.dat", "w", force_zip64=True) as member:
            for _ in range(megabytes):
                member.write(megabyte)
    return path, {"conversations": 1, "messages": 1, "files": 1, "unavailableAttachments": 0}


def measure(title: str, export: Path, expected: dict[str, int]) -> bool:
    command = [sys.executable, "-m", "moorage", "--home", str(export.with_name("home")), "--json"]
    started = time.monotonic()
    process = subprocess.Popen([*command, "import", export], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.monotonic() - started
    peak_mb = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    stats = json.loads(subprocess.check_output([*command, "stats"]))
    stored = {name: stats[name] for name in expected}
    passed = status == 0 and stored == expected and peak_mb <= BUDGET_MB
    print(
        f"{title}: {peak_mb:.0f} MB peak, {seconds:.0f} s ({usage.ru_utime + usage.ru_stime:.0f} s of CPU), "
        f"{stats['bytes'] / 1e6:,.0f} MB on disk, {stored}: {'ok' if passed else f'FAILED, expected {expected}'}",
        flush=True,
    )
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--export-mb", type=int, default=1000)
    parser.add_argument("--member-mb", type=int, default=5000)
    options = parser.parse_args()
    passed = True
    for title, write, megabytes in (
        ("conversations.json", write_export, options.export_mb),
        ("One member", write_zip_with_video, options.member_mb),
    ):
        with tempfile.TemporaryDirectory() as folder:
            passed &= measure(f"{title} of {megabytes:,} MB", *write(Path(folder), megabytes))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
