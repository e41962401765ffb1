"""`BETWEEN a AND b`: one and the same value lies between them, ends included. Times may cross midnight."""

from collections.abc import Sequence

from ..tree import Condition, Literal, LiteralKind, Operand
from ..values import Value
from ..values.literals import for_ordering
from .base import Comparison, Decider, Literals, OperandGrammar, Syntax, Test, for_any
from .ordering import Ordering, has_order
from .value_sets import AnyOf, Interval, OpaqueSet, ValueSet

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
        above, below = _ENDS[0].test(literals[:1]), _ENDS[1].test(literals[1:])
        if crosses_midnight(literals):
            return lambda value: above(value) or below(value)
        return _both(above, below)

    def relation(self, operands: tuple[Operand, ...]) -> Decider:
        def decide(values: Sequence[Value], *bounds: Sequence[Value]) -> bool | None:
            above, below = (
                end.test((operand,)) if isinstance(operand, Literal) else end.test_against(bound)
                for end, operand, bound in zip(_ENDS, operands, bounds, strict=True)
            )
            return for_any(_both(above, below))(values)

        return decide

    def keys(self, literals: Literals) -> Sequence[ValueSet]:
        return (self.compiled_check(literals),)

    def compiled_check(self, literals: Literals) -> ValueSet:
        low, high = literals
        return (
            AnyOf(((Interval(low=low),), (Interval(high=high),)))
            if crosses_midnight(literals)
            else Interval(low, high)
        )

    def accepts(self, literals: Literals) -> ValueSet:
        return (
            OpaqueSet((self.name, literals))
            if crosses_midnight(literals)
            else Interval(literals[0], literals[1])
        )

    def alternatives(self, condition: Condition) -> Sequence[Condition] | None:
        if not crosses_midnight(condition.operands):
            return None
        ends = zip(_ENDS, condition.operands, strict=True)
        return [Condition(end.name, condition.subject, (operand,)) for end, operand in ends]


def crosses_midnight(ends: Sequence[Operand]) -> bool:
    match ends:
        case [Literal(LiteralKind.TIME, low), Literal(LiteralKind.TIME, high)]:
            return low > high
    return False


def _both(above: Test, below: Test) -> Test:
    def test(value: Value) -> bool | None:
        low, high = above(value), below(value)
        return None if low is None or high is None else low and high

    return test
