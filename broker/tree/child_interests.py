"""The interests that one child has registered, as subscriptions of its cursor.

If its queries prove too costly, the child is sent all messages of their topics instead, and filters them
itself. Its own queries are tried again after a while, and less often each time.
"""

import itertools
from collections import Counter

from msgspec.structs import replace

from seshat.filters.tree import ALWAYS
from seshat.overlay.backoff import Backoff
from seshat.overlay.interest import Interest
from seshat.overlay.link import MAX_REGISTERED_AT_ONCE, LinkError

from ..common.scheduler import TIME_SLICE
from ..routing.cursor import Cursor, RoutedSubscription
from ..routing.router import Router

FIRST_RETRY, LONGEST_RETRY = 30.0, 3600.0


class ChildInterests:
    """Keeps a subscription for each interest, or a wide one that stands in for all with the same topics."""

    def __init__(self, router: Router, cursor: Cursor, limit: int) -> None:
        self.widened = False
        self._router = router
        self._cursor = cursor
        self._limit = limit
        self._counts: Counter[Interest] = Counter()  # all queries that this broker cannot read count as `*`
        self._exact: dict[Interest, RoutedSubscription] = {}
        # Each wide subscription, with the interests that it stands for.
        self._wide: dict[Interest, tuple[RoutedSubscription, set[Interest]]] = {}
        self._catch_alls = 0  # how many of the interests are `*`
        self._numbers = itertools.count()  # the names of the subscriptions
        self._retry = Backoff(FIRST_RETRY, LONGEST_RETRY)
        cursor.widen = self._widen

    def __len__(self) -> int:
        return len(self._counts)

    def register(self, interest: Interest) -> None:
        if interest not in self._counts:
            self._catch_alls += interest.query == ALWAYS
            if len(self._counts) >= self._limit + self._room_for_stand_ins():
                raise LinkError(f"the child has more queries than limits.interests, {self._limit}")
            (self._add_wide if self.widened else self._add_exact)(interest)
        self._counts[interest] += 1

    def withdraw(self, interest: Interest) -> None:
        if interest not in self._counts:
            raise LinkError("an interest was withdrawn that was not registered")
        self._counts[interest] -= 1
        if not self._counts[interest]:
            del self._counts[interest]
            self._catch_alls -= interest.query == ALWAYS
            if interest in self._exact:
                self._router.unsubscribe([self._exact.pop(interest)])
            else:
                self._remove_wide(interest)

    def close(self) -> None:
        self._router.unsubscribe(
            [*(subscription for subscription, _ in self._wide.values()), *self._exact.values()]
        )
        self._exact, self._wide = {}, {}

    def _room_for_stand_ins(self) -> int:
        """A child with many interests registers `*` in their place at first, which must not count."""
        return min(self._catch_alls, MAX_REGISTERED_AT_ONCE) if self._limit > MAX_REGISTERED_AT_ONCE else 0

    def _widen(self) -> list[RoutedSubscription]:
        costly = [interest for interest in self._exact if interest.query != ALWAYS]
        for interest in costly:
            self._add_wide(interest)
        self._router.unsubscribe(cancelled := [self._exact.pop(interest) for interest in costly])
        if costly and not self.widened:
            self.widened = True
            self._router.scheduler.call_later(self._retry.next_delay(), self._try_again)
        return cancelled

    def _try_again(self) -> None:
        self.widened = False
        self._narrow()

    def _narrow(self) -> None:
        """Gives the interests subscriptions of their own again, for one time slice."""
        scheduler = self._router.scheduler
        deadline = scheduler.time() + TIME_SLICE
        while self._wide and not self.widened:
            interest = next(reversed(self._wide.values()))[1].pop()
            self._add_exact(interest)
            self._remove_wide(interest)
            if scheduler.time() > deadline:
                scheduler.call_soon(self._narrow)
                return

    def _add_exact(self, interest: Interest) -> None:
        self._exact[interest] = self._subscribe(interest)

    def _add_wide(self, interest: Interest) -> None:
        if (wide := _widest(interest)) not in self._wide:
            self._wide[wide] = self._subscribe(wide), set()
        self._wide[wide][1].add(interest)

    def _remove_wide(self, interest: Interest) -> None:
        subscription, members = self._wide[wide := _widest(interest)]
        members.discard(interest)
        if not members:
            del self._wide[wide]
            self._router.unsubscribe([subscription])

    def _subscribe(self, interest: Interest) -> RoutedSubscription:
        subscription = self._router.subscribe(self._cursor, str(next(self._numbers)), interest)
        subscription.activate(0)
        return subscription


def _widest(interest: Interest) -> Interest:
    return replace(interest, query=ALWAYS)
