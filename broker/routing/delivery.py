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
PIECE_SIZE = 64 << 10  # so little is always rendered at once

Piece = bytes | memoryview
Row = tuple[int, Piece, Sequence[str]]  # a position, its message, and the subscriptions that it matched
# A renderer is given a topic and rows. It yields each message as a piece of its own, so that none is copied.
Renderer = Callable[[str, Iterable[Row]], Iterable[Piece]]
Hit = tuple[str, int, int]  # a subscription's name, its query's handle, and the first index that it wants


class Selection:
    """Some messages of an envelope, by their ascending indices. Up to `limit` bytes are rendered at once."""

    def __init__(self, source: Envelope, indices: "array[int]") -> None:
        self.source = source
        self.indices = indices
        self.limit = PIECE_SIZE
        self.batch = source.batch.take(indices)

    @cached_property
    def envelope(self) -> Envelope:
        return self.source.take(self.indices)

    @cached_property
    def compact(self) -> Envelope:
        return self.envelope.compact()

    @cached_property
    def lines(self) -> bytes:
        return self.batch.lines()


class Delivery:
    """A selection, and for each subscription that matched, its name and the indices of its own messages.

    `can_wait` means that the consumer's cursor can be held, and then catches up from the log.
    """

    def __init__(
        self, selection: Selection, matches: dict[str, "array[int]"], limit: int, *, can_wait: bool
    ) -> None:
        self.selection = selection
        self.matches = matches
        self.can_wait = can_wait
        self._limit = limit
        self._rendered: dict[Renderer, bytes] = {}

    def __len__(self) -> int:
        return len(self.selection.indices)

    @property
    def envelope(self) -> Envelope:
        return self.selection.envelope

    @property
    def last_position(self) -> int:
        return self.selection.source.positions[self.selection.indices[-1]]

    def positions_of(self, name: str) -> list[int]:
        positions = self.selection.source.positions
        return [positions[index] for index in self.matches[name]]

    def spans(self) -> Iterator[tuple[str, int, int]]:
        """Yields each subscription's name, with the positions of its first and its last message."""
        positions = self.selection.source.positions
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
        selection = self.selection
        if (size := selection.batch.size) <= selection.limit:
            return selection.lines

        def render(start: int, stop: int) -> Iterable[Piece]:
            batch = selection.batch.take(array("I", range(start, stop)))
            if batch.size <= 2 * selection.limit:
                return [batch.lines()]
            return (piece for message in batch.views() for piece in (message, b"\n"))

        return LazyRendering(selection, size + len(self), selection.limit, render)

    def render(self, renderer: Renderer, overhead: int, *, per_name: bool = False) -> "bytes | LazyRendering":
        """Renders the messages. `overhead` is about how many bytes the renderer adds for each match.

        With `per_name`, it writes a message once for each subscription that it matched.
        """
        if rendered := self._rendered.get(renderer):
            return rendered
        envelope, names, hits = self.envelope, self.names(), sum(map(len, self.matches.values()))
        size = envelope.batch.size * (hits if per_name else len(self)) // len(self) + overhead * hits

        def render(start: int, stop: int) -> Iterable[Piece]:
            run = envelope.slice(start, stop)
            return renderer(run.topic, zip(run.positions, run.batch.views(), names[start:stop], strict=True))

        if size > self._limit:
            return LazyRendering(self.selection, size, self._limit, render)
        return self._rendered.setdefault(renderer, b"".join(render(0, len(self))))


class LazyRendering:
    """A large delivery for one reader. Until it is written, it holds only the bytes of the shared batch.

    `render` is given the bounds of a run of the selection's messages, which comes to about `run_size` bytes.
    """

    def __init__(
        self, selection: Selection, size: int, run_size: int, render: Callable[[int, int], Iterable[Piece]]
    ) -> None:
        self.shared = selection.batch.data
        self._count = len(selection.indices)
        self._step = max(1, self._count * run_size // size)
        self._size = size
        self._render = render

    def __len__(self) -> int:
        """Returns about how many bytes it will come to."""
        return self._size

    def __iter__(self) -> Iterator[Piece]:
        """Yields small pieces joined to about PIECE_SIZE, and larger ones as they are."""
        start, small = 0, bytearray()
        while start < self._count:
            start, run = start + self._step, self._render(start, min(start + self._step, self._count))
            for piece in run:
                if len(piece) <= PIECE_SIZE:
                    small += piece
                if len(piece) > PIECE_SIZE or len(small) > PIECE_SIZE:
                    yield bytes(small)
                    small.clear()
                if len(piece) > PIECE_SIZE:
                    yield piece
        yield bytes(small)

    def stop(self) -> None:
        """Ends the output after the run of messages that it has begun."""
        self._count = 0


def deliveries_for(
    envelope: Envelope,
    matches: dict[int, "array[int]"],
    wanted: Sequence[tuple[Hit, ...]],
    budget: int,
    *,
    can_wait: bool,
) -> list[Delivery]:
    """Returns a delivery for each list of hits. `matches` has the indices of each handle's messages.

    Together, they render about `budget` bytes at once.
    """
    deliveries, selections, limit = [], dict[bytes, Selection](), max(PIECE_SIZE, budget // len(wanted))
    for hits in wanted:
        own = {
            name: matches[handle][bisect_left(matches[handle], first) :] if first else matches[handle]
            for name, handle, first in hits
        }
        indices = own[hits[0][0]] if len(own) == 1 else array("I", sorted(set[int]().union(*own.values())))
        if not (selection := selections.get(key := indices.tobytes())):
            selection = selections[key] = Selection(envelope, indices)
        deliveries.append(Delivery(selection, own, limit, can_wait=can_wait))
    for selection in selections.values():
        selection.limit = max(PIECE_SIZE, budget // len(selections))
    return deliveries
