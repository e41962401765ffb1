"""`=` and its negations. A value that cannot be read as the type of the literal is simply unequal."""

from collections.abc import Callable, Sequence

from ..tree import Condition, Field, Literal, LiteralKind, Operand
from ..values import Value
from ..values.literals import for_equality
from . import readings
from .base import Comparison, Decider, Literals, Relation, Test
from .value_sets import EmptyValue, Equals, ValueSet

_EMPTY = Literal(LiteralKind.TEXT, "")


class Equal(Comparison):
    name = "="
    spellings = ("=", "==")
    negations = ("!", "!=", "<>")
    not_in_sql = ("==", "!")
    has_shortcut = True
    mirror = "="
    read_literal = staticmethod(for_equality)
    compiled_relation = Relation.EQUAL
    list_operator = "in"

    def check(self, operands: tuple[Operand, ...]) -> None:
        self.require(len(operands) == 1, "one value")

    def test(self, literals: Literals) -> Test:
        reading, key = readings.BY_KIND[literals[0].kind], readings.key_of(literals[0])
        return lambda value: bool(reading(value) == key)

    def readable(self, literals: Literals) -> Callable[[Value], bool]:
        kinds = {literal.kind for literal in literals}
        return lambda value: any(readings.BY_KIND[kind](value) is not None for kind in kinds)

    def decider(self, literals: Literals, every: bool) -> Decider:
        if literals != (_EMPTY,):
            return super().decider(literals, every)
        enough = all if every else any
        return lambda values: enough(not value.text for value in values) if values else None

    def relation(self, operands: tuple[Operand, ...]) -> Decider:
        return _any_pair_equal

    def compiled_check(self, literals: Literals) -> ValueSet:
        return Equals(literals[0]) if literals[0].text else EmptyValue()

    def accepts(self, literals: Literals) -> ValueSet:
        return Equals(literals[0])


def is_true(field: Field) -> Condition:
    return Condition(Equal.name, field, (Literal(LiteralKind.BOOLEAN, "true"),))


def _any_pair_equal(left: Sequence[Value], right: Sequence[Value]) -> bool | None:
    if not (any(value.text for value in left) and any(value.text for value in right)):
        return None
    return any(
        not readings.distinct(read_left, left).isdisjoint(readings.read_all(read_right, right))
        for read_left, read_right in ((readings.text, readings.text), *readings.PAIRS)
    )
