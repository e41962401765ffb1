"""The calls for what users keep at a broker: durable subscriptions, saved queries and their matches."""

import heapq
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, TypeVar

from msgspec import Meta

from seshat.overlay.topics import is_glob, is_topic

from ..access.grants import Grants
from ..destinations import iso_time
from ..durable import DurableName, Durables
from ..saved import Definition, MatchFilter, Ref, SavedQueries, Tally
from ..session import QueryParser
from .calls import Arguments, call

T = TypeVar("T")

Limit = Annotated[int, Meta(ge=1, le=1000)]


class Owned(Arguments):
    name: str
    user: str | None = None

    def owner(self, grants: Grants) -> str:
        return grants.user if self.user is None else self.user


class Listing(Arguments):
    user: str | None = None
    after: str = ""  # the `next` of the page before
    limit: Limit = 100


class NewQuery(Arguments):
    name: str
    query: str
    to: str | None = None
    topic: str = "*"
    sql: bool = False

    def __post_init__(self) -> None:
        if not is_topic(self.name):
            raise ValueError("a name is up to 255 letters, digits, '.', '_' or '-'")
        if not is_glob(self.topic):
            raise ValueError("expected a topic's name, in which * and ? are wildcards")


class Whose(Arguments):
    user: str | None = None


class WhichMatches(Whose):
    name: str | None = None
    position: Annotated[int, Meta(ge=0, le=1 << 53)] | None = None
    newest_first: bool = False
    after: Annotated[str, Meta(pattern=r"\A([0-9]{1,18}\.[0-9]{1,18})?\Z")] = ""
    limit: Limit = 100


@dataclass
class DurableCalls:
    durables: Durables

    @call("durable.list", Listing)
    async def list_names(self, grants: Grants, listing: Listing) -> object:
        owned = {(name.record.user, name.record.name): name for name in self.durables}
        names, following = _page_of(owned, grants, listing)
        return {"items": [_describe_durable(name) for name in names], "next": following}

    @call("durable.remove", Owned)
    async def remove_name(self, grants: Grants, which: Owned) -> object:
        await self.durables.remove(grants, which.owner(grants), which.name)
        return {}


@dataclass
class SavedQueryCalls:
    saved: SavedQueries
    parser: QueryParser

    @call("queries.add", NewQuery)
    async def add_query(self, grants: Grants, new: NewQuery) -> object:
        grants.require_subscribe(new.topic)
        self.saved.require_database()
        query = await self.parser.parse(new.query, sql=new.sql)
        definition = Definition(
            grants.user, new.name, new.query, new.sql, self.parser.day_first, new.topic, new.to, time.time()
        )
        return {"in_force": await self.saved.add(definition, query)}

    @call("queries.remove", Owned)
    async def remove_query(self, grants: Grants, which: Owned) -> object:
        grants.require_access_to(owner := which.owner(grants))
        await self.saved.remove(owner, which.name)
        return {}

    @call("queries.list", Listing)
    async def list_queries(self, grants: Grants, listing: Listing) -> object:
        page, following = _page_of(self.saved.by_owner(), grants, listing)
        items = [
            _describe(definition, tally, _cause(self.saved.failure(definition.destination), grants))
            for definition, tally in await self.saved.tallies(page)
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
        senders = self.saved.senders.values()
        items = [
            {"name": each.name, "kind": each.kind, "failure": _cause(each.failure, grants)}
            for each in senders
        ]
        return {"items": items}


def _page_of(
    owned: Mapping[tuple[str, str], T], grants: Grants, listing: Listing
) -> tuple[list[T], str | None]:
    """Returns a page of the items, by user and name, that the caller may see, and where the next begins."""
    owner = grants.owner_to_list(listing.user)
    user, _, name = listing.after.partition("/")
    keys = (key for key in owned if key > (user, name) and owner in (None, key[0]))
    first = heapq.nsmallest(listing.limit + 1, keys)
    page = first[: listing.limit]
    return [owned[key] for key in page], "/".join(page[-1]) if page != first else None


def _describe_durable(name: DurableName) -> object:
    record = name.record
    return {
        "name": record.name,
        "user": record.user,
        "query": record.query,
        "sql": bool(record.sql),
        "topic": record.topics,
        "position": record.position and record.position - 1,
        "connected": name.holder is not None,
    }


def _cause(failure: str | None, grants: Grants) -> str | None:
    """Hides a failure from all but admins. It may name hosts and files, or quote another user's match."""
    return "seeing the cause takes the grant admin" if failure and not grants.admin else failure


def _describe(definition: Definition, tally: Tally, failure: str | None) -> object:
    settled = tally.delivered + tally.refused + tally.expired
    return {
        "name": definition.name,
        "user": definition.user,
        "query": definition.text,
        "sql": bool(definition.sql),
        "topic": definition.topics,
        "to": definition.destination,
        "created": iso_time(definition.created),
        "matched": tally.matched,
        "waiting": tally.matched - settled if definition.destination else 0,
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
