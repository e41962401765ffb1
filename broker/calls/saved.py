"""The management calls for saved queries and their matches."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from seshat.overlay.topics import is_glob, is_topic

from ..access.grants import Grants
from ..destinations import iso_time
from ..saved import Definition, MatchFilter, Ref, Tally
from .arguments import Arguments, Limit, Listing, Owned, page_of

if TYPE_CHECKING:
    from ..node import Node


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


async def add_query(node: Node, grants: Grants, new: NewQuery) -> object:
    grants.require_subscribe(new.topic)
    node.saved.require_database()
    query = await node.parse(new.query, sql=new.sql)
    definition = Definition(
        grants.user, new.name, new.query, new.sql, node.config.day_first, new.topic, new.to, time.time()
    )
    await node.saved.add(definition, query)
    return {"in_force": node.router.reach.connected}


async def remove_query(node: Node, grants: Grants, which: Owned) -> object:
    grants.require_access_to(owner := which.owner(grants))
    await node.saved.remove(owner, which.name)
    return {}


async def list_queries(node: Node, grants: Grants, listing: Listing) -> object:
    page, following = page_of(node.saved.by_owner(), grants, listing)
    items = [
        _describe(definition, tally, _cause(node.saved.failure(definition.destination), grants))
        for definition, tally in await node.saved.tallies(page)
    ]
    return {"items": items, "next": following}


async def optimize_queries(node: Node, grants: Grants, whose: Whose) -> object:
    return {"items": await node.saved.findings(grants.owner_to_list(whose.user))}


async def list_matches(node: Node, grants: Grants, which: WhichMatches) -> object:
    after = Ref(*map(int, which.after.split("."))) if which.after else None
    search = MatchFilter(
        grants.owner_to_list(which.user), which.name, which.position, after, which.newest_first, which.limit
    )
    matches, last = await node.saved.matches(search, grants)
    return {"items": [match.as_json() for match in matches], "next": last and ".".join(map(str, last))}


async def list_destinations(node: Node, grants: Grants, arguments: Arguments) -> object:
    senders = node.saved.senders.values()
    items = [
        {"name": each.name, "kind": each.kind, "failure": _cause(each.failure, grants)} for each in senders
    ]
    return {"items": items}


def _cause(failure: str | None, grants: Grants) -> str | None:
    """It may name hosts and files, or quote what the destination said of another user's match."""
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
