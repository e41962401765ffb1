"""Numbers and times as pairs of 64-bit integers that keep their order, so one comparison serves them all.

Equal values give equal quantities. Beyond 19 digits, unequal ones may too: such a quantity is not `exact`,
and a tie with it is settled by the operator itself.
"""

from decimal import MAX_EMAX, MIN_EMIN, ROUND_DOWN, Context, Decimal

from msgspec import Struct

from ..operators.readings import BY_KIND, key_of
from ..tree import Literal, LiteralKind
from ..values import Number, Value

DIGITS = 19
MAX_EXPONENT = 1000  # powers of ten from 1; all numbers beyond share a quantity

_NUMBER = LiteralKind.NUMBER
_LEADING = Context(prec=DIGITS, rounding=ROUND_DOWN, Emax=MAX_EMAX, Emin=MIN_EMIN)
_TINY, _HUGE = Decimal(f"1e-{MAX_EXPONENT}"), Decimal(f"1e{MAX_EXPONENT}")
_NEGATIVE_HUGE = _HUGE.copy_negate()


class Quantity(Struct, frozen=True, order=True, gc=False):
    """A number's exponent and leading digits, or a time's whole seconds and their fraction."""

    major: int
    minor: int = 0
    exact: bool = True


def quantity_of(literal: Literal) -> Quantity | None:
    if literal.kind is _NUMBER and len(literal.text) <= DIGITS and "e" not in literal.text:
        return _of_short_decimal(literal.text)
    if literal.kind is LiteralKind.FROM_NOW:
        return _of_seconds(*key_of(literal))
    return read_quantity(Value(literal.text), literal.kind)


def read_quantity(value: Value, kind: int) -> Quantity | None:
    """Reads a value as any kind of literal but text. Returns None if it cannot be read so."""
    reading = BY_KIND[LiteralKind(kind)](value)
    if reading is None:
        return None
    if kind == LiteralKind.NUMBER:
        return _of_number(reading)
    if kind in (LiteralKind.BOOLEAN, LiteralKind.DATE):
        return Quantity(int(reading))
    return _of_seconds(*reading)


def _of_seconds(seconds: int, fraction: str) -> Quantity:
    return Quantity(seconds, int(fraction[:DIGITS].ljust(DIGITS, "0")), len(fraction) <= DIGITS)


def _of_short_decimal(text: str) -> Quantity:
    """Returns what `_of_number` does, several times faster."""
    whole, _, fraction = text.partition(".")
    digits = (whole + fraction).lstrip("-0")
    if not digits:
        return Quantity(0)
    sign, exponent = -1 if text[0] == "-" else 1, len(digits) - len(fraction) - 1
    return Quantity(sign * (exponent + MAX_EXPONENT + 2), sign * int(digits.ljust(DIGITS, "0")) % 2**64)


def _of_number(number: Number) -> Quantity:
    if number == 0:
        return Quantity(0)
    sign = -1 if number < Decimal(0) else 1
    if not _NEGATIVE_HUGE < number < _HUGE:
        return Quantity(sign * (2 * MAX_EXPONENT + 2), 0, False)
    if not isinstance(number, Decimal) or number.copy_abs() < _TINY:
        return Quantity(sign, 0, False)
    leading = _LEADING.plus(number)
    digits = int(_LEADING.scaleb(leading, DIGITS - 1 - leading.adjusted()))
    return Quantity(sign * (leading.adjusted() + MAX_EXPONENT + 2), digits % 2**64, leading == number)
