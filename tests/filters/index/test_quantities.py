from itertools import product

from seshat.filters.index.quantities import quantity_of, read_quantity
from seshat.filters.tree import Literal, LiteralKind
from seshat.filters.values import Value, read_number, write_number
from seshat.filters.values.literals import is_canonical, measure


def test_the_short_cuts_for_short_decimals_change_nothing():
    wholes = ["", "0", "00", "7", "07", "120", *("9" * length for length in range(17, 22)), "1" + "0" * 31]
    fractions = ["", ".", ".0", ".5", ".50", ".005", *(f".{'0' * length}1" for length in (15, 16, 19, 31))]
    for text in map("".join, product(["", "-", "+"], wholes, fractions)):
        if (number := read_number(text)) is not None:
            literal = Literal(LiteralKind.NUMBER, write_number(number))
            assert measure(text) == literal
            assert is_canonical(Literal(LiteralKind.NUMBER, text)) == (text == literal.text)
            assert not is_canonical(Literal(LiteralKind.DATE, text))
            assert quantity_of(literal) == read_quantity(Value(text), LiteralKind.NUMBER)
