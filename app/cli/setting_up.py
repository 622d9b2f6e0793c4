"""`extension`, `demo` and `completion`."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.shell_completion import get_completion_class

from moorage.cli.browsing import search_lines
from moorage.cli.console import Command, emit, home, tell
from moorage.cli.importing import report_lines
from moorage.cli.shells import register_shells
from moorage.core.errors import MissingExtraError
from moorage.core.sanitising import sanitise

if TYPE_CHECKING:
    from moorage.cli.demo import Demo


@click.command(cls=Command)
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), metavar="DIR", help="Default: a folder in the home."
)
@click.option(
    "--zip",
    "zip_file",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write a ZIP for the Chrome Web Store instead.",
)
def extension(out: Path | None, zip_file: Path | None) -> None:
    """Put the browser extension where Chrome can load it."""
    from moorage.bridge.extension_files import copy_extension, extension_id, zip_extension

    if zip_file:
        if out:
            raise click.UsageError("Give --out or --zip, not both.")
        zip_extension(zip_file)
        path = str(zip_file.absolute())
        emit({"path": path}, lambda _: [f"The ZIP for the Chrome Web Store is {sanitise(path)}"])
        return
    target = (out or home().extension).absolute()
    copy_extension(target)
    steps = [
        f"The extension is in {sanitise(str(target))}",
        "1. Open chrome://extensions, and turn on Developer mode.",
        "2. Press Load unpacked, and choose that folder. (After an update, press the extension's reload arrow.)",
        "3. Run `moorage serve`, then click moorage in the browser's extensions menu.",
    ]
    emit({"path": str(target), "id": extension_id()}, lambda _: steps)


@click.command(cls=Command)
@click.option("--exit", "then_exit", is_flag=True, help="End afterwards, and do not leave the panel up.")
def demo(then_exit: bool) -> None:
    """Watch a whole import from a synthetic ChatGPT. Your own archive and browser are not touched."""
    import asyncio

    if find_spec("playwright") is None:
        raise MissingExtraError("The demo", "demo")
    asyncio.run(_demo(then_exit))


@click.command(cls=Command)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that makes a shell complete commands, conversations and filters.

    \b
    bash, in ~/.bashrc:  eval "$(moorage completion bash)"
    zsh, in ~/.zshrc:    eval "$(moorage completion zsh)"
    fish, once:          moorage completion fish > ~/.config/fish/completions/moorage.fish
    """
    register_shells()
    completer = get_completion_class(shell)
    assert completer is not None
    script = completer(click.get_current_context().find_root().command, {}, "moorage", "_MOORAGE_COMPLETE").source()
    emit({"shell": shell, "script": script}, lambda _: [script])


async def _demo(then_exit: bool) -> None:
    from moorage.cli.demo import demonstration
    from moorage.cli.serve_loop import stop_signal

    async with demonstration(tell) as shown:
        stopped = stop_signal()
        emit({"report": shown.report, "search": shown.search}, lambda _: _demo_lines(shown))
        if not then_exit:
            tell(f"\nThe panel is at {shown.panel_url}")
            tell(f"In another shell, try: moorage --home {shown.home} search lighthouse")
            tell("Ctrl-C ends the demo, and deletes its archive.")
            await stopped.wait()


def _demo_lines(shown: "Demo") -> Iterator[str]:
    from moorage.cli.demo import QUERY

    yield ""
    yield from report_lines(shown.report)
    yield f"\n$ moorage search {QUERY}"
    yield from search_lines(shown.search)


COMMANDS = [extension, demo, completion]
