"""Lists, looks up and counts what the archive holds."""

import sqlite3
from collections.abc import Mapping

from moorage.archive import assets, conversation_rows, tombstones
from moorage.archive.filters import Filters
from moorage.archive.model import SESSION_ID_PREFIX, Message
from moorage.archive.views import ConversationView, Listing, MessageView, Stats, Summary
from moorage.core.conversation_url import chatgpt_conversation_url, extract_durable_conversation_id
from moorage.core.errors import NotFoundError
from moorage.core.home import Home
from moorage.core.times import iso_time

# Claude's and Grok's ids are those of their pages. Gemini's export has none.
_PAGES = {"claude": "https://claude.ai/chat/", "grok": "https://grok.com/c/"}
# A list's update time differs from the record's own by up to 1.5 s.
_LIST_TIME_TOLERANCE = 2
NEWEST_FIRST = "c.updated_at DESC, c.conversation_id"


def id_in(reference: str) -> str:
    """The conversation id in a URL, or else the reference as it is."""
    reference = reference.strip()
    for start in _PAGES.values():
        if reference.startswith(start):
            return reference.removeprefix(start).split("?")[0].split("#")[0].rstrip("/")
    return extract_durable_conversation_id(reference) or reference


def resolve(db: sqlite3.Connection, reference: str) -> int:
    """The row of the conversation with this id, URL, unambiguous id prefix, or `provider:id`."""
    wanted = id_in(reference)
    provider, _, rest = wanted.partition(":")
    if rest and (row_id := conversation_rows.find(db, provider, rest)):
        return row_id
    rows = db.execute(
        """SELECT id, provider, conversation_id FROM conversations
           WHERE conversation_id >= ?1 AND conversation_id < ?1 || char(1114111) AND ?1 != ''
           ORDER BY conversation_id LIMIT 6""",
        (wanted,),
    ).fetchall()
    rows = [row for row in rows if row["conversation_id"] == wanted] or rows
    if len(rows) == 1:
        return int(rows[0]["id"])
    if rows:
        names = ", ".join(f"{row['provider']}:{row['conversation_id']}" for row in rows[:5])
        message = f"{wanted} fits several conversations, among them {names}. Give one of them in full."
        raise NotFoundError("conversation.ambiguous", message)
    message = f"No conversation in the archive fits {wanted!r}. Find its id with `moorage list` or `moorage search`."
    raise NotFoundError("conversation.not-found", message)


def matching_rows(db: sqlite3.Connection, filters: Filters) -> list[int]:
    """Newest first."""
    where, values = filters.where()
    query = f"SELECT id FROM conversations c WHERE {where} ORDER BY {NEWEST_FIRST}"
    return [row[0] for row in db.execute(query, values)]


def listing(db: sqlite3.Connection, filters: Filters, limit: int | None, offset: int) -> Listing:
    where, values = filters.where()
    total = db.execute(f"SELECT count(*) FROM conversations c WHERE {where}", values).fetchone()[0]
    # Python's integers can be larger than SQLite's.
    page = {"limit": total if limit is None else min(limit, total), "offset": min(offset, total)}
    query = f"SELECT id FROM conversations c WHERE {where} ORDER BY {NEWEST_FIRST} LIMIT :limit OFFSET :offset"
    return {"total": total, "conversations": [summary(db, row_id) for (row_id,) in db.execute(query, values | page)]}


def summary(db: sqlite3.Connection, row_id: int) -> Summary:
    row = db.execute(
        """SELECT c.*, p.title AS project FROM conversations c
           LEFT JOIN conversations p ON p.conversation_id = c.project_id AND p.provider = c.provider
           WHERE c.id = ?""",
        (row_id,),
    ).fetchone()
    key = (row["provider"], row["conversation_id"])
    accounts = db.execute("SELECT account FROM accounts WHERE provider = ? AND conversation_id = ? ORDER BY 1", key)
    return {
        "conversationId": row["conversation_id"],
        "provider": row["provider"],
        "kind": row["kind"],
        "title": row["title"],
        "url": _url(*key) if row["kind"] == "chat" else None,
        "createdAt": iso_time(row["created_at"]),
        "updatedAt": iso_time(row["updated_at"]),
        "messageCount": row["transcript_length"],
        "projectId": row["project_id"],
        "project": row["project"],
        "gptId": row["gpt_id"],
        "accounts": [account for (account,) in accounts],
    }


