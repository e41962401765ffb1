"""Parses Lucene's regular expressions, and matches words against them without backtracking.

The syntax is not Perl's: `^` and `$` are ordinary, `"..."` is literal, `@` is any text and `#` none, `<1-12>`
is a range of numbers, `a&b` is both, and `~a` is anything but.

RE2 does the matching, unless the expression has `&` or `~`, which RE2 lacks. Those are matched by Brzozowski
derivatives: after each character, what remains to be matched is again an expression.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache, reduce
from typing import Any, NamedTuple

from msgspec import Struct
from pyparsing import Forward

from ..errors import QueryError
from ..parsing.combinators import First, Nested, Rule, Separated, Terminal, matched, maybe, whole
from ..parsing.source import QueryText
from .patterns import compile_re2, weigh
from .words import MAX_WORD_LENGTH


class RegexNode(Struct, frozen=True, cache_hash=True):
    pass


class Characters(RegexNode, frozen=True):
    """One character out of a set, which is spelt as both `re` and RE2 read it."""

    spelling: str


class Series(RegexNode, frozen=True):
    parts: tuple[Expression, ...]


class Either(RegexNode, frozen=True):
    parts: frozenset[Expression]


class Both(RegexNode, frozen=True):
    parts: frozenset[Expression]


class Complement(RegexNode, frozen=True):
    part: Expression


class Repeat(RegexNode, frozen=True):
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
_MAX_SUFFIXES = 3
_MAX_EXTENDED_LENGTH = 100  # derivatives run in Python, and grow with the expression
_MAX_COUNTED = 256


class RegexText(QueryText):
    def skip_space(self, at: int) -> int:
        return at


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
def _grammar() -> Callable[[QueryText], Expression]:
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
    bad_count = Terminal(r"\{") + First(what="a count such as {2} or {2,5}")
    repeated = Rule(
        Terminal("~*+", matched) + atom + maybe(Separated(First(count, bad_count), Terminal(""))), _repeat
    )
    sequence = Rule(Separated(repeated, Terminal("(?=[^)|&])")), lambda source, at, *parts: series(parts))
    intersection = Rule(Separated(sequence, Terminal("&")), lambda source, at, *parts: both(parts))
    union <<= Rule(Separated(intersection, Terminal(r"\|")), lambda source, at, *parts: either(parts))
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
        return min(int(digits.lstrip("0")[:4] or 0), MAX_WORD_LENGTH + 1)  # no word can tell the difference

    if match[0] in _COUNTS:
        return _COUNTS[match[0]]
    least, comma, most = match.groups()
    return capped(least), capped(most or least) if most or not comma else None


def _repeat(source: QueryText, at: int, tildes: str, part: Expression, *counts: Any) -> Expression:
    if len(counts) > _MAX_SUFFIXES:
        raise QueryError(f"expected at most {_MAX_SUFFIXES} repetitions in a row", at + 1)
    if len(tildes) % 2:
        part = Complement(part)
    for least, most in counts:
        part = NOTHING if most is not None and most < least else Repeat(part, least, most)
    return part


def _numbers(match: re.Match[str]) -> Expression:
    """Builds `<1-12>`. Ends of one length ask for that many digits, and others allow leading zeros."""
    low, high = sorted(map(int, match.groups()))
    if len(match[1]) == len(match[2]):
        return _digits(str(low).zfill(len(match[1])), str(high).zfill(len(match[1])))
    by_length = [
        _digits(str(max(low, 10 ** (length - 1) if length > 1 else 0)), str(min(high, 10**length - 1)))
        for length in range(len(str(low)), len(str(high)) + 1)
    ]
    return series([Repeat(Characters("0"), 0, None), either(by_length)])


def _digits(low: str, high: str) -> Expression:
    """Builds the runs of digits from one to another of the same length."""
    zeros, nines = "0" * (len(low) - 1), "9" * (len(low) - 1)
    if low[1:] == zeros and high[1:] == nines:
        return series([Characters(f"[{low[0]}-{high[0]}]"), *[Characters("[0-9]")] * len(zeros)])
    if low[0] == high[0]:
        return series([Characters(low[0]), _digits(low[1:], high[1:])])
    ranges = [(low, low[0] + nines), (high[0] + zeros, high)]
    if int(high[0]) - int(low[0]) > 1:
        ranges.append((f"{int(low[0]) + 1}{zeros}", f"{int(high[0]) - 1}{nines}"))
    return either(_digits(*each) for each in ranges)


class _BeyondRe2Error(Exception):
    pass


class CompiledRegex(NamedTuple):
    matches: Callable[[str], bool]
    weight: int


def compile_regex(pattern: str) -> CompiledRegex:
    expression = _grammar()(RegexText(pattern)) if pattern else EMPTY
    try:
        translation = _for_re2(expression)
        compiled = compile_re2(translation)
    except _BeyondRe2Error:
        if len(pattern) > _MAX_EXTENDED_LENGTH or _counted(expression) > _MAX_COUNTED:
            limits = f"{_MAX_EXTENDED_LENGTH} characters and {_MAX_COUNTED} repetitions"
            raise QueryError(f"a regular expression with & or ~ is limited to {limits}") from None
        return CompiledRegex(lambda word: _is_nullable(reduce(_derivative, word, expression)), weight=0)
    except QueryError as error:
        raise QueryError(error.reason) from None  # its column is in the translation
    return CompiledRegex(lambda word: compiled.fullmatch(word.encode()) is not None, weigh(translation))


def _for_re2(expression: Expression) -> str:
    match expression:
        case Characters(spelling):
            return spelling
        case Series(parts):
            return "".join(map(_for_re2, parts))
        case Either(choices):
            return f"(?:{'|'.join(map(_for_re2, choices))})" if choices else r"[^\s\S]"
        case Repeat(part, least, most):
            return f"(?:{_for_re2(part)}){{{least},{'' if most is None else most}}}"
    raise _BeyondRe2Error


def _counted(expression: Expression) -> int:
    """Returns the largest product of counts that are nested in each other."""
    match expression:
        case Characters():
            return 1
        case Repeat(part, least, most):
            return max(most or least, 1) * _counted(part)
        case Complement(part):
            return _counted(part)
    return max(map(_counted, expression.parts), default=1)


def _is_nullable(expression: Expression) -> bool:
    match expression:
        case Characters():
            return False
        case Repeat(part, least):
            return least == 0 or _is_nullable(part)
        case Complement(part):
            return not _is_nullable(part)
        case Either(choices):
            return any(map(_is_nullable, choices))
    return all(map(_is_nullable, expression.parts))


@lru_cache(maxsize=16_384)
def _derivative(expression: Expression, character: str) -> Expression:
    match expression:
        case Characters(spelling):
            return EMPTY if re.match(spelling, character) else NOTHING
        case Repeat(part, least, most):
            rest = Repeat(part, max(least - 1, 0), None if most is None else most - 1)
            return NOTHING if most == 0 else series([_derivative(part, character), rest])
        case Complement(part):
            return Complement(_derivative(part, character))
        case Either(choices):
            return either(_derivative(choice, character) for choice in choices)
        case Both(demands):
            return both(_derivative(demand, character) for demand in demands)
    ways = []
    for index, part in enumerate(expression.parts):
        ways.append(series([_derivative(part, character), *expression.parts[index + 1 :]]))
        if not _is_nullable(part):
            break
    return either(ways)
