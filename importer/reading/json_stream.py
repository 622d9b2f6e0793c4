"""Cuts a JSON stream into the bytes of its records, holding little more than one record at a time.

It reads an array, one object, JSON Lines, or `{"conversations": [...]}`. After a malformed record it finds
the next whole one and goes on.
"""

import codecs
import json
import re
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import chain
from typing import Literal, NamedTuple

import msgspec

from moorage.importer.reading import limits

Fault = Literal["malformed", "too-deep", "too-large", "cut-off"]

_SKIPPER = msgspec.json.Decoder(msgspec.Raw)
# Takes what msgspec refuses and real files hold: lone surrogates, raw control characters, NaN.
_LENIENT_SKIPPER = json.JSONDecoder(strict=False, parse_int=str, object_pairs_hook=lambda _: None)
_AFTER_VALUE = re.compile(r"trailing characters \(byte (\d+)\)")
_SEPARATORS = re.compile(rb"(?:[\s,\x00\x1a\x1e]+|\xef\xbb\xbf)*+")
_KEY = re.compile(rb'"((?:[^"\\]|\\.){0,256})"\s*:\s*')
_ARRAY_OF_OBJECTS = re.compile(rb"\[\s*\{")
_POSSIBLE_RECORD = re.compile(rb'(?<=[,}\n])\s{0,256}(\{)\s{0,256}"')
# A token that ends this near the end of the buffer may go on in the next block.
_MARGIN = 1024


class Item(NamedTuple):
    raw: bytes
    offset: int
    fault: Fault | None = None
    # Set on a wrapper object's members other than its list of conversations.
    key: str | None = None


class _BrokenError(Exception):
    def __init__(self, fault: Fault) -> None:
        self.fault: Fault = fault


def read_items(blocks: Iterable[bytes], is_record: Callable[[bytes], bool]) -> Iterator[Item]:
    """`is_record` tells a record from an object nested in one, when the way back in after a fault is sought."""
    return _Reader(as_utf8(blocks), is_record).items()


def as_utf8(blocks: Iterable[bytes]) -> Iterator[bytes]:
    rest = iter(blocks)
    head = b""
    while len(head) < 4 and (block := next(rest, None)) is not None:
        head += block
    encoding = json.detect_encoding(head)
    if encoding.startswith("utf-8"):
        return chain([head], rest)
    return (text.encode() for text in codecs.iterdecode(chain([head], rest), encoding, "replace"))


