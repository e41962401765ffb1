"""The option `--current`: a snapshot from the root, and then the stream from the snapshot's position on.

The subscription has a cursor of its own, which starts as soon as that position is known. Changes that arrive
before the snapshot is complete wait here. If there are too many, the cursor is held, and later catches up
from the log.
"""

import secrets
from array import array
from collections import deque
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import partial
from itertools import groupby
from operator import itemgetter

from seshat.filters.index import MatchMeter
from seshat.filters.index.single import matching
from seshat.filters.syntax import encode
from seshat.overlay.envelope import MAX_NUMBER, Envelope
from seshat.overlay.interest import MAX_SMALL_QUERY
from seshat.overlay.stream import Page, Snapshot
from seshat.overlay.topics import topic_matches

from ..access.grants import Grants
from .changes import Changes
from .cursor import Cursor, RoutedSubscription
from .delivery import RENDER_BUDGET, Delivery, RoutedBatch
from .match_queue import IN_THREAD, MatchQueue, size_of
from .router import Router
from .watch import Watch

MAX_WAITING = 4 << 20
CHANGES_COST = 2048  # the objects around one batch's changes
RETRY_DELAY = 0.1


class SnapshotPhase(Enum):
    OPENING = auto()  # the snapshot has no position yet, so the stream is ignored
    READING = auto()
    FOLLOWING = auto()
    CLOSED = auto()


