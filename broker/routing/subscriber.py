"""One client's subscriptions, whatever its protocol.

They share a cursor, so a message arrives once however many of them it matches. A replay has a cursor of its
own until it has caught up, and a subscription to current state has one for good. Between `begin` and
`start`, the shared cursor has no position, so that many subscriptions can replay together.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from seshat.overlay.interest import Interest
from seshat.overlay.stream import Locate, Page

from ..access.grants import Grants
from ..common.errors import BrokerError
from .cursor import Cursor, RoutedSubscription
from .delivery import Delivery
from .progress import ProgressWatcher
from .router import Router
from .watch import Watch
from .watches import Watches


@dataclass(frozen=True)
class Since:
    """Where a replay begins: at a position, at a time, or with neither, at the earliest that is kept."""

    position: int | None = None
    time: float | None = None
    log: str | None = None  # the log that the position belongs to, if that is known


class Sink(Protocol):
    """The receiver of a subscriber's messages."""

    def deliver(self, delivery: Delivery) -> None: ...

    def gap(self, name: str, first: int, last: int) -> None: ...


class Subscriber:
    """The consumer of one client's cursors. It passes their deliveries and gaps on to a sink."""

    def __init__(self, router: Router, sink: Sink, grants: Grants, max_subscriptions: int) -> None:
        self.subscriptions: dict[str, RoutedSubscription] = {}
        self.grants = grants
        self.closed = False
        self._router = router
        self.sink = sink
        self._max_subscriptions = max_subscriptions
        self._cursor = Cursor(router, self, grants, owner=self)
        self._cursor.follow()
        self._replays: dict[Cursor, RoutedSubscription] = {}
        self._watchers: dict[str, ProgressWatcher] = {}
        self._located: dict[str, int] = {}  # where each replay from a time began
        self._watches: Watches | None = None  # made for the first subscription that follows keys
        self._full = False
        self._begun = False
        self._leader: tuple[str, Since] | None = None  # the one that says where all begin

    @property
    def position(self) -> int:
        """The position up to which every subscription has been given all its messages."""
        return min(cursor.position for cursor in (self._cursor, *self._replays))

    def position_of(self, name: str) -> int:
        return self.subscriptions[name].cursor.position

    def require_room(self, name: str, beside: int = 0) -> None:
        """Raises BrokerError unless a subscription of that name can be added `beside` so many others."""
        if name in self.subscriptions:
            raise BrokerError("exists", f"there is a subscription called {name} already")
        if len(self.subscriptions) + beside >= (limit := self._max_subscriptions):
            raise BrokerError("too-many", f"this connection is at limits.subscriptions, {limit}")

    def subscribe(
        self,
        name: str,
        interest: Interest,
        since: Since | None,
        then: Callable[[bool], None],
        watcher: ProgressWatcher | None = None,
        watch: Watch | None = None,
    ) -> None:
        """Adds a subscription, or raises BrokerError. An interest in changes needs a `watch`.

        `then` is called before its first message, and is told whether the root has confirmed it.
        """
        self.grants.require_subscribe(interest.topics)
        self.require_room(name)
        if self._begun:
            self.require_shared_start(since is not None, plain=watch is None)
            self._leader, since = (name, since) if since else self._leader, None
        if watch:
            self._watches = self._watches or Watches(
                self._router, self.grants, self._watchers, self.unsubscribe
            )
            self._watches.add(watch)
            if watch.options.current:
                self.subscriptions[name] = self._watches.subscribe_to_current(
                    watch, interest, then, full=self._full
                )
                return
        if watcher:
            self._watchers[name] = watcher
        cursor = Cursor(self._router, self, self.grants, owner=self) if since else self._cursor
        subscription = self.subscriptions[name] = self._router.subscribe(cursor, name, interest)
        if since:
            self._replays[cursor] = subscription  # before `then`, which may ask for the position
        self._router.requests.confirm(partial(self._activate, subscription, then))
        if since:
            if self._full:
                cursor.hold()
            replay = partial(self._replay, cursor, since)
            self._router.requests.request(Locate(since.time), replay, subscription)

    def begin(self) -> None:
        """Makes the subscriptions that follow wait for `start`."""
        if self.subscriptions or self._begun:
            raise BrokerError("exists", "BEGIN must come once, before the connection's subscriptions")
        self._cursor.close()
        self._cursor, self._begun = Cursor(self._router, self, self.grants, owner=self), True
        self.set_full(self._full)

    def require_shared_start(self, has_start: bool, *, plain: bool) -> None:
        """Raises BrokerError if `begin` was called, and such a subscription cannot start with the others."""
        if self._begun and not plain:
            raise BrokerError(
                "syntax", "a subscription to a group or to keys cannot come between BEGIN and START"
            )
        if self._begun and has_start and self._leader:
            raise BrokerError(
                "syntax", "between BEGIN and START, only one subscription may replay or be durable"
            )

    def start(self) -> None:
        """Starts the subscriptions since `begin`: live, or all from where one of them has asked to."""

        def located(name: str, since: Since, answer: Page) -> None:
            if self._cursor is cursor and not self.closed:
                for subscription in waiting:
                    subscription.activate(0)
                self._seek(cursor, name, since, answer)

        if not self._begun:
            raise BrokerError("not-found", "START needs a BEGIN before it")
        cursor, waiting, leader = self._cursor, list(self.subscriptions.values()), self._leader
        self._begun, self._leader = False, None
        if leader:
            self._router.requests.request(Locate(leader[1].time), partial(located, *leader), cursor)
        else:
            cursor.follow()

    def unsubscribe(self, names: Iterable[str]) -> None:
        ended = [self.subscriptions.pop(name) for name in names]
        for subscription in ended:
            self._located.pop(subscription.name, None)
            if watcher := self._watchers.pop(subscription.name, None):
                watcher.ended(subscription.cursor.position)
            if self._replays.pop(subscription.cursor, None):
                subscription.cursor.close()
            if self._watches:
                self._watches.remove(subscription.name)
        self._router.unsubscribe(ended)

    def close(self) -> None:
        self.closed = True
        self.unsubscribe(list(self.subscriptions))
        self._router.requests.cancel(self._cursor)
        self._cursor.close()

    def set_full(self, full: bool, even_live: bool = False) -> None:
        """Stops replays while the client is full. With `even_live` or a log on disk, the stream too."""
        self._full = full
        for cursor in (self._cursor, *self._replays):
            if not full:
                cursor.release()
            elif cursor is not self._cursor or not cursor.live or even_live or self._router.log_on_disk:
                cursor.hold()
        if self._watches:
            self._watches.set_full(self._full, even_live)

    # As the consumer of its cursors

    def deliver(self, delivery: Delivery) -> None:
        if self._watches is not None:
            if (others := self._watches.deliver(delivery)) is None or self.closed:
                return
            delivery = others
        if self._watchers:
            for name, first, last in delivery.spans():
                if watcher := self._watchers.get(name):
                    watcher.delivered(first, last)
        self.sink.deliver(delivery)

    def gap(self, cursor: Cursor, first: int, last: int) -> None:
        concerned = [self._replays[cursor]] if cursor in self._replays else list(self.subscriptions.values())
        for subscription in concerned:
            if subscription.cursor is cursor and subscription.wants(last):
                start = max(first, subscription.start)
                if last < first:  # in another log, whose positions are lower
                    self._rewind_to_gap(subscription.name, last)
                elif watcher := self._watchers.get(subscription.name):
                    watcher.missed(start, last)
                log = self._router.root_status.log
                if self._located.pop(subscription.name, None) == first and log:
                    start = min(start, log.start)  # the times of evicted messages went with them
                self.sink.gap(subscription.name, start, last)

    def caught_up(self, cursor: Cursor) -> None:
        if subscription := self._replays.pop(cursor, None):
            self._located.pop(subscription.name, None)
            self._router.table.move(subscription, self._cursor)
            subscription.activate(cursor.floor)
            cursor.close()

    def _activate(
        self, subscription: RoutedSubscription, then: Callable[[bool], None], start: int | None
    ) -> None:
        live = subscription.cursor is self._cursor
        subscription.activate((start or self._router.position + 1) if live else 0)
        then(start is not None)

    def _replay(self, cursor: Cursor, since: Since, answer: Page) -> None:
        if subscription := self._replays.get(cursor):
            self._seek(cursor, subscription.name, since, answer)

    def _seek(self, cursor: Cursor, name: str, since: Since, answer: Page) -> None:
        """Starts a replay. `answer` begins at the position of its time, or else after the log's head."""
        if since.time is not None:
            self._located[name] = answer.first
            cursor.seek(answer.first)
        elif since.position is None:
            cursor.seek(0, or_earliest=True)
        else:
            log = self._router.root_status.log
            another_log = log is not None and since.log not in (None, log.id)
            furthest = log.start if log and another_log else answer.first
            cursor.seek(min(since.position, furthest))
            if since.position > furthest:
                if another_log:
                    self._rewind_to_gap(name, furthest - 1)
                elif watcher := self._watchers.get(name):
                    watcher.rewound(furthest)
                self.sink.gap(name, since.position, since.position)

    def _rewind_to_gap(self, name: str, position: int) -> None:
        """Tells the watcher of a new log. The position before its start stands for all that was lost."""
        if watcher := self._watchers.get(name):
            watcher.rewound(position)
            watcher.missed(position, position)
