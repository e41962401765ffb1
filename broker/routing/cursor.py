"""A consumer's place in the stream. Resuming, replaying and catching up are all this one mechanism.

A cursor is live, or it is behind. One that is behind fetches pages from the root's log until it has
reached the broker's own position, and turns live in the same step, so nothing falls between the two.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Protocol

from seshat.overlay.stream import Fetch, Page

from ..access.grants import Grants
from .delivery import Delivery
from .scheduler import Scheduler

if TYPE_CHECKING:
    from .router import Router
    from .table import Subscription

PAGES_AT_ONCE = 2


class Consumer(Protocol):
    """Whatever takes messages from the router: a connection, a child broker, a saved query."""

    def deliver(self, delivery: Delivery) -> None: ...

    def gap(self, cursor: Cursor, first: int, last: int) -> None:
        """The log no longer has these positions."""

    def caught_up(self, cursor: Cursor) -> None: ...


class Fetches:
    """Bounds how many pages of the log the cursors of one client fetch at once."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._free = PAGES_AT_ONCE
        self._waiting: deque[Callable[[], None]] | None = None  # an idle connection does without

    def start(self, fetch: Callable[[], None]) -> None:
        """`fetch` runs in a later turn of the loop, and must lead to `done`."""
        if self._free:
            self._free -= 1
            self._scheduler.call_soon(fetch)
        else:
            self._waiting = self._waiting or deque()
            self._waiting.append(fetch)

    def done(self) -> None:
        if self._waiting:
            self._scheduler.call_soon(self._waiting.popleft())
        else:
            self._free += 1


class Cursor:
    """It gets nothing until it is told where to be, by `seek` or `follow`."""

    def __init__(
        self, router: Router, consumer: Consumer, grants: Grants, fetches: Fetches | None = None
    ) -> None:
        self.consumer = consumer
        self.grants = grants
        self.subscriptions: set[Subscription] = set()  # the table keeps this
        self.live = False
        self.placed = False
        self.floor = 0  # it wants nothing below this; while it is behind, this is the next to read
        self._router = router
        self._fetches = fetches or Fetches(router.scheduler)
        self._held = False
        self._fetch: Fetch | None = None
        self._announces_gaps = True
        router.cursors.add(self)

    @property
    def position(self) -> int:
        """It has been given all that it wants up to here."""
        return max(self.floor - 1, self._router.position) if self.live else self.floor - 1

    def follow(self) -> None:
        self.live = self.placed = True

    def seek(self, position: int, *, or_earliest: bool = False) -> None:
        """With `or_earliest`, it is no gap if the log begins later."""
        self.live, self.placed, self.floor, self._fetch = False, True, position, None
        self._announces_gaps = not or_earliest
        self._advance()

    def hold(self) -> None:
        """Stops deliveries, after those of the batch at hand. The cursor falls behind."""
        if self.live:
            self.floor, self.live = self.position + 1, False
        self._held = True

    def release(self) -> None:
        if self._held:
            self._held = False
            self._advance()

    def close(self) -> None:
        self.live, self.placed, self._fetch = False, False, None
        self._router.cursors.discard(self)
        self._router.awaited.discard(self)

    def _advance(self) -> None:
        if not self.placed or self.live or self._held or self._fetch:
            return
        if self.floor > self._router.position:
            self.live = True
            self.consumer.caught_up(self)
        else:
            self._fetch = fetch = Fetch(self.floor)
            self._fetches.start(partial(self._ask, fetch))

    def _ask(self, fetch: Fetch) -> None:
        if fetch is self._fetch and self._held:
            self._fetch = None
        if fetch is self._fetch:
            self._router.pages.fetch(fetch.first, partial(self._read, fetch))
        else:
            self._fetches.done()

    def _read(self, fetch: Fetch, page: Page) -> int:
        self._fetches.done()
        if fetch is not self._fetch:
            return page.last
        # The page may reach beyond this broker's position. That part will come live.
        last = min(page.last, self._router.position)
        if page.first > self.floor and self._announces_gaps:
            self.consumer.gap(self, self.floor, min(page.first - 1, last))
        self._announces_gaps = True
        wanted = Page(self.floor, last, [messages.between(self.floor, last) for messages in page.batches])
        last = self._router.replay(wanted, self, self.consumer.deliver)
        if fetch is self._fetch:
            self.floor, self._fetch = max(self.floor, last + 1), None
            self._advance()
        return last if last < wanted.last else page.last
