"""`<`, `<=`, `>` and `>=`. A value that cannot be read as the type of the other side is skipped."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..tree import Literal, LiteralKind, Operand
from ..values import Value
from ..values.literals import Argument, Written, for_ordering
from . import readings
from .base import Decider, Operator, Test, for_any

if TYPE_CHECKING:
    from pyparsing import ParserElement

    from ..syntax.shared_grammar import Terms

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Ordering(Operator):
    skips_unreadable = True

    def __init__(self, sign: str) -> None:
        self.name = sign
        self.spellings = (sign,)
        self.mirror = sign.translate(str.maketrans("<>", "><"))
        self.compare = _COMPARISONS[sign]

    def syntax(self, terms: Terms) -> ParserElement:
        return terms.operand

    def read(self, arguments: Sequence[Argument], day_first: bool) -> tuple[Operand, ...]:
        return read_bounds(arguments, day_first)

    def check(self, operands: tuple[Operand, ...]) -> None:
        self.require(len(operands) == 1 and has_order(operands[0]), "one value that has an order")

    def test(self, literals: tuple[Literal, ...]) -> Test:
        reading, bound, compare = (
            readings.BY_KIND[literals[0].kind],
            readings.key_of(literals[0]),
            self.compare,
        )
        return lambda value: None if (key := reading(value)) is None else compare(key, bound)

    def relation(self, operands: tuple[Operand, ...]) -> Decider:
        return lambda left, right: for_any(self.test_against(right))(left)

    def test_against(self, others: Sequence[Value]) -> Test:
        """Only the most favourable of the others matters, so the pairs need not all be tried."""
        favourable = max if self.name.startswith("<") else min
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


def read_bounds(arguments: Sequence[Argument], day_first: bool) -> tuple[Operand, ...]:
    return tuple([for_ordering(each, day_first) if isinstance(each, Written) else each for each in arguments])


def has_order(operand: Operand) -> bool:
    return not (isinstance(operand, Literal) and operand.kind is LiteralKind.BOOLEAN)
