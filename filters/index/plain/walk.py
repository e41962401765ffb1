"""Walks down the plain matcher's tree by the keys that hold for one message."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import cast

from ...evaluator import ABOVE_ROOT, Evaluation
from ...operators import find
from ...operators.arithmetic import calculate
from ...places import Bounds
from ...scan import Element
from ...text.folding import fold_widely
from ...text.languages import ANALYSES
from ...tree import ROOT as ROOT_FIELD
from ...tree import (
    Arithmetic,
    Condition,
    Field,
    LiteralKind,
    Query,
    Step,
    StepTarget,
    fields_in,
    fields_of,
)
from ...values import Value
from .. import keys
from ..keys import EACH_VALUE, ROOT, UNACCENTED, Lookup
from ..pattern_sets import PatternSets
from ..quantities import read_quantity
from .tree import BranchKey, KeyBranch, PlainNode, RangeBranch, Rank, rank_of

FEW_SUBSTRINGS = 4  # looking for so many directly is quicker than listing a value's fragments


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
        if how.lookup == Lookup.PRESENT or (
            how.lookup == Lookup.FRAGMENT and len(branch.children) <= FEW_SUBSTRINGS
        ):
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
