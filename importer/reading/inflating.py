"""Unpacks deflated bytes, a bounded block at a time. zlib-ng does that twice as fast as Python's own zlib."""

from collections.abc import Iterable, Iterator
from typing import cast

from zlib_ng import zlib_ng

BLOCK_BYTES = 1024 * 1024
# Its stub calls it an instance.
InflateError = cast(type[Exception], zlib_ng.error)


class Inflater:
    def __init__(self) -> None:
        self._stream = zlib_ng.decompressobj(-zlib_ng.MAX_WBITS)

    @property
    def bytes_after_the_end(self) -> int:
        return len(self._stream.unused_data)

    def unpack(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        for block in blocks:
            while output := self._stream.decompress(block, BLOCK_BYTES):
                yield output
                if self._stream.eof:
                    return
                block = self._stream.unconsumed_tail
            if self._stream.eof:
                return


def checked(blocks: Iterable[bytes], size: int, crc: int | None) -> Iterator[bytes]:
    """Gives all that there is, up to the declared size, and then raises if that was not the whole member."""
    found = 0
    for block in blocks:
        block = block[:size]
        size -= len(block)
        found = zlib_ng.crc32(block, found)
        yield block
        if not size:
            break
    if found != crc:
        raise EOFError("the ZIP ends inside it" if crc is None else "its checksum is wrong")
