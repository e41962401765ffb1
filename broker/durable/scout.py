"""Moves the names of one user on while nobody holds them, each as far as its first match.

So a subscriber with a rare query can stay away for longer than the log reaches back, and miss nothing.
"""

from functools import partial

from seshat.overlay.stream import Locate, Page

from ..access.grants import Grants
from ..routing.cursor import Cursor
from ..routing.delivery import Delivery
from ..routing.router import Router
from ..routing.table import NEVER, Subscription
from .name import Name


class Scout:
    """A consumer. The names share its cursor, so the log is read once for all of them."""

    def __init__(self, router: Router, grants: Grants) -> None:
        self._router = router
        self._cursor = Cursor(router, self, grants)
        self._names: dict[str, tuple[Name, Subscription]] = {}

    def take(self, name: Name) -> None:
        if name.interest:
            subscription = self._router.subscribe(self._cursor, name.record.name, name.interest, NEVER)
            self._names[subscription.name] = name, subscription
            self._router.ask(Locate(), partial(self._begin, name, subscription), asker=subscription)

    def drop(self, name: str) -> None:
        if found := self._names.get(name):
            self._move_on(*found)
            self._forget(name)

    def tick(self) -> None:
        for name, subscription in self._names.values():
            self._move_on(name, subscription)
        starts = [each.start for _, each in self._names.values() if each.start != NEVER]
        if starts and not self._cursor.live and min(starts) > self._cursor.floor:
            self._cursor.seek(min(starts))  # those that were further behind have found their match

    def deliver(self, delivery: Delivery) -> None:
        for name, first, _ in delivery.spans():
            if found := self._names.get(name):
                found[0].advance(first)
                self._forget(name)

    def gap(self, cursor: Cursor, first: int, last: int) -> None:
        """Those names stay where they are, so that their subscribers are told."""
        for name, (_, subscription) in list(self._names.items()):
            if subscription.start <= last:
                self._forget(name)

    def caught_up(self, cursor: Cursor) -> None:
        pass

    def _begin(self, name: Name, subscription: Subscription, answer: Page) -> None:
        """The query is in force at the root now."""
        if self._names.get(subscription.name) != (name, subscription):
            return
        log, start = self._router.reach.log, name.record.position
        if not (log and name.record.log == log.id and start and start <= answer.first):
            self._forget(subscription.name)
            return
        subscription.start = start
        if not self._cursor.placed or start <= self._cursor.position:
            self._cursor.seek(start)

    def _move_on(self, name: Name, subscription: Subscription) -> None:
        if subscription.start != NEVER:
            name.advance(self._cursor.position + 1)
            subscription.start = max(subscription.start, self._cursor.position + 1)

    def _forget(self, name: str) -> None:
        self._router.unsubscribe([self._names.pop(name)[1]])
        if not self._names:  # or it would read on for nobody
            self._cursor.close()
            self._cursor = Cursor(self._router, self, self._cursor.grants)
