"""What one batch holds for one consumer, and how that becomes a protocol's bytes.

Consumers that get the same messages under the same names share a rendering. A delivery that is too large to
copy for each of its readers is rendered later, a piece at a time, as their sockets take it.
"""

from array import array
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from seshat.filters.batch import Batch
from seshat.filters.scan import SCANNER
from seshat.overlay.changes import ChangedRows
from seshat.overlay.envelope import Envelope

from .layout import LINES, Hit, HitsByMessage, Layout, Piece, Slot, fill, merge, numbers_of, pieces, size_of

if SCANNER == "compiled" and not TYPE_CHECKING:  # the twins serve as their types
    with suppress(ImportError):
        from .compiled_layout import fill, merge, size_of

RENDER_BUDGET = 8 << 20  # for all deliveries of one batch that are rendered at once
PIECE_SIZE = 64 << 10  # so little is always rendered at once
SHARED_SIZE = 16 << 10  # less is rendered again sooner than it is looked up

NO_CHANGES: Mapping[int, ChangedRows] = {}

Renderer = Callable[[Envelope], Iterable[Piece]]
# Renders the messages of a delivery from one row up to another.
RunRenderer = Callable[[int, int], Iterable[Piece]]


class RoutedBatch:
    """An envelope on its way to consumers, and what their deliveries share.

    `can_wait` means that a consumer's cursor can be held, and then catches up from the log.
    """

    def __init__(self, envelope: Envelope, budget: int, can_wait: bool, attempt: int = 1) -> None:
        self.envelope = envelope
        self.attempt = attempt  # above 1 if a group has handed these messages out before
        self.can_wait = can_wait
        self.budget = budget  # the bytes that may still be rendered at once
        self.renderings: dict[Hashable, bytes] = {}
        self.selected: Any = None  # what `selecting.py` has made of it
        self.compact_envelopes: dict[bytes, Envelope] = {}
        self.changes: Mapping[int, ChangedRows] = NO_CHANGES  # by serial, of subscriptions that follow keys


