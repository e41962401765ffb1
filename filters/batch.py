"""The unit that moves through the broker: many messages, as the bytes that they came in and their offsets."""

from array import array
from collections.abc import Container, Iterable, Iterator, Sequence
from copy import copy
from itertools import accumulate
from operator import sub
from time import time as clock
from typing import TYPE_CHECKING, TypeAlias

from .encoding import encode_message
from .errors import MessageError
from .headers import decode_headers
from .scan import SCANNER, Names, check_message, offsets
from .scan.doctype import ENTITY, expanded_size
from .scan.document import too_large
from .scan.entities import too_large_expanded

if TYPE_CHECKING:
    from .scan.batch_scan import Scan

Times: TypeAlias = "float | array[float] | None"


class Batch:
    """An immutable list of messages. Message i is `data[bounds[2 * i] : bounds[2 * i + 1]]`.

    `headers` has an item for each message, as `encode_headers` writes it, or is None if no message has any.
    `scan` is what the scanner recorded on its way through, if anything. Setting it to None frees that.
    `time` is the Unix time that NOW() stands for: one for all messages, one for each, or None for the clock.
    """

    __slots__ = ("body_size", "bounds", "count", "data", "headers", "scan", "time")

    def __init__(
        self,
        data: bytes | memoryview,
        bounds: "array[int]",
        scan: "Scan | None" = None,
        headers: "Batch | None" = None,
        time: Times = None,
    ) -> None:
        self.data = data
        self.bounds = bounds
        self.body_size: int = offsets.total_size(bounds)  # the bytes of its messages
        self.count = len(bounds) // 2  # compiled code reads this sooner than it calls `len`
        self.scan = scan
        self.headers = headers
        self.time = time

    @classmethod
    def of(cls, messages: Iterable[bytes], headers: Sequence[bytes] = ()) -> "Batch":
        """Make a batch of messages, and of their encoded headers if those are given."""
        listed = list(messages)
        ends = array("I", accumulate(map(len, listed)))
        bounds = array("I", bytes(8 * len(listed)))
        bounds[1::2] = ends
        bounds[2::2] = ends[:-1]
        return cls(b"".join(listed), bounds, None, cls.of(headers) if any(headers) else None)

    @classmethod
    def join(cls, batches: Iterable["Batch"]) -> "Batch":
        """Make one compact batch of all their messages."""
        listed, parts, bounds, headers = list(batches), [], array("I"), None
        for batch in listed:
            bounds += offsets.line_bounds(batch.bounds, bounds[-1] + 1 if bounds else 0)
            parts.append(batch.lines())
        if any(batch.headers for batch in listed):
            headers = cls.join(
                batch.headers or cls(b"", array("I", bytes(8 * len(batch)))) for batch in listed
            )
        return cls(b"".join(parts), bounds, None, headers, _joined_times(listed))

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> bytes:
        return bytes(self.data[self.bounds[2 * index] : self.bounds[2 * index + 1]])

    def __iter__(self) -> Iterator[bytes]:
        data, bounds = self.data, iter(self.bounds)
        return (bytes(data[start:end]) for start, end in zip(bounds, bounds, strict=True))

    def headers_at(self, index: int) -> dict[str, str]:
        return {} if self.headers is None else decode_headers(self.headers[index])

    def time_at(self, index: int) -> float | None:
        return self.time[index] if isinstance(self.time, array) else self.time

    def with_headers(self, encoded: bytes) -> Iterator["Batch"]:
        """Yield the messages, each with these headers, in batches whose headers come to about a megabyte."""
        step = (1 << 20) // max(len(encoded), 1)
        for start in range(0, len(self), step):
            part = self.take(array("I", range(start, min(start + step, len(self)))))
            part.headers = Batch.of([encoded] * len(part)) if encoded else None
            yield part

    def views(self) -> Iterator[memoryview]:
        """Yield each message without copying it."""
        data, bounds = memoryview(self.data), iter(self.bounds)
        return (data[start:end] for start, end in zip(bounds, bounds, strict=True))

    def __repr__(self) -> str:
        return f"<Batch of {len(self)} messages, {self.size} bytes>"

    @property
    def size(self) -> int:
        """The bytes of its messages and their headers."""
        return self.body_size if self.headers is None else self.body_size + self.headers.body_size

    def take(self, indices: "array[int]") -> "Batch":
        """Return the messages at some indices. They share this batch's data and its scan."""
        bounds = offsets.take_bounds(self.bounds, indices)
        headers = self.headers and self.headers.take(indices)
        time = array("d", map(self.time.__getitem__, indices)) if isinstance(self.time, array) else self.time
        return Batch(self.data, bounds, self.scan and self.scan.take(indices), headers or None, time)

    def without(self, indices: "array[int]") -> "Batch":
        """Return all messages but those at some ascending indices."""
        return self.take(offsets.other_indices(indices, len(self)))

    def json_indices(self) -> "array[int]":
        """Return the indices of the messages that are JSON."""
        return offsets.json_indices(self.data, self.bounds)

    def lines(self) -> bytes:
        """Join the messages, with a line feed after each."""
        return offsets.join_lines(self.data, self.bounds)

    def is_compact(self) -> bool:
        """Return whether it keeps no other bytes alive than those of its messages, and their separators."""
        headers = self.headers
        return self._has_own_data() and (headers is None or (headers.body_size > 0 and headers.is_compact()))

    def compact(self) -> "Batch":
        """Return a compact batch of the same messages."""
        if self.is_compact():
            return self
        headers = self.headers.compact() if self.headers is not None and self.headers.body_size else None
        if self._has_own_data():
            return Batch(self.data, self.bounds, None, headers, self.time)
        return Batch(self.lines(), offsets.line_bounds(self.bounds), None, headers, self.time)

    def _has_own_data(self) -> bool:
        return isinstance(self.data, bytes) and len(self.data) <= self.body_size + self.count


