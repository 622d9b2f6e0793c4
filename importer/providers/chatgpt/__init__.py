"""ChatGPT's official exports, and the records that our extension reads from its backend."""

import re

from moorage.importer.providers.chatgpt import codex, conversation, files
from moorage.importer.providers.fields import obj
from moorage.importer.providers.provider import Format, Provider, own_id


def _diagnose(name: str, text: str) -> str | None:
    if text.startswith("<") and (name == "chat.html" or "jsonData" in text or "ChatGPT Data Export" in text):
        return (
            "is the viewer page of a ChatGPT export. "
            "Give the export's ZIP instead, or the conversations.json that came with this page."
        )
    return None


PROVIDER = Provider(
    formats=(
        Format("chatgpt-conversation", conversation.is_conversation, conversation.read_conversation),
        Format(
            "chatgpt-pages",
            conversation.is_paginated,
            conversation.read_paginated,
            lambda record: own_id(obj(record.get("listed")) or record),
        ),
        Format("chatgpt-project", conversation.is_project, conversation.read_project),
        Format("chatgpt-codex-task", codex.is_task, codex.read_task),
    ),
    typical_keys=("mapping",),
    conversation_files=re.compile(r"(^|/)(conversations(-\d+)?|moorage/(paginated|projects)-v1)\.json$"),
    side_files=files.SIDE_FILES,
    manifest=files.MANIFEST,
    viewer_pages=("chat.html", "index.html", "report.html"),
    exported_file=files.exported_file,
    diagnose=_diagnose,
    left_out={
        "**.metadata.search_result_groups": "It previews the pages that a search found. The cited ones are linked.",
        "**.metadata.content_references.**.snippet": "It previews a cited page, which is linked.",
        "**.metadata.content_references.**.attribution": "It names the site of a cited page, which is linked.",
        "**.metadata.citations.metadata.text": "It previews a cited page, which is linked.",
        "**.metadata.citations.invalid_reason": "It is the site's own error message.",
        "**.metadata.model_dil_v2.code": "It is the answer's text again, compiled to JavaScript.",
        "**.suggested_followups": "These prompts were offered, and not sent.",
        "**.serialization_title": "It is the same label on every generated image.",
    },
)
