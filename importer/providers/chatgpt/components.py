"""Markdown for the widgets that ChatGPT embeds as JSON, and for the tags in which it lays out an answer."""

from collections.abc import Callable

from moorage.archive.model import Notice
from moorage.importer.providers import markdown
from moorage.importer.providers.fields import JsonObject, first_string, obj, objects, paragraphs, string, strings
from moorage.importer.providers.markup import Mark, readable_text
from moorage.importer.providers.widgets import readable, unknown_widget

_MAX_CHART_COLUMNS = 64


def widget(name: str, value: object, notices: list[Notice]) -> str:
    fields = obj(value)
    content = fields.get("content", value)
    if name.startswith("math_block") and isinstance(content, str):
        return f"\\[\n{content.strip()}\n\\]"
    if name in ("charts_widget_v2", "chart"):
        return _chart(obj(content)) or readable(value)
    if name == "create_shared_list" and objects(fields.get("items")):
        return _checklist(fields)
    return unknown_widget(name, value, notices)


def images(queries: object) -> str:
    """The site showed the results of an image search here. This says what was searched for."""
    text = "; ".join(" ".join(query.split()) for query in strings([queries]) or strings(queries))
    return f"*Images: {text}*" if text else ""


def _chart(chart: JsonObject) -> str:
    rows = objects(chart.get("data"))
    shown = objects(chart.get("formattedData"))
    if len(shown) == len(rows):
        rows = [row | formatted for row, formatted in zip(rows, shown, strict=True)]
    labels = {string(series.get("dataKey")): string(series.get("label")) for series in objects(chart.get("series"))}
    present = {key for row in rows for key in row}
    preferred = (first_string(chart, "xKey", "nameKey") or "", *labels, *sorted(present))
    keys = [key for key in dict.fromkeys(preferred) if key in present]
    if not 0 < len(keys) <= _MAX_CHART_COLUMNS:
        return ""
    cells = [[labels.get(key) or key for key in keys], *([readable(row.get(key)) for key in keys] for row in rows)]
    return paragraphs(readable(chart.get("meta")), markdown.table([markdown.table_row(row) for row in cells]))


def _checklist(checklist: JsonObject) -> str:
    lines = []
    section = ""
    for item in objects(checklist.get("items")):
        if string(item.get("section")) not in ("", section):
            section = item["section"]
            lines.append(f"\n*{' '.join(section.split())}*\n")
        text = readable({key: value for key, value in item.items() if key != "section"}).replace("\n\n- ", "\n- ")
        is_done = any(item.get(key) is True for key in ("checked", "completed", "done"))
        lines.append(markdown.list_item(f"[{'x' if is_done else ' '}] {text}"))
    heading = readable({key: value for key, value in checklist.items() if key != "items"})
    return paragraphs(heading, "\n".join(lines).strip())


def _content(tag: Mark) -> str:
    return paragraphs(readable_text(tag), tag.body)


def _line(tag: Mark) -> str:
    return " ".join(_content(tag).split())


def _link(tag: Mark) -> str:
    source = markdown.citation(tag.body or tag.attributes.get("title"), first_string(tag.attributes, "url", "href"))
    return markdown.link(source) if source else _content(tag)


def _maths(tag: Mark) -> str:
    formula = first_string(tag.attributes, "value", "content") or tag.body
    return f"\\({formula}\\)" if formula else _content(tag)


def _table(tag: Mark) -> str:
    lines = [line.strip() for line in tag.body.split("\n")]
    rows = [line for line in lines if line.startswith("|")]
    others = (line for line in lines if not line.startswith("|"))
    return paragraphs(readable_text(tag), *others, markdown.table(rows) if rows else "")


_CONTAINERS = (
    "badge blockquote box button caption card carousel col flow form grid grid-item input label list pressable radio "
    "radio-group row segmented select slider text textarea LinkCard"
)
TAGS: dict[str, Callable[[Mark], str]] = {
    **dict.fromkeys(_CONTAINERS.split(), _content),
    **dict.fromkeys(("divider", "icon", "spacer", "MemoryCite"), lambda tag: tag.body),
    **dict.fromkeys(
        ("AsyncImage", "AsyncImageGroup"), lambda tag: images(tag.attributes.get("query")) or _content(tag)
    ),
    "Chart": lambda tag: _chart(obj(tag.attributes.get("content"))) or _content(tag),
    "Entity": lambda tag: tag.body or string(tag.attributes.get("value")),
    "Link": _link,
    "checkbox": lambda tag: f"- [ ] {_line(tag)}" if _line(tag) else "",
    "list-item": lambda tag: markdown.list_item(_content(tag)),
    "math": _maths,
    "table": _table,
    "table-cell": lambda tag: markdown.table_row([_content(tag)]).removesuffix(" |"),
    "table-row": lambda tag: f"{_line(tag)} |",
    "title": lambda tag: f"**{_line(tag).strip('*')}**" if _line(tag) else "",
}
