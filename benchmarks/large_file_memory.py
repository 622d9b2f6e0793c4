"""Peak memory of `moorage import` on a ZIP with one huge member.

    ./dev python benchmarks/large_file_memory.py [--mb 5000]

It needs about twice that size in free disk space, and deletes what it wrote.
"""

import argparse
import json
import random
import tempfile
import zipfile
from pathlib import Path

from contenders import Moorage
from measuring import check

VIDEO = "file_00000000000000000000000000000001"


def write_zip_with_video(path: Path, megabytes: int) -> Path:
    message = {
        "author": {"role": "user"},
        "content": {"content_type": "text", "parts": ["What happens in this video?"]},
        "metadata": {"attachments": [{"id": VIDEO, "name": "holiday.mp4"}]},
    }
    record = {"id": "video", "current_node": "m", "mapping": {"m": {"parent": None, "message": message}}}
    megabyte = random.Random(1).randbytes(10**6)
    with zipfile.ZipFile(path, "w") as export:
        export.writestr("conversations-000.json", json.dumps([record]))
        with export.open(f"{VIDEO}.dat", "w", force_zip64=True) as member:
            for _ in range(megabytes):
                member.write(megabyte)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mb", type=int, default=5000)
    megabytes = parser.parse_args().mb
    with tempfile.TemporaryDirectory() as folder:
        export = write_zip_with_video(Path(folder, "export.zip"), megabytes)
        run = Moorage(Path(folder, "home")).run("import", export, watch_memory=True)
    check("the files", run.output["attachments"], {"stored": 1, "unavailable": 0})
    print(f"One member of {megabytes:,} MB: {run.peak_mb:.0f} MB peak, {run.seconds:.0f} s")


if __name__ == "__main__":
    main()
