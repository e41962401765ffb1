"""Two indexes of numbered interests, one for each direction. They offer candidates, and the rules decide."""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from math import inf
from operator import le
from typing import Generic, TypeVar

from seshat.filters.operators.features import Features

MAX_KEYS = 12  # that one entry is filed by
MAX_PATHS = 1024  # that one search follows
FANOUT = 24

Path = tuple[str, ...]
Point = tuple[float, ...]
K = TypeVar("K")
V = TypeVar("V")


class WiderIndex:
    """Finds the interests that may cover a given one.

    Each item of an interest's subset features is in the bucket named by its sorted keys, at the point of its
    bounds. A search follows only the paths that start some bucket's name, so a key that thousands share leads
    to none of them by itself.
    """

    def __init__(self) -> None:
        self._buckets: dict[Path, PointTree] = {}
        self._paths: Counter[Path] = Counter()  # how many buckets lie further along each
        self._frequencies: Counter[str] = Counter()

    def frequency(self, key: str) -> int:
        return self._frequencies.get(key, 0)

    def add(self, number: int, wanted: list[Features]) -> None:
        for name, point in _entries_of(wanted):
            self._frequencies.update(name)
            if name not in self._buckets:
                self._paths.update(_starts(name))
            _file(self._buckets, name, (*point, number))

    def remove(self, number: int, wanted: list[Features]) -> None:
        for name, point in _entries_of(wanted):
            _count_down(self._frequencies, name)
            _unfile(self._buckets, name, (*point, number))
            if name not in self._buckets:
                _count_down(self._paths, _starts(name))

    def search(self, given: Features) -> Iterator[Iterator[int]]:
        """Yields the candidates of each bucket whose keys are all given, narrowest first."""
        keys = sorted(filter(self._frequencies.__contains__, given.keys))
        paths: list[tuple[Path, int]] = [((), 0)]
        for path, start in islice(paths, max(4, MAX_PATHS * MAX_KEYS // (len(keys) + MAX_KEYS))):
            if path in self._buckets:
                yield self._buckets[path].below(_point(given, path))
            if not path or path in self._paths:
                for after, key in enumerate(keys[start:], start + 1):
                    if (longer := (*path, key)) in self._buckets or longer in self._paths:
                        paths.append((longer, after))


def _entries_of(wanted: list[Features]) -> set[tuple[Path, Point]]:
    return {(name := tuple(sorted(each.keys)[:MAX_KEYS]), _point(each, name)) for each in wanted}


def _point(features: Features, name: Path) -> Point:
    return tuple(features.bounds[key] for key in name if key in features.bounds)


def _starts(name: Path) -> list[Path]:
    return [name[:length] for length in range(1, len(name))]


class NarrowerIndex:
    """Finds the interests that a given one may cover. Each is filed under all its keys, and at its bounds."""

    def __init__(self) -> None:
        self._given: dict[int, Features] = {}
        self._by_key: MultiMap[str, int] = MultiMap()
        self._by_axes: dict[Path, PointTree] = {}
        self._axes: MultiMap[str, Path] = MultiMap()  # the sets of axes that have each axis

    def add(self, number: int, given: Features) -> None:
        self._given[number] = given
        self._by_key.add(given.keys, number)
        if axes := tuple(sorted(given.bounds)):
            if axes not in self._by_axes:
                self._axes.add(axes, axes)
            _file(self._by_axes, axes, (*_mirrored(given, axes), number))

    def remove(self, number: int) -> None:
        given = self._given.pop(number)
        self._by_key.remove(given.keys, number)
        if axes := tuple(sorted(given.bounds)):
            _unfile(self._by_axes, axes, (*_mirrored(given, axes), number))
            if axes not in self._by_axes:
                self._axes.remove(axes, axes)

    def search(self, wanted: Features) -> Iterator[int]:
        lists = sorted(map(self._by_key.get, wanted.keys), key=len) or [self._given]
        found: Iterable[int] = lists[0]
        for other in lists[1:MAX_KEYS]:
            found = filter(other.__contains__, found)
        if not wanted.bounds or not lists[0]:
            return iter(found)
        # Keys or bounds would each find them all, but one may take far longer: stop when either is through.
        interleaved = chain.from_iterable(zip(found, self._within(wanted), strict=False))
        return (
            n for n in interleaved if _meets(self._given[n], wanted) and all(n in other for other in lists)
        )

    def _within(self, wanted: Features) -> Iterator[int]:
        for axes in min(map(self._axes.get, wanted.bounds), key=len):
            if wanted.bounds.keys() <= set(axes):
                yield from self._by_axes[axes].below(_mirrored(wanted, axes))


def _meets(given: Features, wanted: Features) -> bool:
    return all(given.bounds.get(axis, -inf) >= bound for axis, bound in wanted.bounds.items())


def _mirrored(features: Features, axes: Path) -> Point:
    return tuple(-features.bounds.get(axis, -inf) for axis in axes)


class MultiMap(Generic[K, V]):
    """A multimap that keeps the order of insertion. Most keys have one value, which a tuple holds cheaply."""

    def __init__(self) -> None:
        self._lists: dict[K, tuple[V] | dict[V, None]] = {}

    def get(self, key: K) -> Collection[V]:
        return self._lists.get(key, ())

    def add(self, keys: Iterable[K], value: V) -> None:
        for key in keys:
            held = self._lists.get(key)
            if isinstance(held, dict):
                held[value] = None
            else:
                self._lists[key] = dict.fromkeys((*held, value)) if held else (value,)

    def remove(self, keys: Iterable[K], value: V) -> None:
        for key in keys:
            held = self._lists[key]
            if isinstance(held, dict) and len(held) > 1:
                del held[value]
            else:
                del self._lists[key]


def _file(buckets: dict[Path, PointTree], name: Path, entry: Point) -> None:
    if name in buckets:
        buckets[name].add(entry)
    else:
        buckets[name] = PointTree([entry])


def _unfile(buckets: dict[Path, PointTree], name: Path, entry: Point) -> None:
    buckets[name].remove(entry)
    if not buckets[name]:
        del buckets[name]


def _count_down(counts: Counter[K], keys: Iterable[K]) -> None:
    for key in keys:
        if left := counts.pop(key) - 1:
            counts[key] = left


class PointTree:
    """A B-tree that finds the points at or below a given one on every axis.

    An entry is a point followed by a number. Entries are sorted by their first axis, and each branch knows
    its least value on every axis. With one or two axes a search takes logarithmic time for each answer.
    Branches are dropped when empty, and never merged.
    """

    __slots__ = ("_branches", "_entries", "_floor")

    def __init__(self, entries: list[Point], branches: list[PointTree] | None = None) -> None:
        self._entries = entries  # above the leaves: where each branch starts
        self._branches = branches
        self._floor: Point | None = None  # worked out when a search wanted it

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
