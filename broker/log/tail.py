"""The latest batches of a log, in memory, within a number of bytes."""

from bisect import bisect_left, bisect_right
from operator import attrgetter
from typing import NamedTuple

from seshat.overlay.envelope import Envelope
from seshat.overlay.stream import Page

from .interface import PAGE_SIZE, cost_of


class Kept(NamedTuple):
    envelope: Envelope
    last: int
    time: float
    offset: int  # the cost of all that came before


class Tail:
    def __init__(self, head: int, capacity: int) -> None:
        self.first = head + 1
        self.head = head
        self.evicted_time = float("-inf")  # when the last batch that is gone had come
        self._capacity = capacity
        self._kept: list[Kept] = []
        self._oldest = 0  # evicted slots are cut off in bulk, as a list is slow to shift
        self._total = 0

    @property
    def size(self) -> int:
        return self._total - self._kept[self._oldest].offset if self._kept else 0

    @property
    def oldest_time(self) -> float | None:
        return self._kept[self._oldest].time if self._kept else None

    def add(self, envelope: Envelope) -> None:
        if not envelope.positions:
            return
        if 2 * envelope.batch.size < len(
            envelope.batch.data
        ):  # or a few messages would keep a whole read alive
            envelope = envelope.compact()
        self.head = envelope.positions[-1]
        time = (
            max(envelope.time, self._kept[-1].time) if self._kept else envelope.time
        )  # the clock may be set back
        self._kept.append(Kept(envelope, self.head, time, self._total))
        self._total += cost_of(envelope)
        while self.size > self._capacity and self._oldest < len(self._kept) - 1:
            self._evict()

    def evict_before(self, time: float) -> None:
        while self._kept and self._kept[self._oldest].time < time:
            self._evict()

    def read(self, first: int) -> Page:
        first = max(first, self.first)
        start = self._find(first)
        if start == len(self._kept):
            return Page(first, self.head)
        limit = self._kept[start].offset + PAGE_SIZE
        stop = bisect_right(self._kept, limit, start, key=attrgetter("offset"))
        last = self._kept[stop - 1].last if stop < len(self._kept) else self.head
        return Page(first, last, [kept.envelope.between(first, last) for kept in self._kept[start:stop]])

    def locate(self, time: float) -> int:
        at = bisect_left(self._kept, time, self._oldest, key=attrgetter("time"))
        return self._kept[at].envelope.positions[0] if at < len(self._kept) else self.head + 1

    def would_evict(self, position: int, size: int) -> bool:
        at = self._find(position)
        since = self._total - self._kept[at].offset if at < len(self._kept) else 0
        return since + size > self._capacity

    def _find(self, position: int) -> int:
        return bisect_left(self._kept, position, self._oldest, key=attrgetter("last"))

    def _evict(self) -> None:
        gone = self._kept[self._oldest]
        self.first, self.evicted_time = gone.last + 1, gone.time
        self._kept[self._oldest] = None  # type: ignore[call-overload]  # never read again
        self._oldest += 1
        if 2 * self._oldest >= len(self._kept):
            del self._kept[: self._oldest]
            self._oldest = 0
