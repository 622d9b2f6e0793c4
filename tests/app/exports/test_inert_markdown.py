import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from moorage.exports.inert_inline import literal
from moorage.exports.inert_markdown import inert_markdown
from support.viewers import each_viewer, live_parts, markdown_it

PIECES = [
    *("\n", "\n\n", " ", "  ", "    ", "\t", "> ", "- ", "2. ", "# ", "|", "\n|-|-|\n", "\n:-\n", "\n---\n", "a", "*"),
    *("`", "``", "```", "\n```\n", "~~~", "\\", "\\(", "\\)", "\\[", "\\]", "$", "$$", "[", "]", "(", ")", "!", ":"),
    *("<", ">", '"', "<br>", "<img src=x>", "`<img src=x>`", "<!--", "<?", "](javascript:x)", "[a]", "]: javascript:x"),
    *(
        "https://a.example/",
        "www.a.example/",
        "](https://a.example/",
        "![a](https://a.example/)",
        "\n[a]: https://a.b\n",
    ),
]
markdown = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


@pytest.mark.parametrize(
    "text",
    [
        "# Title\n\n**Bold**, `a<b>|c`, ``a`b``, 1 < 2 and [a link](https://a.example/x?y=1#z).\n\n> - quoted",
        "| a | b |\n|---|--:|\n| one<br>two | `x\\|y` |",
        "1. Run:\n   ```sh\n   echo $HOME <in >out `date`\n   ```\n\nThen:\n\n    <b>indented</b>",
        "$x_1^2$, $$\\frac{a}{b}$$, <https://a.example> and [\\[PDF\\] Paper](https://a.example)",
        "| a    | b |\n|------|---|\n| one  | 2 |",
    ],
)
def test_ordinary_markdown_is_left_as_it_is(text):
    assert inert_markdown(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"So \( a_1 \) and \(f(x)\).", "So $a_1$ and $f(x)$."),
        ("- Sum:\n  \\[\n  a \\\\ b\n  \\]", "- Sum:\n  $$\n  a \\\\ b\n  $$"),
        (r"\[x=1\] `\(code\)`", r"$$x=1$$ `\(code\)`"),
        (r"\(a<b\)", "$a< b$"),
        ("So $ x^2 $ and $(a)^2$.", "So $x^2$ and $(a)^2$."),
        ("Set $HOME/bin:$PATH", r"Set \$HOME/bin:\$PATH"),
        (r"\(a\)\(b\)2", "$a$ $b$&#50;"),
        (r"\(50% of $5\)", r"$50\% of \$5$"),
        ("> So \\(a\n> b\\)", "> So $a b$"),
        ("\\begin{align}\na &= 1\n\n\\end{align}", "$$\n\\begin{align}\na &= 1\n\\end{align}\n$$"),
        ("So: \\[\nx\n\\] holds.", "So:\n$$\nx\n$$\nholds."),
        ("| a |\n|---|\n| 1 | surplus |", "| a |\n|---|\n| 1 \\| surplus |"),
        ("From $5 to $10", r"From \$5 to \$10"),
        ("List<int> #include [[x]] %%", r"List&lt;int> \#include \[\[x]] \%\%"),
        ("![A cat](https://a.example/cat_(1).png)", "[Image: A cat](https://a.example/cat_%281%29.png)"),
        ("[[1]](https://a.example)", r"[\[1\]](https://a.example)"),
        ("[Site][1]\n\n[1]: https://a.example", "[Site](https://a.example)\n\n[1]\\: https://a.example"),
        ("`=SUM(A1)`", r"\=SUM(A1)"),
        ("| a |\n|---|\n| `x|y` |", "| a |\n|---|\n| `x\\|y` |"),
        ("| a |\n|---|\n| \\(P(A|B)\\) |", "| a |\n|---|\n| $P(A\\vert B)$ |"),
        ("```dataviewjs\nx\n```", "```text dataviewjs\nx\n```"),
        ("```python {cmd}\nx\n```", "```python\nx\n```"),
        ("> - ````js\n>   cut", "> - ````js\n>   cut\n>   ````"),
    ],
)
def test_what_a_viewer_would_misread_is_rewritten(text, expected):
    assert inert_markdown(text) == expected


@each_viewer
@settings(max_examples=200)
@given(markdown, markdown)
@example("- \n  \n    <img src=x>", "")
@example("$$\nx\n$$\n2. ```", "")
def test_no_text_is_live_or_reaches_into_the_next_message(view, first, second):
    page = view(f"{inert_markdown(first)}\n\n###### Next\n\n{inert_markdown(second)}")
    assert live_parts(page) == []
    assert page.find("h6", string="Next", recursive=False)


@settings(max_examples=50)
@given(markdown)
def test_literal_text_shows_as_typed(text):
    page = markdown_it(f"## x {literal(text)}")
    assert live_parts(page) == []
    assert page.h2.get_text() == " ".join(f"x {text}".split())


@pytest.mark.parametrize(
    ("start", "piece", "count"), [("", "数`a`", 300_000), ("|a|b|\n|-|-|\n|", "<br>", 300_000), ("", "!", 2_000_000)]
)
def test_a_line_too_long_for_a_quadratic_method_comes_out_whole(start, piece, count):
    assert inert_markdown(start + piece * count).count(piece) == count
