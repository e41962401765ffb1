"""`BETWEEN a AND b`: one and the same value lies between them, ends included."""

from collections.abc import Sequence

from ..tree import Literal, Operand
from ..values import Value
from ..values.literals import for_ordering
from .base import Comparison, Decider, Literals, OperandGrammar, Syntax, Test, for_any
from .ordering import Ordering, has_order
from .value_sets import Interval, ValueSet

_ENDS = (Ordering(">="), Ordering("<="))


class Between(Comparison):
    name = "between"
    spellings = ("BETWEEN",)
    negations = ("NOT BETWEEN",)
    sql_expansion = (">=", "<=")
    read_literal = staticmethod(for_ordering)
    skips_unreadable = True

    def syntax(self, grammar: OperandGrammar) -> Syntax:
        return grammar.operand + grammar.keyword("AND") + grammar.operand

    def check(self, operands: tuple[Operand, ...]) -> None:
        self.require(len(operands) == 2 and all(map(has_order, operands)), "two values that have an order")

    def write(self, subject: str, operands: Sequence[str]) -> str:
        return f"{subject} BETWEEN {operands[0]} AND {operands[1]}"

    def test(self, literals: Literals) -> Test:
        return _both(_ENDS[0].test(literals[:1]), _ENDS[1].test(literals[1:]))

    def relation(self, operands: tuple[Operand, ...]) -> Decider:
        def decide(values: Sequence[Value], *bounds: Sequence[Value]) -> bool | None:
            above, below = (
                end.test((operand,)) if isinstance(operand, Literal) else end.test_against(bound)
                for end, operand, bound in zip(_ENDS, operands, bounds, strict=True)
            )
            return for_any(_both(above, below))(values)

        return decide

    def accepts(self, literals: Literals) -> ValueSet:
        return Interval(literals[0], literals[1])


def _both(above: Test, below: Test) -> Test:
    def test(value: Value) -> bool | None:
        low, high = above(value), below(value)
        return None if low is None or high is None else low and high

    return test
