"""Kill the receiver at random points of a transfer, and check that nothing acknowledged is ever lost.

./dev python benchmarks/transfer_soak.py [--kills 100] [--seed 1]
"""

import argparse
import hashlib
import json
import random
import tempfile
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path

from transfer_rig import CHUNK, Export, Sender, serve
from websockets.exceptions import ConnectionClosed

from moorage import Archive


def transfer_until_killed(home: Path, sender: Sender, dice: random.Random) -> str:
    """The kill comes a random moment after a random answer. Gives the step that the sender was waiting for."""
    chunks = sender.export.length // CHUNK
    # Verifying and importing are one answer each, but deserve more than one kill in `chunks`.
    fatal_answer = dice.choice([*range(chunks), *[chunks, chunks + 1] * (chunks // 4)])
    delay = dice.uniform(0, 0.1 if fatal_answer > chunks else 0.005)
    last_kind = ""
    with serve(home) as receiver:
        killer = threading.Timer(delay, receiver.process.kill)
        with suppress(ConnectionClosed):
            for number, answer in enumerate(sender.run(receiver)):
                last_kind = answer["kind"]
                if number == fatal_answer:
                    killer.start()
        killer.join()
    receiving = "receiving" if sender.acknowledged < sender.export.length else "verifying"
    return {"staged": "importing", "imported": "finished"}.get(last_kind, receiving)


def finish_and_check(home: Path, sender: Sender) -> None:
    export = sender.export
    for stage in home.glob("receiver/stages/*/bytes"):
        staged = stage.read_bytes()
        assert len(staged) >= sender.acknowledged, "acknowledged bytes are missing from the stage"
        assert staged == export.read(0, len(staged)), "the stage holds other bytes than were sent"
    with serve(home) as receiver:
        *_, ending = sender.run(receiver, resume=True)
    assert ending.get("outcome") == "complete", ending

    # The receiver has checked the digest too, but this does not take its word for it.
    with Archive.open(home) as archive:
        archive.export("original", home / "out.json")
    records = sorted(json.loads((home / "out.json").read_bytes()), key=lambda record: int(record["id"][1:]))
    rebuilt = f"[{','.join(map(json.dumps, records))}]".encode()
    assert hashlib.sha256(rebuilt).hexdigest() == export.sha256, "the archive does not give back what was sent"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    dice, export = random.Random(options.seed), Export(conversations=96, bytes_each=64 * 1024)
    killed_while: Counter[str] = Counter()
    for _ in range(options.kills):
        with tempfile.TemporaryDirectory() as folder:
            sender = Sender(export)
            killed_while[transfer_until_killed(Path(folder), sender, dice)] += 1
            finish_and_check(Path(folder), sender)
    print(json.dumps({"intact": killed_while.total(), "killedWhile": killed_while}))


if __name__ == "__main__":
    main()
