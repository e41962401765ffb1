"""A broker's durable names, whatever protocol their subscribers speak."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from typing import NamedTuple

from seshat.filters.errors import QueryError
from seshat.filters.syntax import Dialect, parse_stored
from seshat.filters.tree import without_header_fallback
from seshat.overlay.interest import Interest

from ..access.grants import Grants
from ..access.users import Users
from ..common.errors import BrokerError
from ..common.logger import Throttle
from ..common.scheduler import in_background
from ..config import Config
from ..routing.requests import awaitable
from ..routing.router import Router
from ..routing.subscriber import Since, Subscriber
from ..routing.watch import Watch
from ..storage import Database, DataDir, at_start, for_client
from .name import SCHEMA, DurableName, DurableRecord, NameHolder, delete_record, load_records, write_records
from .offline import OfflineCursor


class DurableRequest(NamedTuple):
    """A client's request to subscribe under a durable name."""

    name: str
    text: str  # the query as it was written, for listings
    sql: bool
    interest: Interest
    since: Since | None = None
    watch: Watch | None = None


class Durables:
    """The durable names of all users. Any method that serves a client's request may raise BrokerError."""

    def __init__(self, config: Config, router: Router, users: Users, throttle: Throttle) -> None:
        self._router = router
        self._users = users
        self._day_first = config.day_first
        self._limit = config.limits.durable_names
        self._throttle = throttle
        self._database: Database | None = None
        self._names: defaultdict[str, dict[str, DurableName]] = defaultdict(dict)  # by user
        self._held: set[DurableName] = set()
        self._offline: dict[str, OfflineCursor] = {}  # by user
        self._changed: set[DurableName] = set()
        self._writing = asyncio.Lock()  # whoever gets it writes every change so far, so commits are shared
        self._saver: asyncio.Task[None] | None = None

    @property
    def available(self) -> bool:
        """Whether the broker has a data directory."""
        return self._database is not None

    async def open(self, data_dir: DataDir) -> None:
        self._database = await data_dir.database(SCHEMA)
        for record in await at_start(self._database.run(load_records)):
            name = self._add(record)
            with suppress(QueryError):
                name.interest = Interest(
                    record.topics,
                    parse_stored(record.query, record.sql, self._day_first),
                    bool(record.follows_keys),
                )
            self._release(name)

    async def close(self) -> None:
        await self._save_quietly()

    def __iter__(self) -> Iterator[DurableName]:
        self._require_database()
        return (name for names in self._names.values() for name in names.values())

    def exists(self, user: str, name: str) -> bool:
        return name in self._names.get(user, ())

    async def subscribe(
        self,
        subscriber: Subscriber,
        request: DurableRequest,
        then: Callable[[bool], None],
        on_loss: Callable[[str, str], None],
    ) -> None:
        """Stores the name, and then subscribes as `Subscriber.subscribe` does.

        If the name is later taken over or removed, the subscription ends and `on_loss` is told why.
        """
        user, since = subscriber.grants.user, request.since
        subscriber.grants.require_subscribe(request.interest.topics)
        subscriber.require_room(request.name)
        database = self._require_database()
        moves = since is not None and since.position is not None
        since = since or await self._now()
        async with self._writing:
            name = self._names[user].get(request.name)
            if not name and len(self._names[user]) >= self._limit:
                raise BrokerError("too-many", f"this user is at limits.durable_names, {self._limit}")
            dialect, interest = _meaning_of(request, name)

            def record() -> DurableRecord:
                at = name.since if name and not moves else since
                definition = user, request.name, request.text, dialect, interest.topics
                return DurableRecord(*definition, at.log, at.position, at.time, interest.changes)

            await for_client(database.run(write_records, [record()]))
            if name:
                self._free(name, "exists", "another connection has taken the durable subscription over")
                name.record = record()  # it may have moved meanwhile
            else:
                name = self._add(record())
            name.interest = interest
            try:
                if subscriber.closed:
                    raise BrokerError("shutdown", "the connection was closed")
                subscriber.subscribe(request.name, interest, name.since, then, name, request.watch)
            except BrokerError:
                self._release(name)  # it is stored, and must advance like any other offline name
                raise
            name.holder = NameHolder(subscriber, on_loss)
            self._held.add(name)

    async def acknowledge(self, grants: Grants, name: str, position: int) -> None:
        """Returns once it is on disk that the subscription is done up to that position."""
        found = self._find(grants, grants.user, name)
        if position > max(self._router.position, (found.record.position or 0) - 1):
            raise BrokerError("not-found", f"this broker has not reached position {position}")
        found.advance(position + 1)
        await self._save()

    async def remove(self, grants: Grants, user: str, name: str) -> None:
        async with self._writing:
            found = self._find(grants, user, name)
            await for_client(self._require_database().run(delete_record, user, name))
            self._free(found, "not-found", "the durable subscription was removed")
            del self._names[user][name]
            self._changed.discard(found)

    def tick(self) -> None:
        for offline in self._offline.values():
            offline.tick()
        for name in self._held:
            name.skip_unmatched()
        if self._changed and (not self._saver or self._saver.done()):
            self._saver = in_background(self._save_quietly())

    def _add(self, record: DurableRecord) -> DurableName:
        name = DurableName(record, self._router, self._changed.add, self._release)
        self._names[record.user][record.name] = name
        return name

    def _release(self, name: DurableName) -> None:
        """Hands a name that has no client to the offline cursor of its user."""
        self._held.discard(name)
        if (user := name.record.user) not in self._offline:
            self._offline[user] = OfflineCursor(self._router, self._users.grants_of(user))
        self._offline[user].add(name)

    def _free(self, name: DurableName, code: str, text: str) -> None:
        """Takes a name from its client, who is told why, or from the offline cursor."""
        name.dismiss_holder(code, text)
        if offline := self._offline.get(name.record.user):
            offline.remove(name.record.name)

    def _require_database(self) -> Database:
        if not self._database:
            raise BrokerError("no-data-dir", "durable subscriptions need a broker started with --data-dir")
        return self._database

    def _find(self, grants: Grants, user: str, name: str) -> DurableName:
        grants.require_access_to(user)
        self._require_database()
        if not (found := self._names.get(user, {}).get(name)):
            raise BrokerError("not-found", f"there is no durable subscription called {name}")
        return found

    async def _now(self) -> Since:
        """Returns the start for a new name: the next position, or the time if the root was never reached."""
        start = await awaitable(self._router.requests.confirm) or self._router.position + 1
        log = self._router.root_status.log
        return Since(start, log=log.id) if log else Since(time=time.time())

    async def _save(self) -> None:
        async with self._writing:
            if changed := list(self._changed):
                self._changed.clear()
                records = [copy(name.record) for name in changed]
                try:
                    await for_client(self._require_database().run(write_records, records))
                except BaseException:
                    self._changed.update(changed)
                    raise

    async def _save_quietly(self) -> None:
        """Stores the changed names, and only logs a failure, as no client waits for this."""
        try:
            await self._save()
        except BrokerError as error:
            self._throttle.warning("durable subscriptions could not be stored", reason=error.reason)


def _meaning_of(request: DurableRequest, stored: DurableName | None) -> tuple[Dialect, Interest]:
    """Returns how to read a request's query. A selector that the first release stored keeps its meaning."""
    interest = request.interest
    if (
        stored
        and request.sql
        and (stored.record.query, stored.record.sql) == (request.text, Dialect.SQL_ON_BODY)
    ):
        query = without_header_fallback(interest.query)
        return Dialect.SQL_ON_BODY, Interest(interest.topics, query, interest.changes)
    return Dialect.of(request.sql), interest
