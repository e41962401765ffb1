"""Every subscription at this broker, and the index that each is filed in.

That is the shared index, unless the queries of its cursor have proved too costly. A client's cursor is then
isolated, with an index of its own. A child broker is sent more instead, and filters it itself.
"""

import itertools
from collections.abc import Collection, Iterator

from seshat.filters.index import Index
from seshat.overlay.interest import Interest

from ..common.logger import logger
from ..common.scheduler import Scheduler
from .cursor import Cursor, CursorState, RoutedSubscription
from .isolation import IsolatedMatcher
from .large_queries import is_large
from .subscription_index import SubscriptionIndex

PROBATION = 30.0  # seconds within its allowance, after which an isolated cursor shares the index again
MAX_READMITTED = 1000  # subscriptions; filing more in the shared index would hold up the stream


class SubscriptionTable:
    """Adds and removes subscriptions, and moves them between cursors and between indexes."""

    def __init__(self, index: Index, scheduler: Scheduler) -> None:
        self.shared = SubscriptionIndex(index)
        self.isolated: dict[Cursor, IsolatedMatcher] = {}
        self._day_first = index.day_first
        self._scheduler = scheduler
        self._cursors: dict[Cursor, None] = {}  # those with subscriptions
        self._count = 0
        self._serials = itertools.count()

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[RoutedSubscription]:
        return (subscription for cursor in self._cursors for subscription in cursor.subscriptions)

    def add(self, cursor: Cursor, name: str, requested: Interest) -> RoutedSubscription:
        """Adds a subscription, within its user's restriction."""
        interest = cursor.grants.narrow(requested)
        subscription = RoutedSubscription(cursor, name, requested, interest, next(self._serials))
        if cursor in self.isolated:
            self.isolated[cursor].index.changes[subscription] = True  # its thread files it
        else:
            self.shared.change(subscription, True)
        self._attach(subscription)
        return subscription

    def remove(self, subscription: RoutedSubscription) -> None:
        cursor = subscription.cursor
        self._detach(subscription)
        self.shared.change(subscription, False)  # that of an isolated cursor may not have left it yet
        if cursor in self.isolated:
            self.isolated[cursor].index.change(subscription, False)
            if not cursor.subscriptions:
                self.isolated.pop(cursor).stop()

    def restrict_again(self, subscription: RoutedSubscription) -> None:
        """Files a subscription again, within its user's present restriction."""
        subscription.interest = subscription.cursor.grants.narrow(subscription.requested)
        self._refile(subscription)

    def move(self, subscription: RoutedSubscription, cursor: Cursor) -> None:
        """Moves the only subscription of a cursor to another cursor of the same user."""
        former = subscription.cursor
        self._detach(subscription)
        subscription.cursor = cursor
        self._attach(subscription)
        if self.isolated.pop(former, None) or cursor in self.isolated:
            self.shared.change(subscription, False)
            self._refile(subscription)

    def set_aside(self, cursor: Cursor) -> bool:
        """Takes a cursor's costly queries out of the shared index. Returns False if that cannot be done."""
        if cursor in self.isolated or cursor.state is CursorState.CLOSED or not cursor.subscriptions:
            return False
        if cursor.widen:
            leaving = cursor.widen()
        else:
            leaving = list(cursor.subscriptions)
            self.isolated[cursor] = IsolatedMatcher(self._scheduler, self._day_first, leaving)
        if leaving:
            self.shared.change_later(leaving, False)
            what = "sending a child more, in place of its" if cursor.widen else "isolating a subscriber with"
            logger.info(f"{what} costly queries", user=cursor.grants.user, queries=len(leaving))
        return bool(leaving)

    def review(self, cursor: Cursor, *, costly: bool) -> None:
        """Readmits an isolated cursor between two of its rounds, if its queries have long been cheap."""
        matcher, now = self.isolated.get(cursor), self._scheduler.time()
        if not matcher or not (costly or now - matcher.costly_at > PROBATION):
            return
        if costly or not _is_quick_to_file(cursor.subscriptions):
            matcher.costly_at = now
        else:
            del self.isolated[cursor]
            for subscription in cursor.subscriptions:
                self._refile(subscription)

    def _attach(self, subscription: RoutedSubscription) -> None:
        cursor = subscription.cursor
        cursor.subscriptions[subscription] = self._cursors[cursor] = None
        self._count += 1

    def _detach(self, subscription: RoutedSubscription) -> None:
        cursor = subscription.cursor
        del cursor.subscriptions[subscription]
        self._count -= 1
        if not cursor.subscriptions:
            del self._cursors[cursor]

    def _refile(self, subscription: RoutedSubscription) -> None:
        matcher = self.isolated.get(subscription.cursor)
        index = matcher.index if matcher else self.shared
        index.change(subscription, True)
        index.outdated = True


def _is_quick_to_file(subscriptions: Collection[RoutedSubscription]) -> bool:
    return len(subscriptions) <= MAX_READMITTED and not any(
        is_large(each.interest.query) for each in subscriptions
    )
