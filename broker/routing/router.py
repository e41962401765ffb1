"""The router: every message enters by `publish`, and comes back from the root by `receive`."""

import secrets
from collections.abc import Callable, Container, Iterable, Sequence
from functools import partial
from typing import Protocol

from msgspec.structs import replace

from seshat.filters.batch import Batch
from seshat.filters.index import Index
from seshat.filters.tree import Query
from seshat.overlay.envelope import Envelope
from seshat.overlay.interest import Interest
from seshat.overlay.stream import BatchReceipt, Page, RootRequest, RootStatus, Upstream

from ..access.grants import Grants
from ..common.scheduler import Scheduler, report_failure
from .admission import Admission, Counters
from .backlog import Work
from .cursor import Cursor, RoutedSubscription
from .large_queries import LargeQueries
from .live import LiveRouter
from .replay import Replayer
from .requests import RootRequests
from .table import SubscriptionTable

SWEEP_TIME = 0.005  # the subscriptions of a client that had 100,000 are removed in steps this long


class ChildLink(Protocol):
    """What the router passes on to each child broker."""

    def root_changed(self, status: RootStatus, position: int) -> None: ...

    def needs(self) -> Iterable[int]: ...

    def poll(self) -> None: ...


class CountedReceipt:
    """Counts what the root's receipt reports, adds what this broker has refused, and passes it on."""

    def __init__(self, counters: Counters, refused: int, then: Callable[[BatchReceipt], None]) -> None:
        self._counters = counters
        self._refused = refused
        self._then = then

    def __call__(self, receipt: BatchReceipt) -> None:
        self._counters.duplicates += receipt.duplicates
        if receipt.reason:
            self._counters.refused += receipt.refused
        self._then(replace(receipt, refused=receipt.refused + self._refused) if self._refused else receipt)


