"""`%`: contains this text, in this letter case."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from ..tree import Literal, Operand
from ..values import Value
from . import readings
from .base import Decider, Operator, Test

if TYPE_CHECKING:
    from pyparsing import ParserElement

    from ..syntax.shared_grammar import Terms

_MANY_PARTS = 200  # one pass in Python costs about as much as this many searches
_PORTION = 8 << 20  # characters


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
    if not (any(value.text for value in left) and any(value.text for value in right)):
        return None
    wholes = map("\0".join, _portions(left))  # XML cannot hold a NUL
    return any(
        _holds_any(whole, set(alike), length)
        for whole in wholes
        for parts in _portions(right)
        for length, alike in groupby(sorted(parts, key=len), len)
    )


def _portions(values: Sequence[Value]) -> Iterator[set[str]]:
    """The distinct texts. Only those of a huge message, or of nested elements, need more than one set."""
    portion: set[str] = set()
    size = 0
    for text in readings.read_all(readings.text, values):
        if text not in portion:
            if size > _PORTION:
                yield portion
                portion, size = set(), 0
            portion.add(text)
            size += len(text)
    yield portion


def _holds_any(whole: str, parts: set[str], length: int) -> bool:
    if len(parts) < _MANY_PARTS:
        return any(part in whole for part in parts)
    return not parts.isdisjoint(whole[at : at + length] for at in range(len(whole) - length + 1))
