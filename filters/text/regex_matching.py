"""Matches a word against one of Lucene's regular expressions, without backtracking.

RE2 does it, unless the expression has `&` or `~`, which RE2 lacks. Those are matched by derivatives:
after each character, what remains to be matched is again an expression.
"""

import re
from collections.abc import Callable
from functools import lru_cache, reduce
from typing import NamedTuple

from ..errors import QueryError
from .re2_patterns import compile_re2, weigh
from .regex_syntax import (
    EMPTY,
    NOTHING,
    Both,
    Characters,
    Complement,
    Either,
    Expression,
    Repeat,
    Series,
    both,
    either,
    parse_regex,
    series,
)

_LONGEST_EXTENDED = 100  # derivatives run in Python, and grow with the expression
_MOST_COUNTED = 256


class _BeyondRe2Error(Exception):
    pass


class Compiled(NamedTuple):
    matches: Callable[[str], bool]
    weight: int


def compile_regex(pattern: str) -> Compiled:
    expression = parse_regex(pattern)
    try:
        translation = _for_re2(expression)
        compiled = compile_re2(translation)
    except _BeyondRe2Error:
        if len(pattern) > _LONGEST_EXTENDED or _counted(expression) > _MOST_COUNTED:
            limits = f"{_LONGEST_EXTENDED} characters and {_MOST_COUNTED} repetitions"
            raise QueryError(f"a regular expression with & or ~ is limited to {limits}") from None
        return Compiled(lambda word: _may_end(reduce(_after, word, expression)), weight=0)
    except QueryError as error:
        raise QueryError(error.reason) from None  # its column is in the translation
    return Compiled(lambda word: compiled.fullmatch(word.encode()) is not None, weigh(translation))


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
    """The most that counts multiply to, one inside another."""
    match expression:
        case Characters():
            return 1
        case Repeat(part, least, most):
            return max(most or least, 1) * _counted(part)
        case Complement(part):
            return _counted(part)
    return max(map(_counted, expression.parts), default=1)


def _may_end(expression: Expression) -> bool:
    match expression:
        case Characters():
            return False
        case Repeat(part, least):
            return least == 0 or _may_end(part)
        case Complement(part):
            return not _may_end(part)
        case Either(choices):
            return any(map(_may_end, choices))
    return all(map(_may_end, expression.parts))


@lru_cache(maxsize=16_384)
def _after(expression: Expression, character: str) -> Expression:
    match expression:
        case Characters(spelling):
            return EMPTY if re.match(spelling, character) else NOTHING
        case Repeat(part, least, most):
            rest = Repeat(part, max(least - 1, 0), None if most is None else most - 1)
            return NOTHING if most == 0 else series([_after(part, character), rest])
        case Complement(part):
            return Complement(_after(part, character))
        case Either(choices):
            return either(_after(choice, character) for choice in choices)
        case Both(demands):
            return both(_after(demand, character) for demand in demands)
    ways = []
    for index, part in enumerate(expression.parts):
        ways.append(series([_after(part, character), *expression.parts[index + 1 :]]))
        if not _may_end(part):
            break
    return either(ways)
