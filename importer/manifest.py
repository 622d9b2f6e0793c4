"""Checks that a ChatGPT export has every member that its manifest lists."""

from collections import defaultdict
from pathlib import PurePosixPath

from moorage.core.quantities import counted
from moorage.importer.member_roles import CONVERSATION_FILE
from moorage.importer.providers.fields import obj, objects, string
from moorage.importer.reading.containers import Member, printable
from moorage.importer.reading.decoding import UnreadableError, decode
from moorage.importer.reading.json_stream import read_items
from moorage.importer.report import Tally

_GET_THE_REST = "If the export has more parts, import those; else download it again."


def check_manifest(manifest: Member, members: list[Member], tally: Tally) -> None:
    """Members are sought in everything that was given, since an export can come in several parts."""
    try:
        items = list(read_items(manifest.blocks(), lambda _: False))
        listed = objects(obj(decode(items[0].raw if items else b"")).get("export_files"))
    except UnreadableError:
        tally.warn("manifest-unreadable", f"{manifest.label} is not valid JSON, so completeness was not checked.")
        return
    sizes = defaultdict(set)
    for member in members:
        sizes[member.name].add(member.size)
    absent, resized = [], []
    for entry in listed:
        name = PurePosixPath(printable(string(entry.get("path")))).name
        if name not in sizes and CONVERSATION_FILE.fullmatch(name):
            tally.warn("member-missing", f"{manifest.label} lists {name}, which is missing. {_GET_THE_REST}")
        elif name not in sizes:
            absent.append(name)
        elif isinstance(size := entry.get("size_bytes"), int) and size not in sizes[name]:
            resized.append(name)
    for code, names, fault in (
        ("listed-files-missing", absent, "that the input lacks"),
        ("listed-size-differs", resized, "with another size than in the input"),
    ):
        if names:
            message = f"{manifest.label} lists {counted(len(names), 'file')} {fault}, such as {', '.join(names[:3])}."
            tally.warn(code, f"{message} {_GET_THE_REST}", incomplete=True)
