"""The definition of the language: a plain walk over a query and a message. The index is held equal to it."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache, partial
from time import time

from msgspec import Struct

from .headers import MARK, selector_names
from .naming import JSON_ROOT
from .nesting import for_json
from .operators import decider
from .operators.base import Decider
from .scan.document import Element
from .tree import And, Condition, Field, Not, NthStep, Query, Step, StepTarget, fields_of
from .values import Value
from .values.value import SHORT, Budget

ABOVE_ROOT = 0
AT_ROOT = 1


class DocumentNode(Struct, gc=False):
    """An element, an attribute or a header.

    Nodes are numbered in document order, attributes after their element, and headers last.
    """

    target: StepTarget
    parent: int
    content: Element | str


class Evaluation:
    """Evaluates queries on one message, and caches its values. `at` is the node that a bracket is testing.

    `now` is the Unix time that NOW() stands for, if that is not the clock's.
    """

    def __init__(
        self,
        root: Element,
        day_first: bool = False,
        *,
        headers: Mapping[str, str] | None = None,
        now: float | None = None,
    ) -> None:
        self.now = time() if now is None else now
        self._root, self._day_first = root, day_first
        self._budget: Budget | None = None
        self._nodes = [DocumentNode(StepTarget.ELEMENT, ABOVE_ROOT, "")]
        self._ends = [0]  # for each node, the first that is not inside it
        self._named: dict[str, list[int]] = {}
        self._values: dict[int, Value] = {}
        self._found: dict[tuple[Field, int], list[int]] = {}
        self._verdicts: dict[tuple[Condition, int], bool | None] = {}
        self._number(root)
        if headers:
            self._number_headers(headers)

    @property
    def names(self) -> Collection[str]:
        """The names of all the message's elements and attributes."""
        return self._named.keys()

    @property
    def is_json(self) -> bool:
        return self._root.name == JSON_ROOT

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
            nodes, steps = [at], (for_json(field) if self.is_json else field).steps
            if self.is_json and at == ABOVE_ROOT and _starts_at_top_level(steps):
                nodes = [AT_ROOT]
            for step in steps:
                nodes = self._take(step, nodes) if nodes else []
            self._found[field, at] = nodes
        return self._found[field, at]

    def content(self, node: int) -> Element | str:
        """Returns an element, or the text of an XML attribute or of a header."""
        return self._nodes[node].content

    def _take(self, step: Step, starts: list[int]) -> list[int]:
        named: Sequence[int] = range(len(self._nodes)) if step.name == "*" else self._named.get(step.name, ())
        below: list[int] = []
        end = 0
        for start in starts:
            if start >= end:  # else it lies inside an earlier start, and adds nothing
                end = self._ends[start]
                below += named[bisect_right(named, start) : bisect_left(named, end)]
        parents = set(starts)
        nodes = [
            node
            for node in below
            if self._nodes[node].target & step.target and (step.deep or self._nodes[node].parent in parents)
        ]
        if isinstance(step, NthStep):
            nodes = self._at_position(nodes, step.position)
        return nodes if step.where is None else [node for node in nodes if self.verdict(step.where, node)]

    def _at_position(self, nodes: list[int], position: int) -> list[int]:
        """Takes one of each run of siblings. Elements and attributes are counted apart."""
        runs: dict[tuple[int, bool], list[int]] = {}
        for node in nodes:
            is_element = bool(self._nodes[node].target & StepTarget.ELEMENT)
            runs.setdefault((self._nodes[node].parent, is_element), []).append(node)
        return sorted(run[position - (position > 0)] for run in runs.values() if abs(position) <= len(run))

    def _value(self, node: int) -> Value:
        if node not in self._values:
            content = self._nodes[node].content
            if isinstance(content, str):
                self._values[node] = Value(content, self._day_first, None, self.now)
            elif content.children and (size := content.size) > SHORT:
                self._budget = self._budget or Budget(self._root.size)
                self._values[node] = self._budget.value(
                    size, partial(_value_of, content, self._day_first, self.now)
                )
            else:
                self._values[node] = _value_of(content, self._day_first, self.now)
        return self._values[node]

    def _number(self, root: Element) -> None:
        nodes, named = self._nodes, self._named
        waiting = [(root, ABOVE_ROOT)]
        while waiting:
            element, parent = waiting.pop()
            here = len(nodes)
            named.setdefault(element.name, []).append(here)
            nodes.append(DocumentNode(_target_of(element), parent, element))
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

    def _number_headers(self, headers: Mapping[str, str]) -> None:
        for header, text in headers.items():
            for name in [
                MARK + header,
                *[name for name in selector_names(header) if name not in self._named],
            ]:
                self._named[name] = [len(self._nodes)]
                self._nodes.append(DocumentNode(StepTarget.HEADER, AT_ROOT, text))
                self._ends.append(len(self._nodes))
        self._ends[ABOVE_ROOT] = len(self._nodes)


def evaluate(query: Query, root: Element, day_first: bool = False) -> bool | None:
    return Evaluation(root, day_first).verdict(query)


def _starts_at_top_level(steps: Sequence[Step]) -> bool:
    """Says whether a path from the root starts at JSON's top-level keys. `/*` alone is the whole message."""
    first = steps[0] if steps else None
    if first is None or first.deep:
        return False
    return len(steps) > 1 or first.name != "*" or first.target is not StepTarget.ELEMENT


def _target_of(element: Element) -> StepTarget:
    if not element.is_attribute:
        return StepTarget.ELEMENT
    return StepTarget.EITHER if element.is_object else StepTarget.ATTRIBUTE  # paths can pass through it


def _value_of(element: Element, day_first: bool, now: float) -> Value:
    return Value(element.text, day_first, element.spaced_text if element.children else None, now, element)


@lru_cache(maxsize=1024)
def _meaning(condition: Condition) -> tuple[tuple[Field, ...], Decider]:
    return fields_of(condition), decider(condition)
