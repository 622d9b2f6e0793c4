"""Ranked full-text search over conversations."""

import sqlite3
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, get_args

from moorage.archive import conversation_rows, summaries
from moorage.archive.filters import Filters
from moorage.archive.model import Message
from moorage.archive.search.index import column_of, searchable_text
from moorage.archive.search.query import Query, expression, parse_query
from moorage.archive.search.snippets import Highlighter
from moorage.archive.views import Hit, SearchResult, SearchResults
from moorage.core.errors import InputError

Sort = Literal["relevance", "date"]
SORTS = get_args(Sort)
MAX_QUERY_CHARACTERS = 2000
_HITS_PER_CONVERSATION = 3
# Up to this many conversations are read faster than a large index lists the words with a short prefix.
_FEW_ENOUGH_TO_READ = 700
# Weights of the title, user, assistant, tool and system columns. BM25 discounts a match by the length of the whole
# conversation, so the title needs this much to count in a long one.
_RELEVANCE = "bm25(search, 500.0, 2.0, 1.0, 0.3, 0.3)"


def search(
    db: sqlite3.Connection,
    typed: str,
    filters: Filters,
    *,
    role: str | None,
    everything: bool,
    sort: Sort,
    limit: int,
    offset: int,
) -> SearchResults:
    """`everything` adds custom instructions, memory and projects, which would otherwise match in every chat."""
    if len(typed) > MAX_QUERY_CHARACTERS:
        message = f"The query is longer than {MAX_QUERY_CHARACTERS:,} characters. Search for a part of it."
        raise InputError("search.query-too-long", message)
    query = parse_query(typed)
    columns = (role,) if role else ("title", "user", "assistant", "tool", *(("system",) if everything else ()))
    row_ids = _matching_rows(db, query, columns, replace(filters, kind=None) if everything else filters, sort)
    highlighter = Highlighter(query)
    results = []
    for row_id in row_ids[offset:][:limit]:
        summary = summaries.summary(db, row_id)
        in_title = [] if role else highlighter.spans(summary["title"] or "")
        hits = _hits(_messages(db, row_id, columns), highlighter) if query.groups else []
        results.append(SearchResult(**summary, titleMatches=in_title, hits=hits))
    return {"total": len(row_ids), "results": results}


def _matching_rows(
    db: sqlite3.Connection, query: Query, columns: tuple[str, ...], filters: Filters, sort: Sort
) -> list[int]:
    """A prefix such as `t*` tells nothing about relevance, and ranking by it reads a tenth of the index twice."""
    vague = [group for group in query.groups if any(term.is_short_prefix() for term in group)]
    telling = [group for group in query.groups if group not in vague]
    if not vague or not telling:
        return _ask_index(db, query, columns, filters, "date" if vague else sort)
    row_ids = _ask_index(db, Query(telling, query.excluded), columns, filters, sort)
    if len(row_ids) <= _FEW_ENOUGH_TO_READ:
        highlighter = Highlighter(Query(vague, []))
        return [row_id for row_id in row_ids if highlighter.finds_all_in(_texts(db, row_id, columns))]
    passing = set(_ask_index(db, Query(vague, []), columns, filters, "date"))
    return [row_id for row_id in row_ids if row_id in passing]


def _ask_index(
    db: sqlite3.Connection, query: Query, columns: tuple[str, ...], filters: Filters, sort: Sort
) -> list[int]:
    where, values = filters.where()
    if query.groups:
        values["terms"] = expression(query.groups, query.excluded, columns)
        # CROSS JOIN keeps the index as the outer loop; the other way round runs the match once per conversation.
        rows = "search(:terms) CROSS JOIN conversations c ON c.id = search.rowid"
    elif query.excluded:
        values["terms"] = expression([query.excluded], [], columns)
        rows, where = "conversations c", f"{where} AND c.id NOT IN (SELECT rowid FROM search(:terms))"
    else:
        return []
    ranking = f"{_RELEVANCE}," if sort == "relevance" and query.groups else ""
    statement = f"SELECT c.id FROM {rows} WHERE {where} ORDER BY {ranking} {summaries.NEWEST_FIRST}"
    return [row_id for (row_id,) in db.execute(statement, values)]


def _messages(db: sqlite3.Connection, row_id: int, columns: tuple[str, ...]) -> Iterator[Message]:
    return (m for m in conversation_rows.messages_by_prominence(db, row_id) if column_of(m) in columns)


def _texts(db: sqlite3.Connection, row_id: int, columns: tuple[str, ...]) -> Iterator[str]:
    yield from map(searchable_text, _messages(db, row_id, columns))
    if "title" in columns:
        yield summaries.summary(db, row_id)["title"] or ""


def _hits(messages: Iterator[Message], highlighter: Highlighter) -> list[Hit]:
    """The first matching messages, the transcript's before others. One with a word not yet shown always gets in."""
    matching: list[tuple[Message, bool]] = []
    seen: set[int] = set()
    for message in messages:
        if found := highlighter.groups_in(searchable_text(message)):
            matching.append((message, found <= seen))
            seen |= found
            if len(matching) >= _HITS_PER_CONVERSATION and seen == highlighter.all_groups:
                break
    chosen = sorted(range(len(matching)), key=lambda number: matching[number][1])[:_HITS_PER_CONVERSATION]
    return [_hit(matching[number][0], highlighter) for number in sorted(chosen)]


def _hit(message: Message, highlighter: Highlighter) -> Hit:
    snippet, matches = highlighter.snippet(searchable_text(message))
    return Hit(
        messageId=message.id, role=message.role, snippet=snippet, matches=matches, onCurrentBranch=message.on_path
    )
