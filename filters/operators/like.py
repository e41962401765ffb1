"""`LIKE` and `ILIKE`: a SQL pattern over the whole value. In the tree, the escape is always a backslash."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..errors import QueryError
from ..text.globs import glob_matcher
from ..text.words import lower
from ..tree import Literal, LiteralKind, Operand
from ..values.literals import Argument, Written
from .base import Operator, Test

if TYPE_CHECKING:
    from pyparsing import ParserElement

    from ..syntax.shared_grammar import Terms

_ESCAPED = re.compile(r"(?>(?:[^\\]+|\\[\\%_])*)")


class Like(Operator):
    name = "like"
    spellings = ("LIKE",)
    negations = ("NOT LIKE",)

    def syntax(self, terms: Terms) -> ParserElement:
        return terms.text + terms.optional("ESCAPE", terms.text)

    def read(self, arguments: Sequence[Argument], day_first: bool) -> tuple[Operand, ...]:
        pattern, *escapes = [each for each in arguments if isinstance(each, Written)]
        if not escapes:
            return (Literal(LiteralKind.TEXT, pattern.text.replace("\\", "\\\\")),)
        if len(escapes[0].text) != 1:
            raise QueryError("expected one character after ESCAPE", escapes[0].column)
        return (Literal(LiteralKind.TEXT, _with_backslashes(pattern.text, escapes[0].text)),)

    def check(self, operands: tuple[Operand, ...]) -> None:
        self.require(_ESCAPED.fullmatch(self.only_string(operands).text) is not None, "a pattern")

    def write(self, subject: str, operands: Sequence[str]) -> str:
        return super().write(subject, operands) + (" ESCAPE '\\'" if "\\" in operands[0] else "")

    def test(self, literals: tuple[Literal, ...]) -> Test:
        matches = glob_matcher(literals[0].text, many="%", one="_")
        return lambda value: matches(value.text)


class ILike(Like):
    name = "ilike"
    spellings = ("ILIKE",)
    negations = ("NOT ILIKE",)

    def test(self, literals: tuple[Literal, ...]) -> Test:
        matches = glob_matcher(_fold(literals[0].text), many="%", one="_")
        return lambda value: matches(_fold(value.text))


def _fold(text: str) -> str:
    """One character for each, so that `_` still counts right. Greek has two small sigmas for one capital."""
    return lower(text).replace("ς", "σ")


def _with_backslashes(pattern: str, escape: str) -> str:
    """Before anything but a wildcard or itself, the escape character is an ordinary one."""

    def respell(match: re.Match[str]) -> str:
        character = match[0][-1]
        special = character == "\\" or (len(match[0]) == 2 and character in "%_")
        return "\\" + character if special else character

    return re.sub(rf"{re.escape(escape)}[%_{re.escape(escape)}]|\\", respell, pattern)
