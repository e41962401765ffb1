"""The matcher in plain Python, over lxml's reading of each message. It verifies with the evaluator itself.

Queries are filed in a tree. A node has a branch for each name and lookup, and that has a node for each key.
"""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, pairwise
from threading import Lock
from time import monotonic
from typing import NamedTuple, cast

from sortedcontainers import SortedKeyList

from ..batch import Batch, Times, as_bytes
from ..errors import MessageError
from ..evaluator import ABOVE_ROOT, Evaluation
from ..operators import find
from ..operators.arithmetic import calculate
from ..places import Bounds
from ..scan import Element, parse_message
from ..text.folding import fold_widely
from ..text.languages import ANALYSES
from ..tree import ROOT as ROOT_FIELD
from ..tree import (
    Arithmetic,
    Condition,
    Field,
    LiteralKind,
    Query,
    Step,
    StepTarget,
    fields_in,
    fields_of,
    outer_conditions,
)
from ..values import Value
from . import keys
from .keys import EACH_VALUE, ROOT, UNACCENTED, Key, Lookup, Route
from .meter import MatchMeter, OverBudgetError
from .names import NameUses
from .pattern_sets import PatternSets
from .quantities import Quantity, read_quantity
from .writing import FieldOutput, write_line

Ids = list[int | dict[int, None]]  # by handle, what to report: one id, or several in ascending order
Rank = tuple[int, int]  # a quantity, whether exact or not

_BOTTOM, _TOP = (-(2**63), 0), (2**63, 0)
FEW = 4  # looking for this many substrings directly is quicker than listing a value's fragments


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


class PlainWalk(Evaluation):
    """The walk of one message down the tree. `unreadable` has the fields in which a value was skipped."""

    def __init__(
        self,
        root: Element,
        day_first: bool,
        patterns: PatternSets,
        headers: Mapping[str, str] | None,
        now: float | None,
    ) -> None:
        super().__init__(root, day_first, headers=headers, now=now)
        self._patterns = patterns
        self._present = {ROOT, *self.names}
        self.unreadable: set[Field] = set()
        self._labels: dict[tuple[str, BranchKey], set[object]] = {}

    def candidates(self, node: PlainNode) -> Iterator[int]:
        """Yields the queries on the routes that this message can take. Some may come twice."""
        yield from node.queries
        for name in node.branches.keys() & self._present:
            for how, branch in node.branches[name].items():
                for child in self._children(branch, name, how):
                    yield from self.candidates(child)

    def verdict(self, query: Query, at: int = ABOVE_ROOT) -> bool | None:
        verdict = super().verdict(query, at)
        if verdict is None and isinstance(query, Condition) and find(query.operator).skips_unreadable:
            fields = fields_of(query)
            if all(any(value.text for value in self.values(field, at)) for field in fields):
                self.unreadable.update(fields)
        return verdict

    def _children(self, branch: KeyBranch, name: str, how: BranchKey) -> Iterable[PlainNode]:
        if how.lookup == Lookup.PRESENT or (how.lookup == Lookup.FRAGMENT and len(branch.children) <= FEW):
            return branch.children.values()
        field = how.field or (
            ROOT_FIELD if name == ROOT else Field((Step(name, StepTarget.FIELD_OR_HEADER, True),))
        )
        if isinstance(branch, RangeBranch):
            ranks = self._ranks_of(field, how.variant & ~EACH_VALUE)
            if how.variant & EACH_VALUE:
                return {child: None for rank in set(ranks) for child in branch.overlapping(rank, rank)}
            return branch.overlapping(min(ranks), max(ranks)) if ranks else ()
        assert isinstance(field, Field)
        if how.lookup == Lookup.RANGE:
            return self._overlapping_places(branch, field)
        if (name, how) not in self._labels:
            self._labels[name, how] = set(self._labels_of(field, name, how))
        return [branch.children[label] for label in branch.children.keys() & self._labels[name, how]]

    def _overlapping_places(self, branch: KeyBranch, field: Field) -> list[PlainNode]:
        values = self.values(field)
        if any(value.place_text and not value.place for value in values):
            self.unreadable.add(field)
        found = [shape.bounds for value in values for shape in value.place or ()]
        return [node for box, node in branch.children.items() if any(map(cast(Bounds, box).overlaps, found))]

    def _ranks_of(self, field: Field | Arithmetic, kind: int) -> list[Rank]:
        found = {each: self.values(each) for each in fields_in(field)}
        values = calculate(field, found)
        quantities = [read_quantity(value, kind) for value in values if value.text]
        if None in quantities or (not values and all(found.values())):
            self.unreadable.update(found)
        return [rank_of(quantity) for quantity in quantities if quantity]

    def _labels_of(self, field: Field, name: str, how: BranchKey) -> Iterator[object]:
        for value in self.values(field):
            if how.lookup == Lookup.PATTERN:
                while not self._patterns.by_name[name].prepare():
                    pass
                yield from self._patterns.by_name[name].search(value.text.encode())
            elif how.lookup != Lookup.NETWORK:
                yield from _labels(value, how)
            elif value.network:
                yield from keys.network_payloads(value.network, how.variant)
            elif value.text:
                self.unreadable.add(field)


def _labels(value: Value, how: BranchKey) -> Iterable[object]:
    if how.lookup in (Lookup.FRAGMENT, Lookup.FOLDED):
        return _fragments(
            value.text if how.lookup == Lookup.FRAGMENT else fold_widely(value.text), how.variant
        )
    if how.lookup != Lookup.EQUAL:
        return _word_labels(value, how)
    if how.variant == LiteralKind.TEXT:
        return [value.key(_encoded)]
    quantity = read_quantity(value, how.variant)
    return [rank_of(quantity)] if quantity else []


def _word_labels(value: Value, how: BranchKey) -> Iterable[bytes]:
    analysis = how.variant if how.lookup in (Lookup.WORD, Lookup.PAIR) else how.variant // UNACCENTED
    words, size = (
        value.words.analysed(ANALYSES[analysis - 1]) if analysis else value.words,
        how.variant % UNACCENTED,
    )
    match how.lookup:
        case Lookup.WORD:
            return map(str.encode, words.distinct)
        case Lookup.PAIR:
            return (keys.pair_of(*pair) for pair in pairwise(words))
        case Lookup.NEAR:
            return (
                each for word in words.distinct for each in keys.near_payloads(word, size % keys.LONG_WORD)
            )
        case Lookup.PREFIX:
            return (word.encode()[:size] for word in words.distinct)
    return (each for word in words.distinct for each in _fragments(word, size))


def _fragments(text: str, width: int) -> Iterator[bytes]:
    encoded = text.encode()
    return (encoded[start : start + width] for start in range(len(encoded)))


def _encoded(value: Value) -> bytes:
    return value.text.encode()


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
