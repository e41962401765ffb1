"""Exact numbers, read in time linear in their text.

Nearly every number is a `Decimal`. The two kinds that a `Decimal` cannot hold, or cannot be made from
quickly, have classes of their own, which compare and hash along with it.
"""

from __future__ import annotations

import re
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from functools import cached_property, total_ordering

_NUMBER = re.compile(r"([+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++))(?:[eE]([+-]?[0-9]++))?|[+-]?0[xX][0-9a-fA-F]++")
_EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN)
_MAX_EXPONENT = 10**17
_SHORT_BITS = 4096  # Decimal(int) is quadratic, which shows only above this
_PLAIN_EXPONENTS = range(-30, 31)


@total_ordering
class Extreme:
    """A number too far from 1 for a `Decimal`: `mantissa * 10 ** exponent`, with one whole digit."""

    def __init__(self, mantissa: Decimal, exponent: Decimal) -> None:
        self.mantissa = mantissa
        self.exponent = exponent

    def __hash__(self) -> int:
        return hash((self.mantissa, self.exponent))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Extreme) and self._rank() == other._rank()

    def __lt__(self, other: Number) -> bool:
        if isinstance(other, Extreme):
            return self._rank() < other._rank()
        positive = self.mantissa > 0
        if self.exponent > 0 or other == 0:
            return not positive
        return other > Decimal(0)

    def _rank(self) -> tuple[bool, Decimal, Decimal]:
        positive = self.mantissa > 0
        return positive, self.exponent if positive else self.exponent.copy_negate(), self.mantissa


@total_ordering
class LongInteger:
    """A long hexadecimal number. It is turned into decimal only to compare it with a near neighbour."""

    def __init__(self, integer: int) -> None:
        self.integer = integer

    def __hash__(self) -> int:
        return hash(self.integer)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, LongInteger):
            return self.integer == other.integer
        return isinstance(other, Decimal) and self._against(other) == other

    def __lt__(self, other: Number) -> bool:
        if isinstance(other, LongInteger):
            return self.integer < other.integer
        return self._against(other) < other if isinstance(other, Decimal) else other > self

    @cached_property
    def exact(self) -> Decimal:
        return _to_decimal(self.integer)

    @cached_property
    def rounded(self) -> Decimal:
        """The number as a `Decimal` that is right in its first 1,200 digits."""
        context = Context(prec=1300, Emax=MAX_EMAX)
        shift = self.integer.bit_length() - _SHORT_BITS
        return context.multiply(self.integer >> shift, context.power(2, shift))

    def _against(self, other: Decimal) -> Decimal:
        leading = Context(prec=50, Emax=MAX_EMAX, Emin=MIN_EMIN)
        gap = leading.subtract(self.rounded, other)
        near = not gap or gap.adjusted() < self.rounded.adjusted() - 1000
        return self.exact if near else self.rounded


Number = Decimal | Extreme | LongInteger


def read_number(text: str) -> Number | None:
    match = _NUMBER.fullmatch(text)
    if match is None:
        return None
    mantissa, exponent = match.groups()
    if mantissa is None:
        return from_integer(int(text, 16))
    if exponent is None or len(exponent) < 16:
        return Decimal(text)
    return _scale(Decimal(mantissa), Decimal(exponent))


def from_integer(integer: int) -> Number:
    return Decimal(integer) if integer.bit_length() <= _SHORT_BITS else LongInteger(integer)


def write_number(number: Number) -> str:
    """Returns the one spelling of a number: no spare zeros, and an exponent only far from 1."""
    if isinstance(number, Extreme):
        return f"{_EXACT.normalize(number.mantissa):f}e{number.exponent:+f}"
    if isinstance(number, LongInteger):
        number = number.exact
    if not number:
        return "0"
    return format(_EXACT.normalize(number), "f" if number.adjusted() in _PLAIN_EXPONENTS else "e")


def _scale(mantissa: Decimal, exponent: Decimal) -> Number:
    if not mantissa:
        return mantissa
    shift = mantissa.adjusted()
    magnitude = _EXACT.add(exponent, shift)
    if magnitude.copy_abs() <= _MAX_EXPONENT:
        return _EXACT.scaleb(mantissa, exponent)
    return Extreme(_EXACT.scaleb(mantissa, -shift), magnitude)


def _to_decimal(integer: int) -> Decimal:
    if integer.bit_length() <= _SHORT_BITS:
        return Decimal(integer)
    half = integer.bit_length() // 2
    high, low = integer >> half, integer & ((1 << half) - 1)
    return _EXACT.fma(_to_decimal(high), _EXACT.power(2, half), _to_decimal(low))
