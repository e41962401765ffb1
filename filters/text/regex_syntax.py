"""Lucene's regular expressions, which are not Perl's.

`^` and `$` are ordinary, `"..."` is literal, `@` is any text and `#` none, `<1-12>` is a range of
numbers, `a&b` is both, and `~a` is anything but.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from msgspec import Struct
from pyparsing import Forward

from ..errors import QueryError
from ..syntax.combinators import Chain, First, Nested, Rule, Terminal, Then, matched, maybe, whole
from ..syntax.source import Source
from .words import LONGEST_WORD


class Node(Struct, frozen=True, cache_hash=True):
    pass


class Characters(Node, frozen=True):
    """One character out of a set, which is spelt as both `re` and RE2 read it."""

    spelling: str


class Series(Node, frozen=True):
    parts: tuple[Expression, ...]


class Either(Node, frozen=True):
    parts: frozenset[Expression]


class Both(Node, frozen=True):
    parts: frozenset[Expression]


class Complement(Node, frozen=True):
    part: Expression


class Repeat(Node, frozen=True):
    part: Expression
    least: int
    most: int | None


Expression = Characters | Series | Either | Both | Complement | Repeat

EMPTY = Series(())
NOTHING = Either(frozenset())

_ANY = Characters(r"[\s\S]")
_CLASSES = {r"\d": "0-9", r"\s": r" \t\n\r", r"\w": "a-zA-Z0-9_"}
_MEMBER = re.compile(r"(\\[dsw])|(?:\\|(?!\\))(.)(?:-(?:\\|(?!\\))(.))?", re.DOTALL)
_SET = rf"\[\^?+(?>{_MEMBER.pattern})(?:(?!\])(?>{_MEMBER.pattern}))*\]"
_COUNTS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
_MOST_SUFFIXES = 3


class RegexSource(Source):
    def skip_space(self, at: int) -> int:
        return at


def parse_regex(pattern: str) -> Expression:
    return _grammar()(RegexSource(pattern)) if pattern else EMPTY


def series(parts: Iterable[Expression]) -> Expression:
    flat = [each for part in parts for each in (part.parts if isinstance(part, Series) else (part,))]
    return NOTHING if NOTHING in flat else flat[0] if len(flat) == 1 else Series(tuple(flat))


def either(parts: Iterable[Expression]) -> Expression:
    flat = frozenset(each for part in parts for each in (part.parts if isinstance(part, Either) else (part,)))
    return next(iter(flat)) if len(flat) == 1 else Either(flat)


def both(parts: Iterable[Expression]) -> Expression:
    flat = frozenset(parts)
    return NOTHING if NOTHING in flat else next(iter(flat)) if len(flat) == 1 else Both(flat)


@cache
def _grammar() -> Callable[[Source], Expression]:
    union = Forward()
    atom = First(
        Terminal(r'\(\)|"([^"]*+)"', lambda match: series(map(_character, match[1] or ""))),
        Terminal(r"[.@#]", lambda match: {".": _ANY, "@": Repeat(_ANY, 0, None), "#": NOTHING}[match[0]]),
        Terminal(r"\\[dsw]", lambda match: Characters(f"[{_CLASSES[match[0]]}]")),
        Terminal(r'\\.|[^\\(\["<]', lambda match: _character(match[0][-1])),
        Terminal(_SET, _set),
        Terminal(r"<([0-9]{1,10})-([0-9]{1,10})>", _numbers),
        Nested("()", union),
        what="a character, a closed [set], a <1-9> range or a group in the regular expression",
    )
    count = Terminal(r"[?*+]|\{([0-9]++)(,?)([0-9]*+)\}", _count)
    bad_count = Then(Terminal(r"\{"), First(what="a count such as {2} or {2,5}"))
    repeated = Rule(
        Terminal("~*+", matched) + atom + maybe(Chain(First(count, bad_count), Terminal(""))), _repeat
    )
    sequence = Rule(Chain(repeated, Terminal("(?=[^)|&])")), lambda source, at, *parts: series(parts))
    intersection = Rule(Chain(sequence, Terminal("&")), lambda source, at, *parts: both(parts))
    union <<= Rule(Chain(intersection, Terminal(r"\|")), lambda source, at, *parts: either(parts))
    return whole(union, "more of the regular expression")


def _escape(character: str) -> str:
    return f"\\x{ord(character):02x}" if character.isascii() and not character.isalnum() else character


def _character(character: str) -> Characters:
    return Characters(_escape(character))


def _set(match: re.Match[str]) -> Characters:
    opening = "[^" if match[0].startswith("[^") else "["
    members = []
    for named, first, last in _MEMBER.findall(match[0][len(opening) : -1]):
        if last and last < first:
            raise QueryError("expected a range of characters that goes upward", match.start() + 1)
        members.append(_CLASSES[named] if named else f"{_escape(first)}-{_escape(last or first)}")
    return Characters(f"{opening}{''.join(members)}]")


def _count(match: re.Match[str]) -> tuple[int, int | None]:
    def capped(digits: str) -> int:
        return min(int(digits.lstrip("0")[:4] or 0), LONGEST_WORD + 1)  # no word can tell the difference

    if match[0] in _COUNTS:
        return _COUNTS[match[0]]
    least, comma, most = match.groups()
    return capped(least), capped(most or least) if most or not comma else None


def _repeat(source: Source, at: int, tildes: str, part: Expression, *counts: Any) -> Expression:
    if len(counts) > _MOST_SUFFIXES:
        raise QueryError(f"expected at most {_MOST_SUFFIXES} repetitions in a row", at + 1)
    if len(tildes) % 2:
        part = Complement(part)
    for least, most in counts:
        part = NOTHING if most is not None and most < least else Repeat(part, least, most)
    return part


def _numbers(match: re.Match[str]) -> Expression:
    """Ends of one length ask for that many digits. Otherwise a number may have any leading zeros."""
    low, high = sorted(map(int, match.groups()))
    if len(match[1]) == len(match[2]):
        return _digits(str(low).zfill(len(match[1])), str(high).zfill(len(match[1])))
    by_length = [
        _digits(str(max(low, 10 ** (length - 1) if length > 1 else 0)), str(min(high, 10**length - 1)))
        for length in range(len(str(low)), len(str(high)) + 1)
    ]
    return series([Repeat(Characters("0"), 0, None), either(by_length)])


def _digits(low: str, high: str) -> Expression:
    """The runs of digits from one to another of the same length."""
    zeros, nines = "0" * (len(low) - 1), "9" * (len(low) - 1)
    if low[1:] == zeros and high[1:] == nines:
        return series([Characters(f"[{low[0]}-{high[0]}]"), *[Characters("[0-9]")] * len(zeros)])
    if low[0] == high[0]:
        return series([Characters(low[0]), _digits(low[1:], high[1:])])
    ranges = [(low, low[0] + nines), (high[0] + zeros, high)]
    if int(high[0]) - int(low[0]) > 1:
        ranges.append((f"{int(low[0]) + 1}{zeros}", f"{int(high[0]) - 1}{nines}"))
    return either(_digits(*each) for each in ranges)
