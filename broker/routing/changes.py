"""What subscriptions that follow the keys of a topic ask for, and what they get."""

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
        name, envelope = self.name, self.batch.envelope
        if not self.gone:
            return Delivery(self.batch, [(0, name, self.messages)]).fill_in(layouts[:1], overhead)
        left, ended = self.gone, NO_ROWS
        if unkept := envelope.columns.get(UNKEPT):
            left, ended = (
                array("I", [row for row in self.gone if bool(unkept[row]) is wanted])
                for wanted in (False, True)
            )
        hits = [(kind, name, rows) for kind, rows in enumerate((self.messages, left, ended)) if rows]
        return Delivery(self.batch, hits).fill_in(tuple([layouts[hit[0]] for hit in hits]), overhead)

    def span(self) -> tuple[int, int]:
        """Returns the positions of the first and the last."""
        ends, positions = (
            (*self.messages[:1], *self.messages[-1:], *self.gone[:1], *self.gone[-1:]),
            self.batch.envelope.positions,
        )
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
