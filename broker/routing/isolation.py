"""Matching for a cursor whose queries are too costly to run with everybody else's.

Its subscriptions have an index of their own, which a thread runs. The cursor reads each page only once the
thread has matched it. When the stream is faster than that, the cursor falls behind, and reads from the log.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from time import monotonic

from seshat.filters.index import Index, MatchMeter, OverBudgetError
from seshat.overlay.envelope import Envelope

from ..common.scheduler import Scheduler
from .background import BackgroundRunner
from .cursor import RoutedSubscription
from .slices import SliceSize
from .subscription_index import BatchMatches, SubscriptionIndex

ROUND_TIME = 0.1  # seconds of matching, after which the matches so far are delivered

Matched = list[tuple[Envelope, BatchMatches]]


class IsolatedMatcher:
    """The index of one cursor's subscriptions, and the rounds in which a thread runs it."""

    def __init__(
        self, scheduler: Scheduler, day_first: bool, subscriptions: Iterable[RoutedSubscription]
    ) -> None:
        self.index = SubscriptionIndex(Index(day_first))
        self.index.change_later(subscriptions, True)
        self.costly_at = scheduler.time()
        self._scheduler = scheduler
        self._runner = BackgroundRunner(self.index.meter)
        self._slice_size = SliceSize()
        self._slice_size.messages = 1
        self._next_round: Callable[[], None] | None = None

    def match(
        self, envelopes: Sequence[Envelope], max_bytes: int, then: Callable[[Matched | Exception], None]
    ) -> None:
        """Matches the first slices of the envelopes, at least one, and calls back with them."""
        index, again = self.index, partial(self.match, envelopes, max_bytes, then)
        if index.in_thread:  # for a page that the cursor no longer wants
            self._next_round = again
            return

        def done(outcome: Matched | Exception) -> None:
            index.in_thread, following, self._next_round = False, self._next_round, None
            if failed := isinstance(outcome, Exception):  # it may not have applied them all
                index.changes = changes | index.changes
            if following:
                following()
            elif envelopes and not failed and index.missed_change(envelopes[-1].positions[-1]):
                again()
            else:
                then(outcome)

        changes, index.changes = index.changes, {}
        index.in_thread, index.outdated = True, False
        one_round = partial(self._run_round, changes, envelopes, max_bytes)
        self._scheduler.call_in_thread(partial(self._runner.run, one_round), done)

    def stop(self) -> None:
        """Ends a running round with OverBudgetError, as the cursor has no subscription left."""
        self._runner.stop()

    def _run_round(
        self,
        changes: dict[RoutedSubscription, bool],
        envelopes: Sequence[Envelope],
        max_bytes: int,
        meter: MatchMeter,
    ) -> Matched:
        for subscription in list(changes):
            self.index.apply(subscription, changes[subscription])
            del changes[subscription]
            if monotonic() > meter.deadline:
                raise OverBudgetError
        matched: Matched = []
        deadline = monotonic() + ROUND_TIME
        for envelope in envelopes:
            for part in self._slice_size.slices(envelope.unscanned(), max_bytes):
                started = monotonic()
                try:
                    matched.append((part, self.index.match(part, meter)))
                except OverBudgetError:
                    self._slice_size.overran(len(part))
                    if not matched:
                        raise
                    return matched  # the next round begins with this slice
                part.batch.scan = None
                self._slice_size.adapt(len(part), (now := monotonic()) - started)
                if now > deadline:
                    return matched
        return matched
