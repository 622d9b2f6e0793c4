"""Reads a ZIP's members through their own headers. That also works after a cut-off download, which has no directory."""

import re
import struct
import threading
from collections.abc import Iterator
from typing import IO, NamedTuple
from zipfile import BadZipFile, ZipInfo

from moorage.importer.reading.inflating import BLOCK_BYTES, InflateError, Inflater, checked

_HEADER = struct.Struct("<4s2xHH4xIIIHH")
_SIGNATURE = b"PK\x03\x04"
_DIRECTORY = b"PK\x01\x02"
_DESCRIPTOR = b"PK\x07\x08"
# A descriptor has 12, 16, 20 or 24 bytes, and only what comes after it tells which.
_REST_OF_DESCRIPTOR = re.compile(rb"(?:.{4}){3,6}?(?=PK\x03\x04|PK\x01\x02)", re.DOTALL)
_STORED, _DEFLATED = 0, 8
ENCRYPTED, _SIZES_FOLLOW_DATA = 0x1, 0x8
_IN_ZIP64_FIELD = 0xFFFFFFFF
# The members of a ZIP share one file position, and a thread may still be reading ahead in the previous member.
_POSITION = threading.Lock()


class Entry(NamedTuple):
    name: str
    start: int
    end: int
    size: int
    deflated: bool
    # None if the member was cut short.
    crc: int | None


def find_entries(file: IO[bytes], length: int) -> tuple[list[Entry], bool]:
    """Returns the members, and whether they reach the directory, which shows that none is missing."""
    entries: list[Entry] = []
    at = 0
    while at < length:
        file.seek(at)
        header = file.read(_HEADER.size)
        if len(header) < _HEADER.size or not header.startswith(_SIGNATURE):
            return entries, header.startswith(_DIRECTORY)
        _, flags, method, crc, packed, size, name_length, extra_length = _HEADER.unpack(header)
        if flags & ENCRYPTED or method not in (_STORED, _DEFLATED):
            break
        name = file.read(name_length).decode(errors="replace")
        start = at + _HEADER.size + name_length + extra_length
        if flags & _SIZES_FOLLOW_DATA:
            end, size = _measure_deflated(file, start) if method == _DEFLATED else _measure_stored(file, start)
            file.seek(end)
            trailer = file.read(28)
            sums = trailer.removeprefix(_DESCRIPTOR)
            crc = int.from_bytes(sums[:4], "little") if len(sums) >= 4 else None
            descriptor = _REST_OF_DESCRIPTOR.match(trailer)
            at = end + descriptor.end() if descriptor else length
        else:
            if packed == _IN_ZIP64_FIELD:
                size, packed = _zip64_sizes(file.read(extra_length))
            at = end = start + packed
        entries.append(Entry(name, start, min(end, length), size, method == _DEFLATED, crc if end <= length else None))
    return entries, False


def listed_entry(file: IO[bytes], info: ZipInfo) -> Entry:
    """Locate the data of a member that the directory lists."""
    header = b"".join(_span(file, info.header_offset, info.header_offset + _HEADER.size))
    if len(header) < _HEADER.size or not header.startswith(_SIGNATURE):
        raise BadZipFile("its header is damaged")
    *_, name_length, extra_length = _HEADER.unpack(header)
    start = info.header_offset + _HEADER.size + name_length + extra_length
    deflated = info.compress_type == _DEFLATED
    return Entry(info.filename, start, start + info.compress_size, info.file_size, deflated, info.CRC)


def read_entry(file: IO[bytes], entry: Entry) -> Iterator[bytes]:
    blocks = _span(file, entry.start, entry.end)
    return checked(Inflater().unpack(blocks) if entry.deflated else blocks, entry.size, entry.crc)


def _span(file: IO[bytes], start: int, end: int | None = None) -> Iterator[bytes]:
    while True:
        with _POSITION:
            file.seek(start)
            block = file.read(BLOCK_BYTES if end is None else max(0, min(BLOCK_BYTES, end - start)))
        if not block:
            return
        start += len(block)
        yield block


def _measure_deflated(file: IO[bytes], start: int) -> tuple[int, int]:
    inflater = Inflater()
    size = 0
    try:
        for block in inflater.unpack(_span(file, start)):
            size += len(block)
    except InflateError:
        pass
    return file.tell() - inflater.bytes_after_the_end, size


def _measure_stored(file: IO[bytes], start: int) -> tuple[int, int]:
    """The data ends at the first descriptor that states the distance to it."""
    at, carried = start, b""
    for block in _span(file, start):
        window = carried + block
        found = -1
        while (found := window.find(_DESCRIPTOR, found + 1)) >= 0:
            size = at - len(carried) + found - start
            if window[found + 8 : found + 12] == (size & _IN_ZIP64_FIELD).to_bytes(4, "little"):
                return start + size, size
        at, carried = at + len(block), window[-12:]
    return at, at - start


def _zip64_sizes(extra: bytes) -> tuple[int, int]:
    while len(extra) >= 20:
        kind, length, size, packed = struct.unpack_from("<HHQQ", extra)
        if kind == 1:
            return size, packed
        extra = extra[4 + length :]
    return _IN_ZIP64_FIELD, _IN_ZIP64_FIELD
