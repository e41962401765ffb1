"""The router: every message enters by `publish`, and comes back from the root by `receive`."""

import math
import secrets
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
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
from ..common.scheduler import TIME_SLICE, Scheduler
from .admission import Admission, Counters
from .cursor import Cursor, RoutedSubscription
from .delivery import PIECE_SIZE, RENDER_BUDGET, Delivery, RoutedBatch
from .requests import RootRequests
from .table import SubscriptionTable

SWEEP_TIME = 0.005  # the subscriptions of a client that had 100,000 are removed in steps this long
MAX_MATCHES = 4_000_000  # what one slice could come to, should every query suddenly match
MIN_SLICE_LIMIT = 1024


class ChildLink(Protocol):
    """What the router passes on to each child broker."""

    def root_changed(self, status: RootStatus, position: int) -> None: ...

    def needs(self) -> Iterable[int]: ...

    def poll(self) -> None: ...


class SliceSize:
    """How many messages to route in one step, so that costly queries never block the event loop for long.

    It works like TCP's slow start: a new query shrinks the slices, and each quick slice lets them grow.
    """

    def __init__(self) -> None:
        self.messages = self._limit = MAX_MATCHES

    def shrink(self, subscriptions: int) -> None:
        """Notes a new subscription. There are now so many in all."""
        self._limit = max(MIN_SLICE_LIMIT, MAX_MATCHES // subscriptions)
        self.messages = max(1, min(self.messages, MIN_SLICE_LIMIT * 4) // 2)

    def adapt(self, count: int, seconds: float) -> None:
        """Notes how long a slice of so many messages took."""
        if seconds > TIME_SLICE:
            self.messages = max(1, int(count * TIME_SLICE / seconds))
        elif 4 * count > self.messages:
            fitting = int(count * TIME_SLICE / max(seconds, 1e-6))
            self.messages = max(self.messages, min(4 * count, fitting, self._limit))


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
        self.admission = Admission(index, accept, self.counters, quarantine)
        self.table = SubscriptionTable(index)
        self.requests = RootRequests(scheduler, self._send_request)
        self.root_status = RootStatus()
        self.received = 0
        self.position = 0  # live cursors have been given all that they want up to here
        self.cursors: set[Cursor] = set()
        self.replaying: set[Cursor] = set()
        self.retaining: set[Cursor] = set()  # the log keeps what these need, even if publishers must wait
        self.children: dict[ChildLink, None] = {}
        self._slice_size = SliceSize()
        self._cancelled: list[RoutedSubscription] = []
        self._pausers: set[object] = set()
        self._backlog: deque[Iterator[None]] = deque()  # pages that wait to be routed, or are half done

    @property
    def idle(self) -> bool:
        """Whether routing is between pages. If not, some messages up to `position` are still to be given."""
        return not self._backlog

    @property
    def log_on_disk(self) -> bool:
        log = self.root_status.log
        return log is not None and log.on_disk

    # Towards the root

    def publish(self, envelope: Envelope, grants: Grants, then: Callable[[BatchReceipt], None]) -> None:
        """Publishes a batch of well-formed messages. Every protocol, source and child link ends up here."""
        count = len(envelope)
        if grants.may_publish(envelope.topic):
            envelope = self.admission.admit(envelope)
            refused = count - len(envelope)
        else:
            refused = count
            self.counters.messages_in += count
            self.counters.refused += count
        if refused == count:
            then(BatchReceipt(refused=count))
        else:
            self.upstream.submit(envelope, partial(self._settle, refused, then))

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
        """Applies the new `restrict` of these users to their subscriptions."""
        for subscription in [each for each in self.table if each.cursor.grants in changed]:
            before = subscription.interest
            self.table.remove(subscription)
            self.table.insert(subscription)
            self._register(subscription.interest)
            self.upstream.withdraw(before)

    def pause(self, who: object) -> None:
        """Stops the stream at this broker, until all who paused it have resumed it."""
        self._pausers.add(who)
        self.upstream.pause()

    def resume(self, who: object) -> None:
        self._pausers.discard(who)
        if not self._pausers:
            self.upstream.resume()

    def _settle(self, refused: int, then: Callable[[BatchReceipt], None], receipt: BatchReceipt) -> None:
        self.counters.duplicates += receipt.duplicates
        then(replace(receipt, refused=receipt.refused + refused) if refused else receipt)

    def _register(self, interest: Interest) -> None:
        self._slice_size.shrink(len(self.table))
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
        def answered(answer: Page) -> None:
            # An answer must not overtake the stream, or pages that were filtered without a new interest
            # would follow its confirmation.
            if self._backlog:
                self._backlog.append(map(then, [answer]))
            else:
                then(answer)

        self.upstream.request(request, answered)

    # From the root

    def root_changed(self, status: RootStatus, position: int) -> None:
        former_log, owed = self.root_status.log, []
        if status.log != former_log:
            self.flush()
            self.requests.forget_pages()
            owed = [(cursor, cursor.position + 1) for cursor in self.cursors if cursor.started]
            self.received = self.position = position
        self.root_status = status
        for child in list(self.children):
            child.root_changed(status, self.position)
        if former_log and status.log != former_log:
            self._start_over(owed)
        self.requests.set_connected(status.connected)

    def receive(self, page: Page) -> None:
        self.received = max(self.received, page.last)
        self._backlog.append(self._deliver(page))
        if self not in self._pausers:
            self._run_time_slice()

    def flush(self) -> None:
        """Delivers all that was received, however long that takes."""
        self._work(deadline=math.inf)

    def replay(self, page: Page, cursor: Cursor, take: Callable[[Delivery], None]) -> Iterator[int]:
        """Gives `take` what a page from the log holds for a cursor, for at most one time slice.

        It yields the position that it has reached, after each step and at least once.
        """
        deadline = self.scheduler.time() + TIME_SLICE
        max_bytes = max(PIECE_SIZE, RENDER_BUDGET // max(1, len(self.replaying)))  # what a stuck reader holds
        for envelope in page.envelopes:
            for part in self._slices(self.admission.filter(envelope), max_bytes):
                started = self.scheduler.time()
                for _, delivery in self._route(RoutedBatch(part, max_bytes, True), cursor):
                    self.counters.messages_out += len(delivery)
                    take(delivery)
                self._slice_size.adapt(len(part), (now := self.scheduler.time()) - started)
                yield part.positions[-1]
                if now > deadline:
                    return
            envelope.batch.scan = None
        yield page.last

    def needs(self) -> Iterator[int]:
        if self.retaining:
            yield self.position + 1  # they may fall behind in what is still on its way here
            yield from (cursor.floor for cursor in self.retaining & self.replaying)
        for child in self.children:
            yield from child.needs()

    def poll(self) -> None:
        for child in list(self.children):
            child.poll()

    def _run_time_slice(self) -> None:
        self._work(deadline=self.scheduler.time() + TIME_SLICE)
        if self._backlog:
            self.pause(self)
            self.scheduler.call_soon(self._run_time_slice)
        elif self in self._pausers:
            self.resume(self)

    def _work(self, deadline: float) -> None:
        while self._backlog:
            try:
                for _ in self._backlog[0]:
                    if self.scheduler.time() > deadline:
                        return
            except Exception as error:
                self.report_failure(error)
            self._backlog.popleft()

    def _deliver(self, page: Page) -> Iterator[None]:
        """Routes a page to the live cursors. It yields wherever other work may run."""
        self._skip_to(page.first)
        try:
            for envelope in page.envelopes:
                for part in self._slices(envelope):
                    started = self.scheduler.time()
                    routes = self._route(RoutedBatch(part, RENDER_BUDGET, self.log_on_disk), None)
                    self.position = part.positions[-1]
                    self._give(routes)
                    self._slice_size.adapt(len(part), self.scheduler.time() - started)
                    yield
                envelope.batch.scan = None  # the log may keep the batch for long
        except Exception:
            self._skip_to(page.last + 1)
            raise
        self.position = max(self.position, page.last)

    def _skip_to(self, position: int) -> None:
        """Tells the live cursors of a gap, if the stream has not got as far as the position before this."""
        if position > self.position + 1:
            owed = [(cursor, cursor.position + 1) for cursor in self.cursors if cursor.live]
            self.position = position - 1
            for cursor, first in owed:
                if first < position:
                    cursor.consumer.gap(cursor, first, position - 1)

    def _slices(self, envelope: Envelope, max_bytes: int = 0) -> Iterator[Envelope]:
        start, count = 0, len(envelope)
        longest = max(1, count * max_bytes // envelope.batch.size) if max_bytes and count else count
        while start < count:
            stop = min(count, start + self._slice_size.messages, start + longest)
            yield envelope.slice(start, stop)
            start = stop

    def _route(self, batch: RoutedBatch, replaying: Cursor | None) -> list[tuple[Cursor, Delivery]]:
        routes = self.table.route(batch, replaying)
        batch.envelope.batch.scan = None  # the log and slow readers may keep the batch for long
        return routes

    def _give(self, routes: list[tuple[Cursor, Delivery]]) -> None:
        """Hands deliveries over. If one fails, as for lack of memory, its consumer is told of a gap."""
        count = 0
        for cursor, delivery in routes:
            count += len(delivery)
            try:
                cursor.consumer.deliver(delivery)
            except Exception as error:
                self.report_failure(error)
                try:
                    cursor.consumer.gap(cursor, delivery.envelope.positions[0], delivery.last_position)
                except Exception as second_error:
                    self.report_failure(second_error)
        self.counters.messages_out += count

    def report_failure(self, error: Exception) -> None:
        """Leaves a failure to the event loop to log. Raised here, it would stop the stream for everybody."""

        def fail() -> None:
            raise error

        self.scheduler.call_soon(fail)

    def _start_over(self, owed: list[tuple[Cursor, int]]) -> None:
        """Moves every cursor to a new log. Whatever the old one had beyond each of them is lost."""
        for subscription in self.table:
            if subscription.active:
                subscription.activate(0)
        for cursor, first in owed:
            cursor.consumer.gap(cursor, first, self.position)
            if cursor.started:
                cursor.seek(self.position + 1)
