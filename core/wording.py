"""Numbers and foreign text as they appear in messages."""

import json
import re

# Terminal controls, and the bidirectional overrides that can make text read as something else.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# JSON leaves these as they are. A terminal would obey them, or a reader of lines would break at them.
_RAW_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def size_text(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 1000:
            return f"{size:.0f} {unit}" if unit == "bytes" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def inert(text: str) -> str:
    """`text` with nothing left in it that a terminal would obey."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


def encodable(text: str) -> str:
    """Without lone surrogates, which neither UTF-8 nor SQLite can hold."""
    return text.encode(errors="replace").decode()


def as_json(value: object, indent: int | None = None) -> str:
    encoded = json.dumps(value, ensure_ascii=False, indent=indent)
    return _RAW_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded)


def one_line(text: str, width: int = 200) -> str:
    line = inert(" ".join(text.split()))
    return line if len(line) <= width else line[: width - 1] + "…"
