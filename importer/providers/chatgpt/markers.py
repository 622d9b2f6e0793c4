"""Turns the inline markup of three ChatGPT eras into plain Markdown and a list of sources.

2023: 【3†source】. Late 2024: private-use characters, U+E200 kind U+E202 arguments U+E201. 2026: tags such as <Cite/>.
"""

import html
import re
from typing import NamedTuple

from moorage.archive.model import Citation
from moorage.importer.providers import markdown
from moorage.importer.providers.fields import JsonObject, embedded, first_string, obj, objects, string, strings

_MARKER_CHARACTERS = "\ue200\ue201\ue202\ue203\ue204\ue205\ue206【"
_TAG_STARTS = re.compile(r"<(?:Cite|FileCite|Entity|WritingBlock)\b")
_BRACKET = re.compile(r"\u200b?(?:&#8203;`*)?【(?:oaicite:\d+|[\d:]+†)([^【】\n]*)】(?:`*&#8203;)?\u200b?")
_PRIVATE_USE = re.compile("( ?)\ue200([^\ue200\ue201]*)\ue201")
# A marker that was still being written, or that lost its invisible characters on the way.
_LEFTOVER = re.compile("\ue200[a-z_]*(?:\ue202\\w*)*|[\ue200-\ue206]")
_BARE_CITE = re.compile(r" ?(?:file)?cite(?:turn\d+[a-z]+\d+)+")
_REFERENCE = re.compile(r"turn\d+[a-z_]+\d+")
_TAG = re.compile(r'( ?)<(Cite|FileCite|Entity)\b((?:"[^"\n]*"|[^<>"])*+)>(?:([^<\n]*)</\2>)?')
_LAYOUT_TAG = re.compile(r'</?(?:row|col|box|grid|grid-item|card|divider|spacer)\b(?:"[^"\n]*"|[^<>"])*+>')
_WRITING_BLOCK = re.compile(
    r"<WritingBlock\b([^<>]*)>(.*?)(?:</WritingBlock>|\Z)|^:::writing\{([^\n]*)\}[ \t]*\n(.*?)(?:\n:::[ \t]*$|\Z)",
    re.DOTALL | re.MULTILINE,
)


class Resolved(NamedTuple):
    text: str
    citations: tuple[Citation, ...] = ()
    # The text as the model wrote it, if the user has edited a writing block since.
    before_edits: str | None = None


def resolve_markers(text: str, metadata: JsonObject, role: str) -> Resolved:
    if role == "user":
        # What a user typed stays as typed; only whole markers, pasted from an answer, are resolved.
        pasted = "\ue200" in text and "\ue201" in text
        return Resolved(_Sources({}).private_use(text) if pasted else text)
    if not (metadata.get("content_references") or "model_dil_v2" in metadata or _has_markup(text)):
        return Resolved(text)
    sources = _Sources(metadata)
    if role == "tool":
        return Resolved(sources.private_use(_BRACKET.sub(lambda found: found[1].replace("†", " "), text)))
    text = sources.private_use(sources.brackets(text))
    text = markdown.outside_code(text, sources.tags)
    written = _writing_blocks(text, {}).rstrip()
    # A user's edit of a block keeps the markers that the model had put there.
    edited = sources.private_use(_writing_blocks(text, obj(metadata.get("writing_blocks")))).rstrip()
    return Resolved(edited, sources.all_cited(), written if written != edited else None)


def _has_markup(text: str) -> bool:
    # One pattern for all of these would take ten times as long.
    if not text.isascii() and any(character in text for character in _MARKER_CHARACTERS):
        return True
    return (
        "citeturn" in text or (":" in text and ":::writing" in text) or bool("<" in text and _TAG_STARTS.search(text))
    )


def _writing_blocks(text: str, edits: JsonObject) -> str:
    def content(found: re.Match[str]) -> str:
        block_id = markdown.tag_attributes(found[1] or found[3] or "").get("id", "")
        return (first_string(obj(edits.get(block_id)), "content") or found[2] or found[4] or "").strip()

    return _WRITING_BLOCK.sub(content, text)


def _pages_of(reference: JsonObject) -> list[Citation]:
    grouped = objects(reference.get("items")) or objects(reference.get("fallback_items"))
    pages = (reference, *grouped, *objects(reference.get("sources")))
    return [source for page in pages if (source := markdown.citation(page.get("title"), page.get("url")))]


