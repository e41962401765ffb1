"""An operator with a sign, a syntax and a covering rule of its own: `count %% 6`, for a multiple of 6."""

from pyparsing import Regex

from seshat.filters.operators import Operator, register
from seshat.filters.operators.value_sets import ValueSet
from seshat.filters.values.literals import Written


class Multiples(ValueSet, frozen=True):
    divisor: int

    def includes(self, other):
        return isinstance(other, Multiples) and other.divisor % self.divisor == 0


class MultipleOf(Operator):
    name = "multiple"
    spellings = ("%%",)
    skips_unreadable = True

    def syntax(self, grammar):
        bare = Regex("[1-9][0-9]*").set_parse_action(lambda _, at, tokens: [Written(tokens[0], at + 1)])
        return bare | grammar.text

    def test(self, literals):
        divisor = int(literals[0].text)
        return lambda value: int(value.text) % divisor == 0 if value.text.isdecimal() else None

    def accepts(self, literals):
        return Multiples(int(literals[0].text))


register(MultipleOf())
