"""`BETWEEN a AND b`: one and the same value lies between them, ends included."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..tree import Literal, Operand
from ..values import Value
from ..values.literals import Argument
from .base import Decider, Operator, Test, for_any
from .ordering import Ordering, has_order, read_bounds

if TYPE_CHECKING:
    from pyparsing import ParserElement

    from ..syntax.shared_grammar import Terms

_ENDS = (Ordering(">="), Ordering("<="))


class Between(Operator):
    name = "between"
    spellings = ("BETWEEN",)
    negations = ("NOT BETWEEN",)
    skips_unreadable = True

    def syntax(self, terms: Terms) -> ParserElement:
        return terms.operand + terms.keyword("AND") + terms.operand

    def read(self, arguments: Sequence[Argument], day_first: bool) -> tuple[Operand, ...]:
        return read_bounds(arguments, day_first)

    def check(self, operands: tuple[Operand, ...]) -> None:
        self.require(len(operands) == 2 and all(map(has_order, operands)), "two values that have an order")

    def write(self, subject: str, operands: Sequence[str]) -> str:
        return f"{subject} BETWEEN {operands[0]} AND {operands[1]}"

    def test(self, literals: tuple[Literal, ...]) -> Test:
        return _both(_ENDS[0].test(literals[:1]), _ENDS[1].test(literals[1:]))

    def relation(self, operands: tuple[Operand, ...]) -> Decider:
        def decide(values: Sequence[Value], *bounds: Sequence[Value]) -> bool | None:
            above, below = (
                end.test((operand,)) if isinstance(operand, Literal) else end.test_against(bound)
                for end, operand, bound in zip(_ENDS, operands, bounds, strict=True)
            )
            verdict: bool | None = for_any(_both(above, below))(values)
            return verdict

        return decide


def _both(above: Test, below: Test) -> Test:
    def test(value: Value) -> bool | None:
        low, high = above(value), below(value)
        return None if low is None or high is None else low and high

    return test
