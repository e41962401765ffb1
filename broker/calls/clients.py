"""The calls that show who is connected and what each subscription costs, and that drop a client."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter

from seshat.filters.syntax.rendering import needs_sql, render

from ..access.grants import Grants
from ..common.errors import MAX_REASON_LENGTH, BrokerError
from ..common.logger import Throttle
from ..common.scheduler import in_slices
from ..destinations import iso_time
from ..routing.cursor import Cursor, RoutedSubscription
from ..routing.router import Router
from ..saved import SavedQueries
from ..session import Session, Sessions
from ..tree import ChildConnection, Children
from .calls import Arguments, call
from .ranking import RankedListing, Ranking

STEP = 5000  # subscriptions that are looked at in one go
DROPPED = "an operator has dropped this connection"

Connection = Session | ChildConnection

_cost, _seconds, _matches = attrgetter("seconds", "matches"), attrgetter("seconds"), attrgetter("matches")


class WhichSubscriptions(RankedListing):
    """The arguments of `subscriptions.list`."""

    client: str | None = None


class WhichClient(Arguments):
    """The arguments of `clients.drop`."""

    id: str


@dataclass(slots=True)
class ClientCost:
    """What the subscriptions of one connection add up to."""

    connection: Connection
    seconds: float = 0.0
    matches: int = 0
    subscriptions: int = 0
    cursors: set[Cursor] = field(default_factory=set)


@dataclass
class ClientCalls:
    """The calls `subscriptions.list`, `clients.list` and `clients.drop`."""

    router: Router
    sessions: Sessions
    children: Children
    saved: SavedQueries
    throttle: Throttle

    @call("subscriptions.list", WhichSubscriptions)
    async def list_subscriptions(self, grants: Grants, which: WhichSubscriptions) -> object:
        user, connections = grants.owner_to_list(which.user), self._connections()
        cursors = [cursor for cursor in self.router.cursors if cursor.kind]
        if which.client is not None:
            owner = self._find(grants, which.client).cursor_owner
            cursors = [cursor for cursor in cursors if cursor.owner is owner]
        ranking = Ranking[RoutedSubscription](which, _cost, attrgetter("serial"))
        self.router.book_costs()
        async for cursor, part in in_slices(_parts(cursors)):
            if user is not None and cursor.kind == "saved":  # one cursor serves all users
                ranking.add([each for each in part if self._user_and_name(each)[0] == user])
            elif user in (None, cursor.grants.user):
                ranking.add(part)
        page, following = ranking.page()
        items = [
            self._describe_subscription(each, connections.get(each.cursor.owner))
            async for each in in_slices(page)
        ]
        return {"items": items, "next": following, "total": ranking.total}

    @call("clients.list", RankedListing)
    async def list_clients(self, grants: Grants, which: RankedListing) -> object:
        user, connections = grants.owner_to_list(which.user), self._connections()
        costs = {
            owner: ClientCost(connection)
            async for owner, connection in in_slices(connections.items())
            if user in (None, connection.login.grants.user)
        }
        self.router.book_costs()
        async for cursor, part in in_slices(
            _parts(each for each in list(self.router.cursors) if each.owner in costs)
        ):
            cost = costs[cursor.owner]
            cost.seconds += sum(map(_seconds, part))
            cost.matches += sum(map(_matches, part))
            cost.subscriptions += len(part)
            cost.cursors.add(cursor)
        ranking = Ranking[ClientCost](which, _cost, attrgetter("connection.id"))
        ranking.add(list(costs.values()))
        page, following = ranking.page()
        items = [self._describe_client(each) async for each in in_slices(page)]
        return {"items": items, "next": following, "total": ranking.total}

    @call("clients.drop", WhichClient)
    async def drop_client(self, grants: Grants, which: WhichClient) -> object:
        connection = self._find(grants, which.id)
        user = connection.login.grants.user
        self.throttle.info(
            "dropped a client", client=which.id, user=user, peer=connection.peer, by=grants.user
        )
        if isinstance(connection, Session):
            connection.client.goodbye("dropped", DROPPED)
        else:
            connection.end.leave(DROPPED)
        return {"id": which.id, "user": user, "address": connection.peer}

    def _connections(self) -> dict[object, Connection]:
        """Returns the sessions and the links, each by the owner of its cursors."""
        connections: list[Connection] = [*(each for each in self.sessions if not each.closed), *self.children]
        return {connection.cursor_owner: connection for connection in connections}

    def _find(self, grants: Grants, id: str) -> Connection:
        for connection in self._connections().values():
            if str(connection.id) == id:
                grants.require_access_to(connection.login.grants.user)
                return connection
        raise BrokerError("not-found", f"there is no client with the id {id}")

    def _user_and_name(self, subscription: RoutedSubscription) -> tuple[str, str]:
        if subscription.cursor.kind == "saved" and (saved := self.saved.definition_of(subscription)):
            return saved.user, saved.name
        return subscription.cursor.grants.user, subscription.name

    def _describe_subscription(
        self, subscription: RoutedSubscription, connection: Connection | None
    ) -> object:
        cursor, query = subscription.cursor, subscription.requested.query
        user, name = self._user_and_name(subscription)
        text, sql = (
            (subscription.text, subscription.sql) if subscription.text else (render(query), needs_sql(query))
        )
        return {
            "name": name,
            "user": user,
            "kind": cursor.kind,
            "client": connection and str(connection.id),
            "query": text if len(text) <= MAX_REASON_LENGTH else text[:MAX_REASON_LENGTH] + "...",
            "sql": sql,
            "topic": subscription.requested.topics,
            "matched": subscription.matches,
            "seconds": round(subscription.seconds, 6),
            "backlog": self._backlog(cursor),
            "pending": _pending(connection) if connection else 0,
            "isolated": cursor in self.router.table.isolated,
        }

    def _describe_client(self, cost: ClientCost) -> object:
        connection = cost.connection
        if isinstance(connection, Session):
            protocol, name, members = connection.client.protocol, None, len(connection.memberships)
            isolated = any(cursor in self.router.table.isolated for cursor in cost.cursors)
            # Over HTTP, each request has a publisher of its own.
            published = None if protocol == "http" else connection.publisher.totals.accepted
        else:
            protocol, name, members = "link", connection.end.report.name, 0
            published, isolated = None, connection.widened
        return {
            "id": str(connection.id),
            "user": connection.login.grants.user,
            "protocol": protocol,
            "address": connection.peer,
            "name": name,
            "since": iso_time(connection.since),
            "subscriptions": cost.subscriptions + members,
            "published": published,
            "matched": cost.matches,
            "seconds": round(cost.seconds, 6),
            "backlog": max(map(self._backlog, cost.cursors), default=0),
            "pending": _pending(connection),
            "isolated": isolated,
        }

    def _backlog(self, cursor: Cursor) -> int:
        """Returns by how many positions a cursor lags behind the broker."""
        log = self.router.root_status.log
        if not (log and cursor.started):
            return 0
        return max(0, self.router.position - max(cursor.position, log.start - 1))


def _parts(cursors: Iterable[Cursor]) -> Iterator[tuple[Cursor, list[RoutedSubscription]]]:
    for cursor in cursors:
        subscriptions = list(cursor.subscriptions)
        for start in range(0, len(subscriptions), STEP):
            yield cursor, subscriptions[start : start + STEP]


def _pending(connection: Connection) -> int:
    """Returns the bytes that wait for the other end to read them."""
    if isinstance(connection, Session):
        return connection.client.output.pending
    return connection.transport.get_write_buffer_size()
