"""The frames of the link protocol, and how they are written and read.

On the wire, a frame is its length, a checksum of the length, a checksum of the body, and a MessagePack body.
The length has its own checksum because a damaged one would leave the reader waiting for ever. The body is an
array: the name of the frame's class, then its fields. A reader skips fields at the end that it does not know.
"""

import secrets
import struct
from typing import Annotated, Any, Generic, TypeVar
from zlib import crc32

import msgspec
from msgspec import Meta, Struct

from ..changes import validate_changes, with_own_times
from ..envelope import Envelope, Natural, PackedEnvelope, pack, to_bytes, unpack, validate
from ..report import Report
from ..stream import BatchReceipt, Page, RootRequest, RootStatus

VERSION = 1

# What this release can do beyond the first. Each end uses only what the other has listed.
ENVELOPES = "envelopes"  # it reads `PackedEnvelope`, and a `Hello` from its parent
STATE = "state"  # it takes `Snapshot`, and interests in changes
CAPABILITIES = frozenset({ENVELOPES, STATE})

WINDOW = 8 << 20  # the bytes of messages that may be in flight in each direction
MAX_OPEN_READS = 4  # open requests that are answered with messages; it bounds what answers can queue
MAX_NEEDS = 64

HEADER = struct.Struct(">4sII")
MAX_COPIED = 64 << 10
_PLACEHOLDER = secrets.token_bytes(16)  # stands for a large batch's data, and never leaves the process

F = TypeVar("F")


class LinkError(Exception):
    """The reason why a link must end."""


class LinkFrame(Struct, array_like=True, tag=True):
    pass


class Hello(LinkFrame):
    """The child's first frame. The parent answers with its own, if the child can read that."""

    name: str
    day_first: bool
    capabilities: frozenset[str] = frozenset()
    message_size: Natural = 0  # the sender's limit, or 0 if it does not say


class Register(LinkFrame):
    """An interest. A parent of the first release reads only `tree`, which may stand in for `exact_tree`."""

    topics: str
    tree: bytes
    exact_tree: bytes = b""
    changes: bool = False


class Withdraw(LinkFrame):
    topics: str
    tree: bytes
    exact_tree: bytes = b""
    changes: bool = False


class Resume(LinkFrame):
    """Starts the stream, after `position` if the log is still the same."""

    log: str
    position: Natural


class Ask(LinkFrame):
    number: int
    request: RootRequest


class Answer(LinkFrame):
    number: int
    page: Page


class Submit(LinkFrame):
    number: int
    envelope: Envelope


class Settle(LinkFrame):
    """Answers a `Submit`, and returns its size to the child's window."""

    number: int
    receipt: BatchReceipt


class Credit(LinkFrame):
    """Returns the size of processed pages to the parent's window. It is also the child's heartbeat."""

    size: Natural
    needs: Annotated[list[Natural], Meta(max_length=MAX_NEEDS)]  # several, as the lowest may be gone already
    report: Report | None = None


class Poll(LinkFrame):
    """Asks for a `Credit` now, not at the next heartbeat."""


class Goodbye(LinkFrame):
    reason: str


Up = Hello | Register | Withdraw | Resume | Ask | Submit | Credit | Goodbye
Down = Hello | RootStatus | Page | Poll | Answer | Settle | Goodbye


def encode(frame: Struct, capabilities: frozenset[str] = CAPABILITIES) -> list[bytes]:
    """Returns a frame, in pieces, for a peer with those capabilities.

    The data of a large batch is a piece of its own, not a copy, so that the links of all children share it.
    """
    large: list[bytes] = []

    def write_envelope(envelope: Envelope) -> object:
        packed = pack(envelope, for_log=False)
        if len(packed.data) > MAX_COPIED:
            large.append(packed.data)
            packed.data = _PLACEHOLDER
        return packed if ENVELOPES in capabilities else _for_first_release(packed, envelope)

    pieces = [msgspec.msgpack.encode(frame, enc_hook=write_envelope)]
    for data in large:
        before, _, after = pieces.pop().partition(msgspec.msgpack.encode(_PLACEHOLDER))
        pieces += [before + b"\xc6" + len(data).to_bytes(4), data, after]  # MessagePack's "bin 32"
    length, checksum = sum(map(len, pieces)).to_bytes(4), 0
    for piece in pieces:
        checksum = crc32(piece, checksum)
    pieces[0] = HEADER.pack(length, crc32(length), checksum) + pieces[0]
    return pieces


class LinkFrameReader(Generic[F]):
    """Cuts the bytes from one direction of a link into frames, and checks them."""

    def __init__(self, frames: Any, max_size: int) -> None:
        numbered = frames is not Up

        def read_envelope(kind: type, value: object) -> Envelope:
            envelope = unpack(_packed(value))
            validate(envelope, numbered=numbered)
            if envelope.columns:
                validate_changes(envelope, from_root=numbered)
                return with_own_times(envelope)
            return envelope

        self._decoder = msgspec.msgpack.Decoder(frames, dec_hook=read_envelope)
        self._max_size = max_size
        self._buffer = bytearray()

    @property
    def buffered(self) -> int:
        return len(self._buffer)

    def feed(self, data: bytes | memoryview) -> None:
        self._buffer += data

    def next_frame(self) -> tuple[F, int] | None:
        """Returns the next frame and its size on the wire, or None until all of it has arrived."""
        if len(self._buffer) < HEADER.size:
            return None
        length, length_check, body_check = HEADER.unpack_from(self._buffer)
        size = HEADER.size + int.from_bytes(length)
        if crc32(length) != length_check:
            raise LinkError("damaged frame: its length fails the checksum")
        if size > self._max_size:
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


# The first release lays an envelope out as [topic, [data, bounds], positions on the way down or ticket on the
# way up]. It has no room for the time or for columns.


def _packed(value: object) -> PackedEnvelope:
    if isinstance(value, list) and len(value) == 3:
        match value:
            case [topic, [data, bounds], bytes() as positions]:
                value = [topic, positions, data, bounds, None, 0, b""]
            case [topic, [data, bounds], ticket]:
                value = [topic, b"", data, bounds, ticket, 0, b""]
    return msgspec.convert(value, PackedEnvelope, builtin_types=[bytes])


def _for_first_release(packed: PackedEnvelope, envelope: Envelope) -> object:
    last = to_bytes("q", envelope.positions) if envelope.positions else envelope.ticket
    return packed.topic, (packed.data, packed.bounds), last
