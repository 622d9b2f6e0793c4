"""`verify`, `reindex`, `backup`, `restore` and `forget`."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from moorage.cli.browsing import summary_line
from moorage.cli.completion import complete_conversation
from moorage.cli.console import DONE_IN_PART, Command, colour_choice, emit, open_archive, progress_bar, tell, text
from moorage.cli.importing import outcomes_text
from moorage.core.errors import InputError
from moorage.core.quantities import counted, size_text
from moorage.core.sanitising import sanitise

if TYPE_CHECKING:
    from moorage.archive.upkeep.backup import BackedUp
    from moorage.archive.upkeep.forget import Forgotten
    from moorage.archive.upkeep.verify import Verdict


@click.command(cls=Command)
def verify() -> int:
    """Check that everything stored is intact.

    Raw records and files are checked against their digests. Messages and the search index are checked against the
    raw records.
    """
    with open_archive() as archive, progress_bar("Verifying") as progress:
        verdict = archive.verify(progress)
    emit(verdict, _verdict_lines)
    return 0 if verdict["ok"] else 1


@click.command(cls=Command)
def reindex() -> None:
    """Rebuild all messages and the search index from the raw records."""
    with open_archive() as archive, progress_bar("Rebuilding") as progress:
        result = archive.reindex(progress)
    line = f"Rebuilt {counted(result['conversations'], 'conversation')}."
    if result["recovered"] or result["unreadableRecords"]:
        recovered, unreadable = result["recovered"], result["unreadableRecords"]
        line += f" Of the unreadable records, {recovered:,} can now be read and {unreadable:,} cannot."
    emit(result, lambda _: [*(f"Note: {warning['message']}" for warning in result["warnings"]), line])


@click.command(cls=Command)
@click.argument("path", type=click.Path(readable=False))
@click.option("--replace", is_flag=True, help="Replace an earlier backup even if it holds what the archive does not.")
def backup(path: str, replace: bool) -> int:
    """Write the whole archive to one verified file.

    An earlier backup at PATH is replaced only once the new one has been read back and checked, and only if nothing in
    it would be lost. Exit status 3 means that the backup was made, but part of the archive is damaged.
    """
    with open_archive() as archive, progress_bar("Backing up") as progress:
        result = archive.backup(path, progress, replace=replace)
    emit(result, _backup_lines)
    return 0 if result["ok"] else DONE_IN_PART


@click.command(cls=Command)
@click.argument("path", type=click.Path(readable=False))
def restore(path: str) -> None:
    """Merge a backup into the archive. Nothing is deleted."""
    with open_archive() as archive, progress_bar("Restoring") as progress:
        result = archive.restore(path, progress)
    counts = result["conversations"]
    outcomes = outcomes_text(counts)
    line = f"Restored {counted(counts['found'], 'conversation')} ({outcomes}) and {counted(result['files'], 'file')}."
    emit(result, lambda _: [line])


@click.command(cls=Command)
@click.argument(
    "conversations", metavar="CONVERSATION...", nargs=-1, required=True, type=text, shell_complete=complete_conversation
)
@click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation.")
@click.option("--undo", is_flag=True, help="Let later imports bring these back. Give full ids or URLs.")
def forget(conversations: tuple[str, ...], yes: bool, undo: bool) -> None:
    """Erase every trace of conversations. Later imports leave them out."""
    with open_archive() as archive:
        if undo:
            for conversation in conversations:
                archive.allow_again(conversation)
            emit({"ok": True}, lambda _: ["The next import that holds them will bring them back."])
            return
        to_delete = archive.to_forget(*conversations)
        if to_delete and not yes:
            click.echo("\n".join(map(summary_line, to_delete)), err=True, color=colour_choice())
            click.echo(f"Erase {counted(len(to_delete), 'conversation')} permanently? [y/N] ", nl=False, err=True)
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise InputError("forget.not-confirmed", "Nothing was erased. Answer y, or pass --yes.")
        try:
            with progress_bar("Erasing") as progress:
                result = archive.forget(*conversations, progress=progress)
        except KeyboardInterrupt:
            tell("Erasing did not finish, so the text may still be on disk.")
            raise
    emit(result, _forgotten_lines)


def _verdict_lines(verdict: "Verdict") -> Iterator[str]:
    yield from (sanitise(problem["message"]) for problem in verdict["problems"])
    yield from (sanitise(f"Note: {warning['message']}") for warning in verdict["warnings"])
    if missing := verdict["filesMissing"]:
        yield f"Note: the archive lacks {counted(missing, 'file')} that its chats refer to. See `moorage coverage`."
    checked = (
        f"{counted(verdict['rawRecords'], 'raw record')}, {counted(verdict['files'], 'file')}, "
        f"{counted(verdict['conversations'], 'conversation')} and the index"
    )
    yield f"Checked {checked}: {'all is intact' if verdict['ok'] else counted(len(verdict['problems']), 'problem')}."


def _backup_lines(result: "BackedUp") -> Iterator[str]:
    yield from (sanitise(problem["message"]) for problem in result["problems"])
    yield from (sanitise(f"Note: {warning['message']}") for warning in result["warnings"])
    contents = f"{counted(result['conversations'], 'conversation')} and {counted(result['files'], 'file')}"
    damage = f", with {counted(len(result['problems']), 'problem')}" if result["problems"] else ""
    yield sanitise(f"Backed up {contents} to {result['path']} ({size_text(result['bytes'])}){damage}.")


def _forgotten_lines(result: "Forgotten") -> Iterator[str]:
    yield (
        f"Erased {counted(result['conversations'], 'conversation')}, with {counted(result['messages'], 'message')}, "
        f"{counted(result['rawRecords'], 'raw record')} and {counted(result['files'], 'file')}."
    )
    if result["sessions"]:
        yield f"Removed {counted(result['sessions'], 'session')} from the session store."
    yield "The text may still be in:"
    yield from (f"- {sanitise(place)}" for place in result["mayRemain"])


COMMANDS = [verify, reindex, backup, restore, forget]
