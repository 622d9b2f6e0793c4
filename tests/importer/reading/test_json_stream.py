import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage.importer.reading import json_stream
from moorage.importer.reading.json_stream import read_items

tricky = st.lists(st.sampled_from(['"', "\\", "{", "}", "[", "]", ",", "\n", "\0", "\ud83d", "é", "🙂", "x" * 700]))
texts = st.text() | tricky.map("".join)
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | texts
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=8)
records = st.dictionaries(texts, values, max_size=3).map(lambda fields: {**fields, "record": 1})


def is_record(raw):
    return "record" in json.loads(raw, strict=False)


@st.composite
def splits(draw, data):
    if draw(st.booleans()):
        cuts = range(0, len(data), draw(st.sampled_from([1, 3, 64, 1025])))
    else:
        cuts = draw(st.sets(st.integers(0, len(data)), max_size=6))
    return [data[start:end] for start, end in pairwise(sorted({0, *cuts, len(data)}))]


@settings(max_examples=200)
@given(
    st.lists(records | scalars, max_size=5),
    st.sampled_from([None, 2]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"]),
    st.booleans(),
    st.data(),
)
def test_reader_agrees_with_json_loads_however_the_input_is_split(entries, indent, encoding, wrapped, data):
    document = {"before": {"a": []}, "conversations": entries, "after": 1} if wrapped else entries
    # A lone surrogate can be written only as an escape.
    text = json.dumps(document, indent=indent, ensure_ascii="\\ud83d" in json.dumps(document))
    whole = text.encode(encoding)
    items = list(read_items(data.draw(splits(whole)), is_record))
    assert [item.fault for item in items if item.fault] == []
    listed = [json.loads(item.raw) for item in items if item.key is None]
    members = {item.key: json.loads(item.raw) for item in items if item.key}
    assert ({**members, "conversations": listed} if wrapped else listed) == json.loads(whole)


@given(st.lists(records, min_size=1, max_size=4), st.sampled_from(["\n", "\r\n", ""]), st.data())
def test_json_lines_come_out_byte_for_byte(entries, separator, data):
    lines = [json.dumps(entry).encode() for entry in entries]
    blocks = data.draw(splits(separator.encode().join(lines)))
    assert [(item.raw, item.fault) for item in read_items(blocks, is_record)] == [(line, None) for line in lines]


def test_array_cut_at_any_byte_gives_every_whole_record_and_says_so():
    lines = [
        json.dumps({"record": n, "a": [{"b": '\\"}é'}, {"c": -1.5e3}], "d": [True, None]}).encode() for n in (1, 2)
    ]
    whole = b"[" + b", ".join(lines) + b"]"
    for length in range(1, len(whole)):
        items = list(read_items([whole[:length]], is_record))
        assert [item.raw for item in items[:-1]] == [line for line in lines if line in whole[:length]]
        assert items[-1].fault == "cut-off", length


@pytest.mark.parametrize("block_size", [1, 100, 10**6])
@pytest.mark.parametrize(
    "broken",
    [
        b'{"a": tru}',
        b'{"a": {"b": 1}',
        b'{"a": [1, {"b": 2}',
        b'{"a": "open}',
        b'{"a": 1,}',
        b"garbage",
        b'{"a": "\\q"}',
    ],
)
def test_reader_finds_its_way_back_in_after_a_broken_record(broken, block_size):
    good = json.dumps({"record": "x" * 3000, "inner": [1, {"b": 2}]}).encode()
    whole = b"[" + b",".join([good, broken, good, good]) + b"]"
    blocks = [whole[at : at + block_size] for at in range(0, len(whole), block_size)]
    items = [(item.raw, item.fault) for item in read_items(blocks, is_record)]
    assert items == [(good, None), (broken, "malformed"), (good, None), (good, None)]


def test_msgspec_still_words_its_errors_as_the_fast_path_expects(monkeypatch):
    """If this fails, imports are still right but several times slower."""
    monkeypatch.delattr(json_stream, "_scan_leniently")
    records = [json.dumps({"id": number, "text": "x" * 3000}).encode() for number in range(3)]
    data = b"[" + b" ,\n".join(records) + b"]"
    blocks = [data[start : start + 2000] for start in range(0, len(data), 2000)]
    assert [item.raw for item in read_items(blocks, lambda _: True)] == records
