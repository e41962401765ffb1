"""Counts a group's matches, including those that its own cursor is too far behind to have read."""

from seshat.overlay.interest import Interest

from ..access.grants import Grants
from ..routing.cursor import Cursor
from ..routing.delivery import Delivery
from ..routing.router import Router


class MatchCounter:
    """The consumer of a cursor that never waits. `count` grows by one for each match from `start` on."""

    def __init__(self, router: Router, grants: Grants, interest: Interest, start: int, count: int) -> None:
        self.count = count
        self._router = router
        self._cursor = Cursor(router, self, grants, kind=None)
        self._subscription = router.subscribe(self._cursor, "count", interest)
        self._subscription.activate(0)
        self._cursor.seek(start)

    @property
    def live(self) -> bool:
        return self._cursor.live

    def close(self) -> None:
        self._router.unsubscribe([self._subscription])
        self._cursor.close()

    def deliver(self, delivery: Delivery) -> None:
        self.count += len(delivery)
        self._router.counters.messages_out -= len(delivery)  # nobody was sent them

    def gap(self, cursor: Cursor, first: int, last: int) -> None:
        pass

    def caught_up(self, cursor: Cursor) -> None:
        pass
