"""Picks a page out of very many subscriptions or clients, without holding up the event loop."""

import heapq
from collections.abc import Callable, Iterable
from typing import Annotated, Generic, Literal, TypeVar

from msgspec import Meta

from .calls import Arguments

T = TypeVar("T")

MAX_LIMIT = 10_000


class RankedListing(Arguments):
    """The arguments of a listing by cost or age. Only the one by age has pages, as costs keep changing."""

    user: str | None = None
    order: Literal["cost", "age"] = "cost"
    after: Annotated[str, Meta(pattern=r"\A[0-9]{0,18}\Z")] = ""
    limit: Annotated[int, Meta(ge=1, le=MAX_LIMIT)] = 100

    def __post_init__(self) -> None:
        if self.after and self.order != "age":
            raise ValueError('`after` needs the order "age"')


class Ranking(Generic[T]):
    """Keeps the first items of a listing's order, out of all that it is given."""

    def __init__(
        self, listing: RankedListing, cost: Callable[[T], tuple[float, int]], serial: Callable[[T], int]
    ) -> None:
        self.total = 0
        self._listing = listing
        self._cost = cost
        self._serial = serial
        self._kept: list[T] = []

    def add(self, items: list[T]) -> None:
        self.total += len(items)
        self._kept += items
        if len(self._kept) > 2 * self._listing.limit + MAX_LIMIT:
            self._kept = self._first(self._kept)

    def page(self) -> tuple[list[T], str | None]:
        """Returns the items, and where the next page begins if there may be one."""
        items = self._first(self._kept)
        more = self._listing.order == "age" and len(items) == self._listing.limit
        return items, str(self._serial(items[-1])) if more else None

    def _first(self, items: Iterable[T]) -> list[T]:
        listing, serial = self._listing, self._serial
        if listing.order == "cost":
            return heapq.nlargest(listing.limit, items, self._cost)
        after = int(listing.after or -1)
        return heapq.nsmallest(listing.limit, [item for item in items if serial(item) > after], serial)
