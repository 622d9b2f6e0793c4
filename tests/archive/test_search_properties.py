import os
import re

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from moorage.archive.snippets import match_spans
from support import naive_search as naive
from support.archives import Bench
from support.export_records import chatgpt, node

# Raise it for a longer hunt after a change to the tokens.
EXAMPLES = int(os.environ.get("MOORAGE_SEARCH_EXAMPLES", "25"))
PIECES = [*"aabcE1    \n--..++::!=<>_#/,(*", "ab", "ss", *naive.SAME_AS, *naive.UNSPACED, "数据", *naive.SYMBOLS]


def some_text(choose):
    # A few pieces for each text, so that they repeat and near misses are common.
    return "".join(choose.choices(choose.sample(PIECES, 9), k=choose.randint(1, 16)))


def some_term(choose, texts):
    """Part of a text, as it is or a little changed."""
    while True:
        source = choose.choice([*texts, some_text(choose)])
        start = choose.randrange(len(source))
        text = source[start : start + choose.randint(1, 6)]
        if choose.random() < 0.3:
            cut = choose.randrange(len(text))
            text = text[:cut] + choose.choice(["", " ", choose.choice(PIECES)]) + text[cut + 1 :]
        if naive.units(text := text.rstrip("*")):
            return text, choose.random() < 0.25


def typed(term):
    text, prefix = term
    return (f'"{text}"' if re.search(r"^-|\s", text) else text) + "*" * prefix


@settings(max_examples=EXAMPLES)
@given(st.randoms(use_true_random=True))
def test_search_agrees_with_a_naive_scan(tmp_path_factory, choose):
    chats = {f"c{number}": [some_text(choose) for _ in range(4)] for number in range(5)}
    everything = [text for texts in chats.values() for text in texts]
    with Bench(tmp_path_factory.mktemp("scan") / "home") as archive:
        archive.take(
            *(
                chatgpt(key, asked, node("left", "assistant", left), node("m2", "user", last, parent="m0"), title=title)
                for key, (title, asked, left, last) in chats.items()
            )
        )
        for _ in range(30):
            sizes = choose.choice([[1], [1], [1], [2], [1, 1], [1, 2], []])
            groups = [[some_term(choose, everything) for _ in range(size)] for size in sizes]
            excluded = [some_term(choose, everything)] if not groups or choose.random() < 0.2 else []
            terms = [" OR ".join(map(typed, group)) for group in groups]
            query = " ".join(terms + [f'-"{text}"' + "*" * prefix for text, prefix in excluded])
            role = choose.choice([None, None, "user"])
            searched = {key: texts[1::2] if role else texts for key, texts in chats.items()}
            expected = [key for key, texts in searched.items() if naive.matches(texts, groups, excluded)]

            assert archive.found(query, role=role) == expected, query
            assert archive.search(query, role=role, limit=1)["total"] == len(expected)
            spans, wanted = match_spans(query), [term for group in groups for term in group]
            for text in everything:
                assert bool(spans(text)) == any(naive.holds(text, *term) for term in wanted), (query, text)


@settings(max_examples=EXAMPLES)
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters='\0"“”„\ue200')), min_size=1, max_size=8))
def test_any_text_is_found_by_itself_and_shown(tmp_path_factory, texts):
    with Bench(tmp_path_factory.mktemp("itself") / "home") as archive:
        archive.take(*(chatgpt(f"c{number}", text, title=None) for number, text in enumerate(texts)))
        for number, text in enumerate(texts):
            results = archive.search(f'"{text}"')["results"]
            assert all(result["hits"] for result in results)
            is_found = f"c{number}" in [result["conversationId"] for result in results]
            assert is_found == bool(match_spans(f'"{text}"')(text))
            assert is_found or not re.search("[a-z0-9]", text)


AWKWARD = [*'"*-():^{}+. \0\ud83d\ue000\ue001库🄀ͅⅧǅ', "OR", "NOT", "NEAR", "rye"]


@settings(max_examples=5 * EXAMPLES, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text() | st.lists(st.sampled_from(AWKWARD)).map("".join))
@example("rye " * 500)
@example(" OR ".join(f"r{number}" for number in range(250)))
@example("rye " + " ".join(f"-{number}" for number in range(400)))
@example("ﷺ" * 2000)
def test_any_string_is_a_query(archive, query):
    if not archive.ids():
        archive.take(chatgpt("c", " ".join(AWKWARD), "rye"))
    found = archive.search(query)
    assert found["total"] == len(found["results"])
    edges = [edge for span in match_spans(query)(query) for edge in span]
    assert edges == sorted(edges)
    assert all(0 <= edge <= len(query) for edge in edges)
