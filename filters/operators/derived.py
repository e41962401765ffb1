"""Operators that are made from another: for a list of its literals, and for `ALL field NOT ...`."""

from collections.abc import Sequence

from ..tree import Condition, Operand
from ..values import Value
from .base import Literals, Operator, Test
from .value_sets import AllBut, AnyOf, OpaqueSet, ValueSet


class DerivedOperator(Operator):
    word: str  # that its name has before the other operator's

    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self.name = f"{self.word} {operator.name}"
        self.negations = operator.negations
        self.skips_unreadable, self.reads_places = operator.skips_unreadable, operator.reads_places

    def why_unreadable(self, literals: Literals, value: Value) -> str:
        return self.operator.why_unreadable(literals, value)


class AnyItem(DerivedOperator):
    """The operator of `field LIKE (a, b)`: it passes the values that another passes with any of the items."""

    word = "any"

    def check(self, operands: tuple[Operand, ...]) -> None:
        self.operator.require(len(operands) > 1, "a list")
        for item in operands:
            self.operator.check((self.operator.only_string((item,)),))

    def weight(self, operands: tuple[Operand, ...]) -> int:
        return sum(self.operator.weight((item,)) for item in operands)

    def write(self, subject: str, operands: Sequence[str]) -> str:
        return self.operator.write(subject, [f"({', '.join(operands)})"])

    def test(self, literals: Literals) -> Test:
        first, *others = [self.operator.test((item,)) for item in literals]

        def test(value: Value) -> bool | None:
            verdict = first(value)  # if one item cannot read the value, none can
            return any(other(value) for other in others) if verdict is False else verdict

        return test

    def likely_mistake(self, literals: Literals, value: Value) -> str:
        return next(filter(None, (self.operator.likely_mistake((item,), value) for item in literals)), "")

    def keys(self, literals: Literals) -> Sequence[ValueSet]:
        return (AnyOf(tuple([tuple(self.operator.keys((item,))) for item in literals])),)

    def compiled_check(self, literals: Literals) -> ValueSet | None:
        checks = [(check,) for item in literals if (check := self.operator.compiled_check((item,)))]
        return AnyOf(tuple(checks)) if len(checks) == len(literals) else None

    def accepts(self, literals: Literals) -> ValueSet:
        return OpaqueSet((self.name, literals))

    def alternatives(self, condition: Condition) -> Sequence[Condition]:
        return [Condition(self.operator.name, condition.subject, (item,)) for item in condition.operands]


class Opposite(DerivedOperator):
    """The operator of `ALL field NOT ...`: it passes the readable values that another operator fails."""

    word = "not"

    def check(self, operands: tuple[Operand, ...]) -> None:
        self.operator.check(operands)

    def write(self, subject: str, operands: Sequence[str]) -> str:
        return self.operator.write(f"{subject} NOT", operands)

    def test(self, literals: Literals) -> Test:
        test = self.operator.test(literals)
        return lambda value: None if (verdict := test(value)) is None else not verdict

    def compiled_check(self, literals: Literals) -> ValueSet | None:
        passing = self.operator.compiled_check(literals)
        return AllBut(passing) if passing else None
