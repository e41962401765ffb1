"""What one batch holds for one consumer. Consumers that want the same share it, and so its rendering."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from seshat.overlay.stream import Numbered


class Selection:
    """The messages of a batch that any of some queries matched."""

    def __init__(self, source: Numbered, matches: Sequence["array[int]"]) -> None:
        self.matches = matches
        self.indices = matches[0] if len(matches) == 1 else array("I", sorted(set[int]().union(*matches)))
        self.messages = source.take(self.indices)

    @cached_property
    def lines(self) -> bytes:
        return self.messages.batch.lines()


class Delivery:
    """A selection, and the name of the subscription that each of its queries belongs to."""

    def __init__(self, selection: Selection, names: Sequence[str]) -> None:
        self.selection = selection
        self.messages = selection.messages
        self._names = names
        self._rendered: dict[object, bytes] = {}

    def names(self) -> Sequence[Sequence[str]]:
        """For each message, the subscriptions that it matched."""
        if len(self._names) == 1:
            return [self._names] * len(self.messages)
        found: dict[int, list[str]] = {index: [] for index in self.selection.indices}
        for name, indices in zip(self._names, self.selection.matches, strict=True):
            for index in indices:
                found[index].append(name)
        return list(found.values())

    def spans(self) -> Iterator[tuple[str, int, int]]:
        """Each subscription, with the positions of its first and its last message."""
        chosen, positions = self.selection.indices, self.messages.positions
        for name, indices in zip(self._names, self.selection.matches, strict=True):
            yield (
                name,
                positions[bisect_left(chosen, indices[0])],
                positions[bisect_left(chosen, indices[-1])],
            )

    def render(self, renderer: Callable[["Delivery"], bytes]) -> bytes:
        if renderer not in self._rendered:
            self._rendered[renderer] = renderer(self)
        return self._rendered[renderer]


class Hit(NamedTuple):
    """A query's matches in a batch, less the first `skip`, which came before the subscription began."""

    handle: int
    skip: int


class Deliveries:
    """Makes the deliveries of one batch, each distinct one once."""

    def __init__(self, source: Numbered, matches: dict[int, "array[int]"]) -> None:
        self._source = source
        self._matches = matches
        self._selections: dict[tuple[Hit, ...], Selection] = {}
        self._deliveries: dict[tuple[Selection, tuple[str, ...]], Delivery] = {}

    def of(self, hits: tuple[Hit, ...], names: tuple[str, ...]) -> Delivery:
        if (selection := self._selections.get(hits)) is None:
            matches = [self._indices(hit) for hit in hits]
            selection = self._selections[hits] = Selection(self._source, matches)
        if (delivery := self._deliveries.get((selection, names))) is None:
            delivery = self._deliveries[selection, names] = Delivery(selection, names)
        return delivery

    def _indices(self, hit: Hit) -> "array[int]":
        return self._matches[hit.handle][hit.skip :] if hit.skip else self._matches[hit.handle]
