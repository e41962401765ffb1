"""Dates and times of day in their common spellings. Nothing depends on the machine's zone or locale."""

import re
from datetime import date
from decimal import MAX_PREC, Context, Decimal
from functools import cache
from math import floor
from typing import NamedTuple

from ..lazy_patterns import lazy_pattern

# Whole seconds, then the fraction's digits less trailing zeros: such pairs order exactly, however long.
Seconds = tuple[int, str]

DAY = 86_400
UNIX_EPOCH = date(1970, 1, 1).toordinal() * DAY  # as `Moment.instant` counts

_EXACT = Context(prec=MAX_PREC)
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number for number, name in enumerate(_MONTHS.split(), 1) for spelling in (name, name[:3])
} | {"sept": 9}
_ZONE_HOURS = {"z": 0, "ut": 0, "utc": 0, "gmt": 0}
_ZONE_HOURS |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}

_ZONE = r"""(?: \s{0,4} (?P<zone>[a-z]{1,3})?
    (?: (?P<sign>[+-]) (?P<zone_hour>\d\d?) (?: :? (?P<zone_minute>\d\d) )? )? (?: \s*+ \([a-z ]++\) )? )"""
_FRACTION = r"(?: [.,] (?P<fraction>\d++) )?"
_CLOCK = rf"""(?P<hour>\d\d?) : (?P<minute>\d\d) (?: : (?P<second>\d\d) {_FRACTION} )?
    (?: \s*+ (?P<half>[ap]) \.?m\.? )? {_ZONE}"""
_AND_CLOCK = rf"(?: (?: T | ,?\s++ (?:at\s++)? ) {_CLOCK} )?"
_WEEKDAY = r"(?: (?:mon|tue|wed|thu|fri|sat|sun) [a-z]{0,6} (?: ,\s*+ | \s++ ) )?"
_MONTH = r"(?P<month>[a-z]{3,9}) \.?"
_SPELLINGS = (
    rf"(?P<year>\d{{4}}) (?P<mark>[-/]) (?P<month>\d\d?) (?P=mark) (?P<day>\d\d?) {_AND_CLOCK}",
    _CLOCK,
    rf"(?P<month>\d\d?) (?P<either_order>/) (?P<day>\d\d?) / (?P<year>\d{{4}}) {_AND_CLOCK}",
    rf"(?P<day>\d\d?) (?P<mark>[-.]) (?P<month>\d\d?) (?P=mark) (?P<year>\d{{4}}) {_AND_CLOCK}",
    rf"{_WEEKDAY} (?P<day>\d\d?) (?:\s++|-) {_MONTH} (?:,?\s++|-) (?P<year>\d{{4}}) {_AND_CLOCK}",
    rf"{_WEEKDAY} {_MONTH} \s++ (?P<day>\d\d?) (?: ,\s*+ | \s++ ) (?P<year>\d{{4}}) {_AND_CLOCK}",
    rf"{_WEEKDAY} {_MONTH} \s++ (?P<day>\d\d?) \s++ {_CLOCK} \s (?P<year>\d{{4}})",
    rf"(?P<year>\d{{4}}) - (?P<month>\d\d) - (?P<day>\d\d) (?=[z+-]\d\d:|z) {_ZONE}",  # XML Schema's date
    rf"""(?P<year>\d{{4}}) (?P<month>\d\d) (?P<day>\d\d) T
        (?P<hour>\d\d) (?P<minute>\d\d) (?: (?P<second>\d\d) {_FRACTION} )? {_ZONE}""",
)
# Every spelling holds one of these, and most other text does not.
_PROMISING = lazy_pattern(r"[0-9](?::[0-9]{2}|[0-9]{3}(?:[-/]|[0-9]{4}[Tt]))|[-/.,\s][0-9]{4}")

# These spellings are for values only, as a literal that is spelt so is a number or text.
_VALUE_SPELLINGS = (
    r"""(?P<year>\d{4}) (?P<month>\d\d) (?P<day>\d\d)
        (?: (?P<hour>\d\d) (?: (?P<minute>\d\d) (?: (?P<second>\d\d) (?: \. (?P<fraction>\d++) )? )? )? )?
        (?P<zone>z)? (?: (?P<sign>[+-]) (?P<zone_hour>\d\d) :? (?P<zone_minute>\d\d) )?""",  # HL7
    rf"(?P<year>\d{{4}}) \.\ ? (?P<month>\d\d?) \.\ ? (?P<day>\d\d?) \.? {_AND_CLOCK}",
    rf"(?P<day>\d\d?) / (?P<month>[a-z]{{3}}) / (?P<year>\d{{4}}) (?: [:\ ] {_CLOCK} )?",  # a web log
)
VALUE_SPELLING_START = r"[0-9]{8}|[0-9]{4}\. ?[0-9]+\.|[0-9]+/[A-Za-z]{3}/"  # all of those start so
_VALUE_PROMISING = lazy_pattern(VALUE_SPELLING_START)
_UNIX_TIME = lazy_pattern(r"([0-9]{9,10}|[0-9]{13}|[0-9]{16}|[0-9]{19})(?:\.([0-9]++))?")


