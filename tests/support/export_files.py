"""Files as they are downloaded."""

import io
import json
import zipfile


def as_bytes(content):
    return content if isinstance(content, bytes) else json.dumps(content).encode()


class _Unseekable(io.BytesIO):
    def seek(self, *_):
        raise OSError


def zipped(members, *, method=zipfile.ZIP_DEFLATED, streamed=False, zip64=False):
    """`streamed` puts each member's sizes after its data, as servers that zip on the fly do."""
    buffer = _Unseekable() if streamed else io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in members.items():
            with archive.open(name, "w", force_zip64=zip64) as member:
                member.write(as_bytes(content))
    return buffer.getvalue()


def manifest_of(members):
    files = [{"path": name, "size_bytes": len(as_bytes(content))} for name, content in members.items()]
    return {"version": 1, "manifest_file": "export_manifest.json", "export_files": files}


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(as_bytes(content))
    return path


def unpacked(folder, members):
    for name, content in members.items():
        save(folder / name, content)
    return folder
