"""`LIKE` and `ILIKE`: a SQL pattern over the whole value. In the tree, the escape is always a backslash."""

import re
from collections.abc import Sequence

from ..errors import QueryError
from ..text.folding import fold
from ..text.patterns import glob_matcher, pieces_of
from ..tree import Literal, LiteralKind, Operand
from ..values.literals import Argument, Written
from .base import Literals, OperandGrammar, Operator, Syntax, Test
from .value_sets import FoldedSubstring, Glob, OpaqueSet, Substring, ValueSet

_MAX_KEYS = 3
_ESCAPED = re.compile(r"(?>(?:[^\\]+|\\[\\%_])*)")


class Like(Operator):
    name = "like"
    spellings = ("LIKE",)
    negations = ("NOT LIKE",)
    has_shortcut = takes_list = True

    def syntax(self, grammar: OperandGrammar) -> Syntax:
        return super().syntax(grammar) + grammar.optional("ESCAPE", grammar.text)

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

    def test(self, literals: Literals) -> Test:
        matches = glob_matcher(literals[0].text, many="%", one="_")
        return lambda value: matches(value.text)

    def keys(self, literals: Literals) -> Sequence[ValueSet]:
        return [Substring(piece) for piece in _longest_pieces(literals[0])]

    def compiled_check(self, literals: Literals) -> ValueSet:
        return Glob(literals[0].text)

    def accepts(self, literals: Literals) -> ValueSet:
        return OpaqueSet((self.name, literals))  # `%` seldom covers a pattern, and indexing pieces is costly


class ILike(Like):
    name = "ilike"
    spellings = ("ILIKE",)
    negations = ("NOT ILIKE",)

    def test(self, literals: Literals) -> Test:
        matches = glob_matcher(fold(literals[0].text), many="%", one="_")
        return lambda value: matches(fold(value.text))

    def keys(self, literals: Literals) -> Sequence[ValueSet]:
        return [FoldedSubstring(piece) for piece in _longest_pieces(literals[0])]

    def compiled_check(self, literals: Literals) -> ValueSet:
        return Glob(literals[0].text, ignore_case=True)


def _longest_pieces(pattern: Literal) -> list[str]:
    return sorted(filter(None, pieces_of(pattern.text, "%_")), key=len, reverse=True)[:_MAX_KEYS]


def _with_backslashes(pattern: str, escape: str) -> str:
    """Rewrites a pattern with backslashes as its escapes. An escape that escapes nothing is ordinary."""

    def respell(match: re.Match[str]) -> str:
        character = match[0][-1]
        special = character == "\\" or (len(match[0]) == 2 and character in "%_")
        return "\\" + character if special else character

    return re.sub(rf"{re.escape(escape)}[%_{re.escape(escape)}]|\\", respell, pattern)
