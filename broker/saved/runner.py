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
from ..routing.cursor import Cursor
from ..routing.delivery import Delivery
from ..routing.router import Router
from ..routing.table import NEVER, Subscription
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
    subscription: Subscription = field(init=False)


class Runner:
    def __init__(
        self, router: Router, database: Database, throttle: Throttle, wake: Callable[[set[str | None]], None]
    ) -> None:
        """`wake` is told the destinations for which something has been stored."""
        self.writer = BatchWriter(database, throttle, self._place, self._set_full)
        self._router = router
        self._throttle = throttle
        self._wake = wake
        self._cursor = Cursor(router, self, UNLIMITED)
        self._closing = False
        self._running: dict[str, SavedQuery] = {}  # by the name of its subscription

    def __contains__(self, id: object) -> bool:
        return str(id) in self._running

    def add(self, saved: SavedQuery) -> None:
        """It matches nothing until `begin` or `resume` has said from where."""
        self._running[str(saved.id)] = saved
        self._router.awaited.add(self._cursor)
        self._subscribe(saved, NEVER)

    async def begin(self, saved: SavedQuery) -> None:
        """Returns once it is in force at the root, or is known to be out of reach."""

        def fenced(start: int | None) -> None:
            if self._router.reach.log and saved.id in self and not saved.start:
                self._begin_at(saved, start or self._router.position + 1)
            done.set()

        done = asyncio.Event()
        self._router.fence(fenced)
        await done.wait()
        await self.writer.flush()  # should that fail, the time at which it was saved stands in

    def remove(self, saved: SavedQuery) -> None:
        del self._running[str(saved.id)]
        self._router.unsubscribe([saved.subscription])
        if not self._running:
            self._router.awaited.discard(self._cursor)

    def restrict_again(self, changed: Container[Grants]) -> None:
        for saved in self._running.values():
            if saved.grants in changed:
                before = saved.subscription
                self._subscribe(saved, before.start)
                self._router.unsubscribe([before])

    async def resume(self, place: LogPosition | None) -> None:
        """Takes the stream up after that place, as soon as the root is in reach."""
        following = await self._locate(None)
        while unplaced := [saved for saved in self._running.values() if not saved.start]:
            for saved in unplaced:
                start = await self._locate(saved.definition.created)
                if saved.id in self and not saved.start:
                    self._begin_at(saved, start)
        log, running = self._log, list(self._running.values())
        of_another_log = [saved for saved in running if saved.start and saved.start.log != log.id]
        for saved in running:
            saved.subscription.start = (
                saved.start.position if saved.start and saved.start.log == log.id else log.start
            )
        first = min((saved.subscription.start for saved in running), default=following)
        if place and place.log != log.id:
            self._record_gap(of_another_log, place.position + 1, max(place.position + 1, log.start - 1))
        elif place:
            first = max(first, place.position + 1)
        self._cursor.seek(first)

    async def close(self) -> None:
        self._closing = True
        self._cursor.hold()
        await self.writer.close()
        self._cursor.close()

    # As a consumer

    def deliver(self, delivery: Delivery) -> None:
        messages, running = delivery.messages, self._running
        matching = [running[name] for name, _, _ in delivery.spans()]
        allowed = [saved for saved in matching if saved.grants.may_receive(messages.topic)]
        if not allowed:
            return
        ids = [saved.id for saved in allowed]
        step = partial(match_store.store, delivery=delivery, queries=ids, log=self._log.id, time=time.time())
        size = len(messages.batch.data) + MATCH_SIZE * sum(map(len, delivery.selection.matches))
        destinations = {saved.definition.destination for saved in allowed}
        self.writer.add(step, size, partial(self._wake, destinations))

    def gap(self, cursor: Cursor, first: int, last: int) -> None:
        begun = [saved for saved in self._running.values() if saved.subscription.start <= last]
        self._record_gap(begun, first, max(first, last))

    def caught_up(self, cursor: Cursor) -> None:
        pass

    @property
    def _log(self) -> LogInfo:
        assert self._router.reach.log
        return self._router.reach.log

    def _place(self) -> LogPosition | None:
        return (
            LogPosition(self._log.id, self._cursor.position)
            if self._cursor.placed and self._running
            else None
        )

    def _set_full(self, full: bool) -> None:
        """The stream goes on for everybody else. This cursor catches up from the log."""
        if full or self._closing:
            self._cursor.hold()
        else:
            self._cursor.release()

    def _subscribe(self, saved: SavedQuery, start: int) -> None:
        interest = saved.grants.narrow(saved.interest)
        saved.subscription = self._router.subscribe(self._cursor, str(saved.id), interest, start)

    def _begin_at(self, saved: SavedQuery, position: int) -> None:
        saved.start, saved.subscription.start = LogPosition(self._log.id, position), position
        self.writer.add(partial(query_store.begin, id=saved.id, start=saved.start))

    def _record_gap(self, concerned: list[SavedQuery], first: int, last: int) -> None:
        if concerned:
            self._throttle.warning("saved queries may have missed messages", first=first, last=last)
            gaps = [(first, last, saved.id) for saved in concerned]
            self.writer.add(partial(query_store.record_gaps, gaps=gaps), MATCH_SIZE * len(gaps))

    async def _locate(self, time: float | None) -> int:
        def answered(page: Page) -> None:
            if not answer.done():
                answer.set_result(page.first)

        answer: asyncio.Future[int] = asyncio.Future()
        self._router.ask(Locate(time), answered)
        return await answer
