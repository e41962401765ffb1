"""The set of distinct queries, each known by a handle, and the ways to run messages past it."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain
from sys import maxsize

from ..batch import Batch
from ..scan import SCANNER, Names
from ..syntax.tree import Query
from ..syntax.walk import fields_of, outer_conditions
from .filing import routes_for
from .matcher import Ids, Matcher
from .threads import in_threads

SAMPLE_ROOM = 32 << 20  # bytes, for each thread


class Index:
    """Several threads may select at once. `add` and `remove` must overlap with nothing."""

    def __init__(self, day_first: bool = False, threads: int = 1, *, keep_samples: bool = False) -> None:
        self.names = Names()
        self.day_first = day_first
        self._threads = threads
        self._matcher = _new_matcher(self.names, day_first, SAMPLE_ROOM if keep_samples else 0)
        self._name_uses: Counter[str] = Counter()
        self._handles: dict[Query, int] = {}
        self._queries: list[Query | None] = []  # by handle
        self._uses = array("I")  # by handle
        self._free_handles = array("I")

    def __len__(self) -> int:
        return len(self._handles)

    def __iter__(self) -> Iterator[Query]:
        return iter(self._handles)

    @property
    def candidates(self) -> int:
        """How many times a query has been verified against a message."""
        return self._matcher.candidates

    @property
    def size(self) -> int:
        """How many things it holds, of all sorts. It is 0 again after the last removal."""
        return len(self._matcher) + len(self._queries) + len(self._name_uses)

    def add(self, query: Query) -> int:
        """The query's handle. Equal queries share one, which is free for reuse once all are removed."""
        handle = self._handles.get(query)
        if handle is None:
            routes = routes_for(query, self._matcher.uses)
            for name in set(_names_in(query)):
                self._hold(name)
            handle = self._new_handle()
            query = self._queries[handle] = self._matcher.add(handle, query, routes)
            self._handles[query] = handle
        self._uses[handle] += 1
        return handle

    def remove(self, handle: int) -> None:
        """Undoes one `add`. Raises KeyError for a handle that is not in use."""
        query = self._queries[handle] if 0 <= handle < len(self._queries) else None
        if query is None:
            raise KeyError(handle)
        self._uses[handle] -= 1
        if self._uses[handle]:
            return
        self._matcher.remove(handle)
        for name in set(_names_in(query)):
            self._release(name)
        del self._handles[query]
        self._queries[handle] = None
        self._free_handles.append(handle)
        if not self._handles:
            self._handles, self._queries, self._uses, self._free_handles = {}, [], array("I"), array("I")

    def select(self, batch: Batch) -> dict[int, array[int]]:
        """For each handle that matched, the ascending indices of its messages."""
        prepared = self._matcher.prepare(batch)
        if self._threads == 1:
            return self._matcher.select(prepared, 0, maxsize)
        work = partial(self._matcher.select, prepared)
        selected, *later = in_threads(work, len(batch), self._threads)
        for share in later:
            for handle, indices in share.items():
                selected[handle] = selected[handle] + indices if handle in selected else indices
        return selected

    def select_any(self, batch: Batch) -> array[int]:
        """The ascending indices of the messages that match any query."""
        work = partial(self._matcher.select_any, self._matcher.prepare(batch))
        selected, *later = in_threads(work, len(batch), self._threads)
        return sum(later, selected)

    def match(self, messages: list[bytes | str], ids: Ids, threads: int = 1) -> list[list[int]]:
        """For each message, the ascending ids of the handles that it matches. Raises MessageError."""
        if threads == 1:
            return self._matcher.match(messages, ids, 0, len(messages))
        work = partial(self._matcher.match, messages, ids)
        return list(chain.from_iterable(in_threads(work, len(messages), threads)))

    def unseen_names(self) -> list[str]:
        """Those that a query uses and that no message has had so far, sorted."""
        return sorted(name for name in self._name_uses if name != "*" and not self._matcher.has_seen(name))

    def samples(self) -> list[bytes]:
        """With `keep_samples`, the first message in which each field had a value that could not be read."""
        return self._matcher.samples()

    def _new_handle(self) -> int:
        if self._free_handles:
            return self._free_handles.pop()
        self._queries.append(None)
        self._uses.append(0)
        return len(self._queries) - 1

    def _hold(self, name: str) -> None:
        if name not in self._name_uses:
            self._matcher.add_name(name, self.names.add(name))
        self._name_uses[name] += 1

    def _release(self, name: str) -> None:
        self._name_uses[name] -= 1
        if not self._name_uses[name]:
            del self._name_uses[name]
            self._matcher.remove_name(name)
            self.names.remove(name)


def _new_matcher(names: Names, day_first: bool, sample_room: int) -> Matcher:
    if SCANNER == "compiled":
        try:
            from .compiled.matcher import CompiledMatcher
        except ImportError:  # each compiled module is optional, so a build may have only some
            pass
        else:
            return CompiledMatcher(names, day_first, sample_room)
    from .plain import PlainMatcher

    return PlainMatcher(day_first, sample_room)


def _names_in(query: Query, outermost: bool = True) -> Iterator[str]:
    """The names that the scanner must record. It always records the root, so `/*` does not need `*`."""
    for condition in outer_conditions(query):
        for field in fields_of(condition):
            for index, step in enumerate(field.steps):
                if step.name != "*" or step.deep or index or not outermost:
                    yield step.name
                if step.where is not None:
                    yield from _names_in(step.where, False)
