"""The set of distinct queries, each known by a handle, and the ways to run messages past it."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, pairwise
from sys import maxsize
from time import perf_counter
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from ..batch import Batch
from ..naming import JSON_ROOT, TOP_LEVEL, nested_names
from ..nesting import for_either_format
from ..scan import SCANNER, Names
from ..tree import Condition, Field, Query, names
from .filing import routes_for
from .keys import Route
from .meter import MatchMeter

if TYPE_CHECKING:
    from .plain import Ids, PlainMatcher
    from .writing import FieldOutput

SAMPLE_ROOM = 32 << 20  # bytes, for each thread
PROBE = 32  # one part in so many is done first, to learn what the rest will cost
MIN_SHARE = 0.0003  # seconds; less is done sooner than a thread is started

T = TypeVar("T")


class Partition(NamedTuple):
    number: int  # by which the matcher knows it
    handles: dict[Query, int]


class FilingPlan(NamedTuple):
    """What `Index.add` must work out about a query before it changes anything."""

    query: Query
    filed: Query  # the same, for both XML and JSON
    routes: list[Route]
    conditions: list[Condition]  # that the matcher will compile


class Index:
    """A set of queries, divided into partitions that can be searched apart from each other.

    A partition is named by any hashable value, and exists while it has a query. All partitions share their
    compiled conditions and one scan of each batch. Several threads may select at once, but `add` and `remove`
    must overlap with nothing.
    """

    def __init__(self, day_first: bool = False, threads: int = 1, *, keep_samples: bool = False) -> None:
        self.names = Names()
        self.day_first = day_first
        self._threads = threads
        self._matcher = _new_matcher(self.names, day_first, SAMPLE_ROOM if keep_samples else 0)
        self._partitions: dict[Hashable, Partition] = {}
        self._free_partitions: list[int] = []
        self._queries: list[Query | None] = []  # by handle
        self._uses = array("I")  # by handle
        self._free_handles = array("I")
        self._plans: dict[Query, FilingPlan] = {}

    def __len__(self) -> int:
        return len(self._queries) - len(self._free_handles)

    def __iter__(self) -> Iterator[Query]:
        return chain.from_iterable(partition.handles for partition in self._partitions.values())

    @property
    def candidates(self) -> int:
        """Counts the times that a query has been verified against a message."""
        return self._matcher.candidates

    @property
    def size(self) -> int:
        """Counts everything that the index holds, which is 0 again after the last removal."""
        return len(self._matcher) + len(self._queries) + len(self._plans)

    def add(self, query: Query, partition: Hashable = None) -> int:
        """Adds a query and returns its handle. Equal queries in one partition share a handle."""
        number, handles = self._partitions.get(partition) or self._new_partition(partition)
        handle = handles.get(query)
        if handle is None:
            plan = self._plans.get(query) if self._plans else None
            filed = plan.filed if plan else for_either_format(query)
            routes = plan.routes if plan else routes_for(filed, self._matcher.uses)
            shared = self._matcher.add(handle := self._new_handle(), number, filed, routes)
            query = self._queries[handle] = shared if filed is query else query
            handles[query] = handle
        self._uses[handle] += 1
        return handle

    def plan(self, query: Query) -> FilingPlan:
        """Plans how to file a query. Another thread may do so while the index changes."""
        filed = for_either_format(query)
        routes = routes_for(filed, self._matcher.uses)
        return FilingPlan(query, filed, routes, self._matcher.conditions_to_compile(filed))

    def precompile(self, plan: FilingPlan, compiled: list[object]) -> Iterator[None]:
        """Does most of the work of `add` for a large query, in short steps that affect no result.

        Each step changes the index. The caller must later pass the plan and `compiled` to `discard`.
        """
        self._plans[plan.query] = plan
        for condition in plan.conditions:
            compiled.append(self._matcher.acquire(condition))
            yield

    def discard(self, plan: FilingPlan, compiled: list[object]) -> Iterator[None]:
        """Undoes `precompile`, in short steps. If the query has been added meanwhile, it stays."""
        self._plans.pop(plan.query, None)
        while compiled:
            self._matcher.release(compiled.pop())
            yield

    def remove(self, handle: int, partition: Hashable = None) -> None:
        """Undoes one `add`; after the last, the handle may be reused. Raises KeyError if it is not in use."""
        query = self._queries[handle] if 0 <= handle < len(self._queries) else None
        if query is None:
            raise KeyError(handle)
        number, handles = self._partitions[partition]
        self._uses[handle] -= 1
        if self._uses[handle]:
            return
        self._matcher.remove(handle)
        del handles[query]
        self._queries[handle] = None
        self._free_handles.append(handle)
        if not handles:
            del self._partitions[partition]
            self._free_partitions.append(number)
        if not self._partitions:
            self._queries, self._free_partitions = [], []
            self._uses, self._free_handles = array("I"), array("I")

    def select(
        self,
        batch: Batch,
        partitions: Iterable[Hashable] = (None,),
        only: Collection[int] | None = None,
        meter: MatchMeter | None = None,
    ) -> dict[int, array[int]]:
        """Returns, for each handle that matched, the ascending indices of its messages.

        Only the queries of `partitions` run. `only` narrows them further, to some of their handles. With a
        `meter`, it raises OverBudgetError if the deadline passes.
        """
        prepared, numbers = self._matcher.prepare(batch), self._numbers_of(partitions)
        if self._threads == 1:
            return self._matcher.select(prepared, batch.time, numbers, only, meter, 0, maxsize)
        work = partial(self._matcher.select, prepared, batch.time, numbers, only, meter)
        selected, *later = in_threads(work, len(batch), self._threads)
        for share in later:
            for handle, indices in share.items():
                selected[handle] = selected[handle] + indices if handle in selected else indices
        return selected

    def select_any(
        self, batch: Batch, partition: Hashable = None, meter: MatchMeter | None = None
    ) -> array[int]:
        """Returns the ascending indices of the messages that match any query of the partition."""
        prepared, numbers = self._matcher.prepare(batch), self._numbers_of([partition])
        work = partial(self._matcher.select_any, prepared, batch.time, numbers, meter)
        selected, *later = in_threads(work, len(batch), self._threads)
        return sum(later, selected)

    def match(self, messages: list[bytes | str], ids: Ids, threads: int = 1) -> list[list[int]]:
        """Returns, for each message, the ascending ids of its matches. Raises MessageError."""
        numbers = self._numbers_of([None])
        if threads == 1:
            return self._matcher.match(messages, ids, numbers, 0, len(messages))
        work = partial(self._matcher.match, messages, ids, numbers)
        return list(chain.from_iterable(in_threads(work, len(messages), threads)))

    def values(self, batch: Batch, fields: Sequence[Field]) -> list[list[list[str]]]:
        """Returns, for each message, the values of each field. Some query must be using those fields."""
        return self._matcher.values(self._matcher.prepare(batch), fields)

    def write_fields(
        self, batch: Batch, outputs: Sequence[FieldOutput], meter: MatchMeter | None = None
    ) -> Batch:
        """Returns a line of JSON for each message, or nothing for a malformed one. Otherwise as `values`."""
        return self._matcher.write_fields(self._matcher.prepare(batch), outputs, meter)

    def first_values(self, batch: Batch, field: Field) -> Batch:
        """Returns each message's first non-empty value of a field, in UTF-8. A query must be using it."""
        return self._matcher.first_values(self._matcher.prepare(batch), field)

    def unseen_names(self) -> list[str]:
        """Returns, sorted, the names that a query uses and that no message has had so far."""
        unseen = set(self._matcher.unseen_names()) - {"*", TOP_LEVEL}
        if unseen <= {JSON_ROOT}:
            return []
        # A dotted name has been seen if XML had it whole, or JSON each of its parts.
        written = unseen & {name for query in self for name in names(query)}
        return sorted(name for name in written if not unseen.isdisjoint([JSON_ROOT, *nested_names(name)]))

    def samples(self) -> list[bytes]:
        """Returns, with `keep_samples`, the first message in which each field had an unreadable value."""
        return self._matcher.samples()

    def _numbers_of(self, partitions: Iterable[Hashable]) -> list[int]:
        numbers = []
        for name in partitions:  # a comprehension would cost a lone message a call
            if partition := self._partitions.get(name):
                numbers.append(partition.number)
        return numbers

    def _new_partition(self, name: Hashable) -> Partition:
        number = self._free_partitions.pop() if self._free_partitions else len(self._partitions)
        return self._partitions.setdefault(name, Partition(number, {}))

    def _new_handle(self) -> int:
        if self._free_handles:
            return self._free_handles.pop()
        self._queries.append(None)
        self._uses.append(0)
        return len(self._queries) - 1


def _new_matcher(names: Names, day_first: bool, sample_room: int) -> PlainMatcher:
    if SCANNER == "compiled":
        try:
            from .compiled.matcher import CompiledMatcher
        except ImportError:  # each compiled module is optional, so a build may have only some
            pass
        else:
            return CompiledMatcher(names, day_first, sample_room)
    from .plain import PlainMatcher

    return PlainMatcher(day_first, sample_room)


def in_threads(work: Callable[[int, int], T], count: int, threads: int) -> list[T]:
    """Returns `work(start, stop)` for consecutive parts of the messages, in threads if that pays."""
    if threads == 1 or count < 3:
        return [work(0, count)]
    done, started = max(1, count // PROBE), perf_counter()
    probed, left = work(0, done), count - done
    shares = min(threads, left, int((perf_counter() - started) / done * left / MIN_SHARE))
    if shares < 2:
        return [probed, work(done, count)]
    from concurrent.futures import ThreadPoolExecutor

    first, *others = pairwise(done + left * share // shares for share in range(shares + 1))
    with ThreadPoolExecutor(shares - 1, "seshat-index") as pool:
        later = [pool.submit(work, *bounds) for bounds in others]
        return [probed, work(*first), *(future.result() for future in later)]