class Delivery:
    """The messages of a routed batch that one consumer's subscriptions matched.

    It has a hit for each of these subscriptions, the oldest first. `indices` are those of all its messages in
    the batch, and a row is a place in `indices`.
    """

    def __init__(self, batch: RoutedBatch, hits: list[Hit]) -> None:
        self.batch = batch
        self.hits = hits
        self._by_message: HitsByMessage | None = None
        self._envelope: Envelope | None = None
        if len(hits) == 1:
            self.indices = hits[0][2]
        else:
            hits.sort()
            self.indices, self._by_message = merge(hits)

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def can_wait(self) -> bool:
        return self.batch.can_wait

    @property
    def envelope(self) -> Envelope:
        """An envelope with only these messages. It shares the bytes of the whole batch."""
        if self._envelope is None:
            self._envelope = self.batch.envelope.take(self.indices)
        return self._envelope

    @property
    def matches(self) -> dict[str, "array[int]"]:
        """The indices of each subscription's messages, by its name."""
        return {name: indices for _, name, indices in self.hits}

    @property
    def last_position(self) -> int:
        return self.batch.envelope.position_at(self.indices[-1])

    def spans(self) -> list[tuple[str, int, int]]:
        """Returns each subscription's name, with the positions of its first and its last message."""
        positions = self.batch.envelope.positions
        return [(name, positions[indices[0]], positions[indices[-1]]) for _, name, indices in self.hits]

    def names(self) -> Sequence[Sequence[str]]:
        """Returns, for each message, the subscriptions that it matched."""
        names = [name for _, name, _ in self.hits]
        if self._by_message is None:
            return [names] * len(self)
        return [[names[number] for number in numbers_of(self._by_message, row)] for row in range(len(self))]

    def compact(self) -> Envelope:
        """Returns an envelope that holds no bytes but those of these messages. Equal deliveries share it."""
        whole = self.batch.envelope
        if len(self.indices) == whole.batch.count and not whole.columns and whole.batch.is_compact():
            return whole
        known, key = self.batch.compact_envelopes, self.indices.tobytes()
        if key not in known:
            known[key] = self.envelope.compact()
        return known[key]

    # Rendering

    def lines(self) -> "bytes | LazyRendering":
        """Renders each message with a line feed after it."""
        return self.fill_in(ONLY_LINES, 0)

    def fill_in(self, layouts: tuple[Layout, ...], overhead: int) -> "bytes | LazyRendering":
        """Renders each message by one layout, or once for each of its hits if there is a layout for each hit.

        `overhead` is about how many bytes a layout adds for each match.
        """
        source, count = self.batch.envelope, len(self.indices)
        matches = count if self._by_message is None else len(self._by_message[1])
        size = _size_of(source.batch, self.indices) + count
        size = (size if len(layouts) == 1 else size * matches // count) + overhead * matches
        if size <= SHARED_SIZE:
            return fill(layouts, source, self.hits, self.indices, self._by_message, 0, count)
        named = len(layouts) > 1 or Slot.NAMES in layouts[0]
        return self._share(layouts, named, size, partial(self._fill_in_run, layouts, size))

    def render(self, renderer: Renderer, overhead: int) -> "bytes | LazyRendering":
        """Renders the messages by Python code, for a format that no layout can describe."""
        size = self.envelope.batch.size + overhead * sum([len(indices) for _, _, indices in self.hits])
        return self._share(renderer, False, size, partial(self._render_run, renderer))

    def _share(self, how: Hashable, named: bool, size: int, render: RunRenderer) -> "bytes | LazyRendering":
        """Renders the messages, unless an equal delivery has been rendered or the budget is used up."""
        batch = self.batch
        own = (
            [(name, indices.tobytes()) for _, name, indices in self.hits]
            if named
            else [self.indices.tobytes()]
        )
        if (rendered := batch.renderings.get(key := (how, *own))) is not None:
            return rendered
        if size > max(PIECE_SIZE, batch.budget):
            return LazyRendering(batch.envelope.batch.data, len(self), size, render)
        rendered = b"".join(render(0, len(self)))
        if batch.budget > 0:
            batch.budget -= len(rendered)
            batch.renderings[key] = rendered
        return rendered

    def _fill_in_run(self, layouts: tuple[Layout, ...], size: int, start: int, stop: int) -> Iterable[Piece]:
        source = self.batch.envelope
        run = layouts, source, self.hits, self.indices, self._by_message, start, stop
        if stop - start == len(self) and size <= max(PIECE_SIZE, self.batch.budget):
            return [fill(*run)]
        copies = 1 if len(layouts) == 1 else len(self.hits)
        small = copies * _size_of(source.batch, self.indices[start:stop]) <= 4 * PIECE_SIZE
        return [fill(*run)] if small else pieces(*run)

    def _render_run(self, renderer: Renderer, start: int, stop: int) -> Iterable[Piece]:
        return renderer(self.envelope.slice(start, stop))


ONLY_LINES = (LINES,)


def _size_of(batch: Batch, indices: "array[int]") -> int:
    size = batch.body_size if len(indices) == batch.count else size_of(batch.bounds, indices)
    return size if batch.headers is None else size + size_of(batch.headers.bounds, indices)


class LazyRendering:
    """A large delivery for one reader. Until it is written, it holds only the `shared` bytes of the batch."""

    def __init__(self, shared: bytes | memoryview, count: int, size: int, render: RunRenderer) -> None:
        self.shared = shared
        self._count = count
        self._step = max(1, count * PIECE_SIZE // size)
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
                if large := len(piece) > PIECE_SIZE // 2:
                    yield bytes(small)
                    small.clear()
                    yield piece
                else:
                    small += piece
                if not large and len(small) > PIECE_SIZE:
                    yield bytes(small)
                    small.clear()
        yield bytes(small)

    def stop(self) -> None:
        """Ends the output after the run of messages that it has begun."""
        self._count = 0
