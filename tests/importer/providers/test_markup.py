import pytest

from moorage.archive.model import Notice
from moorage.importer.providers.markup import clean, holds_markup

UNKNOWN = {
    "marker": ("See \ue200quiz\ue202Otter facts\ue202turn0quiz1\ue201 now.", "See Otter facts now.", ["quiz"]),
    "marker with JSON": (
        'A:\n\n\ue200poll\ue202{"id": "p1", "title": "Lunch", "items": ["Soup", "Pie"]}\ue201\n\nB',
        "A:\n\n**Lunch**\n\n- Soup\n- Pie\n\nB",
        ["poll"],
    ),
    "marker that was cut off": (
        'A\n\n\ue200poll\ue202{"title": "Lunch", "items": ["So',
        "A\n\n- Lunch\n- So",
        ["poll"],
    ),
    "empty marker in brackets": ("Notes (\ue200pin\ue202turn0file0\ue201).", "Notes.", ["pin"]),
    "marker inside a widget": (
        '\ue200card\ue202{"text": "Hi \\ue200pin\\ue202there\\ue201"}\ue201',
        "Hi there",
        ["card", "pin"],
    ),
    "bracket with JSON": ('【{"photo": "Red kite"}】', "Photo: Red kite", ["【photo】"]),
    "bracket with a name": ("A 【tip|Mind the gap】.", "A Mind the gap.", ["【tip】"]),
    "block": ('A\n\n:::task{id="1" title="Sweep"}\nThe yard\n:::\n\nB', "A\n\n**Sweep**\n\nThe yard\n\nB", [":::task"]),
    "nested blocks": (":::a\nOne\n:::b Two\nThree\n:::\n:::\nFour", "One\n\nTwo\n\nThree\n\nFour", [":::b", ":::a"]),
    "block that was cut off": (":::draft\nDear", "Dear", [":::draft"]),
    "inline directive": ("See:note[the map]{index=0}.", "See the map.", [":::note"]),
    "tag": ('Try <Recipe name="Dal" size="sm"/> today.', "Try **Dal** today.", ["<Recipe>"]),
    "tag with a namespace": ("<x:card>Hello</x:card>", "Hello", ["<x:card>"]),
    "layout": (
        'A\n\n{@body const xs = [{n: "Tent pegs"}]}\n<pane gap={2}>\n    <title>Kit</title>\n    {#each xs as x}\n'
        "    <b onClick={() => go(x > 1)}>Pack {x.n}</b>\n    {/each}\n</pane>\n\nB",
        "A\n\n- Tent pegs\n\nKit\n\nPack\n\nB",
        ["{@body}", "<title>", "{#each}", "<b>", "{/each}", "<pane>"],
    ),
    "code in a layout": (
        '<pane gap={2}>\n  ```\n  if a:\n    <b>{x}</b>\n  ```\n  <CodeBlock language="c">f({1});</CodeBlock>\n</pane>',
        "```\nif a:\n  <b>{x}</b>\n```\n\n```c\nf({1});\n```",
        ["<pane>"],
    ),
    "tags side by side": ("<Cell>a</Cell><Cell>b</Cell>", "a b", ["<Cell>"]),
    "marker in a list": ("1. A\n\n    B \ue200pin\ue201", "1. A\n\n    B", ["pin"]),
}
PROSE = [
    "【重要】会議は【10:00】から。【Python】【Step 1: 準備】【†漆黒†】【note: 注意】【https://a.example】",
    "Use List<String>, Map<K, V> or Foo<T extends Bar>; Iterator<Item=u32> ends with </b>.",
    'If a<b and c>d then \\(x<Y z="1"/>\\) and $$\\frac{a}{b}$$ </p>',
    'Wrap it in <div class="a">text</div>, add <br/> and <INPUT type="text"/>.',
    'Render <App /> inside <Route path="/">, and put your key in <YOUR_KEY>.',
    '<dependency>\n  <groupId>a</groupId>\n</dependency>\n<TextView android:id="a"/>',
    "Call std::vector{a=1} on ::1, see {@link Foo}.\n:::\n",
    '```md\n:::a\n\ue200b\ue201 【1†c】 <D e="f"/>\n```\nand `<D e="f"/>` and ``a ` \ue200b\ue201``',
    '````\n```\n<D e="f"/>\n```\n````\n\n> ~~~\n> <D e="f"/>\n> ~~~\n\n- ```\n  <D e="f"/>\n  ```',
    'Code:\n\n    <D e="f"/>\n\n    :::a\n',
    'Escaped: \\<D e="f"/>, and an icon: \uf8ff',
]


@pytest.mark.parametrize(("text", "expected", "names"), UNKNOWN.values(), ids=UNKNOWN)
def test_unknown_markup_becomes_its_readable_text_and_is_named(text, expected, names):
    notices = []
    assert clean(text, notices) == expected
    assert sorted(notices) == sorted(Notice("unknown-markup", name) for name in names)
    assert holds_markup(text)
    assert not holds_markup(expected)


@pytest.mark.parametrize("text", PROSE)
def test_prose_and_code_stay_as_they_are(text):
    notices = []
    assert clean(text, notices) == text
    assert not notices


def test_a_provider_replaces_the_markup_that_it_knows():
    notices = []
    text = 'A<Pin/> <Note by="Al">hi \ue200x\ue202there\ue201</Note>'
    known = {"Pin": lambda _: " (pin)", "Note": lambda mark: f"{mark.attributes['by']}: {mark.body}"}

    def replace(mark):
        return known[mark.name](mark) if mark.name in known else None

    assert clean(text, notices, replace, own_tags={"Pin"}) == "A (pin) Al: hi there"
    assert notices == [Notice("unknown-markup", "x")]
