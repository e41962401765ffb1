"""Reads a group's matches from the stream and the log, only a little ahead of its members."""

from collections.abc import Callable

from seshat.overlay.changes import keys_of
from seshat.overlay.dead import ORIGIN
from seshat.overlay.envelope import Envelope
from seshat.overlay.interest import Interest

from ..access.grants import Grants
from ..routing.cursor import Cursor
from ..routing.delivery import Delivery
from ..routing.router import Router
from .backlog import GroupBacklog
from .counter import MatchCounter

MAX_READ_AHEAD = 1 << 20


class GroupReader:
    """Feeds a backlog from a cursor. The root must have the interest, or get it, before `start` is called."""

    def __init__(
        self,
        router: Router,
        name: str,
        grants: Grants,
        interest: Interest,
        wake: Callable[[], None],
        on_gap: Callable[[int, int], None],
    ) -> None:
        self._router = router
        self._wake = wake
        self._on_gap = on_gap
        self._cursor = Cursor(router, self, grants, kind="group")
        self._subscription = router.subscribe(self._cursor, name, interest)
        self._counter: MatchCounter | None = None

    @property
    def started(self) -> bool:
        return self._cursor.started

    @property
    def beyond_frontier(self) -> int:
        """How many matches the backlog has not got to."""
        return max(0, self._counter.count - self._backlog.passed) if self._counter else 0

    def start(self, backlog: GroupBacklog) -> None:
        self._backlog = backlog
        self._subscription.activate(0)
        self.count_again()
        self._seek(backlog.next_read)

    def count_again(self) -> None:
        if self._counter:
            self._counter.close()
        backlog, interest = self._backlog, self._subscription.requested
        self._counter = MatchCounter(
            self._router, self._cursor.grants, interest, backlog.frontier, backlog.passed
        )

    def skip_unmatched(self) -> None:
        """Tells the backlog how far the cursor has got."""
        backlog = self._backlog
        if self._router.idle:  # otherwise the cursor's position may be ahead of its deliveries
            backlog.reach(self._cursor.position)
            if self._cursor.live and self._counter and self._counter.live and not backlog.read_ahead:
                self._counter.count = backlog.passed  # after a gap, it may be off

    def steer(self, *, has_members: bool) -> None:
        """Moves, holds or releases the cursor. Without members, it goes only as far as the next match."""
        backlog, cursor = self._backlog, self._cursor
        self.skip_unmatched()
        if not has_members and backlog.read_ahead:
            cursor.hold()
            self._seek(backlog.put_back())
        elif (position := backlog.position_to_seek()) is not None:
            self._seek(position)
        if has_members and backlog.read_ahead < MAX_READ_AHEAD // 2:
            cursor.release()

    def close(self) -> None:
        self._router.unsubscribe([self._subscription])
        self._cursor.close()
        if self._counter:
            self._counter.close()

    def _seek(self, position: int) -> None:
        self._cursor.seek(position, or_earliest=not position)

    # As the consumer of its cursor

    def deliver(self, delivery: Delivery) -> None:
        envelope = delivery.envelope
        self._router.counters.messages_out -= len(envelope)  # they count when a member is sent them
        self._backlog.add(_kept_part(envelope), _keys_of(envelope))
        if self._backlog.read_ahead > MAX_READ_AHEAD:
            self._cursor.hold()
        self._wake()

    def gap(self, cursor: Cursor, first: int, last: int) -> None:
        self._on_gap(first, last)

    def caught_up(self, cursor: Cursor) -> None:
        self._wake()


def _kept_part(envelope: Envelope) -> Envelope:
    """Returns a copy with nothing but what members are sent, and the mark of dead messages."""
    columns = {name: column for name, column in envelope.columns.items() if name == ORIGIN}
    return Envelope(envelope.topic, envelope.batch, envelope.positions, envelope.time, columns).compact()


def _keys_of(envelope: Envelope) -> list[bytes] | None:
    """Returns each message's key, made unique among topics, or None if the topic has no keys."""
    keys, topic = keys_of(envelope), envelope.topic.encode()
    return None if keys is None else [key and topic + key for key in keys]
