"""Builds a canonical condition from what either dialect has read. It needs no pyparsing.

It also has the shortcut: one regular expression for the commonest condition, `name operator literal`.
A property test holds that equal to the grammar.

Cython compiles this module, with the types in `conditions.pxd`.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import astuple

from ..errors import QueryError
from ..operators.base import Operator
from ..operators.derived import AnyItem, Opposite
from ..operators.registry import spellings
from ..parsing.source import QueryText
from ..tree import Condition, Field, Literal, Operand, Query, StepTarget, field_of, negate, step_of
from ..values.literals import BARE, Argument, Written

WORD_CONNECTIVE = r"(?ai:and|or)(?=\s)"

_NO_KEYWORD = r"(?!(?ai:and|or|not|all|exists|null|true|false|between|like|in|is|escape)\b)"
_STRING = r""""[^"]*+"|'[^']*+'"""

# Many queries have a condition in common. They are then parsed sooner, and share its memory.
_MAX_RECENT, _MAX_RECENT_LITERAL = 4096, 100
_recent: dict[tuple[object, ...], Query] = {}


class Items(Struct, frozen=True, gc=False):
    """The list after an operator that `takes_list`."""

    items: Sequence[Written]


class Predicate(Struct, frozen=True, gc=False):
    """An operator and what follows it."""

    operator: Operator
    negated: bool
    arguments: Sequence[Argument]
    column: int
    more: Sequence[Written] = ()  # the further items of a list, each of which may replace the first argument


def assemble(source: QueryText, subject: Operand, predicate: Predicate, every: bool = False) -> Query:
    operator, negated, arguments, column, more = astuple(predicate)
    operands = _operands(source, operator, arguments, column)
    if more:
        items = {
            *operands,
            *(_operands(source, operator, [item, *arguments[1:]], column)[0] for item in more),
        }
        operands = tuple(sorted(items, key=attrgetter("text")))
        operator = AnyItem(operator) if len(items) > 1 else operator
    if every and not (operands and all(isinstance(operand, Literal) for operand in operands)):
        raise QueryError("expected a comparison with a literal after ALL", column)
    if every and negated and operator.skips_unreadable:
        # "None is inside" would let an unreadable value through, and ALL must not.
        return Condition(Opposite(operator).name, subject, operands, every=True)
    condition = Condition(operator.name, subject, operands, every and not negated)
    return negate(condition) if negated else condition


def _operands(
    source: QueryText, operator: Operator, arguments: Sequence[Argument], column: int
) -> tuple[Operand, ...]:
    operands = operator.read(arguments, source.day_first)
    try:
        operator.check(operands)
        if weight := operator.weight(operands):
            source.weigh(weight)
    except QueryError as error:
        first = arguments[0]
        raise (
            first.locate(error) if isinstance(first, Written) else QueryError(error.reason, column)
        ) from None
    return operands


def any_spelling(spellings: Iterable[str], word_end: str = "") -> str:
    """Returns a regular expression for any of these signs and keywords, in any letter case."""
    ordered = sorted(spellings, key=len, reverse=True)
    signs = [re.escape(sign) + "(?![<>])" * (sign == "=") for sign in ordered if not sign[0].isalpha()]
    words = "|".join(word.replace(" ", r"\s++") for word in ordered if word[0].isalpha())
    return "|".join(signs + [f"(?ai:{words}){word_end}"] * bool(words)) or "(?!)"


def shortcut_pattern(sql: bool) -> str:
    """Returns the shortcut's regular expression, whose groups are the name, the operator and the literal."""
    meanings = spellings(sql, False)
    short = {spelling for spelling, (operator, _) in meanings.items() if operator.has_shortcut}
    all_signs = {spelling for spelling in meanings if not spelling[0].isalpha()}
    signs, other_signs = any_spelling(all_signs & short), any_spelling(all_signs - short)
    words = any_spelling(filter(str.isalpha, short))
    operator = rf"""(?!{other_signs})(?P<operator>(?>{signs})|(?<=\s)(?:{words})(?=\s++['"]))"""
    if sql:
        name, bare, closing = r"[A-Za-z_][A-Za-z0-9_]", r"-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?", r"\)"
    else:
        name, bare, closing = r"@?[A-Za-z_][A-Za-z0-9_.-]", BARE, r"[&|)\],]"
    end = rf"(?=\s*+(?:{closing}|{WORD_CONNECTIVE}|\Z))"
    return rf"{_NO_KEYWORD}(?P<name>{name}{{0,200}}+)\s*+{operator}\s*+(?P<literal>{_STRING}|{bare}){end}"


def shortcut_condition(source: QueryText, at: int, match: re.Match[str]) -> Query:
    name, spelling, typed = match.group("name", "operator", "literal")
    sql = source.is_sql and not source.brackets
    if (condition := _recent.get(key := (name, spelling, typed, sql, source.day_first))) is not None:
        return condition
    operator, negated = spellings(False, False)[spelling.upper()]
    literal, weight = Written.of(typed, match.start("literal") + 1), source.weight
    predicate = Predicate(operator, negated, [literal], match.start("operator") + 1)
    condition = assemble(source, named_field(name, sql), predicate)
    if source.weight == weight and len(typed) <= _MAX_RECENT_LITERAL:  # a weight must count every time
        if len(_recent) >= _MAX_RECENT:
            _recent.clear()
        _recent[key] = condition
    return condition


@lru_cache(maxsize=4096)
def named_field(name: str, sql: bool) -> Field:
    """Returns the field of a lone name. In a selector, one without a dot or an @ may also be a header."""
    plain = StepTarget.FIELD_OR_HEADER if sql and "." not in name else StepTarget.EITHER
    target = StepTarget.ATTRIBUTE if name.startswith("@") else plain
    return field_of([step_of(name.removeprefix("@"), target, deep=True)])
