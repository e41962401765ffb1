"""The log in memory, which is lost when the root stops. Its `Tail` is also the cache of the stored logs."""

import time as clock
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from operator import attrgetter

from seshat.overlay.envelope import Envelope
from seshat.overlay.stream import Page

from ..storage import StorageError
from .interface import PAGE_SIZE, Follower, LogReport, new_log

try:
    from .untracking import untrack
except ImportError:  # only compiled code can hide an object from the garbage collector
    untrack = lambda *_: None  # noqa: E731

OVERHEAD = 640  # the objects around one batch, which outweigh a lone small message


def cost_of(envelope: Envelope) -> int:
    """Returns the bytes of memory that keeping an envelope takes."""
    batch = envelope.batch
    cost = OVERHEAD + len(envelope.unique_keys) + len(batch.data) + 8 * batch.count
    for batch in envelope.columns.values() if envelope.columns else ():
        cost += len(batch.data) + 8 * batch.count
    return cost


class Kept:
    """An envelope in a `Tail`. `offset` is the cost of all that came before it."""

    __slots__ = ("envelope", "last", "offset", "time")

    def __init__(self, envelope: Envelope, time: float, offset: int) -> None:
        self.envelope = envelope
        self.last = envelope.last
        self.time = time
        self.offset = offset


class Tail:
    """The latest envelopes of a log, within a number of bytes."""

    def __init__(self, head: int, capacity: int) -> None:
        self.first = head + 1
        self.head = head
        self.evicted_time = float("-inf")  # when the last evicted envelope was stored
        self._capacity = capacity
        self._kept: list[Kept] = []
        self._oldest = 0  # evicted slots are cut off in bulk, as a list is slow to shift
        self._total = 0
        self._latest_time = 0.0
        self._asked, self._asked_offset = -1, 0  # the last position that `would_evict` looked up

    @property
    def size(self) -> int:
        return self._total - self._oldest_kept().offset if self._kept else 0

    @property
    def oldest_time(self) -> float | None:
        return self._oldest_kept().time if self._kept else None

    def add(self, envelope: Envelope) -> None:
        if envelope.last < envelope.first:
            return
        if 2 * envelope.batch.size < len(envelope.batch.data):  # a few messages would keep a whole read alive
            envelope = envelope.compact()
        self.head = envelope.last
        if not self._kept or envelope.time > self._latest_time:  # the clock may be set back
            self._latest_time = envelope.time
        self._kept.append(kept := Kept(envelope, self._latest_time, self._total))
        untrack(kept, envelope)
        self._total += cost_of(envelope)
        while (
            self._total - self._oldest_kept().offset > self._capacity and self._oldest < len(self._kept) - 1
        ):
            self._evict()

    def evict_before(self, time: float) -> None:
        while self._kept and self._oldest_kept().time < time:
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
        return self._kept[at].envelope.first if at < len(self._kept) else self.head + 1

    def would_evict(self, position: int, size: int) -> bool:
        if position > self.head:
            return size > self._capacity
        if position != self._asked or position < self.first:  # each append asks, and mostly about the same
            at = self._find(position)
            self._asked = position
            self._asked_offset = self._kept[at].offset if at < len(self._kept) else self._total
        return self._total - self._asked_offset + size > self._capacity

    def _find(self, position: int) -> int:
        return bisect_left(self._kept, position, self._oldest, key=attrgetter("last"))

    def _oldest_kept(self) -> Kept:
        return self._kept[self._oldest]

    def _evict(self) -> None:
        gone = self._oldest_kept()
        self.first, self.evicted_time = gone.last + 1, gone.time
        self._kept[self._oldest] = None  # type: ignore[call-overload]  # never read again
        self._oldest += 1
        if 2 * self._oldest >= len(self._kept):
            del self._kept[: self._oldest]
            self._oldest = 0


class MemoryLog:
    def __init__(self, retain: int, retain_for: float) -> None:
        self.info = new_log(on_disk=False)
        self._tail = Tail(self.info.start - 1, retain)
        self._retain_for = retain_for

    @property
    def first(self) -> int:
        return self._tail.first

    @property
    def head(self) -> int:
        return self._tail.head

    async def open(self, follower: Follower) -> None:
        self._follower = follower

    async def close(self) -> None:
        pass

    def append(
        self, envelopes: Sequence[Envelope], since: float, then: Callable[[StorageError | None], None]
    ) -> None:
        now = self._expire()
        for envelope in envelopes:
            envelope.assign(self._tail.head + 1, now)
            self._tail.add(envelope)
            self._follower.committed(envelope)
        then(None)

    def refresh(self, then: Callable[[], None]) -> None:
        then()

    def read(self, first: int, then: Callable[[Page], None]) -> None:
        self._expire()
        then(self._tail.read(first))

    def locate(self, time: float, then: Callable[[int], None]) -> None:
        self._expire()
        then(self.first - 1 if time <= self._tail.evicted_time else self._tail.locate(time))

    def would_evict(self, position: int, size: int) -> bool:
        return self._tail.would_evict(position, size)

    def report(self) -> LogReport:
        now = self._expire()
        seconds = round(now - (self._tail.oldest_time or now), 1)
        return LogReport(self.info.id, "memory", self.first, self._tail.size, seconds)

    def _expire(self) -> float:
        now = clock.time()
        self._tail.evict_before(now - self._retain_for)
        return now
