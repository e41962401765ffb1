"""Runs the regular expressions that are filed under one name together, as sets of RE2.

A compiled set cannot be changed. So new patterns form a set of their own, sets of like size are joined, and
a set is built again once half of it has been removed. All that waits until a message needs the sets.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from threading import Lock
from typing import Any

from ..text.patterns import LazySearch, re2_options, weigh

# RE2 holds the GIL while it compiles a set, so a run that has a meter takes smaller sets, and more of them.
MAX_METERED_WEIGHT = 250_000  # about two thousand usual patterns, which compile in 30 ms
MAX_SET_WEIGHT = 8_000_000
PATTERNS_IN_A_STEP = 200
MEMORY = 8 << 20  # bytes that a set may use for its program and its cache of states
MEMORY_BY_WEIGHT = 64  # and so many more for each unit of weight


class CompiledSet:
    """Patterns that are searched for in one pass."""

    def __init__(self, weights: dict[bytes, int]) -> None:
        self.weights = weights
        self.weight = sum(weights.values())
        self.removed = 0
        self.ready = False
        self._patterns = list(weights)
        self._added = 0
        self._set: Any = None
        self._searches: list[LazySearch] = []

    def build_further(self) -> None:
        """Does one short step of compiling. If RE2 refuses the set, its patterns will run one by one."""
        import re2

        if not self._added:
            self._set = re2.Set.SearchSet(re2_options(MEMORY + MEMORY_BY_WEIGHT * self.weight))
            self._set.Add(b"^")  # always matches, which tells a search that failed from one without matches
        try:
            step = self._patterns[self._added : self._added + PATTERNS_IN_A_STEP]
            for pattern in step:
                self._set.Add(pattern)
            self._added += len(step)
            if not step:
                self._set.Compile()
                self.ready = True
        except re2.error:
            self._set, self.ready = None, True

    def search(self, text: bytes) -> list[bytes]:
        if numbers := self._set and self._set.Match(text):
            return [self._patterns[number - 1] for number in numbers if number] if len(numbers) > 1 else []
        self._searches = self._searches or [LazySearch(pattern) for pattern in self._patterns]
        return [each.pattern for each in self._searches if each.search(text)]


class PatternSet:
    """A counted set of patterns. Several threads may search it, but changing it must overlap with nothing."""

    def __init__(self) -> None:
        self.counts: Counter[bytes] = Counter()
        self._set_of: dict[bytes, CompiledSet] = {}
        self._new: dict[bytes, int] = {}  # those in no set yet, with their weights
        self._sets: list[CompiledSet] = []
        self._ready = True
        self._lock = Lock()

    def add(self, pattern: bytes) -> None:
        self.counts[pattern] += 1
        if self.counts[pattern] == 1:
            self._new[pattern], self._ready = weigh(pattern.decode()) + 1, False

    def remove(self, pattern: bytes) -> None:
        self.counts[pattern] -= 1
        if self.counts[pattern]:
            return
        del self.counts[pattern]
        if self._new.pop(pattern, 0):
            return
        compiled = self._set_of.pop(pattern)
        compiled.removed += 1
        if 2 * compiled.removed >= len(compiled.weights):
            self._dissolve(compiled)

    def prepare(self, metered: bool = False) -> bool:
        """Does a short step of the work that must come before `search`, and says whether none is left."""
        if self._ready:
            return True
        with self._lock:
            if unfinished := next((each for each in self._sets if not each.ready), None):
                unfinished.build_further()
            elif self._new:
                self._gather_new(MAX_METERED_WEIGHT if metered else MAX_SET_WEIGHT)
            else:
                self._ready = True
            return self._ready

    @property
    def weight(self) -> int:
        return sum([each.weight for each in self._sets])

    def search(self, text: bytes) -> list[bytes]:
        """Returns the patterns that match. Some may have been removed."""
        if len(self._sets) == 1:
            return self._sets[0].search(text)
        return [pattern for each in self._sets for pattern in each.search(text)]

    def _gather_new(self, most: int) -> None:
        weight, taken = 0, dict[bytes, int]()
        while self._new and weight < most:
            pattern, taken[pattern] = self._new.popitem()
            weight += taken[pattern]
            if not self._new and self._sets:
                lightest = min(self._sets, key=lambda each: each.weight)
                if lightest.weight <= min(8 * weight, most - weight):
                    self._dissolve(lightest)
        self._sets.append(joined := CompiledSet(taken))
        self._set_of |= dict.fromkeys(taken, joined)

    def _dissolve(self, old: CompiledSet) -> None:
        self._sets.remove(old)
        for pattern, weight in old.weights.items():
            if self._set_of.get(pattern) is old:
                del self._set_of[pattern]
                self._new[pattern], self._ready = weight, False


class PatternSets:
    """The patterns that queries are filed under, by the name whose values they search."""

    def __init__(self) -> None:
        self.by_name: dict[Hashable, PatternSet] = {}
        self._by_handle: dict[int, set[tuple[Hashable, bytes]]] = {}

    def __len__(self) -> int:
        return len(self.by_name) + len(self._by_handle)

    def add(self, handle: int, patterns: Iterable[tuple[Hashable, bytes]]) -> None:
        if distinct := set(patterns):
            self._by_handle[handle] = distinct
        for name, pattern in distinct:
            (self.by_name.get(name) or self.by_name.setdefault(name, PatternSet())).add(pattern)

    def remove(self, handle: int) -> None:
        for name, pattern in self._by_handle.pop(handle, ()):
            self.by_name[name].remove(pattern)
            if not self.by_name[name].counts:
                del self.by_name[name]
