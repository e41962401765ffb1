"""Holds the queries of the plain matcher, and verifies its candidates with the evaluator itself."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from threading import Lock
from time import monotonic
from typing import cast

from ...batch import Batch, Times, as_bytes
from ...errors import MessageError
from ...evaluator import Evaluation
from ...scan import parse_message
from ...tree import (
    Condition,
    Field,
    Query,
    fields_of,
    outer_conditions,
)
from ..keys import Key, Lookup, Route
from ..meter import MatchMeter, OverBudgetError
from ..names import NameUses
from ..pattern_sets import PatternSets
from ..writing import FieldOutput, write_line
from .tree import PlainNode, file, unfile
from .walk import PlainWalk

Ids = list[int | dict[int, None]]  # by handle, what to report: one id, or several in ascending order


class PlainMatcher:
    """Holds the queries of an index, and matches messages against them. `CompiledMatcher` works alike.

    The three ways to match work on messages `start` to `stop`, which may lie beyond the last. They may run in
    several threads at once. `time` is the batch's own, which a compiled scan does not have.
    """

    def __init__(self, day_first: bool, sample_room: int) -> None:
        self.candidates = 0
        self._day_first = day_first
        self._tops: dict[int, PlainNode] = {}  # by partition
        self._filed: dict[int, tuple[Query, int, list[Route]]] = {}
        self._uses: Counter[Key] = Counter()
        self._patterns = PatternSets()
        self._unseen: set[str] = set()
        self._names = NameUses(self._unseen.add, self._unseen.discard)
        self._samples: list[bytes] = []
        self._sampled: set[Field] = set()
        self._sample_room = sample_room
        self._lock = Lock()

    def __len__(self) -> int:
        return len(self._tops) + len(self._filed) + len(self._uses) + len(self._names) + len(self._patterns)

    def uses(self, key: Key) -> int:
        return self._uses[key]

    def add(self, handle: int, partition: int, query: Query, routes: list[Route]) -> Query:
        """Files a query, and returns an equal one for the caller to keep, which may share its parts."""
        self._filed[handle] = query, partition, routes
        for condition in outer_conditions(query):
            self.acquire(condition)
        for route in routes:
            file(self._tops.setdefault(partition, PlainNode()), route, handle)
            self._uses.update(route)
        patterns = (key for route in routes for key in route if key.lookup is Lookup.PATTERN)
        self._patterns.add(handle, [(key.name, cast(bytes, key.payload)) for key in patterns])
        return query

    def remove(self, handle: int) -> None:
        query, partition, routes = self._filed.pop(handle)
        self._patterns.remove(handle)
        for condition in outer_conditions(query):
            self.release(condition)
        for route in routes:
            unfile(top := self._tops[partition], route, handle)
            if not (top.queries or top.branches):
                del self._tops[partition]
            for step in route:
                self._uses[step] -= 1
                if not self._uses[step]:
                    del self._uses[step]

    def conditions_to_compile(self, query: Query) -> list[Condition]:
        """Returns the conditions that `add` compiles. It then has less to do if they have been acquired."""
        return outer_conditions(query)

    def acquire(self, condition: Condition) -> object:
        """Compiles a condition, and keeps it until the result is passed to `release`."""
        for field in fields_of(condition):
            self._names.acquire(field)
        return condition

    def release(self, acquired: object) -> None:
        for field in fields_of(cast(Condition, acquired)):
            self._names.release(field)

    def prepare(self, batch: Batch) -> Batch:
        """Returns what `select`, `select_any` and `values` take. The compiled matcher scans it here."""
        return batch

    def select(
        self,
        batch: Batch,
        time: Times,
        partitions: Sequence[int],
        only: Collection[int] | None,
        meter: MatchMeter | None,
        start: int,
        stop: int,
    ) -> dict[int, array[int]]:
        selected: dict[int, array[int]] = {}
        for index, handles in self._matched(batch, partitions, only, meter, start, stop):
            for handle in handles:
                selected.setdefault(handle, array("I")).append(index)
        return selected

    def select_any(
        self,
        batch: Batch,
        time: Times,
        partitions: Sequence[int],
        meter: MatchMeter | None,
        start: int,
        stop: int,
    ) -> array[int]:
        matched = self._matched(batch, partitions, None, meter, start, stop)
        return array("I", [index for index, handles in matched if handles])

    def match(
        self, messages: list[bytes | str], ids: Ids, partitions: Sequence[int], start: int, stop: int
    ) -> list[list[int]]:
        matched = (self._handles(as_bytes(message), partitions) for message in messages[start:stop])
        return [_ids_of(handles, ids) for handles in matched]

    def values(self, batch: Batch, fields: Sequence[Field]) -> list[list[list[str]]]:
        evaluations = (
            Evaluation(parse_message(batch[at]), headers=batch.headers_at(at)) for at in range(len(batch))
        )
        return [[[value.text for value in each.values(field)] for field in fields] for each in evaluations]

    def write_fields(self, batch: Batch, outputs: Sequence[FieldOutput], meter: MatchMeter | None) -> Batch:
        lines = []
        for at, message in enumerate(batch):
            if meter and monotonic() > meter.deadline:
                raise OverBudgetError
            try:
                evaluation = Evaluation(parse_message(message), self._day_first, headers=batch.headers_at(at))
            except MessageError:
                lines.append(b"")
            else:
                self._unseen.difference_update(evaluation.names)
                lines.append(write_line(evaluation, outputs, len(message)))
        return Batch.of(lines)

    def first_values(self, batch: Batch, field: Field) -> Batch:
        return Batch.of(next(filter(None, texts), "").encode() for [texts] in self.values(batch, [field]))

    def unseen_names(self) -> list[str]:
        return list(self._unseen)

    def samples(self) -> list[bytes]:
        return list(self._samples)

    def _matched(
        self,
        batch: Batch,
        partitions: Sequence[int],
        only: Collection[int] | None,
        meter: MatchMeter | None,
        start: int,
        stop: int,
    ) -> Iterator[tuple[int, list[int]]]:
        """Yields the index and the matching handles of each message that is well-formed."""
        for index in range(start, min(stop, len(batch)) if self._filed else start):
            try:
                yield (
                    index,
                    self._handles(
                        batch[index], partitions, only, meter, batch.headers_at(index), batch.time_at(index)
                    ),
                )
            except MessageError:
                continue

    def _handles(
        self,
        message: bytes,
        partitions: Sequence[int],
        only: Collection[int] | None = None,
        meter: MatchMeter | None = None,
        headers: Mapping[str, str] | None = None,
        now: float | None = None,
    ) -> list[int]:
        walk = PlainWalk(parse_message(message), self._day_first, self._patterns, headers, now)
        tops = filter(None, map(self._tops.get, partitions))
        candidates = {
            handle for top in tops for handle in walk.candidates(top) if only is None or handle in only
        }
        timed = _timed(candidates, meter) if meter else candidates
        handles = [handle for handle in timed if walk.verdict(self._filed[handle][0])]
        with self._lock:
            self.candidates += len(candidates)
            self._unseen.difference_update(walk.names)
            if self._sample_room > 0 and not walk.unreadable <= self._sampled:
                self._sample_room -= len(message)
                self._sampled |= walk.unreadable
                self._samples.append(message)
        return handles


def _timed(handles: Iterable[int], meter: MatchMeter) -> Iterator[int]:
    """Yields the handles, and charges each the time until the next is asked for."""
    started = monotonic()
    for handle in handles:
        yield handle
        meter.charge(handle, (now := monotonic()) - started)
        if (started := now) > meter.deadline:
            raise OverBudgetError


def _ids_of(handles: list[int], ids: Ids) -> list[int]:
    found: list[int] = []
    for handle in handles:
        some = ids[handle]
        found += [some] if isinstance(some, int) else some
    return sorted(found)
