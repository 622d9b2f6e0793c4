"""`list`, `show`, `search` and `stats`."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from moorage.cli.console import Command, emit, filter_options, open_archive, text
from moorage.core.wording import counted, inert, one_line, size_text

if TYPE_CHECKING:
    from moorage.archive.views import (
        AttachmentView,
        ConversationView,
        Hit,
        Listing,
        MessageView,
        SearchResults,
        Stats,
        Summary,
    )

_COUNT = click.IntRange(min=0)
_SPEAKERS = {"user": "You", "assistant": "Assistant", "tool": "Tool", "system": "System"}


@click.command("list", cls=Command)
@filter_options
@click.option("--kind", type=click.Choice(["chat", "project", "memory"]), default="chat", help="What to list.")
@click.option("--limit", type=_COUNT, metavar="N", help="At most this many. Default: all.")
@click.option("--offset", type=_COUNT, metavar="N", default=0, help="Pass over this many first.")
def list_(**options: Any) -> None:
    """List conversations, newest first."""
    with open_archive() as archive:
        emit(archive.conversations(**options), _listing_lines)


@click.command(cls=Command)
@click.argument("conversation", type=text)
@click.option("--all", "everything", is_flag=True, help="Also every branch, hidden message and earlier text.")
def show(conversation: str, everything: bool) -> None:
    """Print a conversation as the site shows it.

    CONVERSATION is its id, the start of its id, or its URL.
    """
    with open_archive() as archive:
        emit(archive.get(conversation, everything=everything), partial(_transcript_lines, everything=everything))


@click.command(cls=Command)
@click.argument("query", nargs=-1, required=True, type=text)
@filter_options
@click.option("--role", type=click.Choice(["user", "assistant", "tool", "system"]), help="Only in these messages.")
@click.option("--all", "everything", is_flag=True, help="Also custom instructions, memory and projects.")
@click.option("--sort", type=click.Choice(["relevance", "date"]), default="relevance", help="Best or newest first.")
@click.option("--limit", type=_COUNT, metavar="N", default=20, show_default=True, help="At most this many.")
@click.option("--offset", type=_COUNT, metavar="N", default=0, help="Pass over this many first.")
def search(query: tuple[str, ...], **options: Any) -> None:
    """Find conversations that hold all the words.

    \b
    moorage search sourdough starter
    moorage search '"exact phrase" prefix* this OR that -without'
    """
    with open_archive() as archive:
        emit(archive.search(" ".join(query), **options), search_lines)


@click.command(cls=Command)
def stats() -> None:
    """Say how much the archive holds."""
    with open_archive() as archive:
        emit(archive.stats(), _stats_lines)


def summary_line(summary: "Summary") -> str:
    title = click.style(one_line(summary["title"] or "(untitled)"), bold=True)
    day = (summary["updatedAt"] or "")[:10]
    conversation_id = click.style(one_line(summary["conversationId"]), dim=True)
    return f"{conversation_id}  {day:<10}  {summary['provider']:<7}  {title}"


def search_lines(found: "SearchResults") -> Iterator[str]:
    for result in found["results"]:
        yield summary_line(result)
        for hit in result["hits"]:
            branch = "" if hit["onCurrentBranch"] else ", on another branch"
            yield f"    {click.style(one_line(hit['role']) + branch + ':', dim=True)} {_marked(hit)}"
        yield ""
    yield _count_line(len(found["results"]), found["total"])


def _count_line(shown: int, total: int) -> str:
    if shown < total:
        return f"{shown:,} of {counted(total, 'conversation')}. Use --limit or --offset for more."
    return f"{counted(total, 'conversation')}." if total else "No conversations."


def _marked(hit: "Hit") -> str:
    snippet, at, pieces = inert(hit["snippet"]), 0, []
    for start, end in hit["matches"]:
        pieces += [snippet[at:start], click.style(snippet[start:end], bold=True, fg="yellow")]
        at = end
    return "".join(pieces) + snippet[at:]


def _listing_lines(listing: "Listing") -> Iterator[str]:
    yield from map(summary_line, listing["conversations"])
    yield _count_line(len(listing["conversations"]), listing["total"])


def _transcript_lines(conversation: "ConversationView", *, everything: bool) -> Iterator[str]:
    yield click.style(f"# {one_line(conversation['title'] or '(untitled)', 1000)}", bold=True)
    facts = (
        conversation["provider"],
        (conversation["createdAt"] or "")[:10],
        conversation["project"],
        conversation["url"],
    )
    yield click.style(one_line(" · ".join(filter(None, facts)), 1000), dim=True)
    for message in conversation["messages"]:
        yield ""
        yield from _message_lines(message)
        for earlier in message["earlierTexts"] if everything else ():
            yield click.style("\n### An earlier version of this message", dim=True)
            yield inert(earlier)
    if conversation["otherAttachments"]:
        yield click.style("\n## Other files of this conversation", bold=True)
        yield from map(_attachment_line, conversation["otherAttachments"])


def _message_lines(message: "MessageView") -> Iterator[str]:
    notes = (
        message["model"],
        f"hidden {message['kind'].replace('_', ' ')}" if message["hidden"] else None,
        None if message["onCurrentBranch"] else "on another branch",
    )
    heading = " · ".join(filter(None, (_SPEAKERS.get(message["role"], message["role"]), *notes)))
    yield click.style(f"## {one_line(heading)}", bold=True, fg="cyan" if message["role"] == "user" else "green")
    if message["text"]:
        yield inert(message["text"])
    yield from map(_attachment_line, message["attachments"])
    for source in message["citations"]:
        if source["url"] not in message["text"]:
            yield one_line(f"Source: {source['title']} <{source['url']}>", 2000)


def _attachment_line(file: "AttachmentView") -> str:
    return f"[File: {one_line(file['name'])}, {inert(file['path'] or 'not in the archive')}]"


def _stats_lines(stats: "Stats") -> Iterator[str]:
    providers = ", ".join(f"{provider} {number:,}" for provider, number in stats["providers"].items())
    rows = {
        "Conversations": f"{stats['conversations']:,}" + (f" ({providers})" if providers else ""),
        "Messages": f"{stats['messages']:,}",
        "Attachments": f"{stats['attachments']:,} ({stats['unavailableAttachments']:,} unavailable)",
        "Period": f"{stats['oldest'][:10]} to {stats['newest'][:10]}" if stats["oldest"] and stats["newest"] else "",
        "Raw records": f"{stats['rawRecords']:,} ({stats['unreadableRecords']:,} unreadable)",
        "Imports": f"{stats['runs']:,}",
        "On disk": f"{size_text(stats['bytes'])} in {inert(stats['home'])}",
    }
    return (f"{name:<15}{value}" for name, value in rows.items() if value)


COMMANDS = [list_, show, search, stats]
