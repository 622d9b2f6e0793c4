"""Peak memory and archive size of `moorage import` on a Claude artifact or a ChatGPT canvas with many edits.

    ./dev python benchmarks/edited_document.py [--edits 1000]

It fails if 1,000 edits or fewer take more than 250 MB.
"""

import argparse
import json
import re
import tempfile
from pathlib import Path

from contenders import Moorage
from measuring import check

LINES = 10_000
TARGET_EDITS, TARGET_MB = 1000, 250


def line(number: int, state: str) -> str:
    return f"const item{number} = '{state}'; // row {number}"


def artifact(content: str, edits: int) -> dict[str, object]:
    calls = [{"command": "create", "title": "Table", "type": "application/vnd.ant.code", "content": content}]
    calls += [{"command": "update", "old_str": line(n, "first"), "new_str": line(n, "edited")} for n in range(edits)]
    blocks = ({"type": "tool_use", "name": "artifacts", "input": {"id": "table", **call}} for call in calls)
    messages = [{"uuid": f"m{n}", "sender": "assistant", "content": [block]} for n, block in enumerate(blocks)]
    return {"uuid": "edited", "name": "Many edits", "chat_messages": messages}


def canvas(content: str, edits: int) -> dict[str, object]:
    updates = ({"pattern": re.escape(line(n, "first")), "replacement": line(n, "edited")} for n in range(edits))
    calls: list[object] = [{"name": "Table", "type": "code/javascript", "content": content}]
    calls += [{"updates": [update]} for update in updates]
    mapping = {
        f"m{n}": {
            "parent": f"m{n - 1}" if n else None,
            "message": {
                "author": {"role": "assistant"},
                "recipient": "canmore.update_textdoc" if n else "canmore.create_textdoc",
                "content": {"content_type": "text", "parts": [json.dumps(call)]},
            },
        }
        for n, call in enumerate(calls)
    }
    return {"id": "edited", "title": "Many edits", "mapping": mapping, "current_node": f"m{edits}"}


def measure(name: str, record: dict[str, object], edits: int) -> float:
    """Print the figures, and return the peak memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        export = Path(folder, "conversations.json")
        export.write_text(json.dumps([record]))
        moorage = Moorage(Path(folder, "home"))
        run = moorage.run("import", export, watch_memory=True)
        last = moorage.run("show", "edited").output["messages"][-1]["text"]
        check("the edits in the last version", last.count("'edited'"), edits)
        middle = moorage.run("documents", "edited", str(edits // 2 + 1)).output["content"]
        check("the edits in the middle version", middle.count("'edited'"), edits // 2)
        stored = moorage.run("stats").output["bytes"]
        given = f"{name}, {edits:,} edits in {export.stat().st_size / 1e3:,.0f} kB"
    print(f"{given}: {run.peak_mb:.0f} MB peak, {stored / 1e6:.1f} MB on disk, {run.seconds:.1f} s")
    return run.peak_mb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--edits", type=int, default=TARGET_EDITS, help=f"at most {LINES}")
    edits = parser.parse_args().edits
    content = "\n".join(line(number, "first") for number in range(LINES))
    peak = max(measure(make.__name__, make(content, edits), edits) for make in (artifact, canvas))
    if edits <= TARGET_EDITS and peak > TARGET_MB:
        raise SystemExit(f"The target of {TARGET_MB} MB was missed.")


if __name__ == "__main__":
    main()
