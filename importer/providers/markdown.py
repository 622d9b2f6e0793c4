"""Writes the Markdown that stands in for a site's widgets."""

import re
from collections.abc import Iterable

from moorage.archive.model import Citation

_HOST = re.compile(r"https?://(?:www\.)?([^/?#\s]+)", re.IGNORECASE)


def citation(title: object, url: object) -> Citation | None:
    """Only a web address makes a citation."""
    if not isinstance(url, str) or not (host := _HOST.match(url)):
        return None
    return Citation(" ".join(title.split()) if isinstance(title, str) and title.strip() else host[1], url)


def escaped(text: str) -> str:
    return re.sub(r"([\\\[\]<>`*])", r"\\\1", text)


def link(source: Citation) -> str:
    url = re.sub(r"[\s()<>]", lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), source.url)
    return f"[{escaped(source.title)}]({url})"


def cited(sources: Iterable[Citation]) -> str:
    links = ", ".join(map(link, dict.fromkeys(sources)))
    return f"({links})" if links else ""


def list_item(text: str) -> str:
    return "- " + re.sub(r"\n(?=.)", "\n  ", text)


def table_row(cells: list[str]) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"


def table(rows: list[str]) -> str:
    """The first row is the header."""
    columns = len(re.findall(r"(?<!\\)\|", rows[0])) - 1
    return "\n".join([rows[0], "|" + " --- |" * columns, *rows[1:]])


def fenced(code: str, language: str = "") -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall(r"`+", code)), 0)
    return f"{fence}{re.sub(r'[^A-Za-z0-9+#-]', '', language)}\n{code.strip(chr(10))}\n{fence}"


def document(title: str, content: str, language: str | None) -> str:
    """A canvas or an artifact: prose when it has no language, else a code block."""
    body = content.strip() if language is None else fenced(content, language)
    return f"**{' '.join(title.split())}**\n\n{body}" if title.strip() else body


def artifact_language(media_type: str, language: str) -> str | None:
    if media_type.endswith(("/markdown", "/plain")):
        return None
    subtype = re.split(r"[/.]", media_type)[-1].removesuffix("+xml")
    return language or {"react": "jsx", "code": ""}.get(subtype, subtype)
