"""Matches pages from the log for one cursor that is behind, and delivers what they hold for it."""

from collections.abc import Callable, Iterator

from seshat.filters.index import OverBudgetError
from seshat.overlay.envelope import Envelope
from seshat.overlay.stream import Page

from ..common.scheduler import TIME_SLICE, Scheduler
from .admission import Admission
from .cursor import Cursor
from .delivery import PIECE_SIZE, RENDER_BUDGET, Delivery, RoutedBatch
from .fan_out import fan_out
from .isolation import Matched
from .matching import SharedMatcher
from .subscription_index import BatchMatches
from .table import SubscriptionTable


class Replayer:
    """Serves the `cursors` that are replaying."""

    def __init__(
        self, table: SubscriptionTable, matcher: SharedMatcher, admission: Admission, scheduler: Scheduler
    ) -> None:
        self.cursors: set[Cursor] = set()
        self._table = table
        self._matcher = matcher
        self._admission = admission
        self._scheduler = scheduler

    def read_page(self, page: Page, cursor: Cursor, then: Callable[[Iterator[int]], None]) -> None:
        """Calls back with the steps that deliver a page from the log, as `replay` yields them.

        It does so at once, unless the cursor is isolated and a thread must first match the page.
        """
        if not (matcher := self._table.isolated.get(cursor)):
            then(self.replay(page, cursor, cursor.consumer.deliver))
            return
        envelopes = list(filter(None, map(self._admission.filter, page.envelopes)))

        def steps(matched: Matched | Exception) -> Iterator[int]:
            if isinstance(matched, OverBudgetError):  # it was stopped, so nothing in the page is wanted
                matched = []
            if isinstance(matched, Exception):
                raise matched
            for part, matches in matched:
                self._give(part, matches, cursor, cursor.consumer.deliver)
                yield part.positions[-1]
            if not matched or matched[-1][0].positions[-1] == envelopes[-1].positions[-1]:
                yield page.last

        def done(matched: Matched | Exception) -> None:
            costly = self._matcher.costs.book(matcher.index, matcher.index.meter.spent)
            then(steps(matched))
            self._table.review(cursor, costly=bool(costly))

        matcher.match(envelopes, self._budget, done)

    def replay(self, page: Page, cursor: Cursor, take: Callable[[Delivery], None]) -> Iterator[int]:
        """Gives `take` what a page from the log holds for a cursor, for at most one time slice.

        It yields the position that it has reached, after each step and at least once.
        """
        deadline, reached = self._scheduler.time() + TIME_SLICE, page.first - 1
        for envelope in page.envelopes:
            for part in self._matcher.slice_size.slices(self._admission.filter(envelope), self._budget):
                if (matches := self._matcher.match(part, cursor)) is None:
                    if len(part) > 1 or cursor in self._table.isolated or self._table.set_aside(cursor):
                        yield reached
                        return
                    matches = self._table.shared.match(part, None, cursor)  # it is as cheap as it can be made
                self._give(part, matches, cursor, take)
                self._matcher.matched(part)
                yield (reached := part.positions[-1])
                if self._scheduler.time() > deadline or cursor in self._table.isolated:
                    return
            envelope.batch.scan = None
        yield page.last

    @property
    def _budget(self) -> int:
        """The bytes that one step of a replay may render, which a stuck reader then holds."""
        return max(PIECE_SIZE, RENDER_BUDGET // max(1, len(self.cursors)))

    def _give(
        self, part: Envelope, matches: BatchMatches, cursor: Cursor, take: Callable[[Delivery], None]
    ) -> None:
        part.batch.scan = None
        for _, delivery in fan_out(RoutedBatch(part, self._budget, True), matches, cursor):
            self._admission.counters.messages_out += len(delivery)
            take(delivery)
