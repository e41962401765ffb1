"""Runs all saved queries on one cursor.

So the log is read once however many there are, a message comes once with all the queries that it matched,
and one position says how far they have got. Each user's grants are therefore applied here, query by query.

A query that starts in the past would hold the others up. So it replays on a cursor of its own, and moves to
the shared one when it has caught up.
"""

import asyncio
import time
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from functools import partial

from seshat.overlay.interest import Interest
from seshat.overlay.stream import Locate, LogInfo, Page

from ..access.grants import UNLIMITED, Grants
from ..common.logger import Throttle
from ..routing.cursor import Cursor, RoutedSubscription
from ..routing.delivery import Delivery
from ..routing.requests import awaitable
from ..routing.router import Router
from ..routing.subscriber import Since
from ..storage import Database
from . import match_store, query_store
from .notices import with_notices
from .query_store import Definition, LogPosition, Start
from .writer import BatchWriter

MATCH_SIZE = 64  # what one match costs in memory while it is being stored


@dataclass(eq=False)
class SavedQuery:
    """A saved query that is running."""

    id: int
    definition: Definition
    interest: Interest
    grants: Grants
    start: Start | None = None
    parse_error: str | None = None  # why its stored text cannot be parsed
    subscription: RoutedSubscription = field(init=False)