class _Sources:
    """What a message's metadata says its markers stand for."""

    def __init__(self, metadata: JsonObject) -> None:
        self._metadata = metadata
        self._references = objects(metadata.get("content_references"))
        # Offsets cannot be trusted (their unit, and even their string, vary), so markers are matched by their text.
        self._by_marker = {string(reference.get("matched_text")): reference for reference in self._references}
        self._cited: list[Citation] = []
        self._search_results: dict[str, Citation] = {}
        for group in objects(metadata.get("search_result_groups")):
            for entry in objects(group.get("entries")):
                ref = obj(entry.get("ref_id"))
                if source := markdown.citation(entry.get("title"), entry.get("url")):
                    name = f"turn{ref.get('turn_index')}{ref.get('ref_type')}{ref.get('ref_index')}"
                    self._search_results[name] = source

    def all_cited(self) -> tuple[Citation, ...]:
        by_url: dict[str, Citation] = {}
        for source in (*self._cited, *(page for reference in self._references for page in _pages_of(reference))):
            by_url.setdefault(source.url, source)
        return tuple(by_url.values())

    def brackets(self, text: str) -> str:
        markers = list(_BRACKET.finditer(text))
        entries = objects(self._metadata.get("citations"))
        by_start = {entry["start_ix"]: entry for entry in entries if isinstance(entry.get("start_ix"), int)}
        in_order = iter(entries if len(entries) == len(markers) else ())

        def replace(found: re.Match[str]) -> str:
            entry = next(in_order, None)
            if entry is None and by_start:
                utf16_start = len(text[: found.start()].encode("utf-16-le")) // 2
                entry = by_start.get(found.start()) or by_start.get(utf16_start)
            pages = _pages_of(self._by_marker.get(found[0], {})) or _pages_of(obj(obj(entry).get("metadata")))
            return markdown.spaced(found, self._cite(pages))

        return _BRACKET.sub(replace, text)

    def private_use(self, text: str) -> str:
        return _LEFTOVER.sub("", _PRIVATE_USE.sub(self._private_use_marker, text))

    def tags(self, prose: str) -> str:
        prose = _BARE_CITE.sub("", _TAG.sub(self._tag, prose))
        # In an answer that is not laid out with tags, a <row> is the subject of the answer.
        return _LAYOUT_TAG.sub("", prose) if "model_dil_v2" in self._metadata else prose

    def _private_use_marker(self, found: re.Match[str]) -> str:
        kind, *arguments = found[2].split("\ue202")
        reference = self._by_marker.get(found[0].lstrip(" "), {})
        ready = string(reference.get("alt")).strip()
        if kind.endswith("entity"):
            names = strings(embedded(arguments[0])) if arguments else []
            return found[1] + (names[1] if len(names) > 1 else ready)
        pages = _pages_of(reference) or self._results_named(found[2])
        pages += [page for argument in arguments if (page := markdown.citation(arguments[0], argument))]
        links = self._cite(pages)
        if kind.endswith("cite"):
            return f" {ready or links}" if ready or links else ""
        if kind == "url" and pages and not ready:
            return found[1] + markdown.link(pages[0])
        words = [word for word in arguments if not _REFERENCE.fullmatch(word) and not word.startswith(("{", "["))]
        replacement = ready or " ".join([*words, links]).strip()
        return found[1] + replacement if replacement else ""

    def _tag(self, found: re.Match[str]) -> str:
        space, name, attributes, inner = found.groups("")
        if name == "Entity":
            value = markdown.tag_attributes(attributes).get("value")
            return found[0] if value is None else space + (inner or _LEFTOVER.sub("", html.unescape(value)))
        if not (attributes.endswith("/") or "ref" in attributes):
            return found[0]
        links = self._cite(self._results_named(attributes))
        return (space + inner if inner else "") + (f" {links}" if links else "")

    def _results_named(self, text: str) -> list[Citation]:
        return [self._search_results[name] for name in _REFERENCE.findall(text) if name in self._search_results]

    def _cite(self, pages: list[Citation]) -> str:
        self._cited += pages
        return markdown.cited(pages)
