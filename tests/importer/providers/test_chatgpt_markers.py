import pytest

from moorage.importer.providers.chatgpt.markers import resolve_markers
from support.export_records import chatgpt, node

PAGE = {"title": "Tides", "url": "https://sea.example/t"}
LINK = "([Tides](https://sea.example/t))"
CITE = "\ue200cite\ue202turn0search3\ue201"
NAVLIST = "\ue200navlist\ue202Further reading\ue202turn0search3\ue201"
RESULTS = {
    "search_result_groups": [{"entries": [{**PAGE, "ref_id": {"turn_index": 0, "ref_type": "search", "ref_index": 3}}]}]
}


def references(*listed):
    return {"content_references": list(listed)}


CASES = {
    "bracket": ("So【3†source】.", {"citations": [{"start_ix": 2, "metadata": PAGE}]}, f"So {LINK}."),
    "invalid bracket": ("So【3†source】【12†L5-L9】.", {"citations": [{"invalid_reason": "x"}]}, "So."),
    "bracket at a UTF-16 offset": (
        "🙂【1†a】【2†b】",
        {"citations": [{"start_ix": 7, "metadata": PAGE}]},
        f"🙂 {LINK}",
    ),
    "oaicite": ("So&#8203;``【oaicite:0】``&#8203;.", {}, "So."),
    "brackets of Japanese prose": ("【重要】会議", {}, "【重要】会議"),
    "ready Markdown": (
        f"So. {CITE}",
        references({"matched_text": CITE, "alt": "([a](https://a.example))"}),
        "So. ([a](https://a.example))",
    ),
    "grouped pages": (f"So.{CITE}", references({"matched_text": CITE, "alt": None, "items": [PAGE]}), f"So. {LINK}"),
    "fallback pages": (
        f"So.{CITE}",
        references({"matched_text": CITE, "items": [], "fallback_items": [PAGE]}),
        f"So. {LINK}",
    ),
    "sources footnote": (
        "a b c",
        references({"type": "sources_footnote", "matched_text": " ", "sources": [PAGE]}),
        "a b c",
    ),
    "file and image": (
        "So.\ue200filecite\ue202turn0file1\ue201 \ue200i\ue202turn0image0\ue202turn0image1\ue201",
        {},
        "So.",
    ),
    "navlist": (f"So.\n{NAVLIST}", RESULTS, f"So.\nFurther reading {LINK}"),
    "wrapped prose": ("\ue203Tides turn.\ue204 Twice.", {}, "Tides turn. Twice."),
    "marker cut short": ("So.\ue200cite\ue202turn0sea", {}, "So."),
    "marker without its invisible characters": ("So. citeturn0search3turn0news1", {}, "So."),
    "script address": (f"So.{CITE}", references({"matched_text": CITE, "url": "javascript:alert(1)"}), "So."),
    "awkward title and address": (
        f"So.{CITE}",
        references({"matched_text": CITE, "title": "a]\n[b", "url": "https://a.example/x_(y) z"}),
        "So. ([a\\] \\[b](https://a.example/x_%28y%29%20z))",
    ),
    "cite tag": ('So. <Cite refs={["turn0search3"]}/><FileCite ref="turn0file0"/>', RESULTS, f"So. {LINK}"),
    "entity tag": ('By <Entity category="people" value="Ada &amp; Co"/>.', {}, "By Ada & Co."),
    "layout tags": ("<box gap={2}><row>Tides</row></box>", {"model_dil_v2": {}}, "Tides"),
    "tags as the subject": ("Use <row> and `<Cite refs={x}/>`", {}, "Use <row> and `<Cite refs={x}/>`"),
    "writing block": (
        'Here:\n\n:::writing{variant="document" id="1"}\nDear Ada\n:::\n\nDone.',
        {},
        "Here:\n\nDear Ada\n\nDone.",
    ),
}


@pytest.mark.parametrize(("text", "metadata", "expected"), CASES.values(), ids=CASES)
def test_markup_becomes_clean_markdown(archive, text, metadata, expected):
    archive.take(chatgpt("c", node("a", "assistant", text, metadata=metadata)))
    assert archive.texts("c") == [expected]


def test_sources_are_listed_once_each(archive):
    metadata = references({"matched_text": CITE, **PAGE}, {"type": "sources_footnote", "sources": [PAGE]})
    archive.take(chatgpt("c", node("a", "assistant", f"So.{CITE} Yes.{CITE}", metadata=metadata)))
    assert archive.message("c", "a")["citations"] == [PAGE]


def test_what_the_user_typed_stays_as_typed(archive):
    typed = 'Why do I see citeturn0search3, 【3†source】 and <Cite refs={["a"]}/>?'
    archive.take(chatgpt("c", typed))
    assert archive.texts("c") == [typed]


def test_no_marker_comes_back_through_an_entity_or_an_edit():
    assert resolve_markers('<Entity value="&#xe200;"/>Seoul', {}, "assistant").text == "Seoul"
    edits = {"writing_blocks": {"1": {"content": "Mine \ue200cite\ue202turn0news1\ue201."}}}
    assert resolve_markers('<WritingBlock id="1">Its</WritingBlock>', edits, "assistant").text == "Mine."
