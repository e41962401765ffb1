"""The definition of the language: a plain walk over a query and a message. The index is held equal to it."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence
from functools import lru_cache, partial

from msgspec import Struct

from .operators import decider
from .operators.base import Decider
from .scan.document import Element
from .tree import And, Condition, Field, Not, Query, Step, StepTarget, fields_of
from .values import Value
from .values.value import SHORT, Budget

ABOVE_ROOT = 0


class DocumentNode(Struct, gc=False):
    """An element or an attribute. Nodes are numbered in document order, attributes after their element."""

    target: StepTarget
    parent: int
    content: Element | str


class Evaluation:
    """Evaluates queries on one message, and caches its values. `at` is the node that a bracket is testing."""

    def __init__(self, root: Element, day_first: bool = False) -> None:
        self._root, self._day_first = root, day_first
        self._budget: Budget | None = None
        self._nodes = [DocumentNode(StepTarget.ELEMENT, ABOVE_ROOT, "")]
        self._ends = [0]  # for each node, the first that is not inside it
        self._named: dict[str, list[int]] = {}
        self._values: dict[int, Value] = {}
        self._found: dict[tuple[Field, int], list[int]] = {}
        self._verdicts: dict[tuple[Condition, int], bool | None] = {}
        self._number(root)

    @property
    def names(self) -> Collection[str]:
        """The names of all the message's elements and attributes."""
        return self._named.keys()

    def verdict(self, query: Query, at: int = ABOVE_ROOT) -> bool | None:
        """Returns true, false, or None for unknown."""
        if isinstance(query, Condition):
            if (query, at) not in self._verdicts:
                fields, decide = _meaning(query)
                self._verdicts[query, at] = decide(*[self.values(field, at) for field in fields])
            return self._verdicts[query, at]
        if isinstance(query, Not):
            verdict = self.verdict(query.part, at)
            return None if verdict is None else not verdict
        decisive, unknown = not isinstance(query, And), False
        for part in query.parts:
            verdict = self.verdict(part, at)
            if verdict is decisive:
                return decisive
            unknown |= verdict is None
        return None if unknown else not decisive

    def values(self, field: Field, at: int = ABOVE_ROOT) -> list[Value]:
        """Returns every occurrence of a field, empty ones too, in document order."""
        return [self._value(node) for node in self.nodes(field, at)]

    def nodes(self, field: Field, at: int = ABOVE_ROOT) -> list[int]:
        if (field, at) not in self._found:
            nodes = [at]
            for step in field.steps:
                nodes = self._take(step, nodes) if nodes else []
            self._found[field, at] = nodes
        return self._found[field, at]

    def _take(self, step: Step, starts: list[int]) -> list[int]:
        named: Sequence[int] = range(len(self._nodes)) if step.name == "*" else self._named.get(step.name, ())
        below: list[int] = []
        end = 0
        for start in starts:
            if start >= end:  # else it lies inside an earlier start, and adds nothing
                end = self._ends[start]
                below += named[bisect_right(named, start) : bisect_left(named, end)]
        parents = set(starts)
        return [
            node
            for node in below
            if self._nodes[node].target & step.target
            and (step.deep or self._nodes[node].parent in parents)
            and (step.where is None or self.verdict(step.where, node))
        ]

    def _value(self, node: int) -> Value:
        if node not in self._values:
            content = self._nodes[node].content
            if isinstance(content, str):
                self._values[node] = Value(content, self._day_first)
            elif content.children and (size := content.size) > SHORT:
                self._budget = self._budget or Budget(self._root.size)
                self._values[node] = self._budget.value(size, partial(_value_of, content, self._day_first))
            else:
                self._values[node] = _value_of(content, self._day_first)
        return self._values[node]

    def _number(self, root: Element) -> None:
        nodes, named = self._nodes, self._named
        waiting = [(root, ABOVE_ROOT)]
        while waiting:
            element, parent = waiting.pop()
            here = len(nodes)
            named.setdefault(element.name, []).append(here)
            nodes.append(DocumentNode(StepTarget.ELEMENT, parent, element))
            for name, text in element.attributes:
                named.setdefault(name, []).append(len(nodes))
                nodes.append(DocumentNode(StepTarget.ATTRIBUTE, here, text))
            if element.children:
                waiting += [(child, here) for child in reversed(element.children)]
        ends = self._ends = list(range(1, len(nodes) + 1))
        for node in range(len(nodes) - 1, ABOVE_ROOT, -1):
            parent = nodes[node].parent
            if ends[parent] < ends[node]:
                ends[parent] = ends[node]


def evaluate(query: Query, root: Element, day_first: bool = False) -> bool | None:
    return Evaluation(root, day_first).verdict(query)


def _value_of(element: Element, day_first: bool) -> Value:
    return Value(element.text, day_first, element.spaced_text if element.children else None)


@lru_cache(maxsize=1024)
def _meaning(condition: Condition) -> tuple[tuple[Field, ...], Decider]:
    return fields_of(condition), decider(condition)