def _joined_times(batches: list[Batch]) -> Times:
    first = batches[0].time if batches else None
    if not isinstance(first, array) and all(batch.time == first for batch in batches):
        return first
    times = array("d")
    for batch in batches:
        times += (
            batch.time if isinstance(batch.time, array) else array("d", [batch.time or clock()]) * len(batch)
        )
    return times


def as_bytes(message: object) -> bytes:
    if isinstance(message, str):
        return encode_message(message)
    if isinstance(message, bytes | bytearray | memoryview):
        return bytes(message)
    raise TypeError(f"a message is bytes or str, not {type(message).__name__}")


def bad_messages(batch: Batch, names: Names, size: int, depth: int) -> dict[int, MessageError]:
    """Find the messages that are malformed, too large or too deep. The keys are their ascending indices.

    The batch keeps the scan, so matching it afterwards takes no second one.
    """
    errors: dict[int, MessageError] = {}
    if SCANNER == "compiled":
        from .scan.batch_scan import records_of

        errors |= records_of(batch, names, depth).errors
    else:
        for index, message in enumerate(batch):
            try:
                check_message(message, depth)
            except MessageError as error:
                errors[index] = copy(error)  # without the traceback, which holds the message
    if len(batch.data) > size:
        sizes = map(sub, batch.bounds[1::2], batch.bounds[::2])
        errors |= {index: too_large(size) for index, length in enumerate(sizes) if length > size}
    expanded = expanded_sizes(batch, skipping=errors)
    errors |= {index: too_large_expanded(size) for index, length in expanded.items() if length > size}
    return dict(sorted(errors.items()))


def expanded_sizes(batch: Batch, skipping: Container[int] = ()) -> dict[int, int]:
    """Find the messages that define entities, and the size of each once they are expanded, by index.

    All but those to skip must be well-formed.
    """
    data = bytes(batch.data)
    if b"!" not in data or ENTITY not in data:  # one byte is found many times faster
        return {}
    sizes = ((index, expanded_size(each)) for index, each in enumerate(batch) if index not in skipping)
    return {index: size for index, size in sizes if size is not None}
