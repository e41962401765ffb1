"""Advances one user's durable subscriptions while they are offline, each as far as its first match.

So a subscriber with a rare query can stay away for longer than the log reaches back, and miss nothing.
"""

from functools import partial

from seshat.overlay.stream import Locate, Page

from ..access.grants import Grants
from ..routing.cursor import Cursor, RoutedSubscription
from ..routing.delivery import Delivery
from ..routing.router import Router
from .name import DurableName


class OfflineCursor:
    """The consumer of one cursor that the offline names share, so that the log is read once for all."""

    def __init__(self, router: Router, grants: Grants) -> None:
        self._router = router
        self._cursor = Cursor(router, self, grants, kind="durable")
        self._names: dict[str, tuple[DurableName, RoutedSubscription]] = {}

    def add(self, name: DurableName) -> None:
        if name.interest:
            subscription = self._router.subscribe(self._cursor, name.record.name, name.interest)
            self._names[subscription.name] = name, subscription
            self._router.requests.request(
                Locate(), partial(self._begin, name, subscription), owner=subscription
            )

    def remove(self, name: str) -> None:
        if found := self._names.get(name):
            self._skip_unmatched(*found)
            self._forget(name)

    def tick(self) -> None:
        for name, subscription in self._names.values():
            self._skip_unmatched(name, subscription)
        starts = [each.start for _, each in self._names.values() if each.active]
        if starts and not self._cursor.live and min(starts) > self._cursor.floor:
            self._cursor.seek(min(starts))  # those that were further behind have found their match

    def deliver(self, delivery: Delivery) -> None:
        for name, first, _ in delivery.spans():
            if found := self._names.get(name):
                found[0].advance(first)
                self._forget(name)

    def gap(self, cursor: Cursor, first: int, last: int) -> None:
        """Leaves the names before the gap, so that their subscribers are told of it."""
        for name, (_, subscription) in list(self._names.items()):
            if subscription.wants(last):
                self._forget(name)

    def caught_up(self, cursor: Cursor) -> None:
        pass

    def _begin(self, name: DurableName, subscription: RoutedSubscription, answer: Page) -> None:
        """Starts to read for a name, now that the root has its query."""
        if self._names.get(subscription.name) != (name, subscription):
            return
        log, start = self._router.root_status.log, name.record.position
        if not (log and name.record.log == log.id and start and start <= answer.first):
            self._forget(subscription.name)
            return
        subscription.activate(start)
        if not self._cursor.started or start <= self._cursor.position:
            self._cursor.seek(start)

    def _skip_unmatched(self, name: DurableName, subscription: RoutedSubscription) -> None:
        if subscription.active:
            name.advance(self._cursor.position + 1)
            subscription.activate(max(subscription.start, self._cursor.position + 1))

    def _forget(self, name: str) -> None:
        self._router.unsubscribe([self._names.pop(name)[1]])
        if not self._names:  # or it would read on for nobody
            self._cursor.close()
            self._cursor = Cursor(self._router, self, self._cursor.grants, kind="durable")
