"""Runs the shared index within a time limit, and sets aside whoever makes it slow.

A slice that overruns the limit is given up, and tried again in smaller slices. A single message that still
overruns is matched in a thread, while the stream waits and the event loop serves the connections.
"""

from collections.abc import Callable, Generator
from math import inf
from time import monotonic

from seshat.filters.index import MatchMeter, OverBudgetError
from seshat.overlay.envelope import Envelope

from ..common.scheduler import Scheduler
from .backlog import WAIT, Backlog, Work
from .costs import MAX_ON_LOOP, Costs
from .cursor import Cursor
from .slices import SliceSize
from .subscription_index import BatchMatches
from .table import SubscriptionTable

STEP_LIMIT = 0.05  # seconds on the event loop
THREAD_LIMIT = 0.3  # seconds in a thread, which is enough to see who is to blame
READER_COST = 8e-6  # seconds for each reader of a slice; smaller slices would only multiply that
BOOKING_INTERVAL = 0.002  # seconds of matching
# A replay with more subscriptions than this tries all queries of its topic first: listing its own costs more.
MAX_LISTED = 1000


class SharedMatcher:
    """Matches slices against the table's shared index, and keeps the account of the time."""

    def __init__(self, table: SubscriptionTable, scheduler: Scheduler, backlog: Backlog) -> None:
        self.costs = Costs(scheduler)
        self.slice_size = SliceSize()
        self._table = table
        self._index = table.shared
        self._scheduler = scheduler
        self._backlog = backlog
        self._started = 0.0  # when the present slice began
        self._unbooked = 0.0
        self._messages = self._bytes = 0  # that have been matched; `costs` learns them when it books

    def match(self, envelope: Envelope, replaying: Cursor | None = None) -> BatchMatches | None:
        """Returns the matches in a slice, or None if finding them takes too long."""
        if replaying is not None and len(replaying.subscriptions) > MAX_LISTED:
            matches = self._match(envelope, None)
            if matches is not None or len(envelope) > 1 or replaying in self._table.isolated:
                return matches
        return self._match(envelope, replaying)  # so that a replay is never blamed for the queries of others

    def match_later(
        self, envelope: Envelope, replaying: Cursor, then: Callable[[BatchMatches | Exception | None], None]
    ) -> None:
        """Matches a large message for a replay, in a thread. With None, the caller must try again."""

        def work() -> Work:
            yield from self.apply_changes()
            outcome: BatchMatches | Exception | None = None
            try:
                if not (self._backlog.hurried or replaying in self._table.isolated):
                    outcome = yield from self._match_in_thread(envelope.unscanned(), replaying)
            except Exception as error:
                outcome = error
            then(outcome)
            yield from self.apply_changes()

        self._backlog.add(work())

    def _match(self, envelope: Envelope, only_of: Cursor | None) -> BatchMatches | None:
        meter, started = self._index.meter, monotonic()
        meter.deadline_cell[0] = started + STEP_LIMIT
        self._started = self._scheduler.time()
        try:
            if len(envelope.batch.data) > MAX_ON_LOOP and envelope.batch.size > MAX_ON_LOOP:
                raise OverBudgetError
            matches = self._index.match(envelope, meter, only_of)
        except OverBudgetError:
            self.slice_size.overran(len(envelope))
            self.book()
            return None
        self._unbooked += monotonic() - started
        return matches

    def matched(self, envelope: Envelope, readers: int = 0) -> None:
        """Notes that the matches in a slice have been delivered, so their owners may now be set aside."""
        count = envelope.batch.count
        self.slice_size.adapt(count, self._scheduler.time() - self._started - READER_COST * readers)
        self._messages += count
        self._bytes += envelope.batch.size
        if self._unbooked > BOOKING_INTERVAL:
            self.book()

    def book(self) -> None:
        """Books the time so far. One step makes nobody costly, as the whole process may have stalled."""
        self._unbooked = 0.0
        self._set_aside(self._index.meter, most=STEP_LIMIT)

    def apply_changes(self) -> Work:
        """Applies the changes that have had to wait. It is work for the backlog."""
        index = self._index
        while (index.in_thread or index.changes) and not self._backlog.hurried:
            if index.in_thread:  # for a page that was given up
                yield WAIT
            else:
                index.apply(*index.changes.popitem())
                yield None

    def recover(self, envelope: Envelope) -> Generator[bool | None, None, BatchMatches | None]:
        """Deals with a live slice that could not be matched. It is work for the backlog.

        Returns the matches, or None if the slice must be cut and tried again.
        """
        if self._index.changes or self._index.in_thread:
            yield from self.apply_changes()
        elif len(envelope) == 1:
            return (yield from self._match_in_thread(envelope, None))
        return None

    def _match_in_thread(
        self, envelope: Envelope, only_of: Cursor | None
    ) -> Generator[bool, None, BatchMatches | None]:
        for limit in (THREAD_LIMIT, inf):
            outcome = yield from self._run_thread(envelope, meter := MatchMeter(monotonic() + limit), only_of)
            if outcome is None:
                return None
            if isinstance(outcome, BatchMatches):
                self._index.meter.spent.update(meter.spent)
                self._unbooked = inf
                return outcome
            if not isinstance(outcome, OverBudgetError):
                raise outcome
            costliest = max(meter.spent, key=meter.spent.__getitem__, default=None)
            self._set_aside(meter)
            # Other changes wait. Starting again for each would stall the stream while clients come and go.
            if self._index.outdated or (costliest is not None and self._index.is_leaving(costliest)):
                return None
        return None

    def _run_thread(
        self, envelope: Envelope, meter: MatchMeter, only_of: Cursor | None
    ) -> Generator[bool, None, BatchMatches | Exception | None]:
        index, outcomes = self._index, list[BatchMatches | Exception]()

        def done(outcome: BatchMatches | Exception) -> None:
            index.in_thread = False
            outcomes.append(outcome)
            self._backlog.wake()

        index.in_thread, index.outdated = True, False
        self._scheduler.call_in_thread(lambda: index.match(envelope, meter, only_of), done)
        while not (outcomes or self._backlog.hurried):
            yield WAIT
        meter.deadline = -inf  # which stops a thread that nobody waits for
        return None if not outcomes or index.missed_change(envelope.last) else outcomes[0]

    def _set_aside(self, meter: MatchMeter, most: float = inf) -> None:
        self.costs.messages, self.costs.bytes = self._messages, self._bytes
        for cursor in self.costs.book(self._index, meter.spent, most):
            self._table.set_aside(cursor)
