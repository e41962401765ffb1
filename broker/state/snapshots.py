"""The root's side of snapshots: it serves the state as it was at one position, a page at a time.

An open snapshot is only that position. The tables retain a replaced message while some snapshot may need it.
"""

from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from seshat.filters.errors import QueryError
from seshat.filters.index import MatchMeter
from seshat.filters.index.single import matching
from seshat.filters.syntax import decode
from seshat.filters.tree import ALWAYS, Query
from seshat.overlay.changes import KEY, TIME, time_column, with_own_times
from seshat.overlay.envelope import MAX_NUMBER, Envelope
from seshat.overlay.interest import MAX_SMALL_QUERY
from seshat.overlay.stream import NO_SNAPSHOT, Page, Snapshot
from seshat.overlay.topics import topic_matches

from ..common.scheduler import Scheduler, report_failure
from ..routing.match_queue import IN_THREAD, MatchQueue, size_of
from .current import CurrentState
from .rows import KeptRows

FIRST_READ_SIZE = 8 << 10
READ_SIZE = 256 << 10  # the most that is matched at once; a page ends when it has about as much
READ_TIME = 0.004  # or when it has taken so long
MAX_OPEN = 200_000
IDLE_TIMEOUT = 600.0
RETAINED_SLACK = 64 << 20


@dataclass(slots=True)
class OpenSnapshot:
    position: int
    state_size: int
    used: float
    read_size: int = FIRST_READ_SIZE  # it adapts, so that a costly query takes no longer steps than others
    matching: MatchQueue | None = None  # from its first page on


class Snapshots:
    """Answers one request per iteration of the event loop, so that readers never delay the stream."""

    def __init__(self, state: CurrentState, scheduler: Scheduler) -> None:
        self._state = state
        self._scheduler = scheduler
        self._open = OrderedDict[tuple[str, int], OpenSnapshot]()  # by id and position, the oldest first
        self._waiting: deque[tuple[Snapshot, Callable[[Page], None]]] = deque()

    def open(self, request: Snapshot, head: int) -> Page:
        self._open.setdefault(
            (request.id, head), OpenSnapshot(head, self._state.size, self._scheduler.time())
        )
        if len(self._open) > MAX_OPEN:
            self._open.popitem(last=False)
        self._retain()
        return Page(head + 1, head)

    def read(self, request: Snapshot, then: Callable[[Page], None]) -> None:
        self._waiting.append((request, then))
        if len(self._waiting) == 1:
            self._scheduler.call_soon(self._answer_next)

    def drop_all(self) -> None:
        self._open.clear()

    def drop_unwanted(self) -> None:
        """Drops the oldest snapshots if they are abandoned, or retain more than one snapshot alone could."""
        while self._open:
            oldest = next(iter(self._open.values()))
            retained = sum(topic.table.retained_size for topic in self._state.topics.values())
            is_idle = self._scheduler.time() > oldest.used + IDLE_TIMEOUT
            if not is_idle and retained <= oldest.state_size + RETAINED_SLACK:
                return
            self._open.popitem(last=False)
            self._retain()

    def _retain(self) -> None:
        snapshots = self._open.values()
        oldest, newest = (
            (next(iter(snapshots)).position, next(reversed(snapshots)).position) if snapshots else (0, 0)
        )
        for topic in self._state.topics.values():
            topic.table.retain(oldest, newest)

    def _answer_next(self) -> None:
        request, then = self._waiting.popleft()
        if self._waiting:
            self._scheduler.call_soon(self._answer_next)
        if snapshot := self._open.get((request.id, request.position)):
            snapshot.used = self._scheduler.time()
            after = request.after or 0
            self._extend(Page(min(after + 1, MAX_NUMBER), after, []), request, snapshot, then)
        else:
            then(NO_SNAPSHOT)

    def _extend(
        self, page: Page, request: Snapshot, snapshot: OpenSnapshot, then: Callable[[Page], None]
    ) -> None:
        """Adds the matches among the next kept messages to a page, and answers once it is long enough."""

        def match(meter: MatchMeter) -> list[Envelope]:
            query, day_first = _query_of(request.tree, self._state.limits.query_length), self._state.day_first
            matches = (each.take(matching(each.batch, query, day_first, meter)) for each in envelopes)
            return [each.compact() for each in matches if each]

        def matched(outcome: list[Envelope] | Exception) -> None:
            if isinstance(outcome, Exception):
                report_failure(self._scheduler, outcome)
            if (
                isinstance(outcome, Exception)
                or self._open.get((request.id, request.position)) is not snapshot
            ):
                then(NO_SNAPSHOT)
                return
            longer, now = Page(page.first, last, [*page.envelopes, *outcome]), self._scheduler.time()
            is_slow, size = now - began > READ_TIME, snapshot.read_size
            snapshot.read_size = size // 2 + 1 if is_slow else min(2 * size, READ_SIZE)
            if (
                last >= snapshot.position
                or 2 * size_of(longer.envelopes) > READ_SIZE
                or now > snapshot.used + READ_TIME
            ):
                self._answer(longer, request, then)
            else:
                self._extend(longer, request, snapshot, then)

        if page.last >= snapshot.position:
            self._answer(page, request, then)
            return
        began = self._scheduler.time()
        try:
            envelopes, last = self._read(request.topics, page.last, snapshot)
        except Exception as error:
            matched(error)
            return
        snapshot.matching = snapshot.matching or MatchQueue(self._scheduler)
        size = IN_THREAD if len(request.tree) > MAX_SMALL_QUERY else size_of(envelopes)
        snapshot.matching.run(match, size, matched)

    def _read(self, topics: str, after: int, snapshot: OpenSnapshot) -> tuple[list[Envelope], int]:
        """Returns the next kept messages, and the position up to which they are complete."""
        tables = {
            name: each.table for name, each in self._state.valid_topics.items() if topic_matches(topics, name)
        }
        share = min(snapshot.read_size, READ_SIZE) // max(1, len(tables)) + 1
        last, envelopes = snapshot.position, []
        for name, table in tables.items():
            rows, last = table.read(after, last, snapshot.position, share)
            envelopes.append(_envelope_of(name, rows))
        return [envelope.between(after, last) for envelope in envelopes], last

    def _answer(self, page: Page, request: Snapshot, then: Callable[[Page], None]) -> None:
        if page.last >= request.position:
            del self._open[request.id, request.position]
            self._retain()
        then(page)


@lru_cache(maxsize=256)
def _query_of(tree: bytes, max_length: int) -> Query:
    try:
        return decode(tree, max_length=max_length)
    except QueryError:
        # Too long for this broker, or from a later release. The reader filters for itself anyway.
        return ALWAYS


def _envelope_of(topic: str, rows: KeptRows) -> Envelope:
    columns = {KEY: rows.keys, TIME: time_column(rows.times)}
    return with_own_times(Envelope(topic, rows.messages, rows.positions, columns=columns))
