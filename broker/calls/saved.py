"""The calls for saved queries, their matches and their destinations."""

import asyncio
import time
from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta, field

from seshat.filters.encoding import encode_message
from seshat.filters.errors import MessageError
from seshat.filters.scan import parse_message
from seshat.filters.syntax import Dialect
from seshat.filters.tree import Query
from seshat.overlay.topics import TOPICS_EXPECTED, glob_list, is_glob_list, is_topic

from ..access.grants import Grants
from ..common.errors import BrokerError
from ..destinations import iso_time
from ..routing.router import Router
from ..routing.subscriber import Since
from ..saved import Definition, MatchFilter, Ref, SavedQueries, Tally
from ..session import QueryParser
from ..session.fields import Fields
from ..session.hints import link_denials
from ..session.requests import parse_since
from .calls import Arguments, call
from .owned import Limit, Listing, Owned, page_of

EXAMPLE = "<test>This is a test of a seshat-broker destination.</test>"


class NewQuery(Arguments):
    """The arguments of `queries.add` and `queries.check`."""

    name: str
    query: str
    to: str | None = None
    destinations: list[str] = field(default_factory=list)
    topic: str = "*"
    sql: bool = False
    start: str | int | None = field(default=None, name="from")
    replace: bool = False
    entering: bool = False
    gone: bool = False

    def __post_init__(self) -> None:
        if not is_topic(self.name):
            raise ValueError("a name is up to 255 letters, digits, '.', '_' or '-'")
        if not is_glob_list(self.topic):
            raise ValueError(f"expected {TOPICS_EXPECTED}")
        self.topic = glob_list(self.topic)


class Whose(Arguments):
    """The argument that limits a call to one user's queries."""

    user: str | None = None


class WhichMatches(Whose):
    """The arguments of `matches.list`."""

    name: str | None = None
    position: Annotated[int, Meta(ge=0, le=1 << 53)] | None = None
    newest_first: bool = False
    after: Annotated[str, Meta(pattern=r"\A([0-9]{1,18}\.[0-9]{1,18})?\Z")] = ""
    limit: Limit = 100


class DestinationTest(Arguments):
    """The arguments of `destinations.test`."""

    name: str
    message: str | None = None


@dataclass
class SavedQueryCalls:
    """The calls `queries.*`, `matches.list` and `destinations.*`."""

    saved: SavedQueries
    parser: QueryParser
    fields: Fields
    router: Router

    @call("queries.add", NewQuery)
    async def add_query(self, grants: Grants, new: NewQuery) -> object:
        definition, query, since = await self._checked(grants, new)
        answer = {"in_force": await self.saved.add(definition, query, since, replace=new.replace)}
        hints = [
            *link_denials(self.router.root_status, new.topic),
            *await self.fields.hints(query, new.topic, grants),
        ]
        return (
            {**answer, "warnings": [{"code": code, "reason": text} for code, text in hints]}
            if hints
            else answer
        )

    @call("queries.check", NewQuery)
    async def check_query(self, grants: Grants, new: NewQuery) -> object:
        await self._checked(grants, new)
        return {"saved_queries": self.saved.most_per_user}

    @call("queries.remove", Owned)
    async def remove_query(self, grants: Grants, which: Owned) -> object:
        grants.require_access_to(owner := which.owner(grants))
        await self.saved.remove(owner, which.name)
        return {}

    @call("queries.list", Listing)
    async def list_queries(self, grants: Grants, listing: Listing) -> object:
        page, following = page_of(self.saved.by_owner(), grants, listing)
        items = [
            _describe(saved.definition, tally, _cause(self.saved.failure(saved), grants))
            for saved, tally in await self.saved.tallies(page)
        ]
        return {"items": items, "next": following}

    @call("queries.optimize", Whose)
    async def optimize_queries(self, grants: Grants, whose: Whose) -> object:
        return {"items": await self.saved.findings(grants.owner_to_list(whose.user))}

    @call("matches.list", WhichMatches)
    async def list_matches(self, grants: Grants, which: WhichMatches) -> object:
        after = Ref(*map(int, which.after.split("."))) if which.after else None
        search = MatchFilter(
            grants.owner_to_list(which.user),
            which.name,
            which.position,
            after,
            which.newest_first,
            which.limit,
        )
        matches, last = await self.saved.matches(search, grants)
        return {"items": [match.as_json() for match in matches], "next": last and ".".join(map(str, last))}

    @call("destinations.list")
    async def list_destinations(self, grants: Grants, arguments: Arguments) -> object:
        senders = self.saved.senders.by_name.values()
        items = [
            {"name": each.name, "kind": each.kind, "failure": _cause(each.failure, grants)}
            for each in senders
        ]
        return {"items": items}

    @call("destinations.test", DestinationTest)
    async def test_destination(self, grants: Grants, test: DestinationTest) -> object:
        """Sends one match. Only an admin may, as it bypasses `accept` and its error may name hosts."""
        grants.require_admin()
        message = encode_message(EXAMPLE if test.message is None else test.message)
        try:
            await asyncio.to_thread(parse_message, message)
        except MessageError as error:
            raise BrokerError("bad-xml", str(error)) from None
        empty = await self.saved.test_destination(test.name, grants.user, message)
        return {"empty": empty} if empty and test.message is not None else {}

    async def _checked(self, grants: Grants, new: NewQuery) -> tuple[Definition, Query, Since | None]:
        grants.require_subscribe(new.topic)
        self.saved.require_database()
        query = await self.parser.parse(new.query, sql=new.sql)
        since = None if new.start is None else parse_since(str(new.start), "from")
        destinations = tuple(dict.fromkeys(name for name in (new.to, *new.destinations) if name is not None))
        self.saved.check(destinations, since)
        if new.entering or new.gone:
            self.saved.check_keyed(new.topic, grants)
        day_first, now = self.parser.day_first, time.time()
        definition = Definition(
            grants.user,
            new.name,
            new.query,
            Dialect.of(new.sql),
            day_first,
            new.topic,
            now,
            new.entering,
            new.gone,
            destinations,
        )
        return definition, query, since


def _cause(failure: str | None, grants: Grants) -> str | None:
    """Hides a failure from all but admins. It may name hosts and files, or quote another user's match."""
    return "seeing the cause needs the admin grant" if failure and not grants.admin else failure


def _describe(definition: Definition, tally: Tally, failure: str | None) -> object:
    settled = tally.delivered + tally.refused + tally.expired + tally.unaddressed
    return {
        "name": definition.name,
        "user": definition.user,
        "query": definition.text,
        "sql": bool(definition.sql),
        "topic": definition.topics,
        "entering": bool(definition.entering),
        "gone": bool(definition.gone),
        "to": next(iter(definition.destinations), None),
        "destinations": definition.destinations,
        "created": iso_time(definition.created),
        "matched": tally.matched,
        "waiting": tally.matched - settled if definition.destinations else 0,
        "delivered": tally.delivered,
        "refused": tally.refused,
        "expired": tally.expired,
        "gaps": tally.gaps,
        "failure": failure,
        "last_refusal": {"position": tally.refusal_position, "reason": tally.refusal}
        if tally.refused
        else None,
        "last_gap": {"from": tally.gap_first, "to": tally.gap_last} if tally.gaps else None,
    }
