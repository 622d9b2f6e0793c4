import re
import unicodedata
from pathlib import Path, PureWindowsPath

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from moorage.archive.model import Key
from moorage.exports.names import attachment_name, page_name


@given(st.text(st.characters()))
@example("../../etc/passwd")
@example("CON.txt")
@example("com¹ .x")
@example("..")
@example("한" * 300)
@example("a#b^c[d]|e\u202e")
def test_any_text_makes_a_name_that_every_system_takes(text):
    for name in (page_name(Key("chatgpt", "c"), text, ".md"), attachment_name(text, Path("0" * 64))):
        assert re.fullmatch(r'[^.\- ][^<>:"/\\|?*#^\[\]]*\w', name)
        assert name.isprintable()
        assert name.partition(".")[0].rstrip().upper() not in ("CON", "NUL", "COM¹")
        assert PureWindowsPath(name).name == name == unicodedata.normalize("NFC", name)
        assert len(unicodedata.normalize("NFD", name).encode()) <= 143


def test_names_differ_where_case_and_composition_do_not_count():
    titles = {"a": "Café", "A": "CAFÉ", "b": "Cafe\u0301", "c": "Café"}
    names = [page_name(Key("chatgpt", chat), title, ".md") for chat, title in titles.items()]
    assert len({unicodedata.normalize("NFD", name).casefold() for name in names}) == 4


@pytest.mark.parametrize(
    ("given", "stored", "suffix"),
    [
        ("Report.PDF", "", ".pdf"),
        ("no name", ".png", ".png"),
        ("a.svg", "", ".svg.txt"),
        ("a.exe", ".exe", ".exe.txt"),
        ("a.html ", "", ".txt"),
    ],
)
def test_attachment_keeps_its_type_only_if_opening_it_runs_nothing(given, stored, suffix):
    assert attachment_name(given, Path("0" * 64 + stored)).endswith(f"0){suffix}")
