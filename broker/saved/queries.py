"""A broker's saved queries, and the work that goes on for them in the background."""

import asyncio
import secrets
import time
from collections import defaultdict
from collections.abc import Container, Sequence
from functools import partial
from sqlite3 import Connection

from seshat.filters.batch import Batch
from seshat.filters.errors import QueryError
from seshat.filters.index.single import matching
from seshat.filters.syntax import parse_stored
from seshat.filters.tree import ALWAYS, NEVER, Query

from ..access.grants import Grants
from ..access.users import Users
from ..common.errors import BrokerError, ConfigError
from ..common.logger import Throttle
from ..common.scheduler import in_background
from ..config import Config
from ..destinations import Match, make_destination
from ..publishing import Intake
from ..routing.cursor import RoutedSubscription
from ..routing.now import require_times
from ..routing.requests import awaitable
from ..routing.subscriber import Since
from ..routing.watch import keyed_topics
from ..storage import Database, DataDir, at_start, for_client
from . import match_store, outbox, query_store
from .expiry import keep_expiring
from .match_store import MatchFilter
from .optimize import Redundancy, findings
from .outbox import Ref
from .query_store import Definition, Tally
from .runner import QueryRunner, SavedQuery
from .sender import disconnect
from .senders import Senders


class SavedQueries:
    """The saved queries of all users. Any method that serves a client's request may raise BrokerError."""

    def __init__(self, config: Config, intake: Intake, users: Users, throttle: Throttle) -> None:
        self.senders = Senders(config, intake, users, throttle)
        self.most_per_user = config.limits.saved_queries
        self._by_user: defaultdict[str, dict[str, SavedQuery]] = defaultdict(dict)
        self._config = config
        self._router = intake.router
        self._users = users
        self._throttle = throttle
        self._database: Database | None = None
        self._changing = asyncio.Lock()
        self._tasks: list[asyncio.Task[None]] = []

    async def open(self, data_dir: DataDir) -> None:
        database = await data_dir.database(query_store.SCHEMA)
        await at_start(database.run_without_transaction(match_store.tune))
        self._runner = QueryRunner(self._router, database, self._throttle, self._wake)
        for id, definition, start in await at_start(database.run(query_store.load)):
            self._restore(id, definition).start = start
        progress = await at_start(database.run(query_store.load_progress))
        self._database = database
        expiry = keep_expiring(database, self._config, self._throttle)
        self._tasks = [*map(in_background, [self._runner.resume(progress), expiry])]
        self.senders.start(database, self._runner, self._allowed)

    async def close(self) -> None:
        if self._database:
            for task in self._tasks:
                task.cancel()
            await self.senders.stop()
            await asyncio.wait(self._tasks)
            await self._runner.close()

    def require_database(self) -> Database:
        if not self._database:
            raise BrokerError("no-data-dir", "saved queries need a broker started with --data-dir")
        return self._database

    def check(self, destinations: Sequence[str], since: Since | None = None) -> None:
        """Raises BrokerError unless a query could have these destinations and this start."""
        if unknown := [name for name in destinations if name not in self.senders.by_name]:
            known = ", ".join(self.senders.by_name) or "none"
            raise BrokerError(
                "not-found", f"there is no destination called {unknown[0]}; this broker has {known}"
            )
        if since and not self._router.root_status.connected:
            raise BrokerError("no-parent", "a query can start in the past only while the root is connected")

    def check_keyed(self, topics: str, grants: Grants) -> None:
        """Raises BrokerError if it is known that a query on these topics could not follow keys."""
        if self._router.root_status.connected:
            keyed_topics(self._router.root_status, topics, grants)

    async def add(self, definition: Definition, query: Query, since: Since | None, *, replace: bool) -> bool:
        """Stores and starts a query that has passed `check`. Returns whether it is active at the root."""
        database, own = self.require_database(), self._by_user[definition.user]
        require_times(self._router.root_status, query)
        grants = self._users.grants_of(definition.user)
        await awaitable(partial(self._router.prepare, grants, definition.interest(query)))
        start = await self._runner.locate(since) if since else None
        async with self._changing:
            if saved := own.get(definition.name):
                if not replace:
                    raise BrokerError("exists", f"there is a saved query called {definition.name} already")
                definition = definition._replace(created=saved.definition.created)
                await for_client(database.run(_replace, saved, definition))
                saved.definition, saved.interest = definition, definition.interest(query)
                saved.parse_error = None
                self._runner.renew(saved)
                self._wake(set(definition.destinations))
            elif len(own) >= self.most_per_user:
                raise BrokerError("too-many", f"this user is at limits.saved_queries, {self.most_per_user}")
            else:
                id = await for_client(database.run(query_store.add, definition))
                saved = self._run(id, definition, query)
            if start:
                self._runner.replay(saved, start)
        return await self._runner.begin(saved)

    async def remove(self, user: str, name: str) -> None:
        database = self.require_database()
        async with self._changing:
            if not (saved := self._by_user.get(user, {}).get(name)):
                raise BrokerError("not-found", f"there is no saved query called {name}")
            await for_client(database.run(_remove, saved))
            del self._by_user[user][name]
            self._runner.remove(saved)

    def by_owner(self) -> dict[tuple[str, str], SavedQuery]:
        """Returns all saved queries, by user and name."""
        self.require_database()
        return {(user, name): saved for user, own in self._by_user.items() for name, saved in own.items()}

    def definition_of(self, subscription: RoutedSubscription) -> Definition | None:
        """Returns the saved query that a subscription runs, unless that has been removed."""
        saved = self._runner.query_of(subscription)
        return saved.definition if saved else None

    async def tallies(self, queries: Sequence[SavedQuery]) -> list[tuple[SavedQuery, Tally]]:
        """Returns the counters of these queries, less any that is removed meanwhile."""
        database = await self._up_to_date()
        tallies = await for_client(database.run(query_store.tallies, [saved.id for saved in queries]))
        return [(saved, tallies[saved.id]) for saved in queries if saved.id in tallies]

    async def matches(self, search: MatchFilter, grants: Grants) -> tuple[list[Match], Ref | None]:
        """Returns the visible part of a page of matches, and where the page ends if more follow."""
        database = await self._up_to_date()
        if not (found := await for_client(match_store.read(database, match_store.find, search))):
            raise BrokerError("not-found", f"there is no saved query called {search.name}")
        page, more = found
        shown = self._visible(page, grants)
        return list(shown.values()), next(reversed(page)) if more else None

    async def findings(self, owner: str | None) -> list[Redundancy]:
        """Returns the queries that add nothing to the others of their user. None stands for all users."""
        self.require_database()
        return await findings(
            [list(own.values()) for user, own in self._by_user.items() if owner in (None, user)]
        )

    def failure(self, saved: SavedQuery) -> str | None:
        """Returns why a query cannot match, or why its matches are stuck, if that is so."""
        if failure := saved.parse_error or self._runner.writer.failure:
            return failure
        failures, destinations = [], saved.definition.destinations
        for name in destinations:
            sender = self.senders.by_name.get(name)
            if failure := sender.failure if sender else "the destination is no longer in the configuration":
                failures.append(f"{name}: {failure}" if len(destinations) > 1 else failure)
        return "; ".join(failures) or None

    async def test_destination(self, name: str, user: str, message: bytes) -> list[str]:
        """Sends one match at once, on a new connection, and returns the placeholders that stayed empty."""
        self.check([name])
        try:
            destination, endpoint = make_destination(
                name, self.senders.settings[name], self._config.day_first, self.senders
            )
        except ConfigError as error:  # a file that it needs has changed since the settings were read
            raise BrokerError("refused", str(error)) from None
        log = f"test-{secrets.token_hex(8)}"  # a new key each time, or a receiver would drop the second test
        match = Match(user, "test", log, 0, time.time(), "test", message)
        try:
            await destination.send([match])
        except Exception as error:
            raise BrokerError("refused", f"{name} did not take the match: {endpoint.reason(error)}") from None
        finally:
            await disconnect(destination)
        return await asyncio.to_thread(endpoint.empty_placeholders, match)

    def restrict_again(self, changed: Container[Grants]) -> None:
        if self._database:
            self._runner.restrict_again(changed)

    def tick(self) -> None:
        if self._database:
            self._runner.writer.tick()

    async def _up_to_date(self) -> Database:
        """Returns the database, once the queued matches are stored, unless the disk is failing."""
        database = self.require_database()
        if not self._runner.writer.failure:
            await self._runner.writer.flush()
        return database

    def _restore(self, id: int, definition: Definition) -> SavedQuery:
        """Runs a stored query. One that cannot be parsed matches nothing, but can be replaced or removed."""
        try:
            query, error = parse_stored(definition.text, definition.sql, bool(definition.day_first)), None
        except QueryError as mistake:
            query, error = NEVER, f"the stored query cannot be parsed: {mistake}"
            self._throttle.warning(
                "a saved query matches nothing", user=definition.user, name=definition.name, reason=error
            )
        saved = self._run(id, definition, query)
        saved.parse_error = error
        return saved

    def _run(self, id: int, definition: Definition, query: Query) -> SavedQuery:
        saved = SavedQuery(id, definition, definition.interest(query), self._users.grants_of(definition.user))
        self._by_user[definition.user][definition.name] = saved
        self._runner.add(saved)
        return saved

    def _wake(self, destinations: set[str]) -> None:
        for name in self.senders.by_name.keys() & destinations:
            self.senders.by_name[name].wanted.set()

    def _allowed(self, matches: dict[Ref, Match]) -> dict[Ref, Match]:
        """Returns the matches that their owners may still see."""
        by_user: defaultdict[str, dict[Ref, Match]] = defaultdict(dict)
        for ref, match in matches.items():
            by_user[match.user][ref] = match
        allowed: dict[Ref, Match] = {}
        for user, own in by_user.items():
            allowed |= self._visible(own, self._users.grants_of(user))
        return dict(sorted(allowed.items()))

    def _visible(self, matches: dict[Ref, Match], grants: Grants) -> dict[Ref, Match]:
        """Returns the stored matches that a user may see, by the grants as they are now."""
        topics = set(filter(grants.may_receive, {match.topic for match in matches.values()}))
        shown = {ref: match for ref, match in matches.items() if match.topic in topics}
        if grants.restrict == ALWAYS or not shown:
            return shown
        refs = list(shown)
        batch = Batch.of([shown[ref].message for ref in refs], [shown[ref].headers for ref in refs])
        return {refs[at]: shown[refs[at]] for at in matching(batch, grants.restrict, self._config.day_first)}


def _remove(connection: Connection, saved: SavedQuery) -> None:
    outbox.withdraw(connection, saved.id, saved.definition.destinations)
    query_store.remove(connection, saved.id)


def _replace(connection: Connection, saved: SavedQuery, definition: Definition) -> None:
    """Changes a query. Its matches and counts stay, and so does what waits for its remaining destinations."""
    query_store.redefine(connection, saved.id, definition)
    if (before := saved.definition.destinations) != definition.destinations:
        outbox.withdraw(
            connection, saved.id, [name for name in before if name not in definition.destinations]
        )
        outbox.recount(connection, saved.id)
