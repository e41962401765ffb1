"""Selection for one message: down the tree by the keys that hold for it."""

from collections.abc import Iterable, Iterator

from ...evaluator import ABOVE_ROOT, Evaluation
from ...operators import find
from ...scan import Element
from ...tree import ROOT as ROOT_FIELD
from ...tree import Condition, Field, LiteralKind, Query, Step, StepTarget, fields_of
from ...values import Value
from ..keys import ROOT, Lookup
from ..quantities import read_quantity
from .tree import Fan, Node, Place, RangeFan, Way, place_of

FEW = 4  # looking for this many substrings directly is quicker than listing a value's fragments


class Walk(Evaluation):
    """`unreadable` gathers the fields in which an ordering skipped a value."""

    def __init__(self, root: Element, day_first: bool) -> None:
        super().__init__(root, day_first)
        self._present = {ROOT, *self.names}
        self.unreadable: set[Field] = set()
        self._labels: dict[tuple[str, Way], set[object]] = {}

    def candidates(self, node: Node) -> Iterator[int]:
        """The queries that are filed on routes which this message can take. Some may come twice."""
        yield from node.queries
        for name in node.fans.keys() & self._present:
            for way, fan in node.fans[name].items():
                for child in self._children(fan, name, way):
                    yield from self.candidates(child)

    def verdict(self, query: Query, at: int = ABOVE_ROOT) -> bool | None:
        verdict = super().verdict(query, at)
        if verdict is None and isinstance(query, Condition) and find(query.operator).skips_unreadable:
            fields = fields_of(query)
            if all(any(value.text for value in self.values(field, at)) for field in fields):
                self.unreadable.update(fields)
        return verdict

    def _children(self, fan: Fan, name: str, way: Way) -> Iterable[Node]:
        if way.lookup == Lookup.PRESENT or (way.lookup == Lookup.FRAGMENT and len(fan.children) <= FEW):
            return fan.children.values()
        field = way.field or (ROOT_FIELD if name == ROOT else Field((Step(name, StepTarget.EITHER, True),)))
        if isinstance(fan, RangeFan):
            places = self._places_of(field, way.variant)
            return fan.overlapping(min(places), max(places)) if places else ()
        if (name, way) not in self._labels:
            self._labels[name, way] = {label for value in self.values(field) for label in _labels(value, way)}
        return [fan.children[label] for label in fan.children.keys() & self._labels[name, way]]

    def _places_of(self, field: Field, kind: int) -> list[Place]:
        quantities = [read_quantity(value, kind) for value in self.values(field) if value.text]
        if None in quantities:
            self.unreadable.add(field)
        return [place_of(quantity) for quantity in quantities if quantity]


def _labels(value: Value, way: Way) -> Iterable[object]:
    if way.lookup == Lookup.WORD:
        return map(str.encode, value.words.distinct)
    if way.lookup == Lookup.PREFIX:
        return (word.encode()[: way.variant] for word in value.words.distinct)
    if way.lookup == Lookup.FRAGMENT:
        text = value.text.encode()
        return (text[start : start + way.variant] for start in range(len(text)))
    if way.variant == LiteralKind.TEXT:
        return [value.key(_encoded)]
    quantity = read_quantity(value, way.variant)
    return [place_of(quantity)] if quantity else []


def _encoded(value: Value) -> bytes:
    return value.text.encode()
