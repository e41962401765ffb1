"""Frames as bytes: a length, a checksum of the length, a checksum of the body, and a MessagePack body.

The length has its own checksum because a damaged one would otherwise leave the reader waiting for ever.
"""

import struct
from operator import lt
from typing import Any, Generic, TypeVar
from zlib import crc32

import msgspec

from seshat.filters.batch import Batch

from ..arrays import from_bytes, to_bytes
from ..stream import LARGEST, Numbered
from ..topics import is_topic

HEADER = struct.Struct(">4sII")

F = TypeVar("F")


class LinkError(Exception):
    """The reason why a link must end."""


def encode(frame: msgspec.Struct) -> bytes:
    body = _ENCODER.encode(frame)
    length = len(body).to_bytes(4)
    return HEADER.pack(length, crc32(length), crc32(body)) + body


class FrameReader(Generic[F]):
    def __init__(self, frames: Any, largest: int) -> None:
        self._decoder = msgspec.msgpack.Decoder(frames, dec_hook=_unpack)
        self._largest = largest
        self._buffer = bytearray()

    @property
    def buffered(self) -> int:
        return len(self._buffer)

    def feed(self, data: bytes | memoryview) -> None:
        self._buffer += data

    def next_frame(self) -> tuple[F, int] | None:
        """The next frame and its size on the wire, or None until all of it has come."""
        if len(self._buffer) < HEADER.size:
            return None
        length, length_check, body_check = HEADER.unpack_from(self._buffer)
        size = HEADER.size + int.from_bytes(length)
        if crc32(length) != length_check:
            raise LinkError("damaged frame: its length fails the checksum")
        if size > self._largest:
            raise LinkError(f"a frame of {size} bytes is too large for this broker's limits.message_size")
        if len(self._buffer) < size:
            return None
        with memoryview(self._buffer)[HEADER.size : size] as body:
            if crc32(body) != body_check:
                raise LinkError("damaged frame: its body fails the checksum")
            try:
                frame = self._decoder.decode(body)
            except (ValueError, RecursionError) as error:
                raise LinkError(f"damaged frame: {error}") from None
        del self._buffer[:size]
        return frame, size


def _pack(value: object) -> tuple[object, ...]:
    if isinstance(value, Numbered):
        return value.topic, value.batch, to_bytes("q", value.positions)
    assert isinstance(value, Batch)
    compact = value.compact()
    return compact.data, to_bytes("I", compact.bounds)


def _unpack(kind: type, value: Any) -> Batch | Numbered:
    if kind is Batch:
        return _unpack_batch(value)
    topic, batch, positions = value
    numbered = Numbered(topic, _unpack_batch(batch), from_bytes("q", positions))
    if not is_topic(topic) or len(numbered) != len(numbered.batch):
        raise ValueError("a batch without a topic, or without a position for each message")
    if not all(map(lt, numbered.positions, numbered.positions[1:])):
        raise ValueError("positions out of order")
    if not 0 <= numbered.positions[0] <= numbered.positions[-1] <= LARGEST:
        raise ValueError("positions out of range")
    return numbered


def _unpack_batch(value: object) -> Batch:
    data, packed = msgspec.convert(value, tuple[bytes, bytes])
    bounds = from_bytes("I", packed)
    edges = bounds.tolist()
    if not edges or len(edges) % 2 or edges[-1] > len(data) or edges != sorted(edges):
        raise ValueError("a batch whose messages do not lie in its data")
    return Batch(data, bounds)


_ENCODER = msgspec.msgpack.Encoder(enc_hook=_pack)
