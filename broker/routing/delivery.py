"""What one batch holds for one consumer, and how that becomes a protocol's bytes.

Consumers that get the same messages under the same names share a delivery, and so its rendering. A delivery
that is too large to copy for each of its readers is rendered later, a piece at a time, as their sockets take
it.
"""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from seshat.overlay.envelope import Envelope

RENDER_BUDGET = 8 << 20  # for all deliveries of one batch that are rendered at once
PIECE_SIZE = (
    64 << 10
)  # a delivery this small is always rendered at once, and a larger message is never copied

Row = tuple[int, bytes, Sequence[str]]  # a position, its message, and the subscriptions that it matched
Renderer = Callable[[str, Iterable[Row]], Iterable[bytes]]  # given a topic, it yields each message unchanged


class RoutedBatch:
    """What all deliveries of one batch share."""

    __slots__ = ("_large", "can_wait", "envelope", "render_limit")

    def __init__(self, envelope: Envelope, deliveries: int, *, can_wait: bool) -> None:
        self.envelope = envelope
        self.render_limit = max(PIECE_SIZE, RENDER_BUDGET // deliveries)
        self.can_wait = can_wait  # a reader that is full gets nothing more, and catches up from the log later
        self._large: dict[int, bytes] = {}

    def message(self, index: int) -> bytes:
        message = self._large.get(index) or self.envelope.batch[index]
        if len(message) > PIECE_SIZE:
            self._large[index] = message
        return message


class Selection:
    """Some messages of a batch, by their ascending indices."""

    def __init__(self, source: RoutedBatch, indices: "array[int]") -> None:
        self.source = source
        self.indices = indices
        self.batch = source.envelope.batch.take(indices)

    @cached_property
    def envelope(self) -> Envelope:
        return self.source.envelope.take(self.indices)

    @cached_property
    def lines(self) -> bytes:
        return self.batch.lines()


class Delivery:
    """A selection, and for each subscription that matched, its name and the indices of its own messages."""

    def __init__(self, selection: Selection, matches: dict[str, "array[int]"]) -> None:
        self.selection = selection
        self.matches = matches
        self.can_wait = selection.source.can_wait
        self._rendered: dict[Renderer, bytes] = {}

    def __len__(self) -> int:
        return len(self.selection.indices)

    @property
    def envelope(self) -> Envelope:
        return self.selection.envelope

    @property
    def last_position(self) -> int:
        return self.selection.source.envelope.positions[self.selection.indices[-1]]

    def positions_of(self, name: str) -> list[int]:
        positions = self.selection.source.envelope.positions
        return [positions[index] for index in self.matches[name]]

    def spans(self) -> Iterator[tuple[str, int, int]]:
        """Yields each subscription's name, with the positions of its first and its last message."""
        positions = self.selection.source.envelope.positions
        for name, indices in self.matches.items():
            yield name, positions[indices[0]], positions[indices[-1]]

    def names(self) -> Sequence[Sequence[str]]:
        """Returns, for each message, the subscriptions that it matched."""
        if len(self.matches) == 1:
            return [tuple(self.matches)] * len(self)
        found: dict[int, list[str]] = {index: [] for index in self.selection.indices}
        for name, indices in self.matches.items():
            for index in indices:
                found[index].append(name)
        return list(found.values())

    def lines(self) -> "bytes | LazyRendering":
        """Renders each message with a line feed after it."""
        size = self.selection.batch.size
        if size > self.selection.source.render_limit:
            return LazyRendering(self, _lines, size + len(self))
        return self.selection.lines

    def render(self, renderer: Renderer, overhead: int, *, per_name: bool = False) -> "bytes | LazyRendering":
        """Renders the messages. `overhead` is about how many bytes the renderer adds for each match.

        With `per_name`, it writes a message once for each subscription that it matched.
        """
        if rendered := self._rendered.get(renderer):
            return rendered
        size, hits = self.selection.batch.size, sum(map(len, self.matches.values()))
        size = (size * hits // len(self) if per_name else size) + overhead * hits
        if size > self.selection.source.render_limit:
            return LazyRendering(self, renderer, size)
        envelope = self.envelope
        rows = zip(envelope.positions, envelope.batch, self.names(), strict=True)
        rendered = self._rendered[renderer] = b"".join(renderer(envelope.topic, rows))
        return rendered


class LazyRendering:
    """A large delivery for one reader. It holds only bytes that all readers of the batch share."""

    def __init__(self, delivery: Delivery, renderer: Renderer, size: int) -> None:
        self.shared = delivery.selection.source.envelope.batch.data
        self._delivery = delivery
        self._renderer = renderer
        self._size = size
        self._stopped = False

    def __len__(self) -> int:
        """Returns about how many bytes it will come to."""
        return self._size

    def __iter__(self) -> Iterator[bytes]:
        """Yields the output in pieces of about PIECE_SIZE, and a larger message as it is."""
        small = bytearray()
        for piece in self._pieces():
            if len(piece) <= PIECE_SIZE:
                small += piece
            if len(piece) > PIECE_SIZE or len(small) > PIECE_SIZE:
                yield bytes(small)
                small.clear()
            if len(piece) > PIECE_SIZE:
                yield piece
        yield bytes(small)

    def stop(self) -> None:
        """Ends the output after the message that it has begun."""
        self._stopped = True

    def _pieces(self) -> Iterator[bytes]:
        selection = self._delivery.selection
        source, envelope = selection.source, selection.source.envelope
        for index, names in zip(selection.indices, self._delivery.names(), strict=True):
            if self._stopped:
                return
            yield from self._renderer(
                envelope.topic, [(envelope.positions[index], source.message(index), names)]
            )


def _lines(topic: str, rows: Iterable[Row]) -> Iterator[bytes]:
    for _, message, _ in rows:
        yield message
        yield b"\n"


Hit = tuple[str, int, int]  # a subscription's name, its query's handle, and the first index that it wants


def deliveries_for(
    envelope: Envelope, matches: dict[int, "array[int]"], wanted: Sequence[tuple[Hit, ...]], *, can_wait: bool
) -> Iterator[Delivery]:
    """Yields a delivery for each list of hits. `matches` has the indices of each handle's messages."""
    source = RoutedBatch(envelope, len(wanted), can_wait=can_wait)
    selections: dict[bytes, Selection] = {}
    for hits in wanted:
        own = {
            name: matches[handle][bisect_left(matches[handle], first) :] if first else matches[handle]
            for name, handle, first in hits
        }
        indices = own[hits[0][0]] if len(own) == 1 else array("I", sorted(set[int]().union(*own.values())))
        if not (selection := selections.get(key := indices.tobytes())):
            selection = selections[key] = Selection(source, indices)
        yield Delivery(selection, own)
