"""Finds out what the markers in a message stand for, from the message's metadata."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from moorage.archive.model import Citation
from moorage.importer.providers import markdown
from moorage.importer.providers.fields import JsonObject, first_string, obj, objects, string, strings
from moorage.importer.providers.markup_syntax import CITATION_POINT

# The name of a search result or a file, such as turn0search3.
RESULT_NAME = re.compile(r"turn\d++[a-z_]++\d++")
_BRACKET = re.compile(r"【(?:oaicite:\d+|[\d:]+†)[^【】\n]*+】")
# Everything for which the site lists a reference.
_MARKER = re.compile(rf"\ue200(\w*+)|[\ue203\ue204]|{CITATION_POINT}|{_BRACKET.pattern}|:::(writing)\b")
_TYPES_WITHOUT_MARKER = ("sources_footnote", "followup_a")
# Names of markers and types of references that belong together, where the two differ.
_FAMILIES = {
    "webpage": "cite",
    "webpage_extended": "cite",
    "grouped_webpages": "cite",
    "grouped_webpages_model_predicted_fallback": "cite",
    "file": "filecite",
    "nav_list": "navlist",
    "image_v2": "i",
    "client_defined_widget": "genui",
    "dil": "genui",
    "writing": "genui",
}
_KNOWN_FAMILIES = frozenset({*_FAMILIES.values(), "video", "url", "entity", "image_group", "products", "map"})


def pages_of(reference: JsonObject) -> list[Citation]:
    grouped = objects(reference.get("items")) or objects(reference.get("fallback_items"))
    return _citations((reference, obj(reference.get("item")), *grouped, *objects(reference.get("sources"))))


def further_pages_of(reference: JsonObject) -> list[Citation]:
    """The sources that the site shows on a click: a citation's "+2", suggested sites, and the pages of images."""
    supporting = (page for item in objects(reference.get("items")) for page in objects(item.get("supporting_websites")))
    pictured = (obj(image.get("image_result")) for image in objects(reference.get("images")))
    return _citations((*supporting, *objects(reference.get("domains")), *pictured))


def _citations(pages: Iterable[JsonObject]) -> list[Citation]:
    return [source for page in pages if (source := markdown.citation(page.get("title"), page.get("url")))]


class References:
    """`earlier` is the metadata of the messages before this one in its turn, which can hold its search results."""

    def __init__(self, metadata: JsonObject, earlier: Iterable[JsonObject] = ()) -> None:
        self.listed = objects(metadata.get("content_references"))
        self._metadata = metadata
        self._earlier = iter(earlier)
        # Offsets cannot be trusted (their unit, and even their string, vary), so markers are matched by their text.
        self._by_text = {text: one for one in self.listed if (text := string(one.get("matched_text")))}

    def for_marker(self, marker: str) -> JsonObject:
        return {} if marker == CITATION_POINT else self._by_text.get(marker, {})

    def by_position(self, text: str) -> dict[int, JsonObject]:
        """The references that no marker's text identifies, by the position of their marker in the message's text."""
        found = self._old_citations(text) if self._metadata.get("citations") else {}
        if points := [one for one in self.listed if one.get("matched_text") == CITATION_POINT]:
            starts = [point.start() for point in re.finditer(CITATION_POINT, text)]
            found |= dict(zip(starts, points, strict=True)) if len(starts) == len(points) else {}
        unnamed = [one for one in self.listed if one.get("type") not in _TYPES_WITHOUT_MARKER]
        return found | _pair_in_order(text, unnamed) if unnamed and not self._by_text else found

    def results_named(self, text: str) -> list[Citation]:
        names = RESULT_NAME.findall(text)
        while any(name not in self._results for name in names) and (metadata := next(self._earlier, None)) is not None:
            for name, source in _search_results(metadata):
                self._results.setdefault(name, source)
        return [self._results[name] for name in names if name in self._results]

    def files_named(self, text: str) -> list[str]:
        return [self._files[name] for name in RESULT_NAME.findall(text) if name in self._files]

    @cached_property
    def _results(self) -> dict[str, Citation]:
        return dict(_search_results(self._metadata))

    @cached_property
    def _files(self) -> dict[str, str]:
        states = _component_states(self._metadata)
        return {string(state.get("refid")): name for state in states if (name := first_string(state, "file_name"))}

    def _old_citations(self, text: str) -> dict[int, JsonObject]:
        """Until 2024 the sources were in a list of their own, with offsets in code points or in UTF-16 units."""
        starts = [found.start() for found in _BRACKET.finditer(text)]
        entries = objects(self._metadata["citations"])
        if len(entries) == len(starts):
            return {start: obj(entry.get("metadata")) for start, entry in zip(starts, entries, strict=True)}
        by_offset = {entry["start_ix"]: entry for entry in entries if isinstance(entry.get("start_ix"), int)}
        paired = {}
        units = counted_to = 0
        for start in starts:
            units += len(text[counted_to:start].encode("utf-16-le")) // 2
            counted_to = start
            if entry := by_offset.get(start) or by_offset.get(units):
                paired[start] = obj(entry.get("metadata"))
        return paired


def _pair_in_order(text: str, references: list[JsonObject]) -> dict[int, JsonObject]:
    """Slim exports keep only the order. Where the numbers differ, no pair is made that could be the wrong one."""
    markers = [(found.start(), _family_of_marker(found)) for found in _MARKER.finditer(text)]
    typed = [(one, _family(string(one.get("type")))) for one in references]
    if len(markers) == len(typed):
        pairs = list(zip(markers, typed, strict=True))
        if all(_can_pair(family, other) for (_, family), (_, other) in pairs):
            return {start: reference for (start, _), (reference, _) in pairs}
    starts: dict[str, list[int]] = defaultdict(list)
    listed: dict[str, list[JsonObject]] = defaultdict(list)
    for start, family in markers:
        starts[family].append(start)
    for reference, family in typed:
        listed[family].append(reference)
    return {
        start: reference
        for family in starts
        if len(starts[family]) == len(listed[family])
        for start, reference in zip(starts[family], listed[family], strict=True)
    }


def _family(name: str) -> str:
    return _FAMILIES.get(name, name)


def _family_of_marker(found: re.Match[str]) -> str:
    return _family(found[1] or found[2] or ("cite" if found[0][0] in ("【", CITATION_POINT) else "hidden"))


def _can_pair(marker: str, reference: str) -> bool:
    """A marker that the site could not resolve has a hidden reference, and a new type can belong to any marker."""
    if marker == reference or reference == "hidden":
        return True
    return marker != "hidden" and (reference not in _KNOWN_FAMILIES or marker not in _KNOWN_FAMILIES)


def _component_states(metadata: JsonObject) -> list[JsonObject]:
    components = obj(obj(obj(metadata.get("model_dil_v2")).get("appData")).get("opGenui"))
    results = obj(components.get("componentResults"))
    return [obj(obj(results[key]).get("state")) for key in sorted(results)]


def _search_results(metadata: JsonObject) -> Iterator[tuple[str, Citation]]:
    lists = (
        *(one.get("items") for one in (*objects(metadata.get("content_references")), *_component_states(metadata))),
        *(group.get("entries") for group in objects(metadata.get("search_result_groups"))),
    )
    for page in (page for listed in lists for page in objects(listed)):
        if source := markdown.citation(page.get("title"), page.get("url")):
            refs = [page.get("ref_id"), *objects(page.get("refs"))]
            names = (f"turn{ref.get('turn_index')}{ref.get('ref_type')}{ref.get('ref_index')}" for ref in objects(refs))
            yield from ((name, source) for name in (*strings(refs), *names))
