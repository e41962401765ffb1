"""Turns a literal as it was typed into its kind and its one spelling."""

import re

from msgspec import Struct

from ..errors import QueryError, abridge
from ..tree import Arithmetic, Field, Literal, LiteralKind
from . import Moment, normalize, read_moment, read_number, write_number
from .durations import is_duration
from .times import write_clock, write_day, write_instant

CLOSING_QUOTES = {'"': '"', "'": "'", "“": "”", "”": "”", "‘": "’", "’": "’"}
QUOTES = "".join(CLOSING_QUOTES)
QUOTED = "|".join(f"{start}(?>(?:[^{end}]+|{end}{end})*){end}" for start, end in CLOSING_QUOTES.items())
BARE = rf"(?![${QUOTES}])[^\s&|()\[\]{{}},]++"

_TEXT, _NUMBER = LiteralKind.TEXT, LiteralKind.NUMBER  # an enum is slow to look its members up
_SHORT_DECIMAL = re.compile(r"(?!-0\Z)-?(?:0|[1-9][0-9]{0,19})(?:\.[0-9]{0,19}[1-9])?")  # in its one spelling


class Written(Struct, frozen=True, gc=False):
    """A literal whose meaning its operator has yet to decide."""

    text: str
    column: int
    quote: str = ""  # the closing one

    @classmethod
    def of(cls, typed: str, column: int) -> "Written":
        quote = CLOSING_QUOTES.get(typed[0], "")
        return cls(normalize(typed[1:-1].replace(quote * 2, quote) if quote else typed), column, quote)

    def locate(self, error: QueryError) -> QueryError:
        """Moves an error within this literal to its column in the whole query."""
        before = self.text[: error.column - 1]
        quotes = 1 + before.count(self.quote) if self.quote else 0
        return QueryError(error.reason, self.column + quotes + len(before))


Constant = Written | Literal  # NOW() is a literal as soon as it is read
Argument = Constant | Field | Arithmetic


def as_text(written: Written, day_first: bool = False) -> Literal:
    return Literal(_TEXT, written.text)


def for_equality(written: Written, day_first: bool) -> Literal:
    if written.quote:
        return as_text(written)
    if (word := written.text.lower()) in ("true", "false"):
        return Literal(LiteralKind.BOOLEAN, word)
    return measure(written.text, day_first) or as_text(written)


def for_ordering(written: Written, day_first: bool) -> Literal:
    if literal := measure(written.text, day_first):
        return literal
    if written.quote:
        return as_text(written)
    word = abridge(written.text)
    if word.lower() in ("true", "false"):
        hint = "true and false have no order"
    elif word.lower() == "now":
        hint = "write NOW() for the present time"
    elif word == "=":
        hint = "write <= and >= without a space"
    elif not word[0].isalpha() and word[0] not in "_@/":
        swapped = read_moment(written.text, not day_first) is not None
        order = "day" if day_first else "month"
        hint = (
            f"the {order} comes first, unless day_first is changed"
            if swapped
            else "quote it to order as text"
        )
    else:
        hint = f"write ${word} for the field, or quote it to order as text"
    raise QueryError(f"expected a number, date or time, found {word}; {hint}", written.column)


def measure(text: str, day_first: bool = False) -> Literal | None:
    """Returns the number, date, time or instant that a text spells, if any."""
    if _SHORT_DECIMAL.fullmatch(text):
        return Literal(_NUMBER, text)
    if (number := read_number(text)) is not None:
        return Literal(LiteralKind.NUMBER, write_number(number))
    moment = read_moment(text, day_first)
    return _of_moment(moment) if moment else None


def is_canonical(literal: Literal) -> bool:
    if literal.kind is LiteralKind.TEXT:
        return literal.text == normalize(literal.text)
    if literal.kind is LiteralKind.FROM_NOW:
        return is_duration(literal.text) and is_canonical(Literal(_NUMBER, literal.text))
    if _SHORT_DECIMAL.fullmatch(literal.text):
        return literal.kind is LiteralKind.NUMBER
    return literal == for_equality(Written(literal.text, 1), day_first=False)


def quote(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _of_moment(moment: Moment) -> Literal | None:
    if moment.clock is None:
        return Literal(LiteralKind.DATE, write_day(moment.day or 0))
    if moment.instant is None:
        return Literal(LiteralKind.TIME, write_clock(moment.clock))
    try:
        return Literal(LiteralKind.INSTANT, write_instant(moment.instant))
    except ValueError:
        return None
