"""The envelope in which a batch travels from a publisher's socket to a subscriber's, and its one codec."""

from __future__ import annotations

import sys
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from operator import lt
from types import MappingProxyType
from typing import Annotated, Any

from msgspec import Meta, Struct

from seshat.filters.batch import Batch
from seshat.filters.headers import are_encoded_headers

from .topics import is_topic

# The largest position or count that a peer may send. It leaves room to add to it before it is stored.
MAX_NUMBER = 1 << 62
Natural = Annotated[int, Meta(ge=0, le=MAX_NUMBER)]

HEADERS = "headers"  # the column in which a batch's headers are packed; those of a column go in NAME.headers
NO_COLUMNS: Mapping[str, Batch] = MappingProxyType({})


class Ticket(Struct, frozen=True, array_like=True):
    """The identity of a batch that was published at a child, by which the root recognises a second copy."""

    origin: str  # the broker at which it was published
    sequence: Natural
    settled: Natural  # the origin has its receipts for all sequences below this one


class Refusal(Struct, frozen=True, array_like=True):
    """How many messages the root left out of a batch, and why."""

    count: Natural
    reason: str


class Envelope:
    """A batch of messages on one topic, with all that is known about them.

    `positions` ascend, and are empty until the log assigns them, together with `time`. `columns` hold further
    data about each message, such as its key: each is a named batch with one item for every message.

    The other fields are for the root. It stores them with the batch, and readers never get them.
    """

    __slots__ = (
        "batch",
        "columns",
        "duplicates",
        "positions",
        "refusal",
        "state_copy",
        "ticket",
        "time",
        "topic",
        "unique_keys",
    )

    def __init__(
        self,
        topic: str,
        batch: Batch,
        positions: Sequence[int] = (),
        time: float = 0.0,
        columns: Mapping[str, Batch] = NO_COLUMNS,
        ticket: Ticket | None = None,
    ) -> None:
        self.topic = topic
        self.batch = batch
        self.positions = positions
        self.time = time
        if time and batch.time is None:  # where the index looks for NOW()
            batch.time = time
        self.columns = columns
        self.ticket = ticket
        self.duplicates = 0  # how many repeats the root dropped from the batch
        self.unique_keys = b""  # by which later messages are repeats of these
        self.refusal: Refusal | None = None
        self.state_copy = b""  # some of the topic's current state, in an envelope without messages

    def __len__(self) -> int:
        return len(self.batch.bounds) // 2

    def assign(self, first: int, time: float) -> None:
        """Gives the messages consecutive positions from `first` on, and the time of their acceptance."""
        self.positions, self.time = range(first, first + len(self)), time
        self.batch.time = time or None

    def take(self, indices: array[int]) -> Envelope:
        """Returns an envelope with the messages at these ascending indices."""
        if len(indices) == len(self):
            return self
        return self.rows(indices)

    def rows(self, indices: array[int]) -> Envelope:
        """Returns a new envelope with the messages at these indices, which may repeat."""
        positions = self.positions
        return self._part(indices, array("q", [positions[index] for index in indices]) if positions else ())

    def without(self, indices: Iterable[int]) -> Envelope:
        return self.take(array("I", sorted(set(range(len(self))).difference(indices))))

    def slice(self, start: int, stop: int) -> Envelope:
        """Returns an envelope with the messages from index `start` up to `stop`."""
        if stop - start == len(self):
            return self
        return self._part(array("I", range(start, stop)), self.positions[start:stop])

    def between(self, first: int, last: int) -> Envelope:
        """Returns an envelope with the messages from position `first` to `last`, inclusive."""
        return self.slice(bisect_left(self.positions, first), bisect_right(self.positions, last))

    def compact(self) -> Envelope:
        """Returns an envelope that holds on to no bytes but those of its own messages."""
        columns = (
            {name: each.compact() for name, each in self.columns.items()} if self.columns else NO_COLUMNS
        )
        return Envelope(self.topic, self.batch.compact(), self.positions, self.time, columns, self.ticket)

    def unscanned(self) -> Envelope:
        """Returns a copy whose batch has no scan, so that another thread can give it one of its own."""
        envelope = copy(self)
        envelope.batch = copy(self.batch)
        envelope.batch.scan = None
        return envelope

    def _part(self, indices: array[int], positions: Sequence[int]) -> Envelope:
        columns = {name: column.take(indices) for name, column in self.columns.items()} or NO_COLUMNS
        return Envelope(self.topic, self.batch.take(indices), positions, self.time, columns, self.ticket)


class PackedEnvelope(Struct, array_like=True, omit_defaults=True):
    """An envelope as MessagePack, on a link and in the log.

    The first seven fields are the log's format 1. Later fields are optional, take no space when absent, and
    are skipped by a reader that does not know them. Arrays of numbers are little-endian.
    """

    topic: str
    positions: Natural | bytes  # the first of a consecutive run, or each of them
    data: bytes
    bounds: bytes
    ticket: Ticket | None
    duplicates: Natural
    unique_keys: bytes
    time: float = 0.0
    columns: dict[str, tuple[bytes, bytes]] = {}
    refusal: Refusal | None = None
    state_copy: bytes = b""


