"""`IN (a, b)`: one value equals any of them."""

from collections.abc import Callable, Sequence

from msgspec import msgpack

from ..tree import Condition, Literal, Operand
from ..values import Value
from ..values.literals import Argument
from . import readings
from .base import Comparison, Decider, Literals, OperandGrammar, Syntax, Test
from .equality import Equal
from .value_sets import OneOf, ValueSet

_EQUAL = Equal()


class In(Comparison):
    name = "in"
    spellings = ("IN",)
    negations = ("NOT IN",)
    sql_field_error = "expected literals after IN; quote text, and compare fields with ="

    def syntax(self, grammar: OperandGrammar) -> Syntax:
        return grammar.list_of(grammar.operand)

    def read(self, arguments: Sequence[Argument], day_first: bool) -> tuple[Operand, ...]:
        return tuple(sorted(set(_EQUAL.read(arguments, day_first)), key=_order))

    def check(self, operands: tuple[Operand, ...]) -> None:
        self.require(bool(operands), "a list of values")

    def write(self, subject: str, operands: Sequence[str]) -> str:
        return f"{subject} IN ({', '.join(operands)})"

    def test(self, literals: Literals) -> Test:
        keys: dict[readings.Reading, set[object]] = {}
        for literal in literals:
            keys.setdefault(readings.BY_KIND[literal.kind], set()).add(readings.key_of(literal))
        return lambda value: any(reading(value) in wanted for reading, wanted in keys.items())

    def readable(self, literals: Literals) -> Callable[[Value], bool]:
        return _EQUAL.readable(literals)

    def relation(self, operands: tuple[Operand, ...]) -> Decider:
        """A list with fields means the same as `=` to each member, joined by `|`."""
        literals = tuple(operand for operand in operands if isinstance(operand, Literal))
        is_listed, is_equal = self.decider(literals, every=False), _EQUAL.relation(operands)

        def decide(values: Sequence[Value], *members: Sequence[Value]) -> bool | None:
            others = [
                each
                for operand, each in zip(operands, members, strict=True)
                if not isinstance(operand, Literal)
            ]
            verdicts = {is_listed(values), *(is_equal(values, other) for other in others)}
            return True if True in verdicts else None if None in verdicts else False

        return decide

    def accepts(self, literals: Literals) -> ValueSet:
        return OneOf(literals)

    def alternatives(self, condition: Condition) -> Sequence[Condition]:
        return [Condition(_EQUAL.name, condition.subject, (member,)) for member in condition.operands]


def _order(operand: Operand) -> tuple[int, str | bytes]:
    return (operand.kind, operand.text) if isinstance(operand, Literal) else (-1, msgpack.encode(operand))