def conversation_view(db: sqlite3.Connection, home: Home, row_id: int, *, everything: bool) -> ConversationView:
    conversation = conversation_rows.load(db, row_id)
    return {
        **summary(db, row_id),
        "messages": [_message_view(db, home, m) for m in conversation.messages if everything or m.in_transcript],
        "otherAttachments": [assets.describe(db, home, file) for file in conversation.loose_attachments],
    }


def stats(db: sqlite3.Connection, home: Home) -> Stats:
    def number(query: str) -> int:
        return db.execute(query).fetchone()[0] or 0

    chats = "FROM conversations WHERE kind = 'chat'"
    oldest, newest = db.execute(f"SELECT min(created_at), max(updated_at) {chats}").fetchone()
    database_bytes = number("PRAGMA page_count") * number("PRAGMA page_size")
    return {
        "conversations": number(f"SELECT count(*) {chats}"),
        "messages": number(f"SELECT sum(source_messages) {chats}"),
        "attachments": number("SELECT count(DISTINCT asset_id) FROM attachments"),
        "unavailableAttachments": number(
            f"SELECT count(DISTINCT asset_id) FROM attachments a WHERE NOT {assets.HAS_BYTES}"
        ),
        "providers": dict(db.execute(f"SELECT provider, count(*) {chats} GROUP BY 1").fetchall()),
        "projects": number("SELECT count(*) FROM conversations WHERE kind = 'project'"),
        "memories": number("SELECT count(*) FROM conversations WHERE kind = 'memory'"),
        "files": number("SELECT count(*) FROM files"),
        "rawRecords": number("SELECT count(*) FROM records"),
        "unreadableRecords": number("SELECT count(*) FROM records WHERE status = 'unreadable'"),
        "runs": number("SELECT count(*) FROM runs"),
        "oldest": iso_time(oldest),
        "newest": iso_time(newest),
        "bytes": database_bytes + number("SELECT sum(size) FROM files"),
        "home": str(home.root),
    }


def wanted(db: sqlite3.Connection, provider: str, listed: Mapping[str, float | None], *, files: bool) -> list[str]:
    """Of the listed ids and update times, those that are missing, out of date, or have files nobody has tried for."""
    query = """SELECT updated_at, EXISTS (
                   SELECT 1 FROM attachments a WHERE a.conversation = c.id AND NOT EXISTS (
                       SELECT 1 FROM asset_facts f WHERE f.asset_id = a.asset_id AND f.fact IN ('sha256', 'tried'))
               ) AS untried, EXISTS (
                   SELECT 1 FROM records JOIN runs USING (run_id)
                   WHERE digest = newest_record AND json_extract(report, '$.method') = 'session'
               ) AS only_turns FROM conversations c WHERE conversation_id = ? AND provider = ?"""

    def is_wanted(conversation_id: str, updated_at: float | None) -> bool:
        row = db.execute(query, (conversation_id, provider)).fetchone()
        if row is None:
            return not tombstones.holds(db, conversation_id)
        behind = updated_at is None or updated_at - (row["updated_at"] or 0) > _LIST_TIME_TOLERANCE
        return behind or bool(row["only_turns"]) or (files and bool(row["untried"]))

    return [conversation_id for conversation_id, updated_at in listed.items() if is_wanted(conversation_id, updated_at)]


def _url(provider: str, conversation_id: str) -> str | None:
    # The predicate vouches that the id is one plain path segment, which is all that the other sites need too.
    url = None if conversation_id.startswith(SESSION_ID_PREFIX) else chatgpt_conversation_url(conversation_id)
    if provider == "chatgpt" or url is None:
        return url
    return _PAGES[provider] + conversation_id if provider in _PAGES else None


def _message_view(db: sqlite3.Connection, home: Home, message: Message) -> MessageView:
    return {
        "id": message.id,
        "parentId": message.parent_id,
        "role": message.role,
        "kind": message.kind,
        "text": message.text,
        "hidden": message.hidden,
        "onCurrentBranch": message.on_path,
        "createdAt": iso_time(message.created_at),
        "model": message.model,
        "attachments": [assets.describe(db, home, file) for file in message.attachments],
        "citations": [{"title": title, "url": url} for title, url in message.citations],
        "earlierTexts": list(message.earlier_texts),
    }
