"""The ways to read a value so that it can be compared. Each gives None for a value of another type."""

from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from operator import attrgetter
from typing import Any

from ..tree import Literal, LiteralKind
from ..values import Value
from ..values.times import Seconds, as_seconds, since

Reading = Callable[[Value], Any]

text: Reading = attrgetter("text")
number: Reading = attrgetter("number")
boolean: Reading = attrgetter("boolean")


def day(value: Value) -> int | None:
    return value.dated.day if value.dated else None


def clock(value: Value) -> Seconds | None:
    return value.moment.clock if value.moment else None


def lone_clock(value: Value) -> Seconds | None:
    return clock(value) if day(value) is None else None


def instant(value: Value) -> Seconds | None:
    return value.dated.instant if value.dated else None


def worded_instant(value: Value) -> Seconds | None:
    """Reads an instant that is not also a number, as Unix time is."""
    return instant(value) if value.number is None else None


def from_now(value: Value) -> Seconds | None:
    return None if (when := instant(value)) is None else since(when, value.now)


BY_KIND: dict[LiteralKind, Reading] = {
    LiteralKind.TEXT: text,
    LiteralKind.NUMBER: number,
    LiteralKind.BOOLEAN: boolean,
    LiteralKind.DATE: day,
    LiteralKind.TIME: clock,
    LiteralKind.INSTANT: instant,
    LiteralKind.FROM_NOW: from_now,
}
_DATE = "a date, with or without a time"
EXPECTED = dict(
    zip(LiteralKind, ("text", "a number", "true or false", _DATE, "a clock time", _DATE, _DATE), strict=True)
)

# How the left and the right of two fields compare: as numbers if both are, and as times if both are.
# A time of day is compared with the other's time of day, whether or not that has a date.
PAIRS: tuple[tuple[Reading, Reading], ...] = (
    (number, number),
    (instant, worded_instant),
    (worded_instant, instant),
    (lone_clock, clock),
    (clock, lone_clock),
)


def key_of(literal: Literal) -> Any:
    """Returns what `BY_KIND[literal.kind]` gives for a value that equals the literal."""
    if literal.kind is LiteralKind.FROM_NOW:
        return as_seconds(Decimal(literal.text))
    return literal.text if literal.kind is LiteralKind.TEXT else BY_KIND[literal.kind](Value(literal.text))


def read_all(reading: Reading, values: Iterable[Value]) -> Iterator[Any]:
    """Yields the readable values one at a time, as those of nested elements may not fit in memory."""
    return (key for value in values if value.text and (key := reading(value)) is not None)


def distinct(reading: Reading, values: Iterable[Value]) -> set[object]:
    return {key for value in values if value.text and (key := value.key(reading)) is not None}
