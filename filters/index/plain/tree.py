"""The tree in which queries are filed. A node has a fan per name and lookup; a fan, a node per key."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from sortedcontainers import SortedKeyList

from ...tree import Field
from ..keys import Key, Lookup, Route
from ..quantities import Quantity

Place = tuple[int, int]  # a quantity, whether exact or not

_BOTTOM, _TOP = (-(2**63), 0), (2**63, 0)


class Way(NamedTuple):
    """How the values of a name give the keys of a fan."""

    lookup: Lookup
    variant: int
    field: Field | None


def place_of(quantity: Quantity | None, otherwise: Place = _BOTTOM) -> Place:
    return otherwise if quantity is None else (quantity.major, quantity.minor)


class Node:
    __slots__ = ("fans", "queries")

    def __init__(self) -> None:
        self.queries: Counter[int] = Counter()
        self.fans: dict[str, dict[Way, Fan]] = {}


class Fan:
    __slots__ = ("children",)

    def __init__(self) -> None:
        self.children: dict[object, Node] = {}

    def label(self, key: Key) -> object:
        return place_of(key.payload) if isinstance(key.payload, Quantity) else key.payload

    def grow(self, key: Key) -> Node:
        label = self.label(key)
        return self.children.get(label) or self.children.setdefault(label, Node())

    def prune(self, key: Key) -> None:
        del self.children[self.label(key)]


class RangeFan(Fan):
    __slots__ = ("_by_high", "_by_low")

    def __init__(self) -> None:
        super().__init__()
        self._by_low = SortedKeyList[tuple[Place, Place], Place](key=lambda bounds: bounds[0])
        self._by_high = SortedKeyList[tuple[Place, Place], Place](key=lambda bounds: bounds[1])

    def label(self, key: Key) -> tuple[Place, Place]:
        return place_of(key.low, _BOTTOM), place_of(key.high, _TOP)

    def grow(self, key: Key) -> Node:
        if self.label(key) not in self.children:
            (self._by_low if key.low else self._by_high).add(self.label(key))
        return super().grow(key)

    def prune(self, key: Key) -> None:
        super().prune(key)
        (self._by_low if key.low else self._by_high).remove(self.label(key))

    def overlapping(self, least: Place, greatest: Place) -> Iterator[Node]:
        near = chain(self._by_low.irange_key(max_key=greatest), self._by_high.irange_key(min_key=least))
        return (self.children[bounds] for bounds in near if bounds[1] >= least)


def file(node: Node, route: Route, query: int) -> None:
    for key in route:
        fans, way = node.fans.setdefault(key.name, {}), Way(key.lookup, key.variant, key.field)
        if way not in fans:
            fans[way] = RangeFan() if key.lookup == Lookup.RANGE else Fan()
        node = fans[way].grow(key)
    node.queries[query] += 1


def unfile(node: Node, route: Route, query: int) -> None:
    """Undoes `file`, and removes what then leads nowhere."""
    if not route:
        node.queries[query] -= 1
        if not node.queries[query]:
            del node.queries[query]
        return
    key = route[0]
    fans, way = node.fans[key.name], Way(key.lookup, key.variant, key.field)
    child = fans[way].grow(key)
    unfile(child, route[1:], query)
    if not child.queries and not child.fans:
        fans[way].prune(key)
    if not fans[way].children:
        del fans[way]
    if not fans:
        del node.fans[key.name]
