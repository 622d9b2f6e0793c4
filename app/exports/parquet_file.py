"""Parquet with typed columns, written a row group at a time."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import IO, Any

from moorage.archive.views import ConversationView
from moorage.core.errors import MissingExtraError
from moorage.exports.rows import COLUMNS, rows

_TIMES = ("conversation_created_at", "conversation_updated_at", "created_at")
_GROUP_BYTES = 8_000_000
# About what Python holds for a row beside its text.
_ROW_BYTES = 1000


def write_parquet(conversations: Iterable[ConversationView], file: IO[bytes]) -> None:
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        raise MissingExtraError("Parquet", "parquet") from None

    text, flag = pa.string(), pa.bool_()
    types = {
        **dict.fromkeys(_TIMES, pa.timestamp("ms", "UTC")),
        "accounts": pa.list_(text),
        "position": pa.int32(),
        "hidden": flag,
        "on_current_branch": flag,
        "attachments": pa.list_(pa.struct({"name": text, "mediaType": text, "available": flag, "path": text})),
        "citations": pa.list_(pa.struct({"title": text, "url": text})),
    }
    schema = pa.schema({column: types.get(column, text) for column in COLUMNS})
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for group in _row_groups(conversations):
            writer.write_table(pa.Table.from_pylist(group, schema))


def _row_groups(conversations: Iterable[ConversationView]) -> Iterator[list[dict[str, Any]]]:
    group, size = [], 0
    for conversation in conversations:
        for row in rows(conversation):
            group.append(row | {column: datetime.fromisoformat(row[column]) for column in _TIMES if row[column]})
            size += _ROW_BYTES + len(row["text"] or "")
            if size >= _GROUP_BYTES:
                yield group
                group, size = [], 0
    if group:
        yield group
