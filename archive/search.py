"""Ranked full-text search over conversations."""

import sqlite3
from dataclasses import replace
from typing import Literal, get_args

from moorage.archive import conversation_rows, reading
from moorage.archive.filters import Filters
from moorage.archive.index_text import column_of, searchable_text
from moorage.archive.query import parse_query
from moorage.archive.snippets import Highlighter
from moorage.archive.views import Hit, SearchResults
from moorage.core.errors import InputError

Sort = Literal["relevance", "date"]
SORTS = get_args(Sort)
MAX_QUERY_CHARACTERS = 2000
_HITS_PER_CONVERSATION = 3
# Weights of the title, user, assistant, tool and system columns.
_RELEVANCE = "bm25(search, 8.0, 2.0, 1.0, 0.3, 0.3)"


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
    if not query.groups:
        return {"total": 0, "results": []}
    columns = (role,) if role else ("title", "user", "assistant", "tool", *(("system",) if everything else ()))
    where, values = (replace(filters, kind=None) if everything else filters).where()
    ranking = f"{_RELEVANCE}," if sort == "relevance" else ""
    # CROSS JOIN keeps the index as the outer loop; the other way round runs the match once per conversation.
    rows = db.execute(
        f"""SELECT c.id FROM search CROSS JOIN conversations c ON c.id = search.rowid
            WHERE search MATCH :expression AND {where} ORDER BY {ranking} c.updated_at DESC, c.conversation_id""",
        {**values, "expression": query.expression(columns)},
    ).fetchall()
    highlighter = Highlighter(term for group in query.groups for term in group)
    return {
        "total": len(rows),
        "results": [
            {**reading.summary(db, row_id), "hits": _hits(db, row_id, columns, highlighter)}
            for (row_id,) in rows[offset:][:limit]
        ],
    }


def _hits(db: sqlite3.Connection, row_id: int, columns: tuple[str, ...], highlighter: Highlighter) -> list[Hit]:
    hits: list[Hit] = []
    for message in sorted(conversation_rows.load(db, row_id).messages, key=lambda m: (m.hidden, not m.on_path)):
        if column_of(message) in columns and (found := highlighter.snippet(searchable_text(message))):
            snippet, matches = found
            hits.append(
                Hit(
                    messageId=message.id,
                    role=message.role,
                    snippet=snippet,
                    matches=matches,
                    onCurrentBranch=message.on_path,
                )
            )
            if len(hits) == _HITS_PER_CONVERSATION:
                break
    return hits
