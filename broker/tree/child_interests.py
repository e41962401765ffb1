"""The interests that one child has registered, as subscriptions of its cursor.

If its queries prove too costly, the child is sent all messages of their topics instead, and filters them
itself. Its own queries are tried again after a while, and less often each time.
"""

import itertools
from collections import Counter
from functools import partial

from seshat.filters.tree import ALWAYS
from seshat.overlay.backoff import Backoff
from seshat.overlay.interest import Interest
from seshat.overlay.link import MAX_REGISTERED_AT_ONCE, LinkError

from ..common.scheduler import TIME_SLICE
from ..routing.cursor import Cursor, RoutedSubscription
from ..routing.large_queries import is_large
from ..routing.router import Router

FIRST_RETRY, LONGEST_RETRY = 30.0, 3600.0
MAX_WIDE = 200  # subscriptions; beyond them, one for all topics stands in for the other interests
CANCELLED_AT_ONCE = 5000


class ChildInterests:
    """Keeps a subscription for each interest, or a wide one that stands in for all with the same topics."""

    def __init__(self, router: Router, cursor: Cursor, limit: int) -> None:
        self.widened = False
        self._router = router
        self._cursor = cursor
        self._limit = limit
        self._counts: Counter[Interest] = Counter()  # all queries that this broker cannot read count as `*`
        self._exact: dict[Interest, RoutedSubscription] = {}
        self._widest: Counter[Interest] = Counter()  # the interests, each with `*` for its query
        self._wide: dict[Interest, RoutedSubscription] = {}
        self._unfiled: list[Interest] = []  # those that have yet to get their subscription back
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
            self._widest[wide := _widest(interest)] += 1
            if self.widened:
                self._add_wide(wide)
            else:
                self._exact[interest] = self._subscribe(interest)
        self._counts[interest] += 1

    def withdraw(self, interest: Interest) -> None:
        if interest not in self._counts:
            raise LinkError("an interest was withdrawn that was not registered")
        self._counts[interest] -= 1
        if not self._counts[interest]:
            del self._counts[interest]
            self._catch_alls -= interest.query == ALWAYS
            self._widest[wide := _widest(interest)] -= 1
            ended = [self._exact.pop(interest, None)]
            if not self._widest[wide]:
                del self._widest[wide]
                if wide.topics != "*" or not self._widest:  # that may stand in for other topics too
                    ended.append(self._wide.pop(wide, None))
            self._router.unsubscribe(filter(None, ended))

    def close(self) -> None:
        self._cancel([*self._wide.values(), *self._exact.values()])
        self._counts, self._exact, self._wide, self._unfiled = Counter(), {}, {}, []

    def _room_for_stand_ins(self) -> int:
        """A child with many interests registers `*` in their place at first, which must not count."""
        return min(self._catch_alls, MAX_REGISTERED_AT_ONCE) if self._limit > MAX_REGISTERED_AT_ONCE else 0

    def _widen(self) -> list[RoutedSubscription]:
        if self.widened or len(self._counts) == self._catch_alls:
            return []
        self.widened, self._unfiled = True, []
        for wide in self._widest:
            self._add_wide(wide)
        costly, self._exact = list(self._exact.values()), {}
        self._cancel(costly.copy())
        self._router.scheduler.call_later(self._retry.next_delay(), self._try_again)
        return costly

    def _cancel(self, subscriptions: list[RoutedSubscription]) -> None:
        self._router.unsubscribe(subscriptions[-CANCELLED_AT_ONCE:])
        del subscriptions[-CANCELLED_AT_ONCE:]
        if subscriptions:
            self._router.scheduler.call_soon(partial(self._cancel, subscriptions))

    def _try_again(self) -> None:
        self.widened, self._unfiled = False, list(self._counts)
        self._narrow(self._unfiled, prepared=False)

    def _narrow(self, unfiled: list[Interest], *, prepared: bool) -> None:
        """Gives the interests subscriptions of their own again, for one time slice."""
        if unfiled is not self._unfiled:  # the child has been widened again, or has gone
            return
        router = self._router
        deadline = router.scheduler.time() + TIME_SLICE
        while unfiled:
            if not prepared and is_large(unfiled[-1].query):
                router.prepare(
                    self._cursor.grants, unfiled[-1], lambda _: self._narrow(unfiled, prepared=True)
                )
                return
            interest, prepared = unfiled.pop(), False
            if interest in self._counts and interest not in self._exact:
                self._exact[interest] = self._subscribe(interest)
            if router.scheduler.time() > deadline:
                router.scheduler.call_soon(partial(self._narrow, unfiled, prepared=False))
                return
        wide, self._wide = self._wide, {}
        router.unsubscribe(wide.values())

    def _add_wide(self, wide: Interest) -> None:
        if wide not in self._wide and len(self._wide) >= MAX_WIDE:
            wide = Interest("*", ALWAYS, wide.changes)
        if wide not in self._wide:
            self._wide[wide] = self._subscribe(wide)

    def _subscribe(self, interest: Interest) -> RoutedSubscription:
        subscription = self._router.subscribe(self._cursor, str(next(self._numbers)), interest)
        subscription.activate(0)
        return subscription


def _widest(interest: Interest) -> Interest:
    return Interest(interest.topics, ALWAYS, interest.changes)
