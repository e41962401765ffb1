"""The default log: nothing but a tail, which is lost when the root stops."""

import time as clock
from collections.abc import Callable, Sequence

from seshat.overlay.envelope import Envelope
from seshat.overlay.stream import Page

from ..storage import StorageError
from .interface import Follower, LogReport, new_log
from .tail import Tail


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
