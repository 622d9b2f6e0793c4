import json

import pytest

from moorage.importer.providers.chatgpt.markers import resolve_answer
from support.archives import warnings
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


def marker(name, *arguments):
    texts = (argument if isinstance(argument, str) else json.dumps(argument) for argument in arguments)
    return "\ue200" + "\ue202".join((name, *texts)) + "\ue201"


def web(name):
    return {"type": "grouped_webpages", "alt": f"([{name}](https://{name}.example))"}


def point(*pages):
    return {"matched_text": "\ue206", "type": "grouped_webpages", "alt": None, "items": list(pages)}


def layout(fallback="", **results):
    states = {key: {"state": state} for key, state in results.items()}
    return {"model_dil_v2": {"fallbackMarkdown": fallback, "appData": {"opGenui": {"componentResults": states}}}}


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
    "citation points, in order": (
        "\ue203One.\ue204\ue206\n\nTwo.\ue206\n\nThree.\ue206",
        references(point(), point(PAGE), point({"title": "Moon", "url": "https://sky.example"})),
        f"One.\n\nTwo. {LINK}\n\nThree. ([Moon](https://sky.example))",
    ),
    "citation points of another number": ("One.\ue206 Two.\ue206", references(point(PAGE)), "One. Two."),
    "citation point that repeats the citation before it": (
        f"So. {CITE}\ue206",
        references(
            {"matched_text": CITE, "alt": "", "items": [PAGE | {"url": PAGE["url"] + "?utm_source=chatgpt.com"}]},
            point(PAGE),
        ),
        "So. ([Tides](https://sea.example/t?utm_source=chatgpt.com))",
    ),
    "citation point in a slim export": (
        "So.\ue206",
        references({"type": "grouped_webpages", "items": [PAGE]}),
        f"So. {LINK}",
    ),
    "suggested sites": ("So.", references({"type": "navigation", "domains": [PAGE | {"title": "High water"}]}), "So."),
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
    "e-mail in a layout": (
        '<WritingBlock id="1" subject="Hi" recipient="a@b.example">Dear {name},\n  <b>yes</b></WritingBlock>',
        layout(),
        "Recipient: a@b.example\n\nSubject: Hi\n\nDear {name},\n  <b>yes</b>",
    ),
    "marker in code": (f"```\n{CITE}\n```\n`{CITE}`", RESULTS, f"```\n{CITE}\n```\n`{CITE}`"),
    "order, with hidden references": (
        f"\ue203A\ue204{CITE} B{CITE} C{CITE}",
        references(*[{"type": "hidden"}] * 2, web("a"), {"type": "hidden"}, web("c"), {"type": "sources_footnote"}),
        "A ([a](https://a.example)) B C ([c](https://c.example))",
    ),
    "order, with a marker in code": (
        f"`{CITE}` B{CITE}",
        references(web("a"), web("b")),
        f"`{CITE}` B ([b](https://b.example))",
    ),
    "order, with a reference missing": (
        f"A{CITE} B{CITE} {marker('filecite', 'turn0file0')}",
        references(web("b"), {"type": "file", "name": "a_b.pdf"}),
        "A B (a_b.pdf)",
    ),
    "order, with types that disagree": (
        f"A{CITE} B{marker('filecite', 'turn0file0')}",
        references(web("a"), web("b")),
        "A B",
    ),
    "no order, but the result is named": (
        f"A{CITE} B{marker('cite', 'turn0news1')}",
        references({"items": [{**PAGE, "refs": [{"turn_index": 0, "ref_type": "search", "ref_index": 3}]}]}),
        f"A {LINK} B",
    ),
    "sources of a layout": (
        '<Cite ref="turn0search3"/>',
        layout(
            f"So.{CITE}{marker('filecite', 'turn0file1', 'L2-L9')}",
            a={"items": [{**PAGE, "ref_id": "turn0search3"}]},
            b={"refid": "turn0file1", "file_name": "tides.pdf"},
        ),
        f"So. {LINK} (tides.pdf)",
    ),
    "content reference": (
        "So&#8203;:contentReference[oaicite:0]{index=0}&#8203;.",
        references({**PAGE, "matched_text": "x"}),
        f"So {LINK}.",
    ),
    "entity": (f"By {marker('entity', ['people', 'Ada', 0])}.", {}, "By Ada."),
    "address": (f"See {marker('url', 'Tides', PAGE['url'])}.", {}, f"See {LINK[1:-1]}."),
    "products": (
        marker("products", {"selections": [["turn0product1", "Kettle"], ["turn0product2", "Mug"]]}),
        {},
        "- Kettle\n- Mug",
    ),
    "image search": (
        marker("image_group", {"layout": "bento", "query": ["otter", "beaver"]}),
        {},
        "*Images: otter; beaver*",
    ),
    "list with pictures": (
        ':::contextList\n【{"image_fetch": "otter"}】\n**Otter**\n:::',
        {},
        "*Images: otter*\n**Otter**",
    ),
    "formula": (marker("genui", {"math_block_widget_always_prefetch_v2": {"content": "y=x"}}), {}, "\\[\ny=x\n\\]"),
    "chart": (
        marker(
            "genui",
            {
                "chart": {
                    "content": {
                        "xKey": "y",
                        "series": [{"dataKey": "n", "label": "A|B"}],
                        "data": [{"n": 0, "y": 2024}],
                    }
                }
            },
        ),
        {},
        "| y | A\\|B |\n| --- | --- |\n| 2024 | 0 |",
    ),
    "table of tags": (
        "<table>\n  <table-row><table-cell>A</table-cell><table-cell>B</table-cell></table-row>\n"
        "  <table-row>\n    <table-cell>1</table-cell>\n    <table-cell/>\n  </table-row>\n</table>",
        layout(),
        "| A | B |\n| --- | --- |\n| 1 | |",
    ),
    "suggested task": (
        'See:codex-file-citation[x]{path=a/b.py}\n\n:::task-stub{title="Fix"}\n1. Do\n:::',
        {},
        "See (a/b.py)\n\n**Fix**\n\n1. Do",
    ),
}