def pack(envelope: Envelope, *, for_log: bool) -> PackedEnvelope:
    """Prepares an envelope for the log, whose records have the time already, or for a link."""
    batch, positions = envelope.batch, envelope.positions
    # The log tolerates a little unused data, to save a copy. A link must not carry other messages' bytes.
    if not for_log or 8 * batch.body_size <= 7 * len(batch.data):
        batch = batch.compact()
    columns = envelope.columns if batch.headers is None else {**envelope.columns, HEADERS: batch.headers}
    if envelope.columns:
        columns = {
            **columns,
            **{f"{name}.{HEADERS}": each.headers for name, each in columns.items() if each.headers},
        }
    for_root = for_log or not positions  # a child that saw a ticket could forge the next one
    return PackedEnvelope(
        envelope.topic,
        positions.start if isinstance(positions, range) else to_bytes("q", positions),
        *_packed_batch(batch),
        envelope.ticket if for_root else None,
        envelope.duplicates if for_log else 0,
        envelope.unique_keys if for_log else b"",
        0.0 if for_log else envelope.time,
        {name: _packed_batch(column.compact()) for name, column in columns.items()} if columns else {},
        envelope.refusal if for_log else None,
        envelope.state_copy if for_log else b"",
    )


def unpack(packed: PackedEnvelope, time: float = 0.0) -> Envelope:
    """Undoes `pack`. `time` is that of the log's record. Raises ValueError."""
    batch = _unpacked_batch(packed.data, packed.bounds)
    columns = _unpacked_columns(packed, batch) if packed.columns else NO_COLUMNS
    envelope = Envelope(packed.topic, batch, (), packed.time or time, columns, packed.ticket)
    if isinstance(packed.positions, int):
        envelope.assign(packed.positions, envelope.time)
    else:
        envelope.positions = from_bytes("q", packed.positions)
    envelope.duplicates, envelope.unique_keys = packed.duplicates, packed.unique_keys
    envelope.refusal, envelope.state_copy = packed.refusal, packed.state_copy
    return envelope


def validate(envelope: Envelope, *, numbered: bool) -> None:
    """Raises ValueError unless an envelope from another broker is consistent."""
    if not is_topic(envelope.topic):
        raise ValueError("a batch without a valid topic")
    for batch in (envelope.batch, *envelope.columns.values()) if envelope.columns else [envelope.batch]:
        _check_bounds(batch, len(envelope))
        if batch.headers is not None:
            _check_bounds(batch.headers, len(envelope))
            if not all(map(are_encoded_headers, set(batch.headers))):
                raise ValueError("a batch with malformed headers")
    if envelope.duplicates or envelope.unique_keys or envelope.refusal or envelope.state_copy:
        raise ValueError("a batch with what only the log may have")
    positions = envelope.positions
    if len(positions) != (len(envelope) if numbered else 0):
        raise ValueError("a batch with too few or too many positions")
    if not (isinstance(positions, range) or all(map(lt, positions, positions[1:]))):
        raise ValueError("positions out of order")
    if numbered and not 0 <= positions[0] <= positions[-1] <= MAX_NUMBER:
        raise ValueError("positions out of range")


def _check_bounds(batch: Batch, count: int) -> None:
    edges = batch.bounds.tolist()
    if not edges or len(edges) != 2 * count or edges[-1] > len(batch.data) or edges != sorted(edges):
        raise ValueError("a batch whose messages do not lie in its data")


def to_bytes(code: str, numbers: Iterable[float]) -> bytes:
    return _little_endian(array(code, numbers)).tobytes()


def from_bytes(code: str, data: bytes | bytearray) -> array[Any]:
    return _little_endian(array(code, data))


def _little_endian(numbers: array[Any]) -> array[Any]:
    if sys.byteorder == "big":
        numbers.byteswap()
    return numbers


def _packed_batch(batch: Batch) -> tuple[bytes, bytes]:
    # msgspec writes a memoryview just as it writes bytes, which saves a copy.
    return batch.data, to_bytes("I", batch.bounds)  # type: ignore[return-value]


def _unpacked_columns(packed: PackedEnvelope, batch: Batch) -> Mapping[str, Batch]:
    """Returns the columns. Those that hold headers go to `batch`, or to the column that they are of."""
    columns = {name: _unpacked_batch(data, bounds) for name, (data, bounds) in packed.columns.items()}
    batch.headers = columns.pop(HEADERS, None)
    for name in list(columns):
        if name in columns:
            columns[name].headers = columns.pop(f"{name}.{HEADERS}", None)
    return columns or NO_COLUMNS


def _unpacked_batch(data: bytes, bounds: bytes) -> Batch:
    return Batch(data, from_bytes("I", bounds))
