"""Unpacks gzip, and names the other packed formats, which are refused."""

import zlib
from collections.abc import Iterator
from typing import Any

from .formats.base import InputError

PIECE = 256 << 10  # the most unpacked bytes that are returned at once
GZIP = b"\x1f\x8b"
_REFUSED = {
    b"PK\x03\x04": "a zip archive or a workbook; unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Office document; save it as CSV",
    b"\xfd7zXZ": "packed with xz; pipe it through xzcat",
    b"\x28\xb5\x2f\xfd": "packed with zstd; pipe it through zstdcat",
    b"BZh91AY&SY": "packed with bzip2; pipe it through bzcat",
}


class Unpacker:
    """Recognises gzip by its bytes, and unpacks it a piece at a time. Other input passes unchanged."""

    def __init__(self) -> None:
        self.packed: bool | None = None  # until the first bytes tell
        self._head = b""
        self._member: Any = None  # the decompressor of the current gzip member; a file may hold several

    def feed(self, data: bytes) -> Iterator[bytes]:
        if self.packed is None:
            data, self._head = self._head + data, b""
            if any(len(data) < len(magic) and magic.startswith(data) for magic in (GZIP, *_REFUSED)):
                self._head = data
                return
            for magic, kind in _REFUSED.items():
                if data.startswith(magic):
                    raise InputError(f"this is {kind}")
            self.packed = data.startswith(GZIP)
        if self.packed:
            yield from self._unpack(data)
        else:
            yield data

    def finish(self) -> Iterator[bytes]:
        if self._member:
            raise InputError("the gzip data is cut off")
        if self._head:
            yield self._head

    def _unpack(self, data: bytes) -> Iterator[bytes]:
        # zlib copies the input that it leaves over, so it gets little at a time.
        for start in range(0, len(data), PIECE // 8):
            rest, piece = data[start : start + PIECE // 8], b""
            while rest or len(piece) == PIECE:
                if not self._member:
                    if not (rest := rest.lstrip(b"\0")):  # padding
                        break
                    self._member = zlib.decompressobj(16 + zlib.MAX_WBITS)
                before = self._member.copy()
                try:
                    piece = self._member.decompress(rest, PIECE)
                except zlib.error as error:
                    yield from _salvage(before, rest)
                    raise InputError(f"the gzip data is damaged:{str(error).rpartition(':')[2]}") from None
                rest = self._member.unconsumed_tail
                if self._member.eof:
                    rest, self._member = self._member.unused_data, None
                if piece:
                    yield piece


def _salvage(member: Any, data: bytes) -> Iterator[bytes]:
    """Unpack byte by byte up to the damage, because a call that fails returns nothing at all."""
    pieces = []
    try:
        for at in range(len(data)):
            pieces.append(member.decompress(data[at : at + 1]))
    except zlib.error:
        yield b"".join(pieces)
