"""The text of a few fields in every message of a batch, without building a tree for each."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from .batch import Batch
from .evaluator import Evaluation
from .scan import SCANNER, Element, Names, parse_message
from .tree import Field
from .values.value import normalize

COMMON_LAYOUT = 64  # a message with more records than this is not worth remembering the layout of

Layout = tuple[tuple[int, bool, int, int], ...]  # of each record: name, is it an attribute, parent, depth


class FieldReader:
    """The scanner finds the names. The evaluator follows the paths, once for each layout that they are in."""

    def __init__(self, fields: Sequence[Field]) -> None:
        steps = [step for field in fields for step in field.steps]
        self._fields = fields
        self._compiled = SCANNER == "compiled" and all(s.name != "*" and s.where is None for s in steps)
        self._names = Names()
        self._name_of = {self._names.add(step.name): step.name for step in steps if self._compiled}
        self._remembered = lru_cache(256)(self._follow)

    def read(self, batch: Batch) -> Iterator[list[list[str]]]:
        """For each message, the values of each field, as a condition sees them."""
        return self._scanned(batch) if self._compiled else map(self._parsed, batch)

    def _parsed(self, message: bytes) -> list[list[str]]:
        evaluation = Evaluation(parse_message(message))
        return [[value.text for value in evaluation.values(field)] for field in self._fields]

    def _scanned(self, batch: Batch) -> Iterator[list[list[str]]]:
        from .scan.batch_scan import records_of

        scan = records_of(Batch(batch.data, batch.bounds), self._names)  # the batch keeps the index's scan
        for index in range(len(batch)):
            records = scan.fields(index)
            layout = tuple([record[:4] for record in records])
            found = self._remembered(layout) if len(layout) <= COMMON_LAYOUT else self._follow(layout)
            yield [[normalize(records[at][4].strip(" \t\r\n")) for at in each] for each in found]

    def _follow(self, layout: Layout) -> list[list[int]]:
        """For each field, the records that its path leads to in a stand-in for the message."""
        root = Element(self._name_of.get(layout[0][0], ""), [], [])
        elements = {0: root}
        record_at = [-1, 0]  # by place: the evaluator numbers them in the same order, from above the root
        for at, (number, is_attribute, parent, depth) in enumerate(layout[1:], 1):
            name, above = self._name_of[number], elements[parent]
            if depth > layout[parent][3] + 1:  # a nameless element stands for those that no path names
                above = _add_child(above, "")
                record_at.append(-1)
            if is_attribute:
                above.attributes.append((name, ""))
            else:
                elements[at] = _add_child(above, name)
            record_at.append(at)
        evaluation = Evaluation(root)
        return [[record_at[place] for place in evaluation.nodes(field)] for field in self._fields]


def _add_child(parent: Element, name: str) -> Element:
    parent.children.append(child := Element(name, [], []))
    return child
