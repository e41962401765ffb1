"""A consumer's subscriptions and its position in the stream.

Resuming, replaying and catching up are all one mechanism. A cursor that is behind fetches pages from the
root's log until it has reached the broker's own position. It turns live in that same step, so no message can
fall between the log and the stream.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import Protocol

from seshat.overlay.interest import Interest
from seshat.overlay.stream import Page

from ..access.grants import Grants
from .delivery import Delivery
from .requests import PageReader, RootRequests


class SubscriptionState(Enum):
    WAITING = auto()  # for the root to confirm it; it gets nothing yet
    ACTIVE = auto()  # it gets its matches from `start` on, live or by replay, as its cursor is
    CANCELLED = auto()  # it gets nothing more, and will soon leave the index


class CursorState(Enum):
    NEW = auto()  # it has no position yet
    REPLAYING = auto()
    LIVE = auto()
    CLOSED = auto()


class RoutedSubscription:
    """One subscription as the router has it. Only `activate` and `cancel` change its state."""

    def __init__(
        self, cursor: Cursor, name: str, requested: Interest, interest: Interest, serial: int
    ) -> None:
        self.cursor = cursor
        self.name = name
        self.requested = requested
        self.interest = interest  # what was requested, within the user's restriction
        self.serial = serial  # orders the subscriptions of one cursor by age
        self.state = SubscriptionState.WAITING
        self.start = 0
        self.text: str | None = None  # its query as it was typed, if it was typed here
        self.sql = False  # whether that text is a selector
        self.matches = 0
        self.seconds = 0.0  # its share of the time that matching has taken

    @property
    def active(self) -> bool:
        return self.state is SubscriptionState.ACTIVE

    def activate(self, start: int) -> None:
        """Makes it want the messages from position `start` on, unless it has been cancelled."""
        if self.state is not SubscriptionState.CANCELLED:
            self.state, self.start = SubscriptionState.ACTIVE, start

    def cancel(self) -> None:
        self.state = SubscriptionState.CANCELLED

    def wants(self, position: int) -> bool:
        return self.active and self.start <= position


class Consumer(Protocol):
    """Whatever takes messages from a cursor: a client, a child broker or the saved queries."""

    def deliver(self, delivery: Delivery) -> None: ...

    def gap(self, cursor: Cursor, first: int, last: int) -> None:
        """Reports that the messages at these positions cannot be delivered."""

    def caught_up(self, cursor: Cursor) -> None:
        """Reports that the cursor has turned live."""


class PageReplayer(Protocol):
    cursors: set[Cursor]

    def read_page(self, page: Page, cursor: Cursor, then: Callable[[Iterator[int]], None]) -> None: ...


class CursorHost(Protocol):
    """What a cursor needs of the router."""

    requests: RootRequests
    cursors: set[Cursor]
    retaining: set[Cursor]

    @property
    def position(self) -> int: ...

    @property
    def replayer(self) -> PageReplayer: ...

    def report_failure(self, error: Exception) -> None: ...


class Cursor:
    """A position in the stream, with the subscriptions that read from there.

    The pages of all cursors with the same `owner` are fetched in turn with those of other owners. `kind` says
    in listings what it reads for, and one without a kind is left out of them.
    """

    def __init__(
        self,
        router: CursorHost,
        consumer: Consumer,
        grants: Grants,
        owner: object = None,
        kind: str | None = "client",
    ) -> None:
        self.kind = kind
        self.consumer = consumer
        self.grants = grants
        self.subscriptions: dict[RoutedSubscription, None] = {}  # the table maintains this
        self.is_link = False  # its subscriptions stand for those of the brokers below
        self.state = CursorState.NEW
        self.floor = 0  # it wants nothing below this; while it replays, this is the next position to read
        self.spent_up_to = 0.0  # how much of the allowance for matching time it has used
        # Replaces costly subscriptions by cheap ones that match more, and returns the cancelled ones.
        self.widen: Callable[[], list[RoutedSubscription]] | None = None
        self._router = router
        self.owner = owner or self
        self._held = False
        self._fetching: PageReader | None = None
        self._reports_gap = True
        router.cursors.add(self)

    @property
    def live(self) -> bool:
        return self.state is CursorState.LIVE

    @property
    def started(self) -> bool:
        """Whether it has a position."""
        return self.state in (CursorState.REPLAYING, CursorState.LIVE)

    @property
    def position(self) -> int:
        """The position up to which it has been given all that it wants."""
        return max(self.floor - 1, self._router.position) if self.live else self.floor - 1

    def follow(self) -> None:
        """Starts at the live stream."""
        self._become(CursorState.LIVE)

    def seek(self, position: int, *, or_earliest: bool = False) -> None:
        """Replays from a position. With `or_earliest`, it is no gap if the log begins later."""
        self._become(CursorState.REPLAYING)
        self.floor, self._reports_gap = position, not or_earliest
        self._advance()

    def hold(self) -> None:
        """Stops deliveries after those of the current batch, so that the cursor falls behind."""
        if self.live:
            self.floor = self.position + 1
            self._become(CursorState.REPLAYING)
        elif self._fetching and self._router.requests.cancel_fetch(self.owner, self._fetching):
            self._fetching = None
        self._held = True

    def release(self) -> None:
        """Undoes `hold`. The cursor catches up from the log."""
        if self._held:
            self._held = False
            self._advance()

    def read_later(self, page: Page) -> None:
        """Makes a live cursor fall behind, and replay a page that the other live cursors are given now."""
        self._become(CursorState.REPLAYING)
        self.floor = max(self.floor, page.first)
        self._reader()(page)

    def close(self) -> None:
        self._become(CursorState.CLOSED)
        self._router.cursors.discard(self)
        self._router.retaining.discard(self)

    def _become(self, state: CursorState) -> None:
        if self._fetching:
            self._router.requests.cancel_fetch(self.owner, self._fetching)
        self.state, self._fetching = state, None
        replaying = self._router.replayer.cursors
        (replaying.add if state is CursorState.REPLAYING else replaying.discard)(self)

    def _advance(self) -> None:
        if self.state is not CursorState.REPLAYING or self._held or self._fetching:
            return
        if self.floor > self._router.position:
            self._become(CursorState.LIVE)
            self.consumer.caught_up(self)
        else:
            self._router.requests.fetch(self.owner, self.floor, self._reader())

    def _reader(self) -> PageReader:
        """Returns the function that reads the next page, unless the cursor has moved or closed by then."""

        def read(page: Page) -> int:
            return self._read(page) if self._fetching is read else page.last

        self._fetching = read
        return read

    def _read(self, page: Page) -> int:
        """Delivers some of a page, and returns the position up to which the page has been used.

        The page of an isolated cursor is delivered later, and counts as used up.
        """
        fetching, reached = self._fetching, page.last
        last = min(page.last, self._router.position)  # what lies beyond this broker's position will come live

        def deliver(steps: Iterator[int]) -> None:
            nonlocal reached
            if self._fetching is fetching:
                reached = self._deliver(steps, last)

        if page.first > self.floor and self._reports_gap:
            self.consumer.gap(self, self.floor, min(page.first - 1, last))
        self._reports_gap = True
        first = max(self.floor, min(page.first, last + 1))
        self.floor = first if self._fetching is fetching else self.floor
        self._router.replayer.read_page(
            Page(first, last, [each.between(first, last) for each in page.envelopes]), self, deliver
        )
        return reached if reached < last else page.last

    def _deliver(self, steps: Iterator[int], last: int) -> int:
        """Takes the steps that deliver a page until the cursor is held, and returns the position reached."""
        fetching, reached = self._fetching, self.floor - 1
        try:
            for reached in steps:  # noqa: B007
                if self._held or self._fetching is not fetching:
                    break
        except Exception as error:
            self._router.report_failure(error)
            self.consumer.gap(self, reached + 1, reached := last)
        if self._fetching is fetching:  # or else the consumer has moved or closed the cursor
            self.floor, self._fetching = max(self.floor, reached + 1), None
            self._advance()
        return reached
