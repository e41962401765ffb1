"""A short cut for the commonest condition, `name operator literal`, and for queries of nothing else.

Such queries need no grammar, so `filter` starts without importing pyparsing, and a million of them load many
times sooner. Whatever else there is goes the long way, and a test holds the two equal.
"""

import re
from functools import cache, lru_cache

from .. import operators
from ..parsing.source import QueryText
from ..tree import Field, Query, StepTarget, combine, field_of, step_of
from ..values.literals import BARE, Written
from .assemble import Predicate, assemble

_NO_KEYWORD = r"(?!(?ai:and|or|not|all|exists|null|true|false|between|like|in|is|escape)\b)"
_STRING = r""""[^"]*+"|'[^']*+'"""
_ON_TEXT = r"""(?<=\s)(?ai:like|includes)(?=\s++['"])"""
_WORD_CONNECTIVE = r"(?ai:and|or)(?=\s)"

SESHAT = (
    rf"{_NO_KEYWORD}(@?[A-Za-z_][A-Za-z0-9_.-]{{0,200}}+)\s*+((?>[<>=!]=|<>|[<>!%]|=(?![<>]))|{_ON_TEXT})"
    rf"\s*+({_STRING}|{BARE})(?=\s*+(?:[&|)\],]|{_WORD_CONNECTIVE}|\Z))"
)
SQL = (
    rf"{_NO_KEYWORD}([A-Za-z_][A-Za-z0-9_]{{0,200}}+)\s*+((?>[<>!]=|<>|[<>=])|{_ON_TEXT})"
    rf"\s*+({_STRING}|(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?)(?=\s*+(?:\)|{_WORD_CONNECTIVE}|\Z))"
)


def parse_simple(text: str, sql: bool, day_first: bool) -> Query | None:
    parts: list[Query] = []
    conjunctions: list[bool] = []
    pattern, at, source = _with_connective(sql), 0, QueryText(text)
    source.day_first = day_first
    while match := pattern.match(text, at):
        parts.append(comparison(source, match))
        if not match[4]:
            return combine(parts, conjunctions)
        conjunctions.append(match[4][0] in "&aA")
        at = match.end()
    return None


def comparison(source: QueryText, match: re.Match[str]) -> Query:
    operator, negated = operators.spellings(False, False)[match[2].upper()]
    predicate = Predicate(operator, negated, [Written.of(match[3], match.start(3) + 1)], match.start(2) + 1)
    return assemble(source, _field(match[1]), predicate)


@cache
def _with_connective(sql: bool) -> re.Pattern[str]:
    return re.compile(rf"\s*+{SQL if sql else SESHAT}\s*+(&&?+|\|\|?+|{_WORD_CONNECTIVE}|\Z)")


@lru_cache(maxsize=4096)
def _field(name: str) -> Field:
    target = StepTarget.ATTRIBUTE if name.startswith("@") else StepTarget.EITHER
    return field_of([step_of(name.removeprefix("@"), target, deep=True)])
