"""`IS NULL` and `EXISTS`, the two conditions that are never unknown."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..tree import Literal, Operand
from .base import Decider, Operator

if TYPE_CHECKING:
    from pyparsing import ParserElement

    from ..syntax.shared_grammar import Terms


class Presence(Operator):
    def syntax(self, terms: Terms) -> ParserElement:
        return terms.nothing()

    def check(self, operands: tuple[Operand, ...]) -> None:
        self.require(not operands, "no value")


class IsNull(Presence):
    name = "null"
    spellings = ("IS NULL",)
    negations = ("IS NOT NULL",)

    def decider(self, literals: tuple[Literal, ...], every: bool) -> Decider:
        return lambda values: not any(value.text for value in values)


class Exists(Presence):
    name = "exists"
    spellings = ("EXISTS",)
    prefix = True

    def write(self, subject: str, operands: Sequence[str]) -> str:
        return subject if subject.endswith("]") else f"EXISTS {subject}"

    def decider(self, literals: tuple[Literal, ...], every: bool) -> Decider:
        return lambda values: len(values) > 0
