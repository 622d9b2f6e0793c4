"""`export`."""

from typing import Any

import click

from moorage.cli.console import Command, emit, filter_options, open_archive, progress_bar, tell, text
from moorage.core.wording import counted, inert


@click.command(cls=Command)
@click.argument("conversations", metavar="[CONVERSATION]...", nargs=-1, type=text)
@click.option(
    "--format",
    type=click.Choice(["original"]),
    required=True,
    expose_value=False,
    help="original: the provider's own JSON.",
)
@click.option("--out", type=click.Path(readable=False), required=True, help="The file to write.")
@filter_options
def export(conversations: tuple[str, ...], out: str, **filters: Any) -> None:
    """Write conversations to a file that other tools can read."""
    with open_archive() as archive, progress_bar("Exporting") as progress:
        result = archive.export_original(out, *conversations, progress=progress, **filters)
    emit(result, lambda _: [inert(f"Wrote {counted(result['conversations'], 'conversation')} to {result['path']}.")])
    if len(result["providers"]) > 1:
        providers = " and ".join(result["providers"])
        tell(f"Warning: the file mixes {providers}. For other tools, export each with --provider.")
    if result["fullerInArchive"]:
        tell(
            f"Warning: for {counted(result['fullerInArchive'], 'conversation')}, the newest record lacks messages "
            "that older ones have. `moorage backup` keeps them all."
        )


COMMANDS = [export]
