"""Narrows a list, a search or an export."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Filters:
    """`since` and `until` are epoch seconds; a conversation passes if it was active at some time between them."""

    provider: str | None = None
    account: str | None = None
    project: str | None = None
    model: str | None = None
    since: float | None = None
    until: float | None = None
    kind: str | None = "chat"

    def where(self) -> tuple[str, dict[str, object]]:
        """A condition on `conversations c`, and its parameters."""
        values = {name: value for name in _CONDITIONS if (value := getattr(self, name)) is not None}
        return " AND ".join(_CONDITIONS[name] for name in values) or "1", values


_CONDITIONS = {
    "kind": "c.kind = :kind",
    "provider": "c.provider = :provider",
    "since": "c.updated_at >= :since",
    "until": "coalesce(c.created_at, c.updated_at) <= :until",
    "account": """EXISTS (SELECT 1 FROM accounts a
        WHERE a.provider = c.provider AND a.conversation_id = c.conversation_id AND a.account = :account)""",
    "project": """(:project IN (c.project_id, c.gpt_id) OR c.project_id IN
        (SELECT conversation_id FROM conversations WHERE kind = 'project' AND title = :project COLLATE NOCASE))""",
    "model": "EXISTS (SELECT 1 FROM model_use u WHERE u.conversation = c.id AND u.model = :model COLLATE NOCASE)",
}
