"""Conversations from a grok.com account export."""

import re

from moorage.archive.model import Attachment, Citation, Conversation, Message, UnreadableError
from moorage.archive.tree import newest_leaf
from moorage.core.times import parse_time
from moorage.importer.providers import markdown
from moorage.importer.providers.fields import (
    JsonObject,
    embedded,
    first_string,
    obj,
    objects,
    required_id,
    role_of,
    string,
    strings,
)
from moorage.importer.providers.provider import SHORTEST_FILE_ID, ExportedFile, Format, Provider, own_id
from moorage.importer.providers.threads import Step, chained, with_steps

_CARD = re.compile(r"<grok:render\b([^<>]*?)(?:/>|>.*?(?:</grok:render>|\Z))", re.DOTALL)
_ARTIFACT = re.compile(r"<xaiArtifact\b([^<>]*)>(.*?)(?:</xaiArtifact>|\Z)", re.DOTALL)
_ASSET_MEMBER = re.compile(r"prod-mc-asset-server/+([^/]+)/content$")


def is_conversation(record: JsonObject) -> bool:
    return isinstance(record.get("conversation"), dict) and "responses" in record


def read_conversation(record: JsonObject) -> Conversation:
    header = record["conversation"]
    if not isinstance(record["responses"], list):
        raise UnreadableError("its responses is not a list")
    listed = [obj(entry.get("response")) for entry in objects(record["responses"])]
    sources = {required_id(source, "_id"): source for source in listed}
    linked = any(source.get("parent_response_id") for source in listed)
    if linked:
        parents = {key: first_string(source, "parent_response_id") for key, source in sources.items()}
    else:
        parents = chained(sorted(sources, key=lambda key: _time(sources[key].get("create_time")) or 0))
    messages = [message for key, source in sources.items() for message in _messages(key, parents[key], source)]
    # The conversation's own time can lag its last message by days.
    times = [_time(header.get("modify_time")), *(message.created_at for message in messages)]
    return Conversation(
        provider="grok",
        id=required_id(header, "id"),
        title=first_string(header, "title"),
        messages=messages,
        created_at=_time(header.get("create_time")),
        updated_at=max(filter(None, times), default=None),
        current_id=first_string(header, "leaf_response_id") or newest_leaf(messages),
        links_guessed=not linked,
    )


def _messages(key: str, parent: str | None, source: JsonObject) -> list[Message]:
    message = Message(key, parent, "user", string(source.get("message")), created_at=_time(source.get("create_time")))
    message.attachments = tuple(Attachment(asset_id) for asset_id in strings(source.get("file_attachments")))
    if role_of(source.get("sender")) != "user":
        message.role, message.model = "assistant", first_string(source, "model")
        message.text, message.citations = _resolve_markup(message.text, strings(source.get("card_attachments_json")))
    return with_steps(message, [Step("assistant", "reasoning", string(source.get("thinking_trace")))])


def _resolve_markup(text: str, card_texts: list[str]) -> tuple[str, tuple[Citation, ...]]:
    cards = {string(card.get("id")): card for card in objects([embedded(card) for card in card_texts])}
    cited = []

    def card_link(found: re.Match[str]) -> str:
        card = cards.get(markdown.tag_attributes(found[1]).get("card_id", ""), {})
        page = obj(card.get("image")) or card
        source = markdown.citation(page.get("title"), first_string(page, "url", "link", "original"))
        if source is None:
            return ""
        cited.append(source)
        return markdown.spaced(found, markdown.cited([source]))

    def artifact(found: re.Match[str]) -> str:
        attributes = markdown.tag_attributes(found[1])
        language = markdown.artifact_language(attributes.get("contentType", ""), "")
        return f"\n{markdown.document(attributes.get('title', ''), found[2], language)}\n"

    return _ARTIFACT.sub(artifact, _CARD.sub(card_link, text)).strip(), tuple(dict.fromkeys(cited))


def _time(value: object) -> float | None:
    """ISO, or MongoDB's {"$date": {"$numberLong": "<ms>"}}."""
    for key in ("$date", "$numberLong"):
        value = obj(value).get(key, value)
    return parse_time(value)


def _exported_file(path: str) -> ExportedFile | None:
    found = _ASSET_MEMBER.search(path)
    return ExportedFile(found[1], len(found[1]) >= SHORTEST_FILE_ID) if found else None


PROVIDER = Provider(
    formats=(
        Format("grok-conversation", is_conversation, read_conversation, lambda record: own_id(record["conversation"])),
    ),
    typical_keys=("responses",),
    conversation_files=re.compile(r"(^|/)prod-grok-backend\.json$"),
    exported_file=_exported_file,
)
