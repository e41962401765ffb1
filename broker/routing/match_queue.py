"""Runs matches that are not those of subscriptions: for `accept`, for snapshots and for `--select`.

A match is first tried on the event loop, with a time limit. If it overruns that, or if its owner has used
more than its share of the loop, it runs in a thread, and the owner's later matches wait for it.
"""

from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from math import inf
from time import monotonic
from typing import Any, TypeVar

from msgspec import Struct

from seshat.filters.index import MatchMeter, OverBudgetError
from seshat.overlay.envelope import Envelope

from ..common.scheduler import TIME_SLICE, Scheduler, report_failure
from .background import BackgroundRunner
from .costs import CLOCK_SHARE, MAX_DEBT, MAX_ON_LOOP, MAX_OWED, PER_BYTE

T = TypeVar("T")

PER_MATCH = 200e-6  # seconds that each match may take, beside the allowance for its bytes
IN_THREAD = inf  # as the size of a match that is known to be too long for the event loop


def size_of(envelopes: Iterable[Envelope]) -> int:
    return sum([envelope.batch.size for envelope in envelopes])


class QueuedMatch(Struct):
    on_loop: Callable[[MatchMeter], Any]
    in_thread: Callable[[MatchMeter], Any]
    size: float
    then: Callable[[Any], None]


class MatchQueue:
    """Runs one owner's matches in order."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._waiting: deque[QueuedMatch] = deque()
        self._active = False  # the queue is being worked on, or will be
        self._loop_meter = MatchMeter()
        self._runner: BackgroundRunner | None = None
        self._debt = 0.0  # seconds beyond the allowance, which is that of a cursor
        self._charged_at = scheduler.time()

    def run(
        self,
        match: Callable[[MatchMeter], T],
        size: float,
        then: Callable[[T | Exception], None],
        in_thread: Callable[[MatchMeter], T] | None = None,
    ) -> None:
        """Calls back with the result of a match on `size` bytes, or its exception. Mostly that is at once.

        `in_thread` replaces a match that no other thread may run.
        """
        self._waiting.append(QueuedMatch(match, in_thread or match, size, then))
        if not self._active:
            self._active = True
            self._work()

    def close(self) -> None:
        """Drops the matches that are waiting, and stops the one that is running. None calls back."""
        self._waiting.clear()
        if self._runner:
            self._runner.stop()

    def _work(self) -> None:
        deadline = (now := self._scheduler.time()) + TIME_SLICE
        while self._waiting:
            if now > deadline:
                self._scheduler.call_soon(self._work)
                return
            outcome = self._try_on_loop(match := self._waiting[0], now)
            if isinstance(outcome, OverBudgetError):
                runner = self._runner = self._runner or BackgroundRunner(MatchMeter())
                self._scheduler.call_in_thread(partial(runner.run, match.in_thread), self._thread_done)
                return
            self._finish(outcome)
            now = self._scheduler.time() if self._waiting else now
        self._active = False

    def _try_on_loop(self, match: QueuedMatch, now: float) -> object:
        self._debt = max(0.0, self._debt - CLOCK_SHARE * (now - self._charged_at))
        self._charged_at = now
        if match.size > MAX_ON_LOOP or self._debt > MAX_DEBT:
            return OverBudgetError()
        self._loop_meter.deadline_cell[0] = monotonic() + TIME_SLICE
        try:
            return match.on_loop(self._loop_meter)
        except Exception as error:
            return error
        finally:
            self._charge(self._scheduler.time() - now, match.size)

    def _thread_done(self, outcome: object) -> None:
        if self._waiting and self._runner:
            if (size := self._waiting[0].size) <= MAX_ON_LOOP:
                self._charge(self._runner.seconds, size)
            self._finish(outcome)
        self._work()

    def _charge(self, seconds: float, size: float) -> None:
        self._debt = min(self._debt + seconds - PER_MATCH - PER_BYTE * size, MAX_OWED)

    def _finish(self, outcome: object) -> None:
        try:
            self._waiting.popleft().then(outcome)
        except Exception as error:
            report_failure(self._scheduler, error)