@pytest.mark.parametrize(("text", "metadata", "expected"), CASES.values(), ids=CASES)
def test_markup_becomes_clean_markdown(archive, text, metadata, expected):
    report = archive.take(chatgpt("c", node("a", "assistant", text, metadata=metadata)))
    assert (archive.texts("c"), report["warnings"]) == ([expected], [])


@pytest.mark.parametrize(
    ("text", "reference", "expected", "warning"),
    [
        (marker("genui", {"quiz": {"question": "Why?"}}), {}, "**Why?**", "The widget 'quiz' is unknown"),
        (marker("genui", "x7"), {"type": "dil", "name": "clock", "alt": "Noon"}, "Noon", "The widget 'clock' is"),
        (marker("tide", "turn0tide1"), {"type": "tide", "text": "High"}, "High", "The markup 'tide' is unknown"),
        (marker("tide", "Dover"), {"type": "tide", "alt": "High"}, "Dover\n\nHigh", "The markup 'tide' is unknown"),
        ('<Poll label="Lunch"/>', {}, "**Lunch**", "The markup '<Poll>' is unknown"),
    ],
)
def test_unknown_markup_is_shown_and_counted_once_for_each_message(archive, text, reference, expected, warning):
    answer = node("a", "assistant", f"{text}\n\n{text}", metadata=references(reference, reference))
    [message] = warnings(archive.take(chatgpt("c", answer))).values()
    assert message.startswith(warning)
    assert "(1 message)" in message
    assert archive.texts("c") == [f"{expected}\n\n{expected}"]


