"""What subscriptions that follow the keys of a topic ask for, and what they get.

Cython compiles this module, with the types in `changes.pxd`.
"""

from array import array
from collections.abc import Callable, Iterator
from heapq import merge
from typing import NamedTuple, Protocol

from msgspec import Struct

from seshat.overlay.changes import KEY, LEFT, NO_ROWS, UNKEPT, reason_at

from .delivery import Delivery, LazyRendering, RoutedBatch
from .layout import Layout


class ChangeOptions(Struct, frozen=True):
    """The options of a subscription that follows keys."""

    current: bool = False
    gone: bool = False
    entering: bool = False
    every: float = 0

    def __bool__(self) -> bool:
        return bool(self.current or self.gone or self.entering or self.every)


class KeyChange(NamedTuple):
    """One message or notice. `row` is its index in the envelope, and `key` is JSON."""

    row: int
    position: int
    key: bytes
    reason: str | None  # why the key has gone, or None for a message


class ChangeLayouts(NamedTuple):
    """How a protocol writes a message, a key that has left, and one whose reason is in the column UNKEPT."""

    message: Layout
    left: Layout
    ended: Layout

    @classmethod
    def of(cls, message: Layout, gone: Callable[[bytes | str], Layout]) -> "ChangeLayouts":
        """`gone` is given the part that stands for the reason."""
        return cls(message, gone(LEFT), gone(UNKEPT))


class Changes(Struct, gc=False):
    """What one subscription gets of a batch: some rows as messages, and others as keys that have gone."""

    name: str
    batch: RoutedBatch
    messages: "array[int]"
    gone: "array[int]" = NO_ROWS

    def __iter__(self) -> Iterator[KeyChange]:
        envelope, gone = self.batch.envelope, set(self.gone)
        keys, positions = envelope.columns[KEY], envelope.positions
        for row in merge(self.messages, self.gone):
            yield KeyChange(row, positions[row], keys[row], reason_at(envelope, row) if row in gone else None)

    def fill_in(self, layouts: ChangeLayouts, overhead: int) -> "bytes | LazyRendering":
        """Renders the changes in the order of their positions, as `Delivery.fill_in` does."""
        left, ended = self.gone, NO_ROWS
        if left and (unkept := self.batch.envelope.columns.get(UNKEPT)) is not None:
            left = array("I", [row for row in self.gone if not unkept[row]])
            ended = array("I", [row for row in self.gone if unkept[row]])
        return _fill_in(self.batch, self.name, (self.messages, left, ended), layouts, overhead)

    def span(self) -> tuple[int, int]:
        """Returns the positions of the first and the last."""
        ends = [rows[at] for rows in (self.messages, self.gone) if rows for at in (0, -1)]
        positions = self.batch.envelope.positions
        return positions[min(ends)], positions[max(ends)]


class ChangeSink(Protocol):
    """The receiver of what subscriptions with `ChangeOptions` get."""

    def deliver_changes(self, changes: Changes) -> None: ...

    def live(self, name: str, position: int) -> None:
        """Reports that the snapshot is complete. It showed the state at that position."""

    def reset(self, name: str) -> None:
        """Reports that all that was delivered is void, and that a new snapshot follows."""

    def subscription_lost(self, name: str, code: str, text: str) -> None:
        """Reports that the broker has ended a subscription."""


def _fill_in(
    batch: RoutedBatch, name: str, kinds: tuple["array[int]", ...], layouts: ChangeLayouts, overhead: int
) -> "bytes | LazyRendering":
    """Renders each kind of row as a hit of its own, by the layout in the same place."""
    hits, chosen = [], []
    for kind in range(len(kinds)):
        if kinds[kind]:
            hits.append((kind, name, kinds[kind]))
            chosen.append(layouts[kind])
    return Delivery(batch, hits).fill_in(tuple(chosen), overhead)
