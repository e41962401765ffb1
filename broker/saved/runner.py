"""Runs all saved queries on one cursor.

So the log is read once however many there are, a message comes once with all the queries that it matched,
and one position says how far they have got. Each user's grants are therefore applied here, query by query.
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
from ..storage import Database
from . import match_store, query_store
from .query_store import Definition, LogPosition
from .writer import BatchWriter

MATCH_SIZE = 64  # what one match costs in memory while it is being stored


@dataclass(eq=False)
class SavedQuery:
    id: int
    definition: Definition
    interest: Interest
    grants: Grants
    start: LogPosition | None = None
    subscription: RoutedSubscription = field(init=False)


class QueryRunner:
    """The consumer of the cursor that all saved queries share."""

    def __init__(
        self, router: Router, database: Database, throttle: Throttle, wake: Callable[[set[str | None]], None]
    ) -> None:
        """`wake` is told the destinations for which something has been stored."""
        self.writer = BatchWriter(database, throttle, self._progress, self._set_full)
        self._router = router
        self._throttle = throttle
        self._wake = wake
        self._cursor = Cursor(router, self, UNLIMITED)
        self._closing = False
        self._running: dict[str, SavedQuery] = {}  # by the name of its subscription

    def __contains__(self, id: object) -> bool:
        return str(id) in self._running

    def add(self, saved: SavedQuery) -> None:
        """Adds a query, which matches nothing until `begin` or `resume` has given it a start."""
        self._running[str(saved.id)] = saved
        self._router.retaining.add(self._cursor)
        self._subscribe(saved)

    async def begin(self, saved: SavedQuery) -> bool:
        """Starts a new query at the live stream, and returns whether the root has confirmed it."""

        def confirmed(start: int | None) -> None:
            if self._router.root_status.log and saved.id in self and not saved.start:
                self._begin_at(saved, start or self._router.position + 1)
            done.set()

        done = asyncio.Event()
        self._router.requests.confirm(confirmed)
        await done.wait()
        await self.writer.flush()  # should that fail, the time at which it was saved stands in
        return self._router.root_status.connected

    def remove(self, saved: SavedQuery) -> None:
        del self._running[str(saved.id)]
        self._router.unsubscribe([saved.subscription])
        if not self._running:
            self._router.retaining.discard(self._cursor)

    def restrict_again(self, changed: Container[Grants]) -> None:
        for saved in self._running.values():
            if saved.grants in changed:
                before = saved.subscription
                self._subscribe(saved)
                if before.active:
                    saved.subscription.activate(before.start)
                self._router.unsubscribe([before])

    async def resume(self, progress: LogPosition | None) -> None:
        """Resumes the stream after the stored position, as soon as the broker is connected to the root."""
        following = await self._locate(None)
        while unstarted := [saved for saved in self._running.values() if not saved.start]:
            for saved in unstarted:
                start = await self._locate(saved.definition.created)
                if saved.id in self and not saved.start:
                    self._begin_at(saved, start)
        log, running = self._log, list(self._running.values())
        of_another_log = [saved for saved in running if saved.start and saved.start.log != log.id]
        for saved in running:
            in_this_log = saved.start and saved.start.log == log.id
            saved.subscription.activate(saved.start.position if saved.start and in_this_log else log.start)
        first = min((saved.subscription.start for saved in running), default=following)
        if progress and progress.log != log.id:
            self._record_gap(of_another_log, progress.position + 1, max(progress.position + 1, log.start - 1))
        elif progress:
            first = max(first, progress.position + 1)
        self._cursor.seek(first)

    async def close(self) -> None:
        self._closing = True
        self._cursor.hold()
        await self.writer.close()
        self._cursor.close()

    # As a consumer

    def deliver(self, delivery: Delivery) -> None:
        messages, running = delivery.envelope, self._running
        matching = [running[name] for name in delivery.matches]
        allowed = [saved for saved in matching if saved.grants.may_receive(messages.topic)]
        if not allowed:
            return
        ids = [saved.id for saved in allowed]
        step = partial(match_store.store, delivery=delivery, queries=ids, log=self._log.id, time=time.time())
        size = len(messages.batch.data) + MATCH_SIZE * sum(map(len, delivery.matches.values()))
        destinations = {saved.definition.destination for saved in allowed}
        self.writer.add(step, size, partial(self._wake, destinations))

    def gap(self, cursor: Cursor, first: int, last: int) -> None:
        begun = [saved for saved in self._running.values() if saved.subscription.wants(last)]
        self._record_gap(begun, first, max(first, last))

    def caught_up(self, cursor: Cursor) -> None:
        pass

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
        """Holds the cursor while the writer is full. It catches up from the log, and delays nobody."""
        if full or self._closing:
            self._cursor.hold()
        else:
            self._cursor.release()

    def _subscribe(self, saved: SavedQuery) -> None:
        interest = saved.grants.narrow(saved.interest)
        saved.subscription = self._router.subscribe(self._cursor, str(saved.id), interest)

    def _begin_at(self, saved: SavedQuery, position: int) -> None:
        saved.start = LogPosition(self._log.id, position)
        saved.subscription.activate(position)
        self.writer.add(partial(query_store.begin, id=saved.id, start=saved.start))

    def _record_gap(self, concerned: list[SavedQuery], first: int, last: int) -> None:
        if concerned:
            self._throttle.warning("saved queries may have missed messages", first=first, last=last)
            gaps = [(first, last, saved.id) for saved in concerned]
            self.writer.add(partial(query_store.record_gaps, gaps=gaps), MATCH_SIZE * len(gaps))

    async def _locate(self, time: float | None) -> int:
        answer: Page = await awaitable(partial(self._router.requests.request, Locate(time)))
        return answer.first
