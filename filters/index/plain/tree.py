"""The tree in which the plain matcher files queries.

A node has a branch for each name and lookup, and a branch has a node for each key.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from sortedcontainers import SortedKeyList

from ...tree import (
    Arithmetic,
    Field,
)
from ..keys import Key, Lookup, Route
from ..quantities import Quantity

Rank = tuple[int, int]  # a quantity, whether exact or not

_BOTTOM, _TOP = (-(2**63), 0), (2**63, 0)


class BranchKey(NamedTuple):
    """Says how the values of a name give the keys of one branch."""

    lookup: Lookup
    variant: int
    field: Field | Arithmetic | None


def rank_of(quantity: Quantity | None, otherwise: Rank = _BOTTOM) -> Rank:
    return otherwise if quantity is None else (quantity.major, quantity.minor)


class PlainNode:
    __slots__ = ("branches", "queries")

    def __init__(self) -> None:
        self.queries: Counter[int] = Counter()
        self.branches: dict[str, dict[BranchKey, KeyBranch]] = {}


class KeyBranch:
    __slots__ = ("children",)

    def __init__(self) -> None:
        self.children: dict[object, PlainNode] = {}

    def label(self, key: Key) -> object:
        return rank_of(key.payload) if isinstance(key.payload, Quantity) else key.payload

    def grow(self, key: Key) -> PlainNode:
        label = self.label(key)
        return self.children.get(label) or self.children.setdefault(label, PlainNode())

    def prune(self, key: Key) -> None:
        del self.children[self.label(key)]


class RangeBranch(KeyBranch):
    __slots__ = ("_by_high", "_by_low")

    def __init__(self) -> None:
        super().__init__()
        self._by_low = SortedKeyList[tuple[Rank, Rank], Rank](key=lambda bounds: bounds[0])
        self._by_high = SortedKeyList[tuple[Rank, Rank], Rank](key=lambda bounds: bounds[1])

    def label(self, key: Key) -> tuple[Rank, Rank]:
        return rank_of(key.low, _BOTTOM), rank_of(key.high, _TOP)

    def grow(self, key: Key) -> PlainNode:
        if self.label(key) not in self.children:
            (self._by_low if key.low else self._by_high).add(self.label(key))
        return super().grow(key)

    def prune(self, key: Key) -> None:
        super().prune(key)
        (self._by_low if key.low else self._by_high).remove(self.label(key))

    def overlapping(self, least: Rank, greatest: Rank) -> Iterator[PlainNode]:
        near = chain(self._by_low.irange_key(max_key=greatest), self._by_high.irange_key(min_key=least))
        return (self.children[bounds] for bounds in near if bounds[1] >= least)


def file(node: PlainNode, route: Route, query: int) -> None:
    for key in route:
        branches, how = node.branches.setdefault(key.name, {}), BranchKey(key.lookup, key.variant, key.field)
        if how not in branches:
            branches[how] = RangeBranch() if key.low or key.high else KeyBranch()
        node = branches[how].grow(key)
    node.queries[query] += 1


def unfile(node: PlainNode, route: Route, query: int) -> None:
    """Undoes `file`, and removes what then leads nowhere."""
    if not route:
        node.queries[query] -= 1
        if not node.queries[query]:
            del node.queries[query]
        return
    key = route[0]
    branches, how = node.branches[key.name], BranchKey(key.lookup, key.variant, key.field)
    child = branches[how].grow(key)
    unfile(child, route[1:], query)
    if not child.queries and not child.branches:
        branches[how].prune(key)
    if not branches[how].children:
        del branches[how]
    if not branches:
        del node.branches[key.name]
