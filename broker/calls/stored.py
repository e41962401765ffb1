"""The calls for durable subscriptions, and the arguments and pages of all that users keep at a broker."""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, TypeVar

from msgspec import Meta

from ..access.grants import Grants
from ..durable import DurableName, Durables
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


@dataclass
class DurableCalls:
    durables: Durables

    @call("durable.list", Listing)
    async def list_names(self, grants: Grants, listing: Listing) -> object:
        owned = {(name.record.user, name.record.name): name for name in self.durables}
        names, following = page_of(owned, grants, listing)
        return {"items": [_describe_durable(name) for name in names], "next": following}

    @call("durable.remove", Owned)
    async def remove_name(self, grants: Grants, which: Owned) -> object:
        await self.durables.remove(grants, which.owner(grants), which.name)
        return {}


def page_of(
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
