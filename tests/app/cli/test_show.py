import re
import shutil

import pytest
from rich.console import Console

from moorage import Archive
from moorage.cli.terminal import renderables
from moorage.rendering.transcript import Piece
from support.commands import Moorage
from support.export_files import save
from support.export_records import chatgpt
from support.hostile_chat import hostile_export
from support.terminal import Terminal, on_a_terminal, posix_only, without_styles

pytestmark = posix_only
ANSWER = "Some **bold**.\n\n```python\ndef f(): ...\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |"
MARKING_PAGER = "sed s/^/paged:/"


@pytest.fixture(scope="module")
def moorage(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("show")
    records = [chatgpt("short", "Hello", ANSWER), chatgpt("long", *(f"Turn {n} " + "word " * 60 for n in range(600)))]
    with Archive(tmp_path / "home") as archive:
        archive.import_paths(save(tmp_path / "a.json", records), save(tmp_path / "b.zip", hostile_export()))
    return Moorage(tmp_path / "home")


def test_short_chat_is_rendered_and_needs_no_pager(moorage):
    output = on_a_terminal(moorage.command("show", "short"), stdin=None, PAGER=MARKING_PAGER)
    assert "\x1b[1mbold\x1b[0m" in output
    assert re.search(r"\x1b\[\d+mdef\x1b", output)
    assert re.search(r"\n a +b.*\n ─+.*\n 1 +2", without_styles(output))
    assert "paged:" not in output


def test_long_chat_goes_to_the_pager_unless_told_not_to(moorage):
    paged = on_a_terminal(moorage.command("show", "hostile"), stdin=None, PAGER=MARKING_PAGER)
    direct = on_a_terminal(moorage.command("show", "hostile", "--no-pager"), stdin=None, PAGER=MARKING_PAGER)
    assert paged.startswith("paged:")
    assert without_styles(paged).replace("paged:", "").strip() == without_styles(direct).strip()
    assert "<script>alert(1)</script> <img src=x" in direct
    assert "[bold red]markup[/]" in " ".join(without_styles(direct).split())
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", without_styles(direct))


@pytest.mark.parametrize("arguments", [("show", "short"), ("list",)])
def test_no_color_leaves_out_all_styles(moorage, arguments):
    output = on_a_terminal(moorage.command(*arguments), NO_COLOR="1")
    assert "About short" in output
    assert "\x1b" not in output


@pytest.mark.skipif(not shutil.which("less"), reason="needs less")
def test_less_shows_colour_and_quitting_early_ends_quietly(moorage):
    with Terminal(moorage.command("show", "long"), LESSHISTFILE="-") as terminal:
        terminal.wait_for("Turn 1 ")
        terminal.type("q")
        assert terminal.finish() == 0
    assert "\x1b[1mAbout long" in terminal.output
    assert not re.search("Error|Turn 599", terminal.output)


@pytest.mark.parametrize(("pager", "shown"), [("no-such-pager", "Files."), ("less '", "not a valid command")])
def test_unusable_pager_gives_no_traceback(moorage, pager, shown):
    assert shown in on_a_terminal(moorage.command("show", "hostile"), stdin=None, PAGER=pager)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("one\ntwo", "one two"),
        ("\\[\nx\n=\ny\n\\]\n\n\\(a*b*c\\)", "x = y $a*b*c$"),
        ("![cat](https://a.example/c.png)", "[Image: cat] (https://a.example/c.png)"),
        ("[1]: https://a.example", "[1]: https://a.example"),
        ("|a|\n|-|\n|" + "x" * 90 + "|", "x" * 90),
        ("|a|\n|-|\n|1|surplus|", "surplus"),
        ("|a" * 50 + "|\n" + "|-" * 50 + "|\n" + "|narrow" * 50 + "|", "narrow"),
        ("> " * 60 + "deep", "deep"),
    ],
)
def test_rendering_loses_no_text(text, shown):
    assert shown.replace(" ", "") in "".join(printed(renderables(Piece("markdown", text), 40)).split())


def printed(parts):
    console = Console(width=40, color_system=None)
    with console.capture() as captured:
        for part in parts:
            console.print(part)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def test_prompt_is_shown_as_typed_around_its_code():
    typed = "# a *b*\n\n\n    C:\\me\\.config"
    assert printed(renderables(Piece("as typed", f"{typed}\n```sh\nls\n```\nThen"), 40)) == f"{typed}\n  ls\nThen"


@pytest.mark.parametrize("rows", [1500, 50_000])
def test_huge_table_is_printed_as_written_and_in_parts(rows):
    table = "| a | b |\n|---|---|\n" + "| 1 | 2 |\n" * rows
    assert printed([next(renderables(Piece("markdown", table), 40))]).split("\n") == table.split("\n")[:100]
