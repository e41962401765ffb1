"""Writes and reads the bytes of a link.

On the wire, a frame is its length, a checksum of the length, a checksum of the body, and a MessagePack body.
The length has its own checksum because a damaged one would leave the reader waiting for ever.
"""

import secrets
import struct
from typing import Any

import msgspec
from msgspec import Struct
from zlib_ng.zlib_ng import crc32

from ..changes import validate_changes, with_own_times
from ..envelope import Envelope, PackedEnvelope, pack, to_bytes, unpack, validate
from ..stream import Page
from .frames import CAPABILITIES, ENVELOPES, LinkError, Up

try:
    from .small_pages import read_small_page, write_small_page
except ImportError:  # the general codec below takes every frame
    read_small_page = write_small_page = lambda *_: None  # type: ignore[assignment]

HEADER = struct.Struct(">4sII")
MAX_COPIED = 64 << 10
_PLACEHOLDER = secrets.token_bytes(16)  # stands for a large batch's data, and never leaves the process


def encode(frame: Struct, capabilities: frozenset[str] = CAPABILITIES) -> list[bytes]:
    """Returns a frame, in pieces, for a peer with those capabilities.

    The data of a large batch is a piece of its own, not a copy, so that the links of all children share it.
    """
    if type(frame) is Page and ENVELOPES in capabilities and (whole := write_small_page(frame)) is not None:
        return [whole]
    packer = EnvelopePacker(ENVELOPES in capabilities)
    pieces = [msgspec.msgpack.encode(frame, enc_hook=packer)]
    for data in packer.large:
        before, _, after = pieces.pop().partition(msgspec.msgpack.encode(_PLACEHOLDER))
        pieces += [before + b"\xc6" + len(data).to_bytes(4), data, after]  # MessagePack's "bin 32"
    size, checksum = 0, 0
    for piece in pieces:
        size, checksum = size + len(piece), crc32(piece, checksum)
    length = size.to_bytes(4)
    pieces[0] = HEADER.pack(length, crc32(length), checksum) + pieces[0]
    return pieces


class EnvelopePacker:
    """Packs the envelopes of one frame. It leaves a placeholder for each batch's data that is `large`."""

    def __init__(self, peer_reads_packed: bool) -> None:
        self.large: list[bytes] = []
        self._peer_reads_packed = peer_reads_packed

    def __call__(self, envelope: Envelope) -> object:
        packed = pack(envelope, for_log=False)
        if len(packed.data) > MAX_COPIED:
            self.large.append(packed.data)
            packed.data = _PLACEHOLDER
        return packed if self._peer_reads_packed else _for_first_release(packed, envelope)


class LinkFrameReader:
    """Cuts the bytes from one direction of a link, `Up` or `Down`, into frames, and checks them."""

    def __init__(self, frames: Any, max_size: int) -> None:
        self._from_root = frames is not Up
        self._decoder = msgspec.msgpack.Decoder(
            frames, dec_hook=_read_going_down if self._from_root else _read_going_up
        )
        self._max_size = max_size
        self._buffer = bytearray()

    @property
    def buffered(self) -> int:
        return len(self._buffer)

    def feed(self, data: bytes | memoryview) -> None:
        self._buffer += data

    def lone_page(self, read: memoryview, size: int) -> Page | None:
        """Returns the page if a read of `size` bytes is just one small page. If not, the read must be fed."""
        found = None if self._buffer else read_small_page(read, size, True)
        return found and found[0]

    def next_frame(self) -> tuple[Any, int] | None:
        """Returns the next frame and its size on the wire, or None until all of it has arrived."""
        buffer, header_size = self._buffer, HEADER.size
        if len(buffer) < header_size:
            return None
        if self._from_root and (found := read_small_page(buffer, len(buffer), False)):
            del buffer[: found[1]]
            return found
        length, length_check, body_check = HEADER.unpack_from(buffer)
        size = header_size + int.from_bytes(length)
        if crc32(length) != length_check:
            raise LinkError("damaged frame: its length fails the checksum")
        if size > self._max_size:
            raise LinkError(f"a frame of {size} bytes is too large for this broker's limits.message_size")
        if len(buffer) < size:
            return None
        if size <= MAX_COPIED:
            frame = self._decode(buffer[header_size:size], body_check)
        else:
            with memoryview(buffer)[header_size:size] as body:
                frame = self._decode(body, body_check)
        del buffer[:size]
        return frame, size

    def _decode(self, body: bytearray | memoryview, checksum: int) -> Any:
        if crc32(body) != checksum:
            raise LinkError("damaged frame: its body fails the checksum")
        try:
            return self._decoder.decode(body)
        except (ValueError, RecursionError) as error:
            raise LinkError(f"damaged frame: {error}") from None


def _read_going_up(kind: type, value: object) -> Envelope:
    return _read_envelope(value, False)


def _read_going_down(kind: type, value: object) -> Envelope:
    return _read_envelope(value, True)


def _read_envelope(value: object, from_root: bool) -> Envelope:
    envelope = unpack(_packed(value))
    validate(envelope, numbered=from_root)
    if envelope.columns:
        validate_changes(envelope, from_root=from_root)
        return with_own_times(envelope)
    return envelope


# The first release lays an envelope out as [topic, [data, bounds], positions on the way down or ticket on the
# way up]. It has no room for the time or for columns.


def _packed(value: object) -> PackedEnvelope:
    if isinstance(value, list) and len(value) == 3 and isinstance(value[1], list) and len(value[1]) == 2:
        topic, (data, bounds), last = value
        positions, ticket = (last, None) if isinstance(last, bytes) else (b"", last)
        value = [topic, positions, data, bounds, ticket, 0, b""]
    return msgspec.convert(value, PackedEnvelope, builtin_types=(bytes,))


def _for_first_release(packed: PackedEnvelope, envelope: Envelope) -> object:
    last = to_bytes("q", envelope.positions) if envelope.positions else envelope.ticket
    return packed.topic, (packed.data, packed.bounds), last
