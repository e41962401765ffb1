"""Finds the points that lie at or below a given one. An interest's bounds are filed as such a point."""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator
from math import inf
from operator import le

FANOUT = 24

Name = tuple[str, ...]
Point = tuple[float, ...]


class Buckets:
    """Named sets of entries. An entry is a point followed by a number."""

    def __init__(self) -> None:
        self.held: dict[Name, Point | PointTree] = {}  # most have one entry, which needs no tree

    def add(self, name: Name, entry: Point) -> None:
        held = self.held.get(name)
        if held is None:
            self.held[name] = entry
        elif isinstance(held, PointTree):
            held.add(entry)
        else:
            self.held[name] = PointTree(sorted([held, entry]))

    def remove(self, name: Name, entry: Point) -> None:
        held = self.held[name]
        if isinstance(held, PointTree):
            held.remove(entry)
            if held:
                return
        del self.held[name]

    def below(self, name: Name, point: Point) -> Iterator[int]:
        """Returns the numbers in a bucket that are filed at or below the point, nearest first."""
        held = self.held[name]
        return (held if isinstance(held, PointTree) else PointTree([held])).below(point)


class PointTree:
    """A B-tree that finds the points at or below a given one on every axis.

    Entries are sorted by their first axis, and each branch knows its least value on every axis. With one or
    two axes a search takes logarithmic time for each answer. Branches are dropped when empty, and never
    merged.
    """

    __slots__ = ("_branches", "_entries", "_floor")

    def __init__(self, entries: list[Point], branches: list[PointTree] | None = None) -> None:
        self._entries = entries  # above the leaves: where each branch starts
        self._branches = branches
        self._floor: Point | None = None  # worked out when a search needs it

    def __bool__(self) -> bool:
        return bool(self._entries)

    def add(self, entry: Point) -> None:
        self._insert(entry)
        if len(self._entries) > FANOUT:
            upper = self._split()
            self._branches = [PointTree(self._entries, self._branches), upper]
            self._entries = [self._entries[0], upper._entries[0]]

    def remove(self, entry: Point) -> None:
        self._floor = None
        if not self._branches:
            del self._entries[bisect_left(self._entries, entry)]
            return
        at = bisect_right(self._entries, entry, 1) - 1
        self._branches[at].remove(entry)
        if not self._branches[at]:
            del self._branches[at], self._entries[at]

    def below(self, point: Point) -> Iterator[int]:
        """Yields the numbers that are filed at or below the point, nearest first."""
        if self._branches:
            for branch in self._branches[bisect_right(self._entries, (*point, inf), 1) - 1 :: -1]:
                if len(point) < 2 or all(map(le, branch._least(), point)):
                    yield from branch.below(point)
        else:
            for entry in reversed(self._entries[: bisect_right(self._entries, (*point, inf))]):
                if all(map(le, entry, point)):
                    yield int(entry[-1])

    def _insert(self, entry: Point) -> None:
        self._floor = None
        if not self._branches:
            insort(self._entries, entry)
            return
        at = bisect_right(self._entries, entry, 1)
        branch = self._branches[at - 1]
        branch._insert(entry)
        if len(branch._entries) > FANOUT:
            upper = branch._split()
            self._branches.insert(at, upper)
            self._entries.insert(at, upper._entries[0])

    def _split(self) -> PointTree:
        half = FANOUT // 2
        upper = PointTree(self._entries[half:], self._branches[half:] if self._branches else None)
        del self._entries[half:]
        if self._branches:
            del self._branches[half:]
        return upper

    def _least(self) -> Point:
        if self._floor is None:
            floors = [branch._least() for branch in self._branches] if self._branches else self._entries
            self._floor = tuple(map(min, zip(*floors, strict=True)))
        return self._floor
