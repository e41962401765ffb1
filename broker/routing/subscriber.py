"""One client's subscriptions, whatever its protocol.

They share a cursor, so a message arrives once however many of them it matches. A replay has a cursor of
its own until it has caught up.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from seshat.overlay.interest import Interest
from seshat.overlay.stream import Locate, Page

from ..access.grants import Grants
from ..common.errors import BrokerError
from ..config import Limits
from .cursor import Cursor, Fetches
from .delivery import Delivery
from .router import Router
from .table import NEVER, Subscription


@dataclass(frozen=True)
class Since:
    """Where a replay begins: at a position, at a time, or with neither, at the earliest that is kept."""

    position: int | None = None
    time: float | None = None
    log: str | None = None  # whose position it is, if that is known


class Sink(Protocol):
    def deliver(self, delivery: Delivery) -> None: ...

    def gap(self, name: str, first: int, last: int) -> None: ...


class Watcher(Protocol):
    """Follows one subscription, so as to keep its place."""

    def delivered(self, first: int, last: int) -> None:
        """Its next messages lie from one position to the other. The client has not got them yet."""

    def missed(self, first: int, last: int) -> None:
        """These positions are a gap. The client has not been told yet."""

    def rewound(self, position: int) -> None:
        """It goes on from here, as the log has not got to where it was."""

    def ended(self, position: int) -> None:
        """Its cursor had got this far."""


class Subscriber:
    def __init__(self, router: Router, sink: Sink, grants: Grants, limits: Limits) -> None:
        self.subscriptions: dict[str, Subscription] = {}
        self.grants = grants
        self.closed = False
        self._router = router
        self._sink = sink
        self._most = limits.subscriptions
        self._fetches = Fetches(router.scheduler)
        self._cursor = Cursor(router, self, grants, self._fetches)
        self._cursor.follow()
        self._replays: dict[Cursor, Subscription] = {}
        self._watchers: dict[str, Watcher] = {}
        self._located: dict[str, int] = {}  # where each replay from a time began
        self._full = False

    @property
    def position(self) -> int:
        """Every subscription has been given all its messages up to here."""
        return min(cursor.position for cursor in (self._cursor, *self._replays))

    def position_of(self, name: str) -> int:
        return self.subscriptions[name].cursor.position

    def require_room(self, name: str) -> None:
        if name in self.subscriptions:
            raise BrokerError("exists", f"there is a subscription called {name} already")
        if len(self.subscriptions) >= self._most:
            raise BrokerError("too-many", f"this connection is at limits.subscriptions, {self._most}")

    def subscribe(
        self,
        name: str,
        interest: Interest,
        since: Since | None,
        then: Callable[[bool], None],
        watcher: Watcher | None = None,
    ) -> None:
        """Raises BrokerError, or calls `then` before any message for it: does the root have it?"""
        self.grants.require_subscribe(interest.topics)
        self.require_room(name)
        if watcher:
            self._watchers[name] = watcher
        cursor = Cursor(self._router, self, self.grants, self._fetches) if since else self._cursor
        subscription = self.subscriptions[name] = self._router.subscribe(cursor, name, interest, NEVER)
        if since:
            self._replays[cursor] = subscription  # before `then`, which may ask for the position
        self._router.fence(partial(self._begin, subscription, then))
        if since:
            if self._full:
                cursor.hold()
            self._router.ask(Locate(since.time), partial(self._locate, cursor, since), asker=subscription)

    def unsubscribe(self, names: Iterable[str]) -> None:
        ended = [self.subscriptions.pop(name) for name in names]
        for subscription in ended:
            self._located.pop(subscription.name, None)
            if watcher := self._watchers.pop(subscription.name, None):
                watcher.ended(subscription.cursor.position)
            if self._replays.pop(subscription.cursor, None):
                subscription.cursor.close()
        self._router.unsubscribe(ended)

    def close(self) -> None:
        self.closed = True
        self.unsubscribe(list(self.subscriptions))
        self._cursor.close()

    def set_full(self, full: bool) -> None:
        """Replays wait for a full client. The live stream does only if a log on disk keeps it meanwhile."""
        self._full = full
        log = self._router.reach.log
        for cursor in (self._cursor, *self._replays):
            if not full:
                cursor.release()
            elif cursor is not self._cursor or (log and log.on_disk):
                cursor.hold()

    def deliver(self, delivery: Delivery) -> None:
        if self._watchers:
            for name, first, last in delivery.spans():
                if watcher := self._watchers.get(name):
                    watcher.delivered(first, last)
        self._sink.deliver(delivery)

    def gap(self, cursor: Cursor, first: int, last: int) -> None:
        concerned = [self._replays[cursor]] if cursor in self._replays else list(self.subscriptions.values())
        for subscription in concerned:
            if subscription.cursor is cursor and subscription.start <= last:
                start = max(first, subscription.start)
                if last < first:  # in another log, whose positions are lower
                    self._rewind_to_gap(subscription.name, last)
                elif watcher := self._watchers.get(subscription.name):
                    watcher.missed(start, last)
                if self._located.pop(subscription.name, None) == first and (log := self._router.reach.log):
                    start = min(start, log.start)  # the times of evicted messages went with them
                self._sink.gap(subscription.name, start, last)

    def caught_up(self, cursor: Cursor) -> None:
        if subscription := self._replays.pop(cursor, None):
            self._located.pop(subscription.name, None)
            self._router.table.move(subscription, self._cursor, cursor.floor)
            cursor.close()

    def _begin(self, subscription: Subscription, then: Callable[[bool], None], start: int | None) -> None:
        if self.subscriptions.get(subscription.name) is subscription:
            live = subscription.cursor is self._cursor
            subscription.start = (start or self._router.position + 1) if live else 0
        then(start is not None)

    def _locate(self, cursor: Cursor, since: Since, answer: Page) -> None:
        if not (subscription := self._replays.get(cursor)):
            return
        if since.time is not None:
            self._located[subscription.name] = answer.first
            cursor.seek(answer.first)
        elif since.position is None:
            cursor.seek(0, or_earliest=True)
        else:
            log = self._router.reach.log
            another_log = log is not None and since.log not in (None, log.id)
            furthest = log.start if log and another_log else answer.first
            cursor.seek(min(since.position, furthest))
            if since.position > furthest:
                if another_log:
                    self._rewind_to_gap(subscription.name, furthest - 1)
                elif watcher := self._watchers.get(subscription.name):
                    watcher.rewound(furthest)
                self._sink.gap(subscription.name, since.position, since.position)

    def _rewind_to_gap(self, name: str, position: int) -> None:
        """The position just before a log's start stands for what was lost with the other log."""
        if watcher := self._watchers.get(name):
            watcher.rewound(position)
            watcher.missed(position, position)
