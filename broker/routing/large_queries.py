"""Gets the shared index ready for a large query, so that subscribing with it is no long step.

A thread plans where the query is filed, and its conditions are compiled in time slices while the stream goes
on. None of that changes what any message matches. The subscription itself is then added in the usual way.
"""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial

from seshat.filters.index import FilingPlan, Index
from seshat.filters.syntax import encode
from seshat.filters.tree import Query
from seshat.overlay.interest import MAX_SMALL_QUERY

from ..common.scheduler import SHORT_SLICE, Scheduler, report_failure
from .subscription_index import SubscriptionIndex

KEEP_TIME = 5.0  # seconds for which the work is kept, in which the subscription should be added


def is_large(query: Query) -> bool:
    return len(encode(query)) > MAX_SMALL_QUERY


class LargeQueries:
    """Prepares queries for `index`. It takes no step while `shared` has lent that to a thread.

    `between_threads` calls a function when that thread has ended, and before the next one starts.
    """

    def __init__(
        self,
        index: Index,
        shared: SubscriptionIndex,
        scheduler: Scheduler,
        between_threads: Callable[[Callable[[], None]], None],
    ) -> None:
        self._index = index
        self._shared = shared
        self._scheduler = scheduler
        self._between_threads = between_threads
        self._work: deque[Iterator[None]] = deque()

    def prepare(self, query: Query, then: Callable[[None], object]) -> None:
        """Calls back once the query can be filed quickly, or preparing it has failed."""

        def planned(plan: FilingPlan | Exception) -> None:
            if isinstance(plan, Exception):
                report_failure(self._scheduler, plan)
                then(None)
            else:
                self._add(self._precompile(plan, then))

        if is_large(query):
            self._scheduler.call_in_thread(partial(self._index.plan, query), planned)
        else:
            then(None)

    def _precompile(self, plan: FilingPlan, then: Callable[[None], object]) -> Iterator[None]:
        compiled: list[object] = []
        try:
            yield from self._index.precompile(plan, compiled)
        except Exception as error:
            report_failure(self._scheduler, error)
        self._scheduler.call_soon(partial(then, None))
        self._scheduler.call_later(KEEP_TIME, partial(self._add, self._index.discard(plan, compiled)))

    def _add(self, steps: Iterator[None]) -> None:
        self._work.append(steps)
        if len(self._work) == 1:
            self._scheduler.call_soon(self._run_time_slice)

    def _run_time_slice(self) -> None:
        if self._shared.in_thread:
            self._between_threads(self._run_time_slice)
            return
        steps, deadline = self._work.popleft(), self._scheduler.time() + SHORT_SLICE
        try:
            if any(self._scheduler.time() > deadline for _ in steps):
                self._work.append(steps)  # the queries take turns
        finally:
            if self._work:
                self._scheduler.call_soon(self._run_time_slice)