class _Reader:
    """Offsets count from the start of the stream; `_data` holds the bytes from `_base` on."""

    def __init__(self, blocks: Iterator[bytes], is_record: Callable[[bytes], bool]) -> None:
        self._blocks = blocks
        self._is_record = is_record
        self._data = b""
        self._base = 0
        self._at = 0
        self._ended = False

    def items(self) -> Iterator[Item]:
        wrapped = self._peek() == b"{" and (yield from self._open_wrapper())
        depth = 0
        while first := self._peek():
            if first == b"[" and (depth == 0 or (depth == 1 and self._match(_ARRAY_OF_OBJECTS, self._at))):
                depth += 1
                self._at += 1
            elif first == b"]" and depth:
                depth -= 1
                self._at += 1
                if wrapped and depth == 0:
                    wrapped = False
                    yield from self._close_wrapper()
            else:
                item = self._next_item()
                yield item
                if item.fault and not self._peek():
                    return
        if depth:
            yield Item(b"", self._at, "cut-off")

    def _next_item(self) -> Item:
        start = self._at
        try:
            self._at = self._value_end(start)
        except _BrokenError as broken:
            self._at = self._next_record(start)
            if self._base > start or self._at - start > limits.RECORD_BYTES:
                return Item(b"", start, "too-large")
            went_on = self._at < self._base + len(self._data)
            fault = "malformed" if broken.fault == "cut-off" and went_on else broken.fault
            return Item(self._bytes(start, self._at).rstrip(b", \t\r\n"), start, fault)
        return Item(self._bytes(start, self._at), start)

    def _open_wrapper(self) -> Generator[Item, None, bool]:
        """If this object wraps a list of conversations, move to that list, giving up the members before it."""
        members: list[Item] = []
        at = self._at + 1
        try:
            while key := self._key_at(at):
                name, start = key
                if name == "conversations" and self._bytes(start, start + 1) == b"[":
                    self._at = start
                    yield from members
                    return True
                at = self._value_end(start)
                members.append(Item(self._bytes(start, at), start, key=name))
        except _BrokenError:
            pass
        return False

    def _close_wrapper(self) -> Iterator[Item]:
        while key := self._key_at(self._at):
            name, self._at = key
            yield self._next_item()._replace(key=name)
        if self._peek() == b"}":
            self._at += 1
        elif not self._peek():
            yield Item(b"", self._at, "cut-off")

    def _key_at(self, at: int) -> tuple[str, int] | None:
        """The name of the member that starts here, and where its value starts."""
        gap = self._match(_SEPARATORS, at)
        key = self._match(_KEY, self._base + gap.end()) if gap else None
        return (key[1].decode(errors="replace"), self._base + key.end()) if key else None

    def _value_end(self, start: int) -> int:
        while True:
            try:
                end = _scan(self._data, start - self._base, self._ended)
                if end - (start - self._base) > limits.RECORD_BYTES:
                    raise _BrokenError("too-large")
                if self._ended or end < len(self._data) - _MARGIN:
                    return self._base + end
            except _BrokenError as broken:
                if broken.fault != "cut-off" or self._ended:
                    raise
            held = self._base + len(self._data) - start
            if held > limits.RECORD_BYTES + _MARGIN:
                raise _BrokenError("too-large")
            self._read(min(held, limits.RECORD_BYTES + 2 * _MARGIN - held))

    def _next_record(self, broken_start: int) -> int:
        at = broken_start + 1
        while True:
            if at - self._at > limits.RECORD_BYTES:
                self._at = at - 1
            found = _POSSIBLE_RECORD.search(self._data, max(0, at - self._base))
            if found is None:
                end = self._base + len(self._data)
                if self._ended:
                    return end
                at = max(at, end - _MARGIN)
                # Past the limit the bytes are given up anyway, so they need not be held.
                if self._at != broken_start:
                    self._at = at - 1
                self._read(end - self._at)
                continue
            start = self._base + found.start(1)
            try:
                at = self._value_end(start)
            except _BrokenError:
                at = start + 1
                continue
            if self._is_record(self._bytes(start, at)):
                return start

    def _peek(self) -> bytes:
        """Pass over separators, and give the next byte; empty at the end."""
        while True:
            gap = _SEPARATORS.match(self._data, self._at - self._base)
            self._at = self._base + (gap.end() if gap else 0)
            if self._ended or self._at < self._base + len(self._data) - _MARGIN:
                return self._bytes(self._at, self._at + 1)
            self._read(1)

    def _match(self, pattern: re.Pattern[bytes], at: int) -> re.Match[bytes] | None:
        while not self._ended and self._base + len(self._data) - at < _MARGIN:
            self._read(_MARGIN)
        return pattern.match(self._data, at - self._base)

    def _bytes(self, start: int, end: int) -> bytes:
        return self._data[start - self._base : end - self._base]

    def _read(self, at_least: int) -> None:
        """Drop what lies before the current position, and read on."""
        pieces = [self._data[self._at - self._base :]]
        self._data, self._base = b"", self._at
        while not self._ended and (at_least > 0 or len(pieces) == 1):
            block = next(self._blocks, None)
            self._ended = block is None
            pieces.append(block or b"")
            at_least -= len(pieces[-1])
        self._data = b"".join(pieces)


def _scan(data: bytes, start: int, ended: bool) -> int:
    """Where the value at `start` ends."""
    try:
        return start + len(_SKIPPER.decode(memoryview(data)[start:]))
    except RecursionError:
        raise _BrokenError("too-deep") from None
    except msgspec.DecodeError as error:
        # msgspec has no call that reads one value of many, but its complaint says where the next one starts.
        # That is 50 times faster than a scanner in Python; should the wording change, the lenient path takes over.
        if after := _AFTER_VALUE.search(str(error)):
            end = start + int(after[1]) - 1
            while data[end - 1 : end].isspace():
                end -= 1
            return end
        if "truncated" in str(error) and not ended:
            raise _BrokenError("cut-off") from None
    return start + _scan_leniently(data, start)


def _scan_leniently(data: bytes, start: int) -> int:
    # Latin-1 has one character for each byte, so offsets carry over.
    text = str(memoryview(data)[start:], "latin-1")
    try:
        return _LENIENT_SKIPPER.raw_decode(text)[1]
    except RecursionError:
        raise _BrokenError("too-deep") from None
    except json.JSONDecodeError as error:
        # The longest token that fails at its start when cut short is -Infinity.
        ran_out = error.msg.startswith("Unterminated string") or not re.search(
            r"[\]}]|.{12}", text[error.pos :][:12], re.S
        )
        raise _BrokenError("cut-off" if ran_out else "malformed") from None
