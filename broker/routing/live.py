"""Routes the stream to the live cursors, as it arrives."""

from collections.abc import Callable, Iterable

from seshat.overlay.changes import message_count
from seshat.overlay.envelope import Envelope
from seshat.overlay.stream import Page

from ..common.scheduler import Scheduler, report_failure
from .admission import Counters
from .backlog import Backlog, Work
from .cursor import Cursor
from .delivery import RENDER_BUDGET, RoutedBatch
from .fan_out import fan_out
from .matching import SharedMatcher
from .subscription_index import BatchMatches
from .table import SubscriptionTable
from .topic_counts import TopicTallies


class LiveRouter:
    """Works through pages in their order. `set_behind` is told whether some are left after a time slice."""

    def __init__(
        self,
        table: SubscriptionTable,
        cursors: Iterable[Cursor],
        counters: Counters,
        scheduler: Scheduler,
        set_behind: Callable[[bool], None],
    ) -> None:
        self.position = 0  # live cursors have been given all that they want up to here
        self.can_wait = False  # a cursor that is held can catch up from the log
        self.topic_counts = TopicTallies()
        self.backlog = Backlog(scheduler, set_behind)
        self.matcher = SharedMatcher(table, scheduler, self.backlog)
        self._shared, self._isolated = table.shared, table.isolated
        self._cursors = cursors
        self._counters = counters
        self._scheduler = scheduler

    def receive(self, page: Page) -> None:
        self.backlog.add(self._deliver(page))

    def _deliver(self, page: Page) -> Work:
        """Routes a page to the live cursors."""
        self._skip_to(page.first)
        try:
            for envelope in page.envelopes:
                start, count = 0, len(envelope)
                while start < count and not self.backlog.hurried:
                    part = self.matcher.slice_size.cut(envelope, start)
                    if (matches := self._match(part)) is None:
                        matches = yield from self.matcher.recover(part)
                    if matches is not None:
                        self._give(part, matches)
                        start += part.batch.count
                    yield None
                self._finish(envelope)
                if start < count:
                    self._skip_to(page.last + 1)
        except Exception as error:
            report_failure(self._scheduler, error)
            self._skip_to(page.last + 1)
        self.position = max(self.position, page.last)
        if self._shared.changes:
            yield from self.matcher.apply_changes()

    def _match(self, part: Envelope) -> BatchMatches | None:
        return None if self._shared.changes or self._shared.in_thread else self.matcher.match(part)

    def _finish(self, envelope: Envelope) -> None:
        envelope.batch.scan = None  # the log may keep the batch for long
        count = message_count(envelope) if envelope.columns else envelope.batch.count
        self.topic_counts[envelope.topic].messages += count

    def _skip_to(self, position: int) -> None:
        """Tells the live cursors of a gap, if the stream has not got as far as the position before this."""
        if position > self.position + 1:
            owed = [(cursor, cursor.position + 1) for cursor in self._cursors if cursor.live]
            self.position = position - 1
            for cursor, first in owed:
                if first < position:
                    cursor.consumer.gap(cursor, first, position - 1)

    def _give(self, part: Envelope, matches: BatchMatches) -> None:
        """Hands out what a slice holds. A consumer that fails, as for lack of memory, is told of a gap."""
        first, self.position, count = self.position + 1, part.last, 0
        part.batch.scan = None  # slow readers may keep the batch for long
        for cursor in [each for each in self._isolated if each.live] if self._isolated else ():
            cursor.read_later(Page(first, self.position, [part]))
        try:
            deliveries = fan_out(RoutedBatch(part, RENDER_BUDGET, self.can_wait), matches, None)
        except Exception:
            self.position = first - 1  # so that the gap includes this slice
            raise
        for cursor, delivery in deliveries:
            count += len(delivery.indices)
            try:
                cursor.consumer.deliver(delivery)
            except Exception as error:
                report_failure(self._scheduler, error)
                try:
                    cursor.consumer.gap(cursor, delivery.envelope.first, delivery.last_position)
                except Exception as second_error:
                    report_failure(self._scheduler, second_error)
        self._counters.messages_out += count
        self.matcher.matched(part, len(deliveries))
