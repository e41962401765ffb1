"""Two indexes of numbered interests, one for each direction. They offer candidates, and the rules decide."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from itertools import chain
from math import inf
from typing import Any, TypeVar

from seshat.filters.operators.features import Features

from .features import PARTIAL
from .points import Buckets, Name, Point

MAX_KEYS = 12  # that one entry is filed by
MAX_PATHS = 1024  # that one search follows

K = TypeVar("K")


class WiderIndex:
    """Finds the interests that may cover a given one.

    Each item of an interest's subset features is in the bucket named by its sorted keys, at the point of its
    bounds. A search follows only the paths that start some bucket's name, so a key that thousands share leads
    to none of them by itself.
    """

    def __init__(self) -> None:
        self._buckets = Buckets()
        self._paths: dict[Name, int] = {}  # how many buckets lie further along each
        self._frequencies: dict[str, int] = {}

    @property
    def size(self) -> int:
        """Counts everything that it holds, which is 0 again after the last removal."""
        return len(self._buckets.held) + len(self._paths) + len(self._frequencies)

    def frequency(self, key: str) -> int:
        return self._frequencies.get(key, 0)

    def add(self, number: int, wanted: list[Features]) -> None:
        for name, point in _entries_of(wanted):
            _count(self._frequencies, name, 1)
            if name not in self._buckets.held:
                _count(self._paths, _starts(name), 1)
            self._buckets.add(name, (*point, number))

    def remove(self, number: int, wanted: list[Features]) -> None:
        for name, point in _entries_of(wanted):
            _count(self._frequencies, name, -1)
            self._buckets.remove(name, (*point, number))
            if name not in self._buckets.held:
                _count(self._paths, _starts(name), -1)

    def search(self, given: Features) -> list[Iterator[int]]:
        """Returns the candidates of each bucket whose keys are all given, narrowest first."""
        keys = sorted([key for key in given.keys if key in self._frequencies])
        steps_left = max(4, MAX_PATHS * MAX_KEYS // (len(keys) + MAX_KEYS))
        paths: list[tuple[Name, int]] = [((), 0)]
        found = []
        for path, start in paths:
            if path in self._buckets.held:
                found.append(self._buckets.below(path, _point(given, path)))
            if not (steps_left := steps_left - 1):
                break
            if not path or path in self._paths:
                for at in range(start, len(keys)):
                    longer = path + (keys[at],)  # noqa: RUF005 - compiled, unpacking is far slower
                    if longer in self._buckets.held or longer in self._paths:
                        paths.append((longer, at + 1))
        return found


def _entries_of(wanted: list[Features]) -> set[tuple[Name, Point]]:
    entries = set()
    for each in wanted:
        name = tuple(sorted(each.keys)[:MAX_KEYS])
        entries.add((name, _point(each, name)))
    return entries


def _point(features: Features, name: Name) -> Point:
    bounds = features.bounds
    return tuple([bounds[key] for key in name if key in bounds]) if bounds else ()


def _starts(name: Name) -> tuple[Name, ...]:
    return tuple([name[:length] for length in range(1, len(name))])


def _count(counts: dict[K, int], keys: tuple[K, ...], change: int) -> None:
    for key in keys:
        if count := counts.get(key, 0) + change:
            counts[key] = count
        else:
            del counts[key]


class NarrowerIndex:
    """Finds the interests that a given one may cover. Each is filed under all its keys, and at its bounds."""

    def __init__(self) -> None:
        self._given: dict[int, Features] = {}
        self._by_key = MultiMap()  # the numbers that have each key, but for the one that all have
        self._by_axes = Buckets()
        self._axes = MultiMap()  # the sets of axes that have each axis

    def add(self, number: int, given: Features) -> None:
        self._given[number] = given
        self._by_key.add(_own_keys(given), number)
        if given.bounds:
            axes = tuple(sorted(given.bounds))
            if axes not in self._by_axes.held:
                self._axes.add(axes, axes)
            self._by_axes.add(axes, (*_mirrored(given, axes), number))

    def remove(self, number: int) -> None:
        given = self._given.pop(number)
        self._by_key.remove(_own_keys(given), number)
        if given.bounds:
            axes = tuple(sorted(given.bounds))
            self._by_axes.remove(axes, (*_mirrored(given, axes), number))
            if axes not in self._by_axes.held:
                self._axes.remove(axes, axes)

    def search(self, wanted: Features) -> Iterable[int]:
        lists = [self._by_key.get(key) for key in _own_keys(wanted)]
        return self._search(wanted, sorted(lists, key=len) or [self._given]) if all(lists) else ()

    def _search(self, wanted: Features, lists: list[Collection[int]]) -> Iterable[int]:
        found: Iterable[int] = lists[0]
        for other in lists[1:MAX_KEYS]:
            found = filter(other.__contains__, found)
        if not wanted.bounds:
            return found
        # Keys or bounds would each find them all, but one may take far longer: stop when either is through.
        interleaved = chain.from_iterable(zip(found, self._within(wanted), strict=False))
        return (n for n in interleaved if _meets(self._given[n], wanted) and _is_in_all(n, lists))

    def _within(self, wanted: Features) -> Iterator[int]:
        for axes in min(map(self._axes.get, wanted.bounds), key=len):
            if wanted.bounds.keys() <= set(axes):
                yield from self._by_axes.below(axes, _mirrored(wanted, axes))


def _own_keys(features: Features) -> list[str]:
    return [key for key in features.keys if key != PARTIAL]


def _meets(given: Features, wanted: Features) -> bool:
    return all(given.bounds.get(axis, -inf) >= bound for axis, bound in wanted.bounds.items())


def _is_in_all(number: int, lists: list[Collection[int]]) -> bool:
    return all(number in each for each in lists)


def _mirrored(features: Features, axes: Name) -> Point:
    return tuple([-features.bounds.get(axis, -inf) for axis in axes])


class MultiMap:
    """A multimap that keeps the order of insertion. Most keys have one value, which needs no container."""

    def __init__(self) -> None:
        self._values: dict[str, Hashable | dict[Hashable, None]] = {}

    def get(self, key: str) -> Collection[Any]:
        held = self._values.get(key)
        return () if held is None else held if isinstance(held, dict) else (held,)

    def add(self, keys: Iterable[str], value: Hashable) -> None:
        for key in keys:
            held = self._values.get(key)
            if isinstance(held, dict):
                held[value] = None
            else:
                self._values[key] = value if held is None else {held: None, value: None}

    def remove(self, keys: Iterable[str], value: Hashable) -> None:
        for key in keys:
            held = self._values[key]
            if isinstance(held, dict) and len(held) > 1:
                del held[value]
            else:
                del self._values[key]
