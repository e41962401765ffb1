"""Matches pages from the log for one cursor that is behind, and delivers what they hold for it."""

from collections.abc import Callable, Iterator

from seshat.filters.index import OverBudgetError
from seshat.overlay.envelope import Envelope
from seshat.overlay.stream import Page

from ..common.scheduler import TIME_SLICE, Scheduler
from .admission import Counters
from .costs import MAX_ON_LOOP
from .cursor import Cursor
from .delivery import PIECE_SIZE, RENDER_BUDGET, Delivery, RoutedBatch
from .fan_out import fan_out
from .isolation import IsolatedMatcher, Matched
from .matching import SharedMatcher
from .subscription_index import BatchMatches
from .table import SubscriptionTable

Take = Callable[[Delivery], None]
# Each step delivers some of a page, and yields the position that it has reached. There is at least one.
Steps = Iterator[int]


class Replayer:
    """Serves the `cursors` that are replaying."""

    def __init__(
        self, table: SubscriptionTable, matcher: SharedMatcher, counters: Counters, scheduler: Scheduler
    ) -> None:
        self.cursors: set[Cursor] = set()
        self._table = table
        self._matcher = matcher
        self._counters = counters
        self._scheduler = scheduler

    def read_page(
        self, page: Page, cursor: Cursor, then: Callable[[Steps], None], take: Take | None = None
    ) -> None:
        """Calls back with the steps that give `take` what the start of a page holds for a cursor.

        It does so at once, unless a thread must first match the page. The default `take` is the consumer's.
        """
        take = take or cursor.consumer.deliver
        envelopes = list(filter(None, page.envelopes))
        if matcher := self._table.isolated.get(cursor):
            self._read_isolated(page, envelopes, cursor, matcher, then, take)
        elif envelopes and _is_too_large(message := envelopes[0].slice(0, 1)):
            self._matcher.match_later(
                message, cursor, lambda got: then(self._give_large(message, got, cursor, take))
            )
        else:
            then(self._replay(page, cursor, take))

    def _read_isolated(
        self,
        page: Page,
        envelopes: list[Envelope],
        cursor: Cursor,
        matcher: IsolatedMatcher,
        then: Callable[[Steps], None],
        take: Take,
    ) -> None:
        def steps(matched: Matched | Exception) -> Steps:
            if isinstance(matched, OverBudgetError):  # it was stopped, so nothing in the page is wanted
                matched = []
            if isinstance(matched, Exception):
                raise matched
            for part, matches in matched:
                self._give(part, matches, cursor, take)
                yield part.positions[-1]
            if not matched or matched[-1][0].positions[-1] == envelopes[-1].positions[-1]:
                yield page.last

        def done(matched: Matched | Exception) -> None:
            costly = self._matcher.costs.book(matcher.index, matcher.index.meter.spent)
            then(steps(matched))
            self._table.review(cursor, costly=bool(costly))

        matcher.match(envelopes, self._budget, done)

    def _give_large(
        self, message: Envelope, outcome: BatchMatches | Exception | None, cursor: Cursor, take: Take
    ) -> Steps:
        if isinstance(outcome, Exception):
            raise outcome
        if outcome is None:
            yield message.positions[0] - 1
        else:
            self._give(message, outcome, cursor, take)
            self._matcher.matched(message)
            yield message.positions[0]

    def _replay(self, page: Page, cursor: Cursor, take: Take) -> Steps:
        """Matches on the event loop, for at most one time slice, and stops before a large message."""
        deadline, reached = self._scheduler.time() + TIME_SLICE, page.first - 1
        for envelope in page.envelopes:
            for part in self._matcher.slice_size.slices(envelope, min(self._budget, MAX_ON_LOOP // 2)):
                if (matches := self._matcher.match(part, cursor)) is None:
                    if len(part) > 1 or _is_too_large(part) or self._set_aside(cursor):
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

    def _set_aside(self, cursor: Cursor) -> bool:
        return cursor in self._table.isolated or self._table.set_aside(cursor)

    @property
    def _budget(self) -> int:
        """The bytes that one step of a replay may render, which a stuck reader then holds."""
        return max(PIECE_SIZE, RENDER_BUDGET // max(1, len(self.cursors)))

    def _give(self, part: Envelope, matches: BatchMatches, cursor: Cursor, take: Take) -> None:
        part.batch.scan = None
        for _, delivery in fan_out(RoutedBatch(part, self._budget, True), matches, cursor):
            self._counters.messages_out += len(delivery)
            take(delivery)


def _is_too_large(message: Envelope) -> bool:
    return message.batch.size > MAX_ON_LOOP
