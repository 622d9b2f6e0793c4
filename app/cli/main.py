"""The `moorage` command: its subcommands, and the one place where failures become messages and exit statuses."""

import io
import os
import sys

import click

from moorage.cli import browsing, doctor, exporting, importing, receiving, setting_up, upkeep, web_ai
from moorage.cli.console import Group, as_json, tell
from moorage.core.errors import InputError, MoorageError
from moorage.core.version import VERSION

_INTERRUPTED = 130


@click.group(
    "moorage",
    cls=Group,
    commands=[
        command
        for module in (importing, browsing, exporting, upkeep, receiving, setting_up, web_ai, doctor)
        for command in module.COMMANDS
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(VERSION, prog_name="moorage")
def cli() -> None:
    """Keep your AI chat history on your own disk.

    Begin with `moorage import EXPORT.zip`, or with `moorage extension` and `moorage serve` to fetch it from ChatGPT.
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    sys.exit(_run())


def _run() -> int:
    json_wanted = "--json" in sys.argv[1:] or ("web-ai" in sys.argv and os.environ.get("AGBROWSE_JSON_ERRORS") == "1")
    try:
        status = cli.main(prog_name="moorage", standalone_mode=False)
    except click.ClickException as error:
        if json_wanted:
            tell(as_json(InputError("usage", error.format_message(), stage="usage", retry_hint="see-help").to_json()))
        else:
            # It can quote an argument, and a shell pattern makes arguments of file names.
            shown = io.StringIO()
            error.show(shown)
            tell(shown.getvalue().rstrip())
        return error.exit_code
    except MoorageError as error:
        tell(as_json(error.to_json()) if json_wanted else f"Error: {error.message}")
        return 1
    except click.Abort:
        tell("Stopped. What was stored so far is intact; run the command again to finish.")
        return _INTERRUPTED
    return status if isinstance(status, int) else 0
