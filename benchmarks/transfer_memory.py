"""Send one large bundle to a real `moorage serve`, and report its peak memory and speed. Linux only.

./dev python benchmarks/transfer_memory.py [--mib 4096]

It needs 2.5 times that much free space in the temporary folder, and deletes its files.
"""

import argparse
import json
import re
import tempfile
import time
from pathlib import Path

from transfer_rig import Export, Sender, serve

MOST_MEGABYTES = 200


def peak_megabytes(process_id: int) -> float:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process_id}/status").read_text())
    return round(int(kibibytes) * 1024 / 1e6, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=int, default=4096)
    export = Export(conversations=parser.parse_args().mib, bytes_each=1024**2)
    # The last of each kind of answer stays: `ack` is when all bytes were in.
    moments = {}
    with tempfile.TemporaryDirectory() as folder, serve(Path(folder)) as receiver:
        started = time.monotonic()
        for answer in Sender(export).run(receiver):
            seconds = round(time.monotonic() - started, 1)
            moments[answer["kind"]] = {"seconds": seconds, "peakMegabytes": peak_megabytes(receiver.process.pid)}
    print(json.dumps({"bytes": export.length, **moments}, indent=2))
    assert answer.get("outcome") == "complete", answer
    assert moments["staged"]["peakMegabytes"] <= MOST_MEGABYTES


if __name__ == "__main__":
    main()
