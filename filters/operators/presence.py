"""`IS NULL` and `EXISTS`, the two conditions that are never unknown."""

from collections.abc import Sequence

from ..tree import Condition, Field, Operand
from .base import Decider, Literals, OperandGrammar, Operator, Presence, Syntax


class _PresenceOperator(Operator):
    tests_each_value = False

    def syntax(self, grammar: OperandGrammar) -> Syntax:
        return grammar.nothing

    def check(self, operands: tuple[Operand, ...]) -> None:
        self.require(not operands, "no value")


class IsNull(_PresenceOperator):
    name = "null"
    spellings = ("IS NULL",)
    negations = ("IS NOT NULL",)
    presence = Presence.HAS_NO_VALUE

    def decider(self, literals: Literals, every: bool) -> Decider:
        return lambda values: not any(value.text for value in values)


class Exists(_PresenceOperator):
    name = "exists"
    spellings = ("EXISTS",)
    prefix = True
    presence = Presence.OCCURS

    def write(self, subject: str, operands: Sequence[str]) -> str:
        return subject if subject.endswith("]") else f"EXISTS {subject}"

    def decider(self, literals: Literals, every: bool) -> Decider:
        return lambda values: len(values) > 0


def exists(field: Field) -> Condition:
    return Condition(Exists.name, field)
