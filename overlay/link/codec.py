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
from ..envelope import Envelope, Natural, PackedEnvelope, pack, to_bytes, unpack, validate
from ..stream import Page
from .frames import CAPABILITIES, ENVELOPES, LinkError, Up

HEADER = struct.Struct(">4sII")
HEADER_SIZE = HEADER.size
MAX_COPIED = 64 << 10
_PLACEHOLDER = secrets.token_bytes(16)  # stands for a large batch's data, and never leaves the process


class PackedPage(Struct, array_like=True, tag="Page"):
    """A `Page` with its envelopes packed. msgspec writes and reads this without calling back into Python."""

    first: Natural
    last: Natural
    envelopes: list[PackedEnvelope] = []


_encode = msgspec.msgpack.Encoder().encode
_decode_page = msgspec.msgpack.Decoder(PackedPage).decode
_PAGE_START = _encode(("Page", 0, 0, ()))[:6]  # the length of the array, and the tag


def encode(frame: Struct, capabilities: frozenset[str] = CAPABILITIES) -> list[bytes]:
    """Returns a frame, in pieces, for a peer with those capabilities.

    The data of a large batch is a piece of its own, not a copy, so that the links of all children share it.
    """
    if type(frame) is Page and ENVELOPES in capabilities and (page := _small_page(frame)) is not None:
        body = _encode(page)
        return [_header(len(body), crc32(body)) + body]
    packer = EnvelopePacker(ENVELOPES in capabilities)
    pieces = [msgspec.msgpack.encode(frame, enc_hook=packer)]
    for data in packer.large:
        before, _, after = pieces.pop().partition(_encode(_PLACEHOLDER))
        pieces += [before + b"\xc6" + len(data).to_bytes(4), data, after]  # MessagePack's "bin 32"
    size, checksum = 0, 0
    for piece in pieces:
        size, checksum = size + len(piece), crc32(piece, checksum)
    pieces[0] = _header(size, checksum) + pieces[0]
    return pieces


def _small_page(page: Page) -> PackedPage | None:
    """Packs a page, unless a batch in it is too large to copy."""
    packed = []
    for envelope in page.envelopes:
        if envelope.batch.body_size > MAX_COPIED:
            return None
        packed.append(pack(envelope, for_log=False))
    return PackedPage(page.first, page.last, packed)


def _header(size: int, checksum: int) -> bytes:
    length = size.to_bytes(4)
    return HEADER.pack(length, crc32(length), checksum)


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

    def next_frame(self) -> tuple[Any, int] | None:
        """Returns the next frame and its size on the wire, or None until all of it has arrived."""
        buffer = self._buffer
        if len(buffer) < HEADER_SIZE:
            return None
        length, length_check, body_check = HEADER.unpack_from(buffer)
        size = HEADER_SIZE + int.from_bytes(length)
        if crc32(length) != length_check:
            raise LinkError("damaged frame: its length fails the checksum")
        if size > self._max_size:
            raise LinkError(f"a frame of {size} bytes is too large for this broker's limits.message_size")
        if len(buffer) < size:
            return None
        if size <= MAX_COPIED:
            frame = self._decode(buffer[HEADER_SIZE:size], body_check)
        else:
            with memoryview(buffer)[HEADER_SIZE:size] as body:
                frame = self._decode(body, body_check)
        del buffer[:size]
        return frame, size

    def _decode(self, body: bytearray | memoryview, checksum: int) -> Any:
        if crc32(body) != checksum:
            raise LinkError("damaged frame: its body fails the checksum")
        try:
            if self._from_root and (page := _read_page(body)) is not None:
                return page
            return self._decoder.decode(body)
        except (ValueError, RecursionError) as error:
            raise LinkError(f"damaged frame: {error}") from None


def _read_page(body: bytearray | memoryview) -> Page | None:
    """Returns the page in a frame, or None if it is another frame or has the first release's layout."""
    if bytes(body[:6]) != _PAGE_START:
        return None
    try:
        page = _decode_page(body)
    except msgspec.ValidationError:
        return None
    return Page(page.first, page.last, [_read_envelope(each, True) for each in page.envelopes])


def _read_going_up(kind: type, value: object) -> Envelope:
    return _read_envelope(_packed(value), False)


def _read_going_down(kind: type, value: object) -> Envelope:
    return _read_envelope(_packed(value), True)


def _read_envelope(packed: PackedEnvelope, from_root: bool) -> Envelope:
    envelope = unpack(packed)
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
