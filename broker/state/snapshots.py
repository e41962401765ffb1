"""The root's side of snapshots: it serves the state as it was at one position, a page at a time.

An open snapshot is only that position. The tables retain a replaced message while some snapshot may need it.
"""

from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from seshat.filters.errors import QueryError
from seshat.filters.index.single import matching
from seshat.filters.syntax import decode
from seshat.filters.tree import ALWAYS, Query
from seshat.overlay.changes import KEY, TIME, time_column, with_own_times
from seshat.overlay.envelope import MAX_NUMBER, Envelope
from seshat.overlay.stream import NO_SNAPSHOT, Page, Snapshot
from seshat.overlay.topics import topic_matches

from ..common.scheduler import Scheduler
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


class Snapshots:
    """Answers one request per iteration of the event loop, so that readers never delay the stream."""

    def __init__(self, state: CurrentState, scheduler: Scheduler) -> None:
        self._state = state
        self._scheduler = scheduler
        self._open: OrderedDict[tuple[str, int], OpenSnapshot] = (
            OrderedDict()
        )  # by id and position, the oldest first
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
        page = NO_SNAPSHOT
        try:
            if snapshot := self._open.get((request.id, request.position)):
                page = self._page(request, snapshot)
        finally:
            then(page)

    def _page(self, request: Snapshot, snapshot: OpenSnapshot) -> Page:
        first = min((after := request.after or 0) + 1, MAX_NUMBER)
        snapshot.used = self._scheduler.time()
        tables = {
            name: each.table
            for name, each in self._state.valid_topics.items()
            if topic_matches(request.topics, name)
        }
        query, envelopes, size = _query_of(request.tree, self._state.limits.query_length), [], 0
        while after < snapshot.position:
            last, read, began = snapshot.position, [], self._scheduler.time()
            share = min(snapshot.read_size, READ_SIZE) // max(1, len(tables)) + 1
            for name, table in tables.items():
                rows, last = table.read(after, last, snapshot.position, share)
                read.append(_envelope_of(name, rows))
            for envelope in read:
                part = envelope.between(after, last)
                if matches := part.take(matching(part.batch, query, self._state.day_first)):
                    envelopes.append(matches.compact())
                    size += matches.batch.size
            after, now = last, self._scheduler.time()
            is_slow = now - began > READ_TIME
            snapshot.read_size = (
                snapshot.read_size // 2 + 1 if is_slow else min(2 * snapshot.read_size, READ_SIZE)
            )
            if 2 * size > READ_SIZE or now > snapshot.used + READ_TIME:
                break
        if after >= snapshot.position:
            del self._open[request.id, request.position]
            self._retain()
        return Page(first, after, envelopes)


@lru_cache(maxsize=256)
def _query_of(tree: bytes, max_length: int) -> Query:
    try:
        return decode(tree, max_length=max_length)
    except (
        QueryError
    ):  # too long for this broker, or from a later release; the reader filters for itself anyway
        return ALWAYS


def _envelope_of(topic: str, rows: KeptRows) -> Envelope:
    columns = {KEY: rows.keys, TIME: time_column(rows.times)}
    return with_own_times(Envelope(topic, rows.messages, rows.positions, columns=columns))
