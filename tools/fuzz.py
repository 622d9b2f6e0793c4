"""Runs atheris on the targets in fuzz_targets.py, one after another. Linux and macOS.

    ./dev fuzz [TARGET...] [--seconds 180] [--exports FILE...]

A finding ends its target's run, and its input is saved under build/fuzz/. Replay it with --replay FILE.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["moorage"]):
    import fuzz_targets

FINDINGS = Path(__file__).resolve().parents[1] / "build" / "fuzz"


def fuzz(name: str, seconds: int, exports: list[Path], replay: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        target = fuzz_targets.TARGETS[name](Path(scratch), exports)
        corpus, words = Path(scratch, "corpus"), Path(scratch, "words")
        corpus.mkdir()
        for number, seed in enumerate(target.seeds):
            (corpus / str(number)).write_bytes(seed)
        words.write_text("".join('"' + "".join(f"\\x{byte:02x}" for byte in w.encode()) + '"\n' for w in target.words))
        FINDINGS.mkdir(parents=True, exist_ok=True)
        limits = [f"-max_total_time={seconds}", "-timeout=20", "-max_len=4096", "-print_final_stats=1"]
        places = [f"-dict={words}", f"-artifact_prefix={FINDINGS / name}-", str(replay or corpus)]
        atheris.Setup([sys.argv[0], *limits, *places], target.check)
        atheris.Fuzz()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(fuzz_targets.TARGETS))
    parser.add_argument("--seconds", type=int, default=180, help="for each target")
    parser.add_argument("--exports", type=Path, nargs="*", default=[], help="JSON exports whose records to start from")
    parser.add_argument("--replay", type=Path, metavar="FILE")
    options = parser.parse_args()
    if unknown := set(options.targets) - fuzz_targets.TARGETS.keys():
        parser.error(f"{min(unknown)} is no target")
    if len(options.targets) == 1:
        fuzz(options.targets[0], options.seconds, options.exports, options.replay)
        return 0
    # libFuzzer ends the process, so each target needs one of its own.
    shared = ["--seconds", str(options.seconds), "--exports", *map(str, options.exports)]
    names = options.targets or fuzz_targets.TARGETS
    failed = [name for name in names if subprocess.call([sys.executable, __file__, name, *shared])]
    print(f"fuzz: findings in {', '.join(failed)}" if failed else "fuzz: no findings", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
