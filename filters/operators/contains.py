"""`%`: contains this text, in this letter case."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..syntax.tree import Literal, Operand
from ..values import Value
from . import readings
from .base import Decider, Operator, Test

if TYPE_CHECKING:
    from pyparsing import ParserElement

    from ..syntax.shared_grammar import Terms

_MANY_PARTS = 200  # one pass in Python costs about as much as this many searches


class Contains(Operator):
    name = "contains"
    spellings = ("%",)

    def syntax(self, terms: Terms) -> ParserElement:
        return terms.operand

    def check(self, operands: tuple[Operand, ...]) -> None:
        if len(operands) != 1 or isinstance(operands[0], Literal):
            super().check(operands)

    def test(self, literals: tuple[Literal, ...]) -> Test:
        part = literals[0].text
        return lambda value: part in value.text

    def relation(self, operands: tuple[Operand, ...]) -> Decider:
        return _any_pair_contains


def _any_pair_contains(left: Sequence[Value], right: Sequence[Value]) -> bool | None:
    whole = "\0".join(set(readings.read_all(readings.text, left)))  # XML cannot hold a NUL
    by_length: dict[int, set[str]] = {}
    for part in readings.read_all(readings.text, right):
        by_length.setdefault(len(part), set()).add(part)
    if not (whole and by_length):
        return None
    return any(_holds_any(whole, parts, length) for length, parts in by_length.items())


def _holds_any(whole: str, parts: set[str], length: int) -> bool:
    if len(parts) < _MANY_PARTS:
        return any(part in whole for part in parts)
    return not parts.isdisjoint(whole[at : at + length] for at in range(len(whole) - length + 1))
