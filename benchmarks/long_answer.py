"""The CPU time of reading a Gemini answer that is one long list or table, at three lengths.

    ./dev python benchmarks/long_answer.py

It fails if an item costs more than twice as much in the longest answer as in the shortest.
"""

import json
import time

from measuring import check

from moorage.importer import providers

LENGTHS = (1000, 4000, 16_000)
SHAPES = {
    "numbered list": ("<ol>{}</ol>", "<li>item</li>\n"),
    "table": ("<table><tbody>{}</tbody></table>", "<tr><td>item</td></tr>\n"),
}


def seconds_to_read(html: str, items: int) -> float:
    entry = {"header": "Gemini Apps", "title": "Prompted List", "time": "2026-08-02T10:00:00Z"}
    raw = json.dumps({**entry, "safeHtmlItem": [{"html": html}]}).encode()
    start = time.process_time()
    answer = providers.parse(raw, None).messages[-1].text
    seconds = time.process_time() - start
    check("the items in the answer", answer.count("item"), items)
    return seconds


def main() -> None:
    for name, (whole, item) in SHAPES.items():
        times = [min(seconds_to_read(whole.format(item * items), items) for _ in range(3)) for items in LENGTHS]
        print(f"{name}:", ", ".join(f"{n:,} items in {t:.2f} s" for n, t in zip(LENGTHS, times, strict=True)))
        if times[-1] / LENGTHS[-1] > 2 * times[0] / LENGTHS[0]:
            raise SystemExit("The time is not linear.")


if __name__ == "__main__":
    main()