class SnapshotReader:
    """The consumer of that cursor. Its owner sets `subscription`, and then calls `start`."""

    subscription: RoutedSubscription

    def __init__(self, router: Router, watch: Watch, grants: Grants, owner: object) -> None:
        self.cursor = Cursor(router, self, grants, owner)
        self._router = router
        self._watch = watch
        self._matching: MatchQueue | None = None  # while a snapshot is being read
        self._phase = SnapshotPhase.OPENING
        self._id = ""  # of the snapshot at the root; answers about any other are ignored
        self._position = 0
        self._next_after: int | None = None  # where to go on once the subscriber has room
        self._waiting: deque[tuple[Changes, array[int]]] = deque()
        self._waiting_size = 0
        self._has_delivered = False
        self._full = False

    def start(self) -> None:
        if self._phase is SnapshotPhase.OPENING and not self._id:
            self._id = secrets.token_hex(16)
            self._request(None)

    def start_again(self) -> None:
        """Takes a new snapshot, as what has been delivered may no longer be true."""
        if self._phase is not SnapshotPhase.CLOSED:
            self._abandon(SnapshotPhase.OPENING)
            self._router.scheduler.call_later(RETRY_DELAY, self.start)

    def close(self) -> None:
        self._abandon(SnapshotPhase.CLOSED)
        self.cursor.close()

    def set_full(self, full: bool, even_live: bool = False) -> None:
        self._full = full
        if full and (even_live or self._router.log_on_disk or not self.cursor.live):
            self.cursor.hold()
        elif not full:
            self._go_on()

    # As the consumer of its cursor

    def deliver(self, delivery: Delivery) -> None:
        rows = delivery.batch.changes[self.subscription.serial]
        if not (changes := self._watch.pick(delivery.batch, rows)):
            return
        if self._phase is SnapshotPhase.FOLLOWING:
            self._watch.send(changes, rows.entering)
        elif self._phase is SnapshotPhase.READING:
            self._wait(changes, rows.entering)

    def gap(self, cursor: Cursor, first: int, last: int) -> None:
        if self._phase is not SnapshotPhase.OPENING:
            self.start_again()

    def caught_up(self, cursor: Cursor) -> None:
        pass

    # Reading the snapshot

    def _request(self, after: int | None) -> None:
        interest = self.subscription.interest
        request = Snapshot(self._id, interest.topics, encode(interest.query), after, self._position)
        self._router.requests.request(request, partial(self._answered, request), owner=self)

    def _answered(self, request: Snapshot, page: Page) -> None:
        if request.id != self._id:
            return
        if page.last == MAX_NUMBER:
            self.start_again()
            return
        if request.after is None:
            self._begin(page.last)
        interest, grants = self.subscription.interest, self.cursor.grants
        envelopes = [
            each
            for each in page.envelopes
            if topic_matches(interest.topics, each.topic) and grants.may_receive(each.topic)
        ]
        day_first = self._router.index.day_first

        def match(meter: MatchMeter) -> list[Envelope]:
            return [
                each.take(matching(each.unscanned().batch, interest.query, day_first, meter))
                for each in envelopes
            ]

        size = IN_THREAD if envelopes and len(request.tree) > MAX_SMALL_QUERY else size_of(envelopes)
        self._matching = self._matching or MatchQueue(self._router.scheduler)
        self._matching.run(match, size, partial(self._matched, request, page))

    def _matched(self, request: Snapshot, page: Page, outcome: list[Envelope] | Exception) -> None:
        try:
            if isinstance(outcome, Exception):
                raise outcome
            for changes in self._in_order(outcome):
                if request.id == self._id:
                    self._has_delivered = True
                    self._watch.sink.deliver_changes(changes)
        except Exception as error:
            self._router.report_failure(error)
            self.start_again()
        if request.id != self._id:
            return
        if request.after is not None and page.last >= self._position:
            self._finish()
        else:
            self._next_after = 0 if request.after is None else page.last
        self._go_on()

    def _begin(self, position: int) -> None:
        if self._has_delivered:
            self._has_delivered = False
            self._watch.sink.reset(self._watch.name)
        self._phase, self._position = SnapshotPhase.READING, position
        self.subscription.activate(position + 1)
        self.cursor.seek(position + 1)

    def _in_order(self, envelopes: Sequence[Envelope]) -> Iterator[Changes]:
        """Yields the messages of a page in the order of their positions, whatever their topics."""
        batches = [RoutedBatch(envelope, RENDER_BUDGET, True) for envelope in envelopes]
        rows = sorted(
            (position, number, row)
            for number, batch in enumerate(batches)
            for row, position in enumerate(batch.envelope.positions)
        )
        for number, run in groupby(rows, itemgetter(1)):
            yield Changes(self._watch.name, batches[number], array("I", map(itemgetter(2), run)))

    def _wait(self, changes: Changes, entering: "array[int]") -> None:
        """Keeps changes for later, in an envelope of their own so the rest of their batch can be freed."""
        rows = array("I", sorted(changes.messages + changes.gone))
        envelope = changes.batch.envelope.take(rows).compact()
        places = {row: place for place, row in enumerate(rows)}
        messages, gone, entering = (
            array("I", [places[row] for row in some if row in places])
            for some in (changes.messages, changes.gone, entering)
        )
        self._waiting.append(
            (Changes(changes.name, RoutedBatch(envelope, 0, True), messages, gone), entering)
        )
        self._waiting_size += CHANGES_COST + sum(
            each.size for each in (envelope.batch, *envelope.columns.values())
        )
        if self._waiting_size > MAX_WAITING:
            self.cursor.hold()

    def _finish(self) -> None:
        self._phase, self._has_delivered, self._waiting_size = SnapshotPhase.FOLLOWING, True, 0
        self._matching = None
        self._watch.sink.live(self._watch.name, self._position)
        if self._watch.pacer:
            self._watch.pacer.snapshot_sent()
        while self._waiting:
            self._watch.send(*self._waiting.popleft())

    def _go_on(self) -> None:
        if self._full or self._phase not in (SnapshotPhase.READING, SnapshotPhase.FOLLOWING):
            return
        if self._waiting_size <= MAX_WAITING:
            self.cursor.release()
        if self._next_after is not None:
            after, self._next_after = self._next_after, None
            self._request(after)

    def _abandon(self, phase: SnapshotPhase) -> None:
        self._router.requests.cancel(self)
        if self._id and self._phase is not SnapshotPhase.FOLLOWING and self._router.root_status.connected:
            self._request(MAX_NUMBER)  # which closes it at the root
        self._phase, self._id, self._next_after, self._waiting_size = phase, "", None, 0
        self._waiting.clear()
        if self._matching:
            self._matching.close()
            self._matching = None
        self.cursor.hold()
        if self._watch.pacer:
            self._watch.pacer.clear()
