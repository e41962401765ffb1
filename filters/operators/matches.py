"""`MATCHES`: a search with a regular expression of RE2, which never backtracks."""

from ..text.patterns import compile_re2, weigh
from ..tree import Operand
from .base import Literals, Operator, Test


class Matches(Operator):
    name = "matches"
    spellings = ("MATCHES",)
    negations = ("NOT MATCHES",)

    def weight(self, operands: tuple[Operand, ...]) -> int:
        return weigh(self.only_string(operands).text)

    def test(self, literals: Literals) -> Test:
        pattern = compile_re2(literals[0].text)
        return lambda value: pattern.search(value.text.encode()) is not None
