import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage.importer.providers.chatgpt.patterns import PatternError, Steps, find_all

REPEATS = st.sampled_from(["", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{1,2}", "{,2}?", "{2,}"])
CHARACTERS = st.sampled_from(["a", "b", "A", ".", r"\s", r"\n", "[ab]", "[^]a]", r"[\s\S]", r"\x61", r"\(", "{", "}"])
POSITIONS = st.sampled_from(["^", "$", r"\b", r"\Z", "(?<=a)", r"(?<![b\n])"])
OPENINGS = st.sampled_from(["(", "(?:", "(?=", "(?!", "(?i:", "(?-s:"])
PATTERNS = st.recursive(
    st.builds("{}{}".format, CHARACTERS, REPEATS) | POSITIONS,
    lambda inner: (
        st.lists(inner, max_size=4).map("".join)
        | st.builds("{}|{}".format, inner, inner)
        | st.builds("{}{}){}".format, OPENINGS, inner, REPEATS)
    ),
    max_leaves=8,
)


def by_re(pattern, text):
    return list(re.finditer(pattern, text, re.DOTALL | re.MULTILINE))


@settings(max_examples=300)
@given(PATTERNS, st.text("abA \n({", max_size=7))
def test_matches_are_those_of_re(pattern, text):
    found = find_all(pattern, text, Steps(10**7))
    assert [(one.start, one.end) for one in found] == [one.span() for one in by_re(pattern, text)]


@pytest.mark.parametrize(
    "pattern",
    [
        r"(?s)## (?P<title>\w+)\n(.*?)(?=\n## |\Z)",
        r"(?<=## Tea\n)(.|\n)*?(')",
        r"(['\"])(.*?)\1",
        r"(?i)(TEA)|(coffee)",
        r"function pour\(cup\) {\s*(return [^;]+);\s*}",
    ],
)
def test_groups_are_those_of_re(pattern):
    text = '## Tea\nSay "it\'s hot".\n## Coffee\nfunction pour(cup) {\n  return cup;\n}'
    found = [
        {key: text[slice(*span)] for key, span in one.groups.items()} for one in find_all(pattern, text, Steps(10**4))
    ]
    assert found != []
    assert found == [
        {str(number): group for number, group in enumerate((one[0], *one.groups("")))} | one.groupdict("")
        for one in by_re(pattern, text)
    ]


def test_limit_is_a_count_of_steps_that_is_the_same_in_every_run():
    pattern, text, steps = "(a|aa)+b|!", "a" * 12 + "!", Steps(10**6)
    found = list(find_all(pattern, text, steps))
    needed = 10**6 - steps.left
    assert list(find_all(pattern, text, Steps(needed))) == found != []
    with pytest.raises(PatternError, match="takes too long"):
        list(find_all(pattern, text, Steps(needed - 1)))
