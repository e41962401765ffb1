"""Keys are simple facts about a message, and `needs_of` finds those that a query cannot match without.

A key may hold for a message that no query under it matches, which only costs a verification. It must never
fail to hold for one that matches.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import lru_cache
from typing import Any

from msgspec import Struct

from .. import tree
from ..operators import Presence, find
from ..operators.value_sets import AllWords, AnyOf, Equals, Interval, OneOf, Substring, ValueSet, WordPrefix
from ..tree import And, Arithmetic, Condition, Field, Literal, LiteralKind, Not, Operand, Query, StepTarget
from .quantities import Quantity, quantity_of

ROOT = ""  # instead of a name: the root element, whatever it is called
_SHOWS_FIELD = {True: Presence.OCCURS, False: Presence.HAS_NO_VALUE}  # by the verdict that shows it is there


class Lookup(IntEnum):
    """The way in which the values of a name give keys. A route takes its keys in this order."""

    EQUAL = 0
    WORD = 1
    PREFIX = 2  # of a word
    FRAGMENT = 3
    PRESENT = 4
    RANGE = 5


EQUAL, WORD, PREFIX, FRAGMENT, PRESENT, RANGE = Lookup  # an enum is slow to look its members up
_TEXT = LiteralKind.TEXT


class Key(Struct, frozen=True, gc=False):
    """The fact that some element or attribute called `name` gives `payload` under `lookup`.

    For a range, the greatest of the values is at least `low` and the least is at most `high`.
    """

    name: str
    lookup: Lookup
    variant: int = 0  # the literal's LiteralKind, or the width of a fragment or prefix
    payload: bytes | Quantity = b""
    low: Quantity | None = None
    high: Quantity | None = None
    field: Field | None = None  # narrows a range to the values at the end of this path


Route = list[Key]  # keys that all hold when a query matches in one of its ways


class Fragments(Struct, gc=False):
    """The fact that a value contains `text`. `filing.py` chooses which of its fragments serve as keys."""

    name: str
    text: bytes


class Choice(Struct, gc=False):
    """The fact that all the needs of at least one alternative are met."""

    alternatives: list[list[Need]]


Need = Key | Fragments | Choice


class Site(Struct, frozen=True, gc=False):
    """Where a condition's values are: they have this name, and are at the end of `path` if there is one."""

    name: str
    path: Field | None


def width_for(text: bytes) -> int:
    """Returns the width of a text's fragments or prefix. Each width in use costs a pass over the value."""
    return 8 if len(text) >= 8 else min(len(text), 4)


def needs_of(query: Query, verdict: bool = True, inside: str | None = ROOT) -> list[Need]:
    """Returns what holds whenever `query` has this verdict. `inside` names the element of a bracket."""
    if isinstance(query, Condition):
        return _of_condition(query, verdict, inside)
    if isinstance(query, Not):
        return needs_of(query.part, not verdict, inside)
    if isinstance(query, And) != verdict:
        return _any([needs_of(part, verdict, inside) for part in query.parts])
    needs: list[Need] = []
    for part in query.parts:
        needs += needs_of(part, verdict, inside)
    return needs


def _any(alternatives: list[list[Need]]) -> list[Need]:
    if len(alternatives) == 1:
        return alternatives[0]
    return [Choice(alternatives)] if all(alternatives) else []


def _of_condition(condition: Condition, verdict: bool, inside: str | None) -> list[Need]:
    operator, subject = find(condition.operator), condition.subject
    if not operator.tests_each_value and operator.presence is not _SHOWS_FIELD[verdict]:
        return []
    if not tree.has_only_literals(condition):
        # `a BETWEEN $b AND 5` can be false without a b, so only a lone operand is certain to be there.
        lone = _of_operand(condition.operands[0], inside) if len(condition.operands) == 1 else []
        return _of_operand(subject, inside) + lone
    if isinstance(subject, Field) and (site := _site_of(subject, inside)):
        literals: tuple[Literal, ...] = condition.operands  # type: ignore[assignment]
        if verdict:
            sets = operator.keys(literals)
        else:  # ALL is also false for a value that the test could not read
            sets = () if condition.every else operator.keys_if_false(literals)
        needs = _of_sets(sets, site)
        if needs:  # which say already that the field is present
            return _of_brackets(subject) + needs
    return _of_operand(subject, inside)


def _of_operand(operand: Operand, inside: str | None) -> list[Need]:
    """Returns what holds when the operand has any value at all."""
    if isinstance(operand, Arithmetic):
        return [need for term in operand.terms for need in _of_operand(term, inside)]
    if isinstance(operand, Literal) or not operand.steps:
        return []
    needs, name = _of_brackets(operand), operand.steps[-1].name
    return needs if name == "*" else [*needs, Key(name, PRESENT)]


def _of_brackets(field: Field) -> list[Need]:
    needs: list[Need] = []
    for step in field.steps:
        if step.where is not None:
            needs += needs_of(step.where, True, None if step.name == "*" else step.name)
    return needs


@lru_cache(maxsize=256)
def _site_of(field: Field, inside: str | None) -> Site | None:
    name = _name_of(field, inside)
    return None if name is None else Site(name, field if inside == ROOT and not _is_bare(field) else None)


def _name_of(field: Field, inside: str | None) -> str | None:
    """Returns the name that all values of the field have, if there is one."""
    if not field.steps:
        return inside
    last = field.steps[-1]
    if last.name != "*":
        return last.name
    is_root = inside == ROOT and len(field.steps) == 1 and not last.deep
    return ROOT if is_root else None


def _is_bare(field: Field) -> bool:
    """Says whether the field is every element and attribute of one name."""
    if len(field.steps) != 1:
        return not field.steps
    step = field.steps[0]
    return step.name == "*" or (step.deep and step.target == StepTarget.EITHER and step.where is None)


def _of_sets(sets: Iterable[ValueSet], site: Site) -> list[Need]:
    """Returns what holds when a value at the site is in all of the sets."""
    needs: list[Need] = []
    for values in sets:
        if needs_of_set := _NEEDS.get(type(values)):
            needs += needs_of_set(values, site)
    return needs


def _equal(literal: Literal, site: Site) -> list[Need]:
    payload = literal.text.encode() if literal.kind is _TEXT else quantity_of(literal)
    return [] if payload is None else [Key(site.name, EQUAL, literal.kind, payload)]


def _ranges(values: Interval, site: Site) -> list[Need]:
    """Returns a key for each end, as their kinds may differ. Text has no ranges."""
    keys: list[Need] = []
    low, high = values.low, values.high
    if low and low.kind is not _TEXT:
        keys.append(Key(site.name, RANGE, low.kind, low=quantity_of(low), field=site.path))
    if high and high.kind is not _TEXT:
        keys.append(Key(site.name, RANGE, high.kind, high=quantity_of(high), field=site.path))
    return keys


def _prefix(values: WordPrefix, site: Site) -> list[Need]:
    prefix = values.text.encode()
    return [Key(site.name, PREFIX, width := width_for(prefix), prefix[:width])] if prefix else []


_NEEDS: dict[type[ValueSet], Callable[[Any, Site], list[Need]]] = {
    Equals: lambda values, site: _equal(values.literal, site),
    OneOf: lambda values, site: _any([_equal(literal, site) for literal in values.literals]),
    Interval: _ranges,
    Substring: lambda values, site: [Fragments(site.name, values.text.encode())] if values.text else [],
    AllWords: lambda values, site: [Key(site.name, WORD, 0, word.encode()) for word in values.words],
    WordPrefix: _prefix,
    AnyOf: lambda values, site: _any([_of_sets(sets, site) for sets in values.alternatives]),
}
