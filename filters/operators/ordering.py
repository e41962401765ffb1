"""`<`, `<=`, `>` and `>=`. A value that cannot be read as the type of the other side is skipped."""

import operator
from collections.abc import Sequence

from ..tree import Literal, LiteralKind, Operand
from ..values import Value
from ..values.literals import for_ordering
from . import readings
from .base import Comparison, Decider, Literals, Relation, Test, for_any
from .value_sets import Interval, ValueSet

_SIGNS = {
    "<": (operator.lt, Relation.LESS),
    "<=": (operator.le, Relation.AT_MOST),
    ">": (operator.gt, Relation.GREATER),
    ">=": (operator.ge, Relation.AT_LEAST),
}


class Ordering(Comparison):
    has_shortcut = True
    read_literal = staticmethod(for_ordering)
    skips_unreadable = True

    def __init__(self, sign: str) -> None:
        self.name = sign
        self.spellings = (sign,)
        self.mirror = sign.translate(str.maketrans("<>", "><"))
        self.compare, self.compiled_relation = _SIGNS[sign]
        self.is_upper_bound, self.includes_bound = "<" in sign, "=" in sign

    def check(self, operands: tuple[Operand, ...]) -> None:
        self.require(len(operands) == 1 and has_order(operands[0]), "one value that has an order")

    def test(self, literals: Literals) -> Test:
        reading, bound = readings.BY_KIND[literals[0].kind], readings.key_of(literals[0])
        compare = self.compare
        return lambda value: None if (key := reading(value)) is None else compare(key, bound)

    def relation(self, operands: tuple[Operand, ...]) -> Decider:
        return lambda left, right: for_any(self.test_against(right))(left)

    def test_against(self, others: Sequence[Value]) -> Test:
        """Returns a test against several values. Only the most favourable of them need be tried."""
        favourable = max if self.is_upper_bound else min
        bounds = [
            (reading, bound)
            for reading, read_other in readings.PAIRS
            if (bound := favourable(readings.read_all(read_other, others), default=None)) is not None
        ]

        def test(value: Value) -> bool | None:
            verdicts = [
                self.compare(key, bound) for read, bound in bounds if (key := read(value)) is not None
            ]
            return any(verdicts) if verdicts else None

        return test

    def keys_if_false(self, literals: Literals) -> Sequence[ValueSet]:
        return (Interval(low=literals[0]) if self.is_upper_bound else Interval(high=literals[0]),)

    def accepts(self, literals: Literals) -> ValueSet:
        if self.is_upper_bound:
            return Interval(high=literals[0], includes_high=self.includes_bound)
        return Interval(low=literals[0], includes_low=self.includes_bound)


def has_order(operand: Operand) -> bool:
    return not (isinstance(operand, Literal) and operand.kind is LiteralKind.BOOLEAN)
