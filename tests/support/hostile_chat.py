"""An export in which all that a chat can supply tries to be more than text."""

from support.export_files import zipped
from support.export_records import PNG, chatgpt, node

ESCAPES = "\x1b]0;owned\x07\x1b[2J\x1b]8;;https://evil.example\x1b\\\x9b31m\r\u202e"
TITLE = '../../<script>alert(1)</script>: "x" ![i](https://evil.example/t.png) `$= 1`\n---\n' + ESCAPES
CODE = '<script>alert("code")</script>\n![x](https://evil.example/c.png) \\(a\\) $5 [[b]] &lt;\n\ttabbed  \n'
FORMULAS = ["=cmd|' /C calc'!A0", "+1+1", "-2+3", "@SUM(A1)", "\t=1+1", "\r=1+1", "＝1+1", "a;=1+1", "a\n-cmd|'x'!A0"]
TEXTS = [
    "<script>alert(1)</script> <img src=x onerror=alert(1)> <iframe src=https://evil.example></iframe>",
    "<div>\n`<script>alert(1)</script>`\n</div>\n\n<!-- the rest is hidden",
    "[a](javascript:alert(1)) [b](JaVa&#115;cript:alert(1)) <javascript:alert(1)> [c](<obsidian://open>)",
    "[d][ref] ![e][ref]\n\n[ref]: javascript:alert(1)",
    "![pixel](https://evil.example/p.png) ![local](file:///etc/passwd) ![[Private note]] %% the rest is hidden",
    "\\(<img src=x onerror=alert(1)>\\) $[a](javascript:alert(1))$ $$\\href{javascript:alert(1)}{x}$$",
    "| a | b |\n|---|---|\n| `x|y` `<img src=x>` | `z|<img src=x>` |",
    "https://a.example/`<img src=x>` [t](https://a.example/`)<img src=x>`",
    "```dataviewjs\nalert(1)\n```\n\n```{r}\nsystem('id')\n```\n\n```sh {cmd=true}\nid\n```\n\n`$= alert(1)`",
    f"walrus {ESCAPES} &#27;[2J &#x9b;2J &#x202e; &#7; [bold red]markup[/] [l](https://a.example/&#27;[2J)",
    "An answer that was cut off:\n\n```python\nprint(",
    f"```html\n{CODE}```",
    *FORMULAS,
]
FILES = {
    "../../drawing.svg": b'<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>',
    "page.HTML": b"<!doctype html><script>alert(1)</script>",
    "note.md": b"<script>alert(1)</script>",
    "sheet.csv": b"=cmd|' /C calc'!A0",
    "run.bat.": b"calc",
    "a](javascript:alert(1)) #1 100%.png": PNG,
}


def hostile_export():
    """A ZIP with one ChatGPT conversation, whose id is `hostile`."""
    ids = {name: f"file-{number:024}" for number, name in enumerate(FILES)}
    metadata = {
        "model_slug": TITLE,
        "attachments": [{"id": file_id, "name": name} for name, file_id in ids.items()],
        "content_references": [{"title": TITLE, "url": "https://a.example/)<script>alert(1)</script>"}],
    }
    record = chatgpt("hostile", *TEXTS, node("files", "assistant", "Files.", metadata=metadata), title=TITLE)
    return zipped({"conversations.json": [record], **{f"{ids[name]}.dat": FILES[name] for name in FILES}})
