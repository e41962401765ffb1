"""`%`: contains this text, in this letter case."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from ..tree import Literal, Operand
from ..values import Value
from . import readings
from .base import Comparison, Decider, Literals, OperandGrammar, Relation, Syntax, Test
from .value_sets import Substring, ValueSet

_MANY_PARTS = 200  # one pass in Python costs about as much as this many searches
_PORTION = 8 << 20  # characters


class Contains(Comparison):
    name = "contains"
    spellings = not_in_sql = ("%",)
    has_shortcut = takes_list = True
    compiled_relation = Relation.CONTAINS

    def syntax(self, grammar: OperandGrammar) -> Syntax:
        return grammar.one_or_list(grammar.operand, grammar.text)

    def check(self, operands: tuple[Operand, ...]) -> None:
        if len(operands) != 1 or isinstance(operands[0], Literal):
            super().check(operands)

    def test(self, literals: Literals) -> Test:
        part = literals[0].text
        return lambda value: part in value.text

    def relation(self, operands: tuple[Operand, ...]) -> Decider:
        return _any_pair_contains

    def accepts(self, literals: Literals) -> ValueSet:
        return Substring(literals[0].text)


def _any_pair_contains(left: Sequence[Value], right: Sequence[Value]) -> bool | None:
    if not (any(value.text for value in left) and any(value.text for value in right)):
        return None
    wholes = map("\0".join, _portions(left))  # XML cannot hold a NUL
    return any(
        _holds_any(whole, set(alike), length)
        for whole in wholes
        for parts in _portions(right)
        for length, alike in groupby(sorted(parts, key=len), len)
    )


def _portions(values: Sequence[Value]) -> Iterator[set[str]]:
    """Yields the distinct texts in sets of bounded size. Only a huge message needs more than one."""
    portion: set[str] = set()
    size = 0
    for text in readings.read_all(readings.text, values):
        if text not in portion:
            if size > _PORTION:
                yield portion
                portion, size = set(), 0
            portion.add(text)
            size += len(text)
    yield portion


def _holds_any(whole: str, parts: set[str], length: int) -> bool:
    if len(parts) < _MANY_PARTS:
        return any(part in whole for part in parts)
    return not parts.isdisjoint(whole[at : at + length] for at in range(len(whole) - length + 1))