class QueryRunner:
    """Stores the matches of saved queries. It consumes their shared cursor, and those of replays."""

    def __init__(
        self, router: Router, database: Database, throttle: Throttle, wake: Callable[[set[str]], None]
    ) -> None:
        """`wake` is called with the destinations for which matches have been stored."""
        self.writer = BatchWriter(database, throttle, self._progress, self._set_full)
        self._router = router
        self._throttle = throttle
        self._wake = wake
        self._cursor = Cursor(router, self, UNLIMITED, kind="saved")
        self._replays: dict[Cursor, SavedQuery] = {}
        self._closing = self._held = False
        self._running: dict[str, SavedQuery] = {}  # by the name of its subscription

    def query_of(self, subscription: RoutedSubscription) -> SavedQuery | None:
        return self._running.get(subscription.name)

    def __contains__(self, id: object) -> bool:
        return str(id) in self._running

    def sends(self, id: int, destination: str) -> bool:
        """Tells whether a query still exists, and still has that destination."""
        saved = self._running.get(str(id))
        return saved is not None and destination in saved.definition.destinations

    def add(self, saved: SavedQuery) -> None:
        """Adds a query, which matches nothing until `begin` or `resume` has given it a start."""
        self._running[str(saved.id)] = saved
        self._router.retaining.add(self._cursor)
        self._subscribe(saved, self._cursor)

    async def begin(self, saved: SavedQuery) -> bool:
        """Starts a query at the live stream, unless it has a start. Returns whether the root has it."""

        def confirmed(start: int | None) -> None:
            if self._router.root_status.log and saved.id in self and not saved.start:
                self._begin_at(saved, start or self._router.position + 1)
            done.set()

        done = asyncio.Event()
        self._router.requests.confirm(confirmed)
        await done.wait()
        await self.writer.flush()  # if this fails, a restart begins at the time when the query was saved
        return self._router.root_status.connected

    async def locate(self, since: Since) -> Start:
        """Asks the root where a replay begins."""
        position = await self._locate(since.time)
        if since.time is None:
            position = min(since.position or 0, position)
        return Start(self._log.id, position, replaying=True)

    def replay(self, saved: SavedQuery, start: Start) -> None:
        """Moves a query to a cursor of its own, at a position in the past."""
        cursor = Cursor(self._router, self, UNLIMITED, kind="saved")
        self._replays[cursor] = saved
        self._router.retaining.add(cursor)
        self._move(saved, cursor)
        self._store_start(saved, start)
        saved.subscription.activate(start.position)
        if self._held:
            cursor.hold()
        cursor.seek(start.position, or_earliest=not start.position)

    def renew(self, saved: SavedQuery) -> None:
        """Applies a query's new interest or grants, from the position that it has reached."""
        before = saved.subscription
        self._subscribe(saved, before.cursor)
        if before.active:
            saved.subscription.activate(before.start)
        self._router.unsubscribe([before])

    def remove(self, saved: SavedQuery) -> None:
        del self._running[str(saved.id)]
        self._unsubscribe(saved.subscription)
        if not self._running:
            self._router.retaining.discard(self._cursor)

    def restrict_again(self, changed: Container[Grants]) -> None:
        for saved in self._running.values():
            if saved.grants in changed:
                self.renew(saved)

    async def resume(self, progress: LogPosition | None) -> None:
        """Resumes the stream after the stored position, as soon as the broker is connected to the root."""
        following = await self._locate(None)
        while unstarted := [saved for saved in self._running.values() if not saved.start]:
            for saved in unstarted:
                start = await self._locate(saved.definition.created)
                if saved.id in self and not saved.start:
                    self._begin_at(saved, start)
        log, running = self._log, [saved for saved in self._running.values() if self._shares(saved)]
        of_another_log = [saved for saved in running if saved.start and saved.start.log != log.id]
        for saved in running:
            in_this_log = saved.start and saved.start.log == log.id
            saved.subscription.activate(saved.start.position if saved.start and in_this_log else log.start)
        starts = (saved.subscription.start for saved in running if saved.start and not saved.start.replaying)
        first = min(starts, default=following)
        if progress and progress.log != log.id:
            self._record_gap(of_another_log, progress.position + 1, max(progress.position + 1, log.start - 1))
        elif progress:
            first = max(first, progress.position + 1)
        for saved in running:
            if saved.start and saved.start.replaying:
                self.replay(saved, Start(log.id, saved.subscription.start, replaying=True))
        self._cursor.seek(first)

    async def close(self) -> None:
        self._closing = True
        self._set_full(True)
        await self.writer.close()
        for cursor in (self._cursor, *self._replays):
            cursor.close()

    # As a consumer

    def deliver(self, delivery: Delivery) -> None:
        running = self._running
        if delivery.batch.changes:
            definitions = {name: running[name].definition for name in delivery.matches}
            if not (stored := with_notices(delivery, definitions)):
                return
            delivery = stored
        messages = delivery.envelope
        matching = [running[name] for name in delivery.matches]
        allowed = [saved for saved in matching if saved.grants.may_receive(messages.topic)]
        if not allowed:
            return
        ids = [saved.id for saved in allowed]
        log, replayed = self._log.id, not self._shares(allowed[0])
        step = partial(
            match_store.store, delivery=delivery, queries=ids, log=log, time=time.time(), replayed=replayed
        )
        size = len(messages.batch.data) + MATCH_SIZE * sum(map(len, delivery.matches.values()))
        destinations = {name for saved in allowed for name in saved.definition.destinations}
        self.writer.add(step, size, partial(self._wake, destinations))
        if replayed:
            self._store_start(allowed[0], Start(log, delivery.last_position + 1, replaying=True))

    def gap(self, cursor: Cursor, first: int, last: int) -> None:
        reading = (saved for saved in self._running.values() if saved.subscription.cursor is cursor)
        begun = [saved for saved in reading if saved.subscription.wants(last)]
        self._record_gap(begun, first, max(first, last))

    def caught_up(self, cursor: Cursor) -> None:
        if saved := self._replays.get(cursor):
            following = cursor.position + 1
            self._move(saved, self._cursor)
            self._begin_at(saved, following)

    @property
    def _log(self) -> LogInfo:
        assert self._router.root_status.log
        return self._router.root_status.log

    def _progress(self) -> LogPosition | None:
        return (
            LogPosition(self._log.id, self._cursor.position)
            if self._cursor.started and self._running
            else None
        )

    def _set_full(self, full: bool) -> None:
        """Pauses the cursors while the writer is full. They catch up from the log later, so nobody waits."""
        self._held = full or self._closing
        for cursor in (self._cursor, *self._replays):
            if self._held:
                cursor.hold()
            else:
                cursor.release()

    def _shares(self, saved: SavedQuery) -> bool:
        """Returns whether a query is on the shared cursor."""
        return saved.subscription.cursor is self._cursor

    def _subscribe(self, saved: SavedQuery, cursor: Cursor) -> None:
        interest = saved.grants.narrow(saved.interest)
        saved.subscription = self._router.subscribe(cursor, str(saved.id), interest)
        saved.subscription.text, saved.subscription.sql = saved.definition.text, bool(saved.definition.sql)

    def _unsubscribe(self, subscription: RoutedSubscription) -> None:
        self._router.unsubscribe([subscription])
        if self._replays.pop(subscription.cursor, None):
            subscription.cursor.close()

    def _move(self, saved: SavedQuery, cursor: Cursor) -> None:
        """Subscribes anew before it unsubscribes, so that a parent never stops sending what matches."""
        before = saved.subscription
        self._subscribe(saved, cursor)
        self._unsubscribe(before)

    def _begin_at(self, saved: SavedQuery, position: int) -> None:
        saved.subscription.activate(position)
        self._store_start(saved, Start(self._log.id, position))

    def _store_start(self, saved: SavedQuery, start: Start) -> None:
        saved.start = start
        self.writer.add(partial(query_store.begin, id=saved.id, start=start))

    def _record_gap(self, concerned: list[SavedQuery], first: int, last: int) -> None:
        if concerned:
            self._throttle.warning("saved queries may have missed messages", first=first, last=last)
            gaps = [(first, last, saved.id) for saved in concerned]
            self.writer.add(partial(query_store.record_gaps, gaps=gaps), MATCH_SIZE * len(gaps))

    async def _locate(self, time: float | None) -> int:
        answer: Page = await awaitable(partial(self._router.requests.request, Locate(time)))
        return answer.first
