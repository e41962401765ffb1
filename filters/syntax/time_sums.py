"""Sums of times and durations, such as `NOW() - 10m` and `et - ptd > INTERVAL '5m'`.

None of them stays in the tree. A time with durations becomes one literal, and a comparison is rearranged
until it has a literal on the right, and on the left a field or the seconds between two.
"""

import re
from collections.abc import Sequence

from msgspec import Struct
from pyparsing import ParserElement

from ..errors import QueryError, abridge
from ..operators import Operator
from ..parsing.combinators import First, Rule, Separated, Terminal, matched, need
from ..parsing.source import QueryText
from ..tree import ELAPSED, Arithmetic, Condition, Field, Literal, LiteralKind
from ..values.durations import DURATION, EXPECTED_DURATION, NOW, checked, in_seconds, read_duration, shifted
from ..values.literals import QUOTED, Written, measure


class TimeSum(Struct, frozen=True, gc=False):
    """Times that are added, times that are taken away, and the sum of all durations."""

    added: tuple[Field | Literal, ...] = ()
    taken: tuple[Field | Literal, ...] = ()
    shift: int = 0


class NumberOrDays(Written, frozen=True):
    """`10d` in a selector, which is a number as in Java unless it stands beside a time."""


def now() -> ParserElement:
    return Terminal(r"(?ai:now)\s*\(\s*\)", lambda match: TimeSum((NOW,)))


def duration(bare: str = DURATION) -> ParserElement:
    def build(match: re.Match[str]) -> TimeSum:
        typed = Written.of(match[match.lastgroup or 0], match.start(match.lastgroup or 0) + 1)
        return TimeSum(shift=read_duration(typed.text, typed.column))

    return First(Terminal(rf"(?ai:interval)\s*(?P<quoted>{QUOTED})", build), Terminal(bare, build))


def shifted_now() -> ParserElement:
    """Returns the rule for NOW() with any durations, whose token is a literal."""

    def build(source: QueryText, at: int, *tokens: object) -> object:
        return simplified(total(source, "".join(map(str, tokens[1::2])), tokens[::2], at + 1), at + 1)

    return Rule(Separated(now(), Terminal("[+-]", matched), need(duration(), EXPECTED_DURATION)), build)


def total(source: QueryText, signs: str, terms: Sequence[object], column: int) -> TimeSum:
    """Adds up `terms[0] signs[0] terms[1] ...`, or raises QueryError."""
    added: list[Field | Literal] = []
    taken: list[Field | Literal] = []
    shift = 0
    if signs.strip("+-"):
        raise QueryError("expected + or -, as times and durations cannot be multiplied or divided", column)
    for sign, term in zip("+" + signs, terms, strict=True):
        part = _as_sum(source, term, column)
        added += part.added if sign == "+" else part.taken
        taken += part.taken if sign == "+" else part.added
        shift += part.shift if sign == "+" else -part.shift
    return TimeSum(tuple(added), tuple(taken), checked(shift, column))


def simplified(value: TimeSum, column: int) -> Literal | TimeSum:
    """Returns the literal that a sum comes to, if it has no field."""
    match value:
        case TimeSum((Literal() as time,), (), shift):
            return shifted(time, shift, column)
    return value


def comparison(source: QueryText, left: object, operator: Operator, right: object, column: int) -> Condition:
    """Returns the condition for `left operator right`, where the operator is one with a mirror."""
    assert operator.mirror
    match total(source, "-", (left, right), column):
        case TimeSum((Field() as later,), (Field() as earlier,), shift):
            limit = Literal(LiteralKind.NUMBER, in_seconds(-shift))
            return Condition(operator.name, Arithmetic(ELAPSED, (later, earlier)), (limit,))
        case TimeSum((Field() as field,), (Literal() as time,), shift):
            return Condition(operator.name, field, (shifted(time, -shift, column),))
        case TimeSum((Literal() as time,), (Field() as field,), shift):
            return Condition(operator.mirror, field, (shifted(time, shift, column),))
    reason = (
        "expected a field to compare with a time, or the difference of two times to compare with a duration"
    )
    raise QueryError(reason, column)


def _as_sum(source: QueryText, term: object, column: int) -> TimeSum:
    match term:
        case TimeSum():
            return term
        case Field():
            return TimeSum((term,))
        case Arithmetic(signs, terms):
            return total(source, signs, terms, column)
        case NumberOrDays(text, start):
            return TimeSum(shift=read_duration(f"{text}d", start))
        case Written(text, start):
            return _as_sum(source, measure(text, source.day_first) or Literal(LiteralKind.TEXT, text), start)
        case Literal(LiteralKind.NUMBER, "0"):  # `-t` is `0 - t`
            return TimeSum()
        case Literal(LiteralKind.TEXT | LiteralKind.NUMBER, text):
            raise QueryError(f"expected a time or {EXPECTED_DURATION}, found {abridge(text)}", column)
        case Literal():
            return TimeSum((term,))
    raise QueryError("expected a time or a duration, found a condition", column)
