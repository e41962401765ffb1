"""A broker's groups, whatever protocol their members speak."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from seshat.filters.errors import QueryError
from seshat.filters.syntax import Dialect, parse_stored
from seshat.overlay.interest import Interest

from ..access.grants import Grants
from ..access.users import Users
from ..common.errors import BrokerError
from ..common.logger import Throttle
from ..config import Config
from ..routing.requests import awaitable
from ..routing.router import Router
from ..routing.subscriber import Since
from ..storage import DataDir
from .group import GroupServices, GroupTotals, WorkGroup
from .progress import GroupProgress, GroupState
from .store import GroupQuery, GroupStore

TICKED_AT_ONCE = 250


class GroupRequest(NamedTuple):
    """A client's request to join a group."""

    name: str
    query: GroupQuery
    interest: Interest
    since: Since | None = None


class Groups:
    """The groups of all users. Any method that serves a client's request may raise BrokerError."""

    def __init__(self, config: Config, router: Router, users: Users, throttle: Throttle) -> None:
        self.totals = GroupTotals()
        self._store = GroupStore(throttle)
        self._services = GroupServices(router, self._store, self.totals, throttle, config.limits.pending)
        self._users = users
        self._day_first = config.day_first
        self._limit = config.limits.groups
        self._groups: defaultdict[str, dict[str, WorkGroup]] = defaultdict(dict)  # by user
        self._to_tick: list[WorkGroup] = []

    async def open(self, data_dir: DataDir) -> None:
        for (user, name), record in (await self._store.open(data_dir)).items():
            grants, interest = self._users.grants_of(user), self._interest_of(record[0])
            self._groups[user][name] = WorkGroup(self._services, grants, name, record, interest)

    async def close(self) -> None:
        self._to_tick.clear()
        await self._store.close()

    def __iter__(self) -> Iterator[WorkGroup]:
        return (group for groups in self._groups.values() for group in groups.values())

    def get(self, user: str, name: str) -> WorkGroup | None:
        return self._groups.get(user, {}).get(name)

    def find(self, user: str, name: str) -> WorkGroup:
        if not (group := self.get(user, name)):
            raise BrokerError("not-found", f"there is no group called {name}")
        return group

    def get_or_create(self, grants: Grants, request: GroupRequest) -> WorkGroup:
        """Returns the group that a new member asks for. It is created, or given the new query, if needed."""
        groups = self._groups[grants.user]
        if not (group := groups.get(request.name)):
            if len(groups) >= self._limit:
                raise BrokerError("too-many", f"this user is at limits.groups, {self._limit}")
            record = request.query, _first_state(request.since)
            group = groups[request.name] = WorkGroup(
                self._services, grants, request.name, record, request.interest
            )
            group.note_change()
        elif (group.interest, group.query.select) != (request.interest, request.query.select):
            if group.clients:
                raise BrokerError("exists", _conflict(group))
            group.change_query(request.query, request.interest)
        return group

    async def settled(self) -> bool:
        """Waits until the groups are stored and the root has their queries. Returns False without a root."""
        confirmed = await awaitable(self._services.router.requests.confirm) is not None
        await self.stored()
        return confirmed

    async def stored(self) -> None:
        if error := await awaitable(self._store.commit):
            raise error

    async def remove(self, grants: Grants, user: str, name: str) -> None:
        grants.require_access_to(user)
        self.find(user, name).remove()
        del self._groups[user][name]
        self._store.note((user, name), None)
        await self.stored()

    def apply_grants(self) -> None:
        for group in self:
            group.apply_grants()

    def tick(self) -> None:
        if not self._to_tick:
            self._to_tick = list(self)
            self._tick_some()

    def _tick_some(self) -> None:
        """Ticks some of the groups and commits them, so that thousands of groups do not block the loop."""
        for _ in range(min(TICKED_AT_ONCE, len(self._to_tick))):
            self._to_tick.pop().tick()
        self._store.commit(self._tick_more if self._to_tick else None)

    def _tick_more(self, error: BrokerError | None) -> None:
        self._services.router.scheduler.call_soon(self._tick_some)

    def _interest_of(self, query: GroupQuery) -> Interest | None:
        try:
            parsed = parse_stored(query.text, Dialect.of(query.sql), self._day_first)
        except QueryError:
            return None
        return Interest(query.topics, parsed)


def _first_state(since: Since | None) -> GroupState:
    if since is None or since.time is not None:
        return GroupState(GroupProgress(), start_time=since.time if since else None)
    return GroupState(GroupProgress(), start_position=since.position or 0)


def _conflict(group: WorkGroup) -> str:
    query = group.query
    select = f" and selects {query.select}" if query.select else ""
    return (
        f"the group {group.name} has members with another query or selector, and all must have the same; "
        f"it reads the topic {query.topics}{select} with: {query.text}"
    )
