"""`IN (a, b)`: one value equals any of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import msgpack

from ..tree import Literal, Operand
from ..values import Value
from ..values.literals import Argument
from . import readings
from .base import Decider, Operator, Test
from .equality import Equal

if TYPE_CHECKING:
    from pyparsing import ParserElement

    from ..syntax.shared_grammar import Terms


class In(Equal):
    name = "in"
    spellings = ("IN",)
    negations = ("NOT IN",)
    mirror = None

    def syntax(self, terms: Terms) -> ParserElement:
        return terms.list_of(terms.operand)

    def read(self, arguments: Sequence[Argument], day_first: bool) -> tuple[Operand, ...]:
        return tuple(sorted(set(super().read(arguments, day_first)), key=_order))

    def check(self, operands: tuple[Operand, ...]) -> None:
        self.require(bool(operands), "a list of values")

    def write(self, subject: str, operands: Sequence[str]) -> str:
        return f"{subject} IN ({', '.join(operands)})"

    def test(self, literals: tuple[Literal, ...]) -> Test:
        keys: dict[readings.Reading, set[object]] = {}
        for literal in literals:
            keys.setdefault(readings.BY_KIND[literal.kind], set()).add(readings.key_of(literal))
        return lambda value: any(reading(value) in wanted for reading, wanted in keys.items())

    def decider(self, literals: tuple[Literal, ...], every: bool) -> Decider:
        return Operator.decider(self, literals, every)  # empty values count for = alone

    def relation(self, operands: tuple[Operand, ...]) -> Decider:
        """With fields in the list, it means what `=` to each member would, joined by `|`."""
        literals = tuple(operand for operand in operands if isinstance(operand, Literal))
        is_listed, is_equal = self.decider(literals, every=False), super().relation(operands)

        def decide(values: Sequence[Value], *members: Sequence[Value]) -> bool | None:
            others = [
                each
                for operand, each in zip(operands, members, strict=True)
                if not isinstance(operand, Literal)
            ]
            verdicts = {is_listed(values), *(is_equal(values, other) for other in others)}
            return True if True in verdicts else None if None in verdicts else False

        return decide


def _order(operand: Operand) -> tuple[int, str | bytes]:
    return (operand.kind, operand.text) if isinstance(operand, Literal) else (-1, msgpack.encode(operand))