class Moment(NamedTuple):
    """A date, a time of day or both, as written."""

    day: int | None  # as date.toordinal() counts
    clock: Seconds | None  # since midnight
    offset: int = 0  # seconds east of UTC

    @property
    def instant(self) -> Seconds | None:
        if self.day is None:
            return None
        seconds, fraction = self.clock or (0, "")
        return self.day * DAY + seconds - self.offset, fraction


def read_moment(text: str, day_first: bool = False) -> Moment | None:
    return _read(text, _SPELLINGS, day_first) if _PROMISING.search(text, 0, 64) else None


def read_value_date(text: str) -> Moment | None:
    """Reads the further spellings that a value may have when it is compared with a date or an instant."""
    if not _VALUE_PROMISING.match(text):
        return None
    if not (unix := _UNIX_TIME.fullmatch(text)):
        return _read(text, _VALUE_SPELLINGS, day_first=False)
    day, seconds = divmod(UNIX_EPOCH + int(unix[1][:10]), DAY)
    return Moment(day, (seconds, (unix[1][10:] + (unix[2] or "")).rstrip("0")))


def from_unix_time(unix_time: float) -> Seconds:
    seconds, microseconds = divmod(round(unix_time * 1e6), 10**6)
    return UNIX_EPOCH + seconds, f"{microseconds:06}".rstrip("0")


def since(instant: Seconds, unix_time: float) -> Seconds:
    """Returns how long after a Unix time an instant is. That time is taken to the microsecond."""
    seconds, fraction = instant
    microseconds = (seconds - UNIX_EPOCH) * 10**6 + int(fraction[:6].ljust(6, "0")) - round(unix_time * 1e6)
    return microseconds // 10**6, f"{microseconds % 10**6:06}{fraction[6:]}".rstrip("0")


def as_decimal(seconds: Seconds) -> Decimal:
    return _EXACT.add(seconds[0], Decimal(f"0.{seconds[1]}"))


def as_seconds(number: Decimal) -> Seconds:
    whole = floor(number)
    return whole, f"{_EXACT.subtract(number, whole):f}"[2:].rstrip("0")


def write_day(day: int) -> str:
    return date.fromordinal(day).isoformat()


def write_clock(clock: Seconds) -> str:
    seconds, fraction = clock
    return (
        f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{'.' if fraction else ''}{fraction}"
    )


def write_instant(instant: Seconds) -> str:
    """Writes an instant in UTC. Raises ValueError outside the years 1 to 9999."""
    day, seconds = divmod(instant[0], DAY)
    return f"{write_day(day)}T{write_clock((seconds, instant[1]))}Z"


def _read(text: str, spellings: tuple[str, ...], day_first: bool) -> Moment | None:
    text = text.replace("\u202f", " ").replace("\xa0", " ")  # locales put these before AM and PM
    for spelling in spellings:
        if match := _compile(spelling).fullmatch(text):
            parts = match.groupdict()
            try:
                return Moment(_day(parts, day_first), _clock(parts), _offset(parts))
            except (ValueError, KeyError):
                return None
    return None


@cache
def _compile(spelling: str) -> re.Pattern[str]:
    return re.compile(spelling, re.VERBOSE | re.IGNORECASE | re.ASCII)


def _day(parts: dict[str, str], day_first: bool) -> int | None:
    if "year" not in parts:
        return None
    day, month = parts["day"], parts["month"]
    if day_first and "either_order" in parts:
        day, month = month, day
    number = int(month) if month.isdigit() else _MONTH_NUMBERS[month.lower()]
    return date(int(parts["year"]), number, int(day)).toordinal()


def _clock(parts: dict[str, str]) -> Seconds | None:
    if not parts.get("hour"):
        return None
    hour, minute, second = int(parts["hour"]), int(parts["minute"] or 0), int(parts["second"] or 0)
    if half := parts.get("half"):
        if hour > 12:
            raise ValueError(hour)
        hour = hour % 12 + (12 if half in "pP" else 0)
    clock = hour * 3600 + minute * 60 + second, (parts["fraction"] or "").rstrip("0")
    if minute > 59 or second > 60 or clock > (DAY, ""):  # 24:00:00 and leap seconds are ISO 8601
        raise ValueError(clock)
    return clock


def _offset(parts: dict[str, str]) -> int:
    named = _ZONE_HOURS[(parts["zone"] or "z").lower()] * 3600
    if not parts["sign"]:
        return named
    hours, minutes = int(parts["zone_hour"]), int(parts["zone_minute"] or 0)
    if named or hours > 23 or minutes > 59:
        raise ValueError(hours)
    return (hours * 3600 + minutes * 60) * (-1 if parts["sign"] == "-" else 1)
