"""Arguments and paging for what users own at a broker: durable subscriptions, groups and saved queries."""

import heapq
from collections.abc import Mapping
from typing import Annotated, TypeVar

from msgspec import Meta

from ..access.grants import Grants
from .calls import Arguments

T = TypeVar("T")

Limit = Annotated[int, Meta(ge=1, le=1000)]


class Owned(Arguments):
    """The arguments that name one item. Without `user`, it is the caller's own."""

    name: str
    user: str | None = None

    def owner(self, grants: Grants) -> str:
        return grants.user if self.user is None else self.user


class Listing(Arguments):
    """The arguments of a call that lists items a page at a time."""

    user: str | None = None
    after: str = ""  # the `next` of the page before
    limit: Limit = 100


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
