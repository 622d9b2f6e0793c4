"""What a member's name says about it. Names only order the reading; whether it is an export, its content decides."""

import re

from moorage.importer.asset_ids import is_surely_an_asset
from moorage.importer.reading.containers import Member

CONVERSATION_FILE = re.compile(r"conversations(-\d+)?\.json")
NAME_MAP = "conversation_asset_file_names.json"
LIBRARY = "library_files.json"
# Written by our extension: one row for each conversation whose files it asked the site for.
FILES_TRIED = "files-tried-v1.json"

_OTHER_CONVERSATION_FILE = re.compile(
    r"(^|/)(prod-grok-backend\.json|moorage/(paginated|projects)-v1\.json|Gemini[^/]*/My ?Activity\.(json|html))$"
)
# Only known names are kept, since a folder may hold JSON that has nothing to do with the export.
_ACCOUNT_DATA = re.compile(
    r"(^|/)(users?|user_settings|message_feedback|(shared|sectioned)_conversations|group_chats|model_comparisons|sora"
    r"|shopping|ads|codex|conversation_summaries|login_history|textdocs/[^/]+)\.json$"
)
_VIEWER_PAGES = ("chat.html", "index.html", "report.html", "archive_browser.html")


def may_hold_conversations(member: Member) -> bool:
    if is_surely_an_asset(member.path) or is_catalogue(member) or is_files_tried(member):
        return False
    is_json = member.name.lower().endswith((".json", ".jsonl", ".ndjson"))
    return member.named or (is_json and not is_account_data(member) and not is_manifest(member))


def is_named_for_conversations(member: Member) -> bool:
    is_known = CONVERSATION_FILE.fullmatch(member.name) or _OTHER_CONVERSATION_FILE.search(member.path)
    return bool(is_known) and not is_surely_an_asset(member.path)


def is_catalogue(member: Member) -> bool:
    return member.name in (NAME_MAP, LIBRARY)


def is_files_tried(member: Member) -> bool:
    return member.name == FILES_TRIED


def is_account_data(member: Member) -> bool:
    return _ACCOUNT_DATA.search(member.path) is not None and not is_surely_an_asset(member.path)


def is_manifest(member: Member) -> bool:
    """A published site has an unrelated file of the same name."""
    return member.name == "export_manifest.json" and "/sites/" not in f"/{member.path}"


def is_viewer_page(member: Member) -> bool:
    """These repeat what the JSON holds."""
    return member.name in _VIEWER_PAGES
