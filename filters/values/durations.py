"""Durations such as `10m` and `1h30m`, and the times that they move.

A duration is a whole number of nanoseconds. A literal of the tree holds it as a decimal number of seconds.
"""

import re
from decimal import Decimal
from fractions import Fraction

from ..errors import QueryError, abridge
from ..tree import Literal, LiteralKind
from .numbers import write_number
from .times import DAY, read_moment, write_clock, write_instant

_SECOND = 10**9
_UNITS = {unit: size * _SECOND for unit, size in {"w": 7 * DAY, "d": DAY, "h": 3600, "m": 60, "s": 1}.items()}
_UNITS["ms"] = _SECOND // 1000
_PART = r"([0-9]++(?:\.[0-9]++)?) ?(ms|[smhdw])"
_SECONDS = re.compile(r"-?[0-9]{1,12}(?:\.[0-9]{1,9})?")
_TOO_LONG = 10**12 * _SECOND

DURATION = r"(?>(?:[0-9]++(?:\.[0-9]++)?(?:ms|[smhdw]))+)(?![\w.])"
EXPECTED_DURATION = "a duration such as 10m, in ms, s, m, h, d or w"
NOW = Literal(LiteralKind.FROM_NOW, "0")


def read_duration(text: str, column: int) -> int:
    """Reads a duration as it is typed, or raises QueryError."""
    if len(text) > 100 or not re.fullmatch(rf"[+-]?(?: *{_PART})+ *", text):
        raise QueryError(f"expected {EXPECTED_DURATION}, found {abridge(text) or 'nothing'}", column)
    duration = round(sum(Fraction(number) * _UNITS[unit] for number, unit in re.findall(_PART, text)))
    return checked(-duration if text.startswith("-") else duration, column)


def write_duration(duration: int) -> str:
    whole = (
        f"{duration // size}{unit}" for unit, size in _UNITS.items() if duration and duration % size == 0
    )
    return next(whole, f"{in_seconds(duration)}s")


def checked(duration: int, column: int) -> int:
    if abs(duration) >= _TOO_LONG:
        raise QueryError("expected a duration of less than 30,000 years", column)
    return duration


def in_seconds(duration: int) -> str:
    return write_number(Decimal(f"{duration}e-9"))


def is_duration(seconds: str) -> bool:
    return _SECONDS.fullmatch(seconds) is not None


def from_seconds(seconds: str) -> int:
    return int(Fraction(seconds) * _SECOND)


def shifted(time: Literal, duration: int, column: int) -> Literal:
    """Returns NOW(), a date, a clock time or an instant, so much later."""
    if time.kind is LiteralKind.FROM_NOW:
        return Literal(time.kind, in_seconds(checked(from_seconds(time.text) + duration, column)))
    moment = read_moment(time.text)
    assert moment
    seconds, fraction = moment.instant or moment.clock or (0, "")
    seconds, part = divmod(seconds * _SECOND + int(fraction[:9].ljust(9, "0")) + duration, _SECOND)
    fraction = f"{part:09}{fraction[9:]}".rstrip("0")
    if moment.day is None:
        return Literal(LiteralKind.TIME, write_clock((seconds % DAY, fraction)))
    try:
        return Literal(LiteralKind.INSTANT, write_instant((seconds, fraction)))
    except (ValueError, OverflowError):
        raise QueryError("expected a time in the years 1 to 9999", column) from None
