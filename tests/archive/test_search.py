import unicodedata

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from moorage import MoorageError
from support.archives import Bench
from support.export_records import chatgpt, node

TEXTS = {
    "bread": ("How do I feed a sourdough starter?", "Use rye flour."),
    "cake": ("Flour, rye or wheat, for a starter cake?", "Wheat."),
    "accents": ("Größer naïve Café", "ПРИВЕТ мир"),
    "chinese": ("数据库的索引很重要", "我用Python写猫"),
    "japanese": ("東京で会議があります", "はい"),
    "korean": ("데이터베이스를 만들어요", "네"),
    "decomposed": (unicodedata.normalize("NFD", "한국 ごはん"), "Copied from a Mac's file name"),
    "thai": ("ฉันชอบกินข้าวผัด", "नमस्ते दुनिया"),
    "code": ("🙂smile snake_case", "git push --force and os.path.join"),
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    with Bench(tmp_path_factory.mktemp("search") / "home") as archive:
        archive.take(*(chatgpt(key, *texts, title=None) for key, texts in TEXTS.items()))
        yield archive


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("starter RYE", "bread cake"),
        ('"rye flour"', "bread"),
        ('"starter use"', ""),
        ("sour", ""),
        ("sour*", "bread"),
        ("starter -wheat", "bread"),
        ("sourdough OR wheat", "bread cake"),
        ("naive cafe größer", "accents"),
        ("привет", "accents"),
        ("索引", "chinese"),
        ("数据库", "chinese"),
        ("库", "chinese"),
        ("猫", "chinese"),
        ("用python写", "chinese"),
        ("数索", ""),
        ("会議", "japanese"),
        ("데이터베이스", "korean"),
        ("한국 ごはん", "decomposed"),
        (unicodedata.normalize("NFD", "데이터"), "korean"),
        ("ข้าวผัด", "thai"),
        ("दुनिया", "thai"),
        ("smile", "code"),
        ("os.path.join snake_case --force", "code"),
        ("user:flour", ""),
        ("???", ""),
    ],
)
def test_query_finds_its_conversations_and_shows_where(library, query, expected):
    assert library.found(query) == expected.split()
    assert all(result["hits"] for result in library.search(query)["results"])


@settings(max_examples=150)
@given(st.text() | st.lists(st.sampled_from([*'"*-():^{}+ \0\ud83d库🄀ͅⅧǅ', "OR", "NOT", "NEAR", "rye"])).map("".join))
@example("rye " * 500)
@example("rye OR " * 280)
@example("rye " + "-a " * 600)
def test_any_string_is_a_query(library, query):
    found = library.search(query)
    assert found["total"] == len(found["results"])


def test_overlong_query_is_refused(library):
    with pytest.raises(MoorageError, match="Search for a part"):
        library.search("x" * 2001)


def test_role_narrows_the_messages(library):
    assert (library.found("flour", role="user"), library.found("flour", role="assistant")) == (["cake"], ["bread"])


def test_title_ranks_first_and_total_ignores_the_limit(archive):
    archive.take(*(chatgpt(f"c{n}", "a walrus") for n in range(25)), chatgpt("titled", "a seal", title="Walrus"))
    first, rest = archive.search("walrus"), archive.search("walrus", offset=20)
    assert (first["total"], len(first["results"]), len(rest["results"])) == (26, 20, 6)
    assert first["results"][0]["conversationId"] == "titled"
    assert len({result["conversationId"] for result in first["results"] + rest["results"]}) == 26


def test_hit_is_a_short_passage_and_says_when_it_is_on_another_branch(archive):
    left = node("left", "assistant", "before " * 100 + "the Café\nwalrus " + "after " * 100)
    archive.take(chatgpt("c", "ask", left, node("kept", "assistant", "seal", parent="m0")))
    [hit] = archive.search("cafe")["results"][0]["hits"]
    assert (hit["messageId"], hit["role"], hit["onCurrentBranch"]) == ("left", "assistant", False)
    assert [hit["snippet"][start:end] for start, end in hit["matches"]] == ["Café"]
    assert hit["snippet"].startswith("…before")
    assert len(hit["snippet"]) < 210


def test_index_follows_a_renamed_conversation(archive):
    archive.take(chatgpt("c", "hi", title="Walrus"))
    archive.take(chatgpt("c", "hi", "there", title="Narwhal"))
    assert (archive.found("walrus"), archive.found("narwhal")) == ([], ["c"])
