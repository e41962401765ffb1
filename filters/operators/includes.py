"""`INCLUDES`: a full-text query in Lucene's classic syntax. Each value is searched on its own."""

from ..text import parse_text, searcher, weigh_text
from ..tree import Literal, Operand
from .base import Operator, Test


class Includes(Operator):
    name = "includes"
    spellings = ("INCLUDES",)
    negations = ("NOT INCLUDES",)
    searches_whole_message = True

    def check(self, operands: tuple[Operand, ...]) -> None:
        parse_text(self.only_string(operands).text)

    def weight(self, operands: tuple[Operand, ...]) -> int:
        return weigh_text(self.only_string(operands).text)

    def test(self, literals: tuple[Literal, ...]) -> Test:
        search = searcher(parse_text(literals[0].text))
        return lambda value: search(value.words)
