"""The members of a ChatGPT export other than its conversations: attachments, their catalogues, and account data."""

import re

from moorage.importer.providers.fields import JsonObject, first_string, obj, objects, string
from moorage.importer.providers.provider import (
    SHORTEST_FILE_ID,
    ExportedFile,
    FileDetails,
    Manifest,
    SideFile,
    SideRow,
)

# A rendered page of an uploaded document has a compound id.
_FILE_ID = re.compile(r"(?:[0-9a-f]+#file[-_][A-Za-z0-9]+#p_\d+|file[-_][A-Za-z0-9]+)(?=[-.]|$)")
# Voice clips and images can be in a folder that is named after their conversation.
_IN_CONVERSATION_FOLDER = re.compile(r"(?:^|/)(([0-9a-f-]{36})/(?:audio|image)/.+)")
_IN_SANDBOX = re.compile(r"(?:^|/)(user-[^/]+/[^/]+/mnt/data/.+)")
_ACCOUNT_DATA = re.compile(
    r"(^|/)(user|user_settings|message_feedback|(shared|sectioned)_conversations|group_chats|model_comparisons|sora"
    r"|shopping|ads|conversation_summaries|textdocs/[^/]+)\.json$"
)


def asset_id_of_pointer(pointer: str) -> str:
    bare = pointer.rpartition("://")[2]
    found = _FILE_ID.match(bare) if "#" in bare else None
    return found[0] if found else bare


def exported_file(path: str) -> ExportedFile | None:
    """A member is usually called `file-<id>-<original name>`. If its name has no id, its path serves as one."""
    name: str | None
    in_folder, name = _IN_CONVERSATION_FOLDER.search(path), path.rpartition("/")[2]
    if in_sandbox := _IN_SANDBOX.search(path):
        asset_id = in_sandbox[1]
    elif with_id := _FILE_ID.match(name):
        asset_id = with_id[0]
        name = name.removeprefix(f"{asset_id}-") if name.startswith(f"{asset_id}-") else None
    elif in_folder:
        asset_id = in_folder[1]
    else:
        return None
    return ExportedFile(asset_id, len(asset_id) >= SHORTEST_FILE_ID, name, in_folder[2] if in_folder else None)


def _read_file_names(row: JsonObject) -> SideRow:
    def details(path: str, name: object) -> FileDetails:
        file = exported_file(path)
        return FileDetails(file.asset_id if file else path, string(name))

    return SideRow(files=tuple(details(path, name) for path, name in row.items()), keep_raw=False)


def _read_library_row(row: JsonObject) -> SideRow:
    conversation_id = first_string(row, "origination_thread_id")
    if not (asset_id := first_string(row, "file_id")):
        return SideRow(conversation_id)
    name, media_type, message_id = (
        string(row.get(key)) for key in ("file_name", "mime_type", "origination_message_id")
    )
    return SideRow(conversation_id, (FileDetails(asset_id, name, media_type, message_id),))


def _read_files_tried(row: JsonObject) -> SideRow:
    files = tuple(FileDetails(asset_id, string(name)) for asset_id, name in obj(row.get("names")).items())
    return SideRow(first_string(row, "conversation_id"), files, keep_raw=False)


def _listed_members(manifest: JsonObject) -> list[tuple[str, int | None]]:
    return [
        (string(entry.get("path")), size if isinstance(size := entry.get("size_bytes"), int) else None)
        for entry in objects(manifest.get("export_files"))
    ]


SIDE_FILES = (
    SideFile(re.compile(r"(^|/)conversation_asset_file_names\.json$"), _read_file_names),
    SideFile(re.compile(r"(^|/)library_files\.json$"), _read_library_row),
    SideFile(_ACCOUNT_DATA),
    SideFile(re.compile(r"(^|/)codex\.json$"), may_hold_conversations=True),
    # Our extension writes this one.
    SideFile(re.compile(r"(^|/)files-tried-v1\.json$"), _read_files_tried, marks_files_tried=True),
)
# A site that the user published has an unrelated file of the same name.
MANIFEST = Manifest(re.compile(r"^(?!(.*/)?sites/)(.*/)?export_manifest\.json$"), _listed_members)
