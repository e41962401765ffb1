"""The one router: every message enters by `publish`, and comes back numbered by `receive`."""

from __future__ import annotations

import math
import secrets
from array import array
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Protocol

from msgspec.structs import replace

from seshat.filters.batch import Batch
from seshat.filters.index import Index
from seshat.filters.tree import ALWAYS
from seshat.overlay.ends import Upstream
from seshat.overlay.interest import Interest
from seshat.overlay.link import Uplink
from seshat.overlay.stream import Locate, Numbered, Page, Publication, Question, Reach, Receipt

from ..access.grants import Grants
from .cursor import Cursor
from .delivery import Delivery
from .pages import Pages
from .query_set import QuerySet
from .scheduler import TURN, Scheduler
from .table import NEVER, Subscription, Table

SWEEP_TIME = 0.005  # a client that leaves with 100,000 subscriptions is cleared up in turns this long


@dataclass
class Counters:
    messages_in: int = 0
    messages_out: int = 0
    rejected: int = 0
    refused: int = 0
    duplicates: int = 0


class Child(Protocol):
    def reached(self, reach: Reach, position: int) -> None: ...

    def needs(self) -> Iterable[int]: ...

    def poll(self) -> None: ...


class Router:
    """A `Downstream`. Whoever makes it sets its `upstream`: a `Root` or an `Uplink`."""

    upstream: Upstream

    def __init__(
        self,
        scheduler: Scheduler,
        index: Index,
        accept: QuerySet | None = None,
        quarantine: Callable[[Batch], None] | None = None,
    ) -> None:
        self.id = secrets.token_hex(8)
        self.scheduler = scheduler
        self.table = Table(index)
        self.pages = Pages(self.ask)
        self.counters = Counters()
        self.reach = Reach()
        self.received = 0
        self.position = 0  # consumers have been given all that they want up to here
        self.cursors: set[Cursor] = set()
        self.children: dict[Child, None] = {}
        self.awaited: set[Cursor] = set()  # the root holds publishers up before these miss anything
        self._accept = accept
        self._quarantine = quarantine
        self._cancelled: deque[Subscription] = deque()
        self._fences: dict[object, Callable[[int | None], None]] = {}
        self._unasked: dict[object, list[Callable[[], None]]] = {}  # by asker, until the root is in reach
        self._pausers: set[object] = set()
        self._backlog: deque[Iterator[None]] = deque()  # pages that wait for their turn, or are half done

    @property
    def idle(self) -> bool:
        """Otherwise some consumers may be about to get messages up to `position`."""
        return not self._backlog

    # Towards the root

    def publish(self, publication: Publication, grants: Grants, then: Callable[[Receipt], None]) -> None:
        batch = publication.batch
        self.counters.messages_in += len(batch)
        if not grants.may_publish(publication.topic):
            self.counters.refused += len(batch)
            then(Receipt(refused=len(batch)))
            return
        if self._accept:
            publication = replace(publication, batch=batch.take(self._admit(self._accept, batch)))
        refused = len(batch) - len(publication.batch)
        if not publication.batch:
            then(Receipt(refused=refused))
        else:
            self.upstream.submit(publication, partial(self._settle, refused, then))

    def subscribe(self, cursor: Cursor, name: str, interest: Interest, start: int) -> Subscription:
        subscription = self.table.add(cursor, name, interest, start)
        self._register(subscription.interest)
        return subscription

    def unsubscribe(self, subscriptions: Iterable[Subscription]) -> None:
        sweeping = bool(self._cancelled)
        for subscription in subscriptions:
            subscription.start = NEVER
            self.drop_questions(subscription)
            self._cancelled.append(subscription)
        if not sweeping:
            self._sweep()

    def restrict_again(self, changed: Container[Grants]) -> None:
        """These users have another restriction now."""
        for subscription in [each for each in self.table if each.cursor.grants in changed]:
            before = subscription.interest
            self.table.remove(subscription)
            self.table.file(subscription)
            self._register(subscription.interest)
            self.upstream.withdraw(before)

    def ask(self, question: Question, then: Callable[[Page], None], asker: object = None) -> None:
        """No answer overtakes the stream, or pages filtered by older interests could follow a fence."""

        def in_turn(answer: Page) -> None:
            if self._backlog:
                self._backlog.append(map(then, [answer]))
            else:
                then(answer)

        if self.reach.connected:
            self.upstream.ask(question, in_turn)
        else:
            self._unasked.setdefault(asker, []).append(partial(self.upstream.ask, question, in_turn))

    def drop_questions(self, asker: object) -> None:
        """Those that wait for the root to be in reach. Any that are on their way are still answered."""
        self._unasked.pop(asker, None)

    def fence(self, then: Callable[[int | None], None]) -> None:
        """Gives the position from which all subscriptions so far are in force, or None without the root."""
        if not self.reach.connected:
            then(None)
            return
        self._fences[fence := object()] = then
        self.ask(Locate(), partial(self._fenced, fence))

    def pause(self, who: object) -> None:
        """Stops the stream at this broker, until all who asked for that have resumed it."""
        self._pausers.add(who)
        self.upstream.pause()

    def resume(self, who: object) -> None:
        self._pausers.discard(who)
        if not self._pausers:
            self.upstream.resume()

    # From the root

    def reached(self, reach: Reach, position: int) -> None:
        before, new_log = self.reach, reach.log != self.reach.log
        if new_log:
            self.flush()
            self.pages.forget()
        self.reach = reach
        owed = [(cursor, cursor.position + 1) for cursor in self.cursors if cursor.placed] if new_log else []
        if new_log:
            self.received = self.position = position
        for child in list(self.children):
            child.reached(reach, self.position)
        if new_log and before.log:
            self._start_over(owed)
        if reach.connected:
            unasked, self._unasked = self._unasked, {}
            for ask in chain.from_iterable(unasked.values()):
                ask()
        else:
            fences, self._fences = self._fences, {}
            for then in fences.values():
                then(None)

    def receive(self, page: Page) -> None:
        self.received = max(self.received, page.last)
        self._backlog.append(self._deliver(page))
        if self not in self._pausers:
            self._take_turn()

    def flush(self) -> None:
        """Delivers all that was received, however long that takes."""
        self._work(deadline=math.inf)

    def replay(self, page: Page, cursor: Cursor, take: Callable[[Delivery], None]) -> int:
        """Gives `take` what a page from the log holds for a cursor, for one turn. Returns how far it got."""
        deadline = self.scheduler.time() + TURN
        for messages in page.batches:
            for last in self._route(self._accepted(messages), lambda _, delivery: take(delivery), cursor):
                if self.scheduler.time() > deadline:
                    return last
        return page.last

    def visible(self, sample: Iterable[Numbered], grants: Grants) -> list[Numbered]:
        """The part of the root's sample that somebody here may see."""
        batches = [self._accepted(messages) for messages in sample if grants.may_receive(messages.topic)]
        if grants.restrict != ALWAYS:
            restriction = QuerySet([grants.restrict], day_first=self.table.index.day_first)
            batches = [restriction.filter(messages) for messages in batches]
        return [messages for messages in batches if messages]

    def needs(self) -> Iterator[int]:
        if self.awaited and isinstance(self.upstream, Uplink):
            yield self.position + 1  # they may fall behind in what is still on its way here
        yield from (cursor.floor for cursor in self.awaited if cursor.placed and not cursor.live)
        for child in self.children:
            yield from child.needs()

    def poll(self) -> None:
        for child in list(self.children):
            child.poll()

    def _register(self, interest: Interest) -> None:
        self.pages.forget()
        self.upstream.register(interest)

    def _settle(self, refused: int, then: Callable[[Receipt], None], receipt: Receipt) -> None:
        self.counters.duplicates += receipt.duplicates
        then(replace(receipt, refused=receipt.refused + refused) if refused else receipt)

    def _take_turn(self) -> None:
        self._work(deadline=self.scheduler.time() + TURN)
        if self._backlog:
            self.pause(self)
            self.scheduler.call_soon(self._take_turn)
        elif self in self._pausers:
            self.resume(self)

    def _work(self, deadline: float) -> None:
        while self._backlog:
            try:
                for _ in self._backlog[0]:
                    if self.scheduler.time() > deadline:
                        return
            except Exception as error:  # the rest of that page shows as a gap before the next
                self._report(error)
            self._backlog.popleft()

    def _report(self, error: Exception) -> None:
        """Leaves a bug to the event loop to log. Raised here, it would stop the stream for everybody."""

        def fail() -> None:
            raise error

        self.scheduler.call_soon(fail)

    def _deliver(self, page: Page) -> Iterator[None]:
        """Yields wherever others may have a turn."""
        if page.first > self.position + 1:
            owed = [(cursor, cursor.position + 1) for cursor in self.cursors if cursor.live]
            self.position = page.first - 1
            for cursor, first in owed:
                if first < page.first:
                    cursor.consumer.gap(cursor, first, page.first - 1)
        for messages in page.batches:
            if isinstance(self.upstream, Uplink):  # a root did this when it was published
                self.counters.messages_in += len(messages)
                if self._accept:
                    messages = messages.take(self._admit(self._accept, messages.batch))
            for _ in self._route(messages, lambda cursor, delivery: cursor.consumer.deliver(delivery)):
                yield
        self.position = max(self.position, page.last)

    def _route(
        self, messages: Numbered, give: Callable[[Cursor, Delivery], None], only: Cursor | None = None
    ) -> Iterator[int]:
        """Yields the last position of each slice that is done."""
        for part in self.table.slicer.slices(messages):
            started = self.scheduler.time()
            routes = self.table.route(part, only)
            messages.batch.scan = None  # the log may keep the batch for long
            if not only:
                self.position = part.positions[-1]
            for cursor, delivery in routes:
                self.counters.messages_out += len(delivery.messages)
                try:
                    give(cursor, delivery)
                except Exception as error:
                    self._report(error)
            self.table.slicer.took(len(part), self.scheduler.time() - started)
            yield part.positions[-1]

    def _accepted(self, messages: Numbered) -> Numbered:
        """For messages that come a second time, and so are neither counted nor quarantined."""
        return self._accept.filter(messages) if self._accept else messages

    def _admit(self, accept: QuerySet, batch: Batch) -> array[int]:
        passing = accept.passing(batch)
        self.counters.refused += len(batch) - len(passing)
        if self._quarantine and len(passing) < len(batch):
            self._quarantine(batch.without(passing))
        return passing

    def _fenced(self, fence: object, answer: Page) -> None:
        if then := self._fences.pop(fence, None):
            then(answer.first)

    def _start_over(self, owed: list[tuple[Cursor, int]]) -> None:
        """The root has another log. What the old one had beyond each cursor, if anything, is lost."""
        for subscription in self.table:
            if subscription.start != NEVER:
                subscription.start = 0
        for cursor, first in owed:
            cursor.consumer.gap(cursor, first, self.position)
            if cursor.placed:
                cursor.seek(self.position + 1)

    def _sweep(self) -> None:
        deadline = self.scheduler.time() + SWEEP_TIME
        while self._cancelled:
            # The latest first: it is the likeliest to be covered, and then uncovers nothing as it goes.
            subscription = self._cancelled.pop()
            self.table.remove(subscription)
            self.upstream.withdraw(subscription.interest)
            if self._cancelled and self.scheduler.time() > deadline:
                self.scheduler.call_soon(self._sweep)
                return
