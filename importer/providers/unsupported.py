"""Formats that moorage recognises but cannot read yet. Their records are kept raw for a later reader."""

from moorage.archive.model import Conversation, UnreadableError
from moorage.importer.providers.fields import JsonObject
from moorage.importer.providers.provider import Format


def _is_deepseek(record: JsonObject) -> bool:
    return "mapping" in record and "inserted_at" in record and "current_node" not in record


def _refuse_deepseek(_: JsonObject) -> Conversation:
    raise UnreadableError("it is a DeepSeek conversation, which moorage cannot read yet")


FORMATS = (Format("deepseek-conversation", _is_deepseek, _refuse_deepseek),)
