"""Shares the processor among costly matches, each of which runs in a thread.

Only a few may run at once, or the event loop would get too little of it. So that a short match never waits
for a long one, there are several queues, each with a time limit. A match that overruns the limit of its queue
starts again in the next.
"""

from collections.abc import Callable
from contextlib import suppress
from math import inf
from threading import Semaphore
from time import monotonic
from typing import TypeVar

from seshat.filters.index import MatchMeter, OverBudgetError

T = TypeVar("T")

TIME_LIMITS = (0.25, 2.0, inf)  # seconds
THREADS_PER_QUEUE = 2

_queues = [Semaphore(THREADS_PER_QUEUE) for _ in TIME_LIMITS]


class BackgroundRunner:
    """Runs the matches of one owner, one at a time."""

    def __init__(self, meter: MatchMeter) -> None:
        self.seconds = 0.0  # that the latest match took, without its waits
        self._meter = meter
        self._stopped = False

    def run(self, match: Callable[[MatchMeter], T]) -> T:
        """Waits for its turn, and runs a match to its end. Raises OverBudgetError only after `stop`."""
        for limit, queue in zip(TIME_LIMITS, _queues, strict=True):
            if self.seconds >= limit:  # it is likely to take as long as the one before
                continue
            with queue, suppress(OverBudgetError):
                self._meter.deadline = (started := monotonic()) + limit
                if self._stopped:
                    break
                result = match(self._meter)
                self.seconds = monotonic() - started
                return result
        raise OverBudgetError

    def stop(self) -> None:
        """Ends the running match, and all later ones. It is called from another thread."""
        self._stopped = True
        self._meter.deadline = -inf
