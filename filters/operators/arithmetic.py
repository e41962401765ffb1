"""`+ - * /` on decimals, to 1,000 digits. Division comes last of all, so `a / 3 * 3` is `a` again."""

from collections.abc import Mapping, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, InvalidOperation, Overflow, Underflow

from ..tree import ELAPSED, Arithmetic, Field, Literal, Operand
from ..values import Value, read_number, write_number
from ..values.numbers import LongInteger
from ..values.times import DAY, as_decimal
from . import readings

Found = Mapping[Field, Sequence[Value]]
Fraction = tuple[Decimal, Decimal]

_CONTEXT = Context(
    prec=1000, Emax=MAX_EMAX // 20, Emin=MIN_EMIN // 20, traps=[InvalidOperation, Overflow, Underflow]
)
_ONE = Decimal(1)


def calculate(operand: Operand, found: Found) -> Sequence[Value]:
    """Returns the values of any operand. Arithmetic has one, or none if it is unknown."""
    if isinstance(operand, Field):
        return found[operand]
    if isinstance(operand, Literal):
        return [Value(operand.text)]
    try:
        return [Value(write_number(_CONTEXT.divide(*_fraction(operand, found))))]
    except ArithmeticError:
        return []


def _fraction(operand: Operand, found: Found) -> Fraction:
    if not isinstance(operand, Arithmetic):
        return _number(operand, found), _ONE
    if operand.signs == ELAPSED:
        return _elapsed(*[_first(calculate(term, found)) for term in operand.terms]), _ONE
    times = _CONTEXT.multiply
    top, bottom = _fraction(operand.terms[0], found)
    for sign, term in zip(operand.signs, operand.terms[1:], strict=True):
        upper, lower = _fraction(term, found)
        if sign == "/":
            if not upper:
                raise ZeroDivisionError
            upper, lower = lower, upper
        if sign in "*/":
            top = times(top, upper)
        else:
            top = (_CONTEXT.add if sign == "+" else _CONTEXT.subtract)(
                times(top, lower), times(upper, bottom)
            )
        bottom = times(bottom, lower)
    return top, bottom


def _elapsed(later: Value, earlier: Value) -> Decimal:
    """Returns the seconds between two times. Without two dates, it goes the short way round the clock."""
    for read in (readings.instant, readings.clock):
        if (end := read(later)) and (start := read(earlier)):
            seconds = _CONTEXT.subtract(as_decimal(end), as_decimal(start))
            turns = 0 if read is readings.instant else (seconds < -DAY // 2) - (seconds > DAY // 2)
            return _CONTEXT.add(seconds, turns * DAY)
    raise ArithmeticError


def _first(values: Sequence[Value]) -> Value:
    for value in values:
        if value.text:
            return value
    raise ArithmeticError


def _number(operand: Field | Literal, found: Found) -> Decimal:
    number = read_number(operand.text) if isinstance(operand, Literal) else _first(found[operand]).number
    if isinstance(number, LongInteger):
        number = number.rounded
    if not isinstance(number, Decimal):
        raise ArithmeticError
    return _CONTEXT.plus(number)
