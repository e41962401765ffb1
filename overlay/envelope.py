"""The envelope in which a batch travels from a publisher's socket to a subscriber's, and its one codec."""

from __future__ import annotations

import sys
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from operator import lt
from typing import Annotated, Any

from msgspec import Meta, Struct

from seshat.filters.batch import Batch
from seshat.filters.headers import are_encoded_headers
from seshat.filters.scan import offsets

from .topics import is_topic

# The largest position or count that a peer may send. It leaves room to add to it before it is stored.
MAX_NUMBER = 1 << 62
Natural = Annotated[int, Meta(ge=0, le=MAX_NUMBER)]

HEADERS = "headers"  # the column in which a batch's headers are packed; those of a column go in NAME.headers
NO_COLUMNS: Mapping[str, Batch] = {}  # a plain dict, which compiled code tests without a call
_BIG_ENDIAN = sys.byteorder == "big"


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

    `positions` ascend from `first` to `last`, and are empty until the log assigns them, together with `time`.
    `columns` hold further data about each message, such as its key: each is a named batch with one item for
    every message.

    The other fields are for the root. It stores them with the batch, and readers never get them.
    """

    __slots__ = (
        "_positions",
        "batch",
        "columns",
        "consecutive",
        "duplicates",
        "first",
        "last",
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
        self.first, self.last, self.consecutive = 0, -1, False
        self._positions: Sequence[int] | None = ()
        self._set_positions(positions)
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
        return self.batch.count

    @property
    def positions(self) -> Sequence[int]:
        if self._positions is None:  # most envelopes are delivered without anyone asking for them
            self._positions = range(self.first, self.last + 1)
        return self._positions

    def _set_positions(self, positions: Sequence[int]) -> None:
        self._positions = positions
        self.consecutive = isinstance(positions, range)
        if isinstance(positions, range):
            self.first, self.last = positions.start, positions.stop - 1
        elif positions:
            self.first, self.last = positions[0], positions[-1]

    def position_at(self, index: int) -> int:
        return self.first + index if self.consecutive else self.positions[index]

    def assign(self, first: int, time: float) -> None:
        """Gives the messages consecutive positions from `first` on, and the time of their acceptance."""
        self.first, self.last, self.time = first, first + self.batch.count - 1, time
        self._positions, self.consecutive = None, True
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


def pack(envelope: Envelope, for_log: bool) -> PackedEnvelope:
    """Prepares an envelope for the log, whose records have the time already, or for a link."""
    batch = envelope.batch
    # The log tolerates a little unused data, to save a copy. A link must not carry other messages' bytes.
    if not for_log or 8 * batch.body_size <= 7 * len(batch.data):
        batch = batch.compact()
    for_root = for_log or envelope.last < envelope.first  # a child that saw a ticket could forge the next one
    return PackedEnvelope(
        envelope.topic,
        envelope.first if envelope.consecutive else to_bytes("q", envelope.positions),
        batch.data,  # type: ignore[arg-type]  # msgspec writes a memoryview as bytes, with no copy
        _packed_bounds(batch),
        envelope.ticket if for_root else None,
        envelope.duplicates if for_log else 0,
        envelope.unique_keys if for_log else b"",
        0.0 if for_log else envelope.time,
        _packed_columns(envelope.columns, batch) if envelope.columns or batch.headers is not None else {},
        envelope.refusal if for_log else None,
        envelope.state_copy if for_log else b"",
    )


def unpack(packed: PackedEnvelope, time: float = 0.0) -> Envelope:
    """Undoes `pack`. `time` is that of the log's record. Raises ValueError."""
    batch, positions = _unpacked_batch(packed.data, packed.bounds), packed.positions
    columns = _unpacked_columns(packed, batch) if packed.columns else NO_COLUMNS
    envelope = Envelope(packed.topic, batch, (), packed.time or time, columns, packed.ticket)
    if isinstance(positions, int):
        envelope.assign(positions, envelope.time)
    else:
        envelope._set_positions(from_bytes("q", positions))
    envelope.duplicates, envelope.unique_keys = packed.duplicates, packed.unique_keys
    envelope.refusal, envelope.state_copy = packed.refusal, packed.state_copy
    return envelope


def validate(envelope: Envelope, numbered: bool) -> None:
    """Raises ValueError unless an envelope from another broker is consistent."""
    count = len(envelope)
    if not is_topic(envelope.topic):
        raise ValueError("a batch without a valid topic")
    _validate_batch(envelope.batch, count)
    for column in envelope.columns.values() if envelope.columns else ():
        _validate_batch(column, count)
    if envelope.duplicates or envelope.unique_keys or envelope.refusal or envelope.state_copy:
        raise ValueError("a batch with what only the log may have")
    if (count if envelope.consecutive else len(envelope.positions)) != (count if numbered else 0):
        raise ValueError("a batch with too few or too many positions")
    if not (envelope.consecutive or all(map(lt, envelope.positions, envelope.positions[1:]))):
        raise ValueError("positions out of order")
    if numbered and not 0 <= envelope.first <= envelope.last <= MAX_NUMBER:
        raise ValueError("positions out of range")


def _validate_batch(batch: Batch, count: int) -> None:
    _check_bounds(batch, count)
    if batch.headers is not None:
        _check_bounds(batch.headers, count)
        if not all(map(are_encoded_headers, set(batch.headers))):
            raise ValueError("a batch with malformed headers")


def _check_bounds(batch: Batch, count: int) -> None:
    if not (0 < count == len(batch) and offsets.lie_within(batch.bounds, len(batch.data))):
        raise ValueError("a batch whose messages do not lie in its data")


def to_bytes(code: str, numbers: Iterable[float]) -> bytes:
    return _little_endian(array(code, numbers)).tobytes()


def from_bytes(code: str, data: bytes | bytearray) -> array[Any]:
    return _little_endian(array(code, data))


def _little_endian(numbers: array[Any]) -> array[Any]:
    if _BIG_ENDIAN:
        numbers.byteswap()
    return numbers


def _packed_bounds(batch: Batch) -> bytes:
    return to_bytes("I", batch.bounds) if _BIG_ENDIAN else batch.bounds.tobytes()


def _packed_columns(columns: Mapping[str, Batch], batch: Batch) -> dict[str, tuple[Any, bytes]]:
    """Returns the columns, and among them the headers of `batch` and of each column."""
    named = dict(columns) if batch.headers is None else {**columns, HEADERS: batch.headers}
    named |= {f"{name}.{HEADERS}": each.headers for name, each in named.items() if each.headers}
    compacted = {name: column.compact() for name, column in named.items()}
    return {name: (column.data, _packed_bounds(column)) for name, column in compacted.items()}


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