def test_search_results_of_earlier_messages_count_only_in_their_own_turn(archive):
    search, answer = node("s", "tool", "", metadata=RESULTS), f"So.{CITE}"
    archive.take(
        chatgpt(
            "c", "q", search, node("a", "assistant", answer), node("u", "user", "q"), node("b", "assistant", answer)
        )
    )
    assert archive.texts("c") == ["q", f"So. {LINK}", "q", "So."]


def test_words_that_the_plain_rendering_leaves_out_are_searchable(archive):
    source = '{@body const xs = ["sextant"]}\n<box gap={2}>{#each xs as x}<text>Pack {x}</text>{/each}</box>'
    archive.take(chatgpt("c", node("a", "assistant", source, metadata=layout("Pack"))))
    assert (archive.texts("c"), archive.found("sextant"), archive.found("box OR gap")) == (["Pack"], ["c"], [])


def test_many_markers_for_one_long_reference_do_not_multiply_it():
    metadata = references({"matched_text": CITE, "alt": "long " * 20_000})
    assert len(resolve_answer(CITE * 1000, metadata, []).text) < 2_000_000


def test_tools_keep_their_code_and_pages(archive):
    page = '<Nav title="Home"/> 【3†Tides†sea.example】'
    archive.take(chatgpt("c", node("call", "assistant", page, recipient="python"), node("out", "tool", page + CITE)))
    assert archive.texts("c", everything=True) == [page, '<Nav title="Home"/> Tides sea.example']


def test_marker_inside_a_bracket_of_a_tool_is_removed_too(archive):
    archive.take(chatgpt("c", node("out", "tool", f"【3†Tides{CITE}】")))
    assert archive.texts("c", everything=True) == ["Tides"]


def test_sources_are_listed_once_each(archive):
    metadata = references({"matched_text": CITE, **PAGE}, {"type": "sources_footnote", "sources": [PAGE]})
    archive.take(chatgpt("c", node("a", "assistant", f"So.{CITE} Yes.{CITE}", metadata=metadata)))
    assert archive.message("c", "a")["citations"] == [PAGE]


def test_web_search_of_november_2025_keeps_its_queries_and_every_source_and_passes_the_audit(archive):
    support = {"title": "Moon phases", "url": "https://moon.example"}
    picture = {"title": "Low water", "url": "https://photo.example"}
    preview = {"attribution": "Harbour Gazette", "snippet": "Twice daily it retreats"}
    group = marker("image_group", {"layout": "bento", "query": ["mudflat birds"]})
    metadata = references(
        {"matched_text": CITE, "alt": LINK, "items": [PAGE | preview | {"supporting_websites": [support | preview]}]},
        {
            "matched_text": group,
            "alt": "![Image](https://photo.example/1.jpg)",
            "images": [{"image_result": picture, "image_search_query": "mudflat birds"}],
        },
    )
    search = node("s", "tool", "", metadata={"search_model_queries": {"queries": ["neap timetable"]}})
    archive.take(chatgpt("c", search, node("a", "assistant", f"So.{CITE}\n\n{group}", metadata=metadata)))
    assert archive.texts("c") == [f"So. {LINK}\n\n*Images: mudflat birds*\n\n![Image](https://photo.example/1.jpg)"]
    assert archive.message("c", "a")["citations"] == [PAGE, support, picture]
    assert (archive.found("neap"), archive.audit_formats()["findings"]) == (["c"], [])


def test_what_the_user_typed_stays_as_typed(archive):
    typed = CITE + ' Why do I see citeturn0search3, 【3†source】 and <Cite refs={["a"]}/>?\n:::writing\na\n:::'
    archive.take(chatgpt("c", typed))
    assert archive.texts("c") == [typed]


def test_no_marker_comes_back_through_an_entity_or_an_edit():
    assert resolve_answer('<Entity value="&#xe200;"/>Seoul', {}, []).text == "Seoul"
    edits = {"writing_blocks": {"1": {"content": "Mine \ue200cite\ue202turn0news1\ue201."}}}
    assert resolve_answer('<WritingBlock id="1">Its</WritingBlock>', edits, []).text == "Mine."
