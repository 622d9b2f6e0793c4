"""Claude's official exports."""

import re

from moorage.importer.providers.claude import conversation, projects
from moorage.importer.providers.provider import Format, Provider, SideFile


def _diagnose(_name: str, text: str) -> str | None:
    if not text.startswith("<") and '"data_files"' in text:
        # Its links give access to the export, so the message never repeats them.
        return (
            "is Claude's list of download links, and holds no chats. Open it, follow the link for "
            "conversations-000.zip in a browser that is signed in to Claude, and import that ZIP."
        )
    return None


PROVIDER = Provider(
    formats=(
        Format("claude-conversation", conversation.is_conversation, conversation.read_conversation),
        Format("claude-design-chat", projects.is_design_chat, projects.read_design_chat),
        Format("claude-project", projects.is_project, projects.read_project),
        Format("claude-memory", projects.is_memory, projects.read_memory),
    ),
    typical_keys=("chat_messages",),
    conversation_files=re.compile(r"(^|/)conversations\.json$"),
    side_files=(SideFile(re.compile(r"(^|/)(users|login_history)\.json$")),),
    diagnose=_diagnose,
)