class Router:
    """The `Downstream` of every broker. Whoever makes it sets its `upstream`: a `Root` or an `Uplink`."""

    upstream: Upstream

    def __init__(
        self,
        scheduler: Scheduler,
        index: Index,
        accept: Sequence[Query] = (),
        quarantine: Callable[[Batch], None] | None = None,
    ) -> None:
        self.id = secrets.token_hex(8)
        self.scheduler = scheduler
        self.index = index
        self.counters = Counters()
        self.table = SubscriptionTable(index, scheduler)
        self.requests = RootRequests(scheduler, self._send_request, self._in_turn)
        self.root_status = RootStatus()
        self.received = 0
        self.cursors: set[Cursor] = set()
        self.retaining: set[Cursor] = set()  # the log keeps what these need, even if publishers must wait
        self.children: dict[ChildLink, None] = {}
        self.observers: set[Callable[[], None]] = set()  # they hear of changes to `root_status` and to grants
        self.after_page: Callable[[], None] | None = None  # is called for each page of the stream
        self._cancelled: list[RoutedSubscription] = []
        self._pausers: set[object] = set()
        self._live = LiveRouter(self.table, self.cursors, self.counters, scheduler, self._set_behind)
        self.topic_counts = self._live.topic_counts
        self._backlog, self._matcher = self._live.backlog, self._live.matcher
        self.admission = Admission(index, accept, self.counters, quarantine, scheduler, self._backlog)
        self.replayer = Replayer(self.table, self._matcher, self.counters, scheduler)
        self._large_queries = LargeQueries(index, self.table.shared, scheduler, self.change_index)

    @property
    def position(self) -> int:
        """The position up to which live cursors have been given all that they want."""
        return self._live.position

    @property
    def idle(self) -> bool:
        """Whether routing is between pages. If not, some messages up to `position` are still to be given."""
        return not self._backlog.work

    @property
    def log_on_disk(self) -> bool:
        log = self.root_status.log
        return log is not None and log.on_disk

    def book_costs(self) -> float:
        """Brings each subscription's `seconds` up to date, and returns the seconds of all so far."""
        self._matcher.book()
        return self._matcher.costs.seconds

    def change_index(self, change: Callable[[], None]) -> None:
        """Calls something that changes `index`: at once, or else when no thread is matching with it."""

        def work() -> Work:
            yield from self._matcher.apply_changes()
            if self.table.shared.in_thread:  # a flush has cut the wait short
                self.scheduler.call_soon(partial(self.change_index, change))
            else:
                change()

        self._backlog.add(work())

    # Towards the root

    def publish(self, envelope: Envelope, grants: Grants, then: Callable[[BatchReceipt], None]) -> None:
        """Publishes a batch of well-formed messages. Every protocol, source and child link ends up here."""
        count = envelope.batch.count
        if not grants.may_publish(envelope.topic):
            self.counters.messages_in += count
            self.counters.refused += count
            then(BatchReceipt(refused=count))
        elif self.admission.accept or not count:
            self.admission.admit([envelope], partial(self._submit_accepted, count, then))
        else:
            self.counters.messages_in += count
            self.upstream.submit(envelope, CountedReceipt(self.counters, 0, then))

    def prepare(self, grants: Grants, interest: Interest, then: Callable[[None], object]) -> None:
        """Calls back once subscribing with an interest is a short step. For most, that is at once."""
        self._large_queries.prepare(grants.narrow(interest).query, then)

    def subscribe(self, cursor: Cursor, name: str, interest: Interest) -> RoutedSubscription:
        """Adds a subscription, which waits until its owner activates it."""
        subscription = self.table.add(cursor, name, interest)
        self._register(subscription.interest)
        return subscription

    def unsubscribe(self, subscriptions: Iterable[RoutedSubscription]) -> None:
        sweeping = bool(self._cancelled)
        for subscription in subscriptions:
            subscription.cancel()
            self.requests.cancel(subscription)
            self._cancelled.append(subscription)
        if not sweeping:
            self._sweep()

    def restrict_again(self, changed: Container[Grants]) -> None:
        """Applies the new `restrict` of these users to their subscriptions. Routing waits for that."""

        def work() -> Work:
            for subscription in [each for each in self.table if each.cursor.grants in changed]:
                if subscription in subscription.cursor.subscriptions:  # it may have ended meanwhile
                    before = subscription.interest
                    self.table.restrict_again(subscription)
                    self._register(subscription.interest)
                    self.upstream.withdraw(before)
                    yield None
            self._tell_children()
            self._tell_observers()

        self._backlog.add_first(work())

    def pause(self, who: object) -> None:
        """Stops the stream at this broker, until all who paused it have resumed it."""
        self._pausers.add(who)
        self.upstream.pause()

    def resume(self, who: object) -> None:
        self._pausers.discard(who)
        if not self._pausers:
            self.upstream.resume()

    def _set_behind(self, behind: bool) -> None:
        (self.pause if behind else self.resume)(self)

    def _submit_accepted(
        self, count: int, then: Callable[[BatchReceipt], None], outcome: list[Envelope] | Exception
    ) -> None:
        if isinstance(outcome, Exception):
            self.report_failure(outcome)
            then(BatchReceipt(failure="the messages could not be matched against accept"))
        elif accepted := outcome[0]:
            self.upstream.submit(accepted, CountedReceipt(self.counters, count - len(accepted), then))
        else:
            then(BatchReceipt(refused=count))

    def _register(self, interest: Interest) -> None:
        self._matcher.slice_size.shrink(len(self.table))
        self.requests.forget_pages()
        self.upstream.register(interest)

    def _sweep(self) -> None:
        deadline = self.scheduler.time() + SWEEP_TIME
        while self._cancelled:
            # The latest first: it is the likeliest to be covered, and then uncovers nothing as it goes.
            subscription = self._cancelled.pop()
            self.table.remove(subscription)
            self.upstream.withdraw(subscription.interest)
            if self._cancelled and self.scheduler.time() > deadline:
                self.scheduler.call_soon(self._sweep)
                return

    def _send_request(self, request: RootRequest, then: Callable[[Page], None]) -> None:
        then = partial(self._in_turn, then)
        if self.admission.accept:
            then = partial(self.admission.filter_answer, request, then)
        self.upstream.request(request, then)

    def _in_turn(self, then: Callable[[Page], None], answer: Page) -> None:
        # An answer must not overtake the stream, or pages that were filtered without a new interest would
        # follow its confirmation. Nor may a page be replayed while changes to the index are waiting.
        if self._backlog.work:
            self._backlog.add(map(then, [answer]))
        else:
            then(answer)

    # From the root

    def root_changed(self, status: RootStatus, position: int) -> None:
        former_log, owed = self.root_status.log, []
        if status.log != former_log:
            self.flush()
            self.requests.forget_pages()
            owed = [(cursor, cursor.position + 1) for cursor in self.cursors if cursor.started]
            self.received = self._live.position = position
        self.root_status = status
        self._live.can_wait = self.log_on_disk
        self._tell_children()
        if former_log and status.log != former_log:
            self._start_over(owed)
        self.requests.set_connected(status.connected)
        self._tell_observers()

    def _tell_children(self) -> None:
        for child in list(self.children):
            child.root_changed(self.root_status, self.position)

    def _tell_observers(self) -> None:
        for observer in list(self.observers):
            observer()

    def receive(self, page: Page) -> None:
        self.received = max(self.received, page.last)
        self._live.receive(page)
        if self.after_page is not None:
            self.after_page()

    def flush(self) -> None:
        """Delivers all that was received. What cannot be matched within a second is a gap."""
        self._backlog.flush()
        self._backlog.add(self._matcher.apply_changes())

    def needs(self) -> list[int]:
        needs = []
        if self.retaining:
            needs.append(self._live.position + 1)  # they may fall behind in what is still on its way here
            if replaying := self.replayer.cursors:
                needs += [cursor.floor for cursor in self.retaining if cursor in replaying]
        for child in self.children:
            needs += child.needs()
        return needs

    def poll(self) -> None:
        for child in list(self.children):
            child.poll()

    def report_failure(self, error: Exception) -> None:
        report_failure(self.scheduler, error)

    def _start_over(self, owed: list[tuple[Cursor, int]]) -> None:
        """Moves every cursor to a new log. Whatever the old one had beyond each of them is lost."""
        for subscription in self.table:
            if subscription.active:
                subscription.activate(0)
        for cursor, first in owed:
            cursor.consumer.gap(cursor, first, self.position)
            if cursor.started:
                cursor.seek(self.position + 1)
