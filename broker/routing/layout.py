"""Layouts, which say how a protocol writes a message, and the plain code that fills them in.

`compiled_layout.pyx` has the compiled twins of `merge`, `size_of` and `fill`.
"""

from array import array
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from itertools import accumulate, chain

from seshat.filters.scan import content_type
from seshat.overlay.envelope import Envelope


class Slot(IntEnum):
    """A part of a layout that differs from one message to the next."""

    MESSAGE = 0
    SIZE = 1  # of the message, in bytes
    POSITION = 2
    TOPIC = 3
    NAMES = 4  # of the subscriptions that matched, separated by commas
    CONTENT_TYPE = 5


# Writes a message's encoded headers as a protocol has them. It is not called for a message that has none.
HeaderWriter = Callable[[bytes], bytes]
Layout = tuple[bytes | Slot | HeaderWriter | str, ...]  # a str is the name of one of the envelope's columns
Piece = bytes | memoryview
# One subscription's matches in a batch: its serial number, its name, and the indices of its messages.
Hit = tuple[int, str, "array[int]"]
# Which hits each message has. The numbers of those of the n-th are `numbers[ends[n - 1] : ends[n]]`.
HitsByMessage = tuple["array[int]", "array[int]"]

LINES: Layout = (Slot.MESSAGE, b"\n")


def merge(hits: list[Hit]) -> tuple["array[int]", HitsByMessage]:
    """Returns the ascending indices of all messages in the hits, and which hits each of them has."""
    found: dict[int, list[int]] = {}
    for number, (_, _, indices) in enumerate(hits):
        for index in indices:
            found.setdefault(index, []).append(number)
    indices = array("I", sorted(found))
    numbers = [found[index] for index in indices]
    return indices, (array("I", accumulate(map(len, numbers))), array("I", chain.from_iterable(numbers)))


def numbers_of(by_message: HitsByMessage | None, row: int) -> Sequence[int]:
    """Returns the numbers of the hits that the message in this row has. None stands for a single hit."""
    if by_message is None:
        return (0,)
    ends, numbers = by_message
    return numbers[ends[row - 1] if row else 0 : ends[row]]


def size_of(bounds: "array[int]", indices: "array[int]") -> int:
    """Returns the bytes of a batch's messages at these indices."""
    return sum(bounds[2 * index + 1] - bounds[2 * index] for index in indices)


def pieces(
    layouts: tuple[Layout, ...],
    envelope: Envelope,
    hits: list[Hit],
    indices: "array[int]",
    by_message: HitsByMessage | None,
    start: int,
    stop: int,
) -> Iterator[Piece]:
    """Yields the messages at `indices[start:stop]` part by part, without copying them.

    With one layout, each message is written once. With a layout for each hit, it is written for each.
    """
    data, bounds, topic = memoryview(envelope.batch.data), envelope.batch.bounds, envelope.topic.encode()
    for row in range(start, stop):
        index, numbers = indices[row], numbers_of(by_message, row)
        message = data[bounds[2 * index] : bounds[2 * index + 1]]
        for named in [numbers] if len(layouts) == 1 else [[number] for number in numbers]:
            for part in layouts[0 if len(layouts) == 1 else named[0]]:
                if isinstance(part, bytes):
                    yield part
                elif callable(part):
                    headers = envelope.batch.headers and envelope.batch.headers[index]
                    yield part(headers) if headers else b""
                elif part is Slot.CONTENT_TYPE:
                    yield content_type(message).encode()
                elif isinstance(part, str):
                    yield envelope.columns[part][index]
                elif part is Slot.MESSAGE:
                    yield message
                elif part is Slot.TOPIC:
                    yield topic
                elif part is Slot.NAMES:
                    yield ",".join([hits[number][1] for number in named]).encode()
                else:
                    yield b"%d" % (len(message) if part is Slot.SIZE else envelope.positions[index])


def fill(
    layouts: tuple[Layout, ...],
    envelope: Envelope,
    hits: list[Hit],
    indices: "array[int]",
    by_message: HitsByMessage | None,
    start: int,
    stop: int,
) -> bytes:
    """Returns the `pieces`, joined."""
    return b"".join(pieces(layouts, envelope, hits, indices, by_message, start, stop))
