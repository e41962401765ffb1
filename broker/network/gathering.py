"""Decides when deliveries are written, so that under load each reader gets several of them in one write.

A write costs about as much as routing twenty messages, so with thousands of readers the writes are most of
the work. A delivery is written at once unless the broker has only just written something else. Otherwise it
waits for as long as each turn of the event loop brings more deliveries, within a limit. No timer is involved:
the first turn that brings nothing writes it.
"""

import asyncio
from collections import deque
from time import perf_counter
from typing import Protocol

BUSY_WITHIN = 10e-6  # seconds since the last write
WAIT_PER_READER = 100e-6  # about four times the cost of a write, so that writes take a fifth of the time
MAX_WAIT = 0.05
WRITE_TIME_SLICE = 0.005
MAX_GATHERED = 64 << 20  # bytes, for all readers together


class Gatherer(Protocol):
    def flush(self) -> None:
        """Writes what it has gathered."""


class WriteScheduler:
    """Keeps the readers that have gathered output, and has them write it."""

    def __init__(self, limit: int) -> None:
        self.limit = min(limit, MAX_GATHERED)
        self.size = 0  # of all that is gathered
        self.last_write = 0.0
        self._waiting: deque[Gatherer] = deque()
        self._since = 0.0
        self._last_size = 0
        self._due = 0  # how many at the front of the queue wait no longer

    def may_write_now(self) -> bool:
        return not self._waiting and perf_counter() - self.last_write > BUSY_WITHIN

    def add(self, gatherer: Gatherer) -> None:
        """Notes a reader that has begun to gather."""
        if not self._waiting:
            self._since, self._last_size = perf_counter(), -1
            asyncio.get_running_loop().call_soon(self._take_turn)
        self._waiting.append(gatherer)

    def _take_turn(self) -> None:
        waiting, now = self._waiting, perf_counter()
        longest_wait = min(MAX_WAIT, WAIT_PER_READER * (len(waiting) - 1))
        if not self._due and (self.size == self._last_size or now - self._since >= longest_wait):
            self._due = len(waiting)
        try:
            while self._due and perf_counter() - now < WRITE_TIME_SLICE:
                self._due -= 1
                try:  # it stays in the queue meanwhile, so that `add` schedules no second turn
                    waiting[0].flush()
                finally:
                    waiting.popleft()
                self._since = self.last_write
        finally:
            self._last_size = self.size
            if waiting:
                asyncio.get_running_loop().call_soon(self._take_turn)
