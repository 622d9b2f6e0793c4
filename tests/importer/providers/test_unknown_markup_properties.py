"""Markup and widgets with invented names, put into answers: their words are found, and no markup is left."""

import html
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.archives import Bench, warnings
from support.export_records import chatgpt, claude, claude_turn, gemini, grok, grok_response, node

# Each form takes a name, a key and the words. The second group needs lines of its own.
INLINE = (
    lambda name, key, words: f"\ue200{name}\ue202{words}\ue202turn0{name}1\ue201",
    lambda name, key, words: f"\ue200{name}\ue202{json.dumps({key: words})}\ue201",
    lambda name, key, words: f"\ue200genui\ue202{json.dumps({name: {key: [{'id': 'x1', 'title': words}]}})}\ue201",
    lambda name, key, words: f"【{name}|{words}】",
    lambda name, key, words: f"【{json.dumps({name: {key: words}})}】",
    lambda name, key, words: f":{name}[{words}]{{index=0}}",
    lambda name, key, words: f'<{name.title()} {key}="{words}"/>',
    lambda name, key, words: f"<{name.title()} {key}={{{json.dumps([words])}}}/>",
    lambda name, key, words: f"<{name.title()}>{words}</{name.title()}>",
)
ENCLOSING = (
    lambda name, key, words: f':::{name}{{id="1"}}\n{words}\n:::',
    lambda name, key, words: f":::{name}\n{words}\n:::",
    lambda name, key, words: f"<{name} gap={{2}}>\n<{key}>{words}</{key}>\n</{name}>",
)


def as_html(text):
    """Takeout has an answer as HTML, in which markup that it does not know is text."""
    prose, _, code = html.escape(text).partition("\n\n```\n")
    paragraphs = "".join(f"<p>{paragraph}</p>" for paragraph in prose.split("\n\n"))
    return paragraphs + (code and f"<pre><code>{code.removesuffix('```')}</code></pre>")


RECORDS = (
    lambda chat, text: gemini("q", as_html(text), second=len(chat), chat=chat),
    lambda chat, text: chatgpt(chat, "q", node("a", "assistant", text)),
    lambda chat, text: claude(chat, "q", claude_turn("a", "assistant", text)),
    lambda chat, text: grok(chat, grok_response("q", "human", "q"), grok_response("a", "assistant", text)),
)
MARKUP = re.compile("[\ue200-\ue206【】<>{}]|::|turn0|index=")

# The prefixes keep names, keys and words apart from each other and from what the readers know.
names = st.text("abcdefgh", min_size=1, max_size=5).map("zq{}".format)
keys = st.text("abcdefgh", min_size=1, max_size=5).map("zk{}".format)
words = st.lists(st.text("abcxyzéж", min_size=3, max_size=6).map("w{}".format), min_size=1, max_size=3)


@st.composite
def pieces(draw):
    """One piece of markup, perhaps inside others, and the words in it."""
    said = draw(words)
    text = draw(st.sampled_from(INLINE + ENCLOSING))(draw(names), draw(keys), " ".join(said))
    for form in draw(st.lists(st.sampled_from(ENCLOSING), max_size=2)):
        text = form(draw(names), draw(keys), f"\n{text}\n")
    gap = "\n\n" if "\n" in text else draw(st.sampled_from([" ", "\n", "\n\n", "\n\n- "]))
    after = draw(words)
    return f"{gap}{text}{gap}{' '.join(after)}", said + after


@pytest.mark.parametrize("record", RECORDS, ids=["gemini", "chatgpt", "claude", "grok"])
@settings(max_examples=25)
@given(parts=st.lists(pieces(), min_size=1, max_size=4))
def test_words_in_unknown_markup_are_shown_and_found_and_only_code_keeps_the_markup(tmp_path_factory, record, parts):
    prose = "Start" + "".join(text for text, _ in parts)
    code = f"\n\n```\n{prose}\n```"
    said = [word for _, words_of_part in parts for word in words_of_part]
    with Bench(tmp_path_factory.mktemp("markup") / "home") as archive:
        report = archive.take(record("c", prose), record("code", prose + code))
        shown = archive.texts("c")[-1]
        assert [word for word in re.findall(r"\w+", shown) if word in said] == said
        assert not MARKUP.search(shown)
        assert archive.found(" ".join(said)) == ["c", "code"]
        assert archive.texts("code")[-1] == shown + code
        assert {"unknown-markup", "unknown-widget"} >= warnings(report).keys() != set()
