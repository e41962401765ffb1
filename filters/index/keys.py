"""Keys are simple facts about a message, and `needs_of` finds those that a query cannot match without.

A key may hold for a message that no query under it matches, which only costs a verification. It must never
fail to hold for one that matches.
"""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from msgspec import Struct

from .. import tree
from ..operators import Presence, find
from ..operators.value_sets import AllWords, AnyOf, Equals, Interval, OneOf, Substring, ValueSet, WordPrefix
from ..tree import And, Arithmetic, Condition, Field, Literal, LiteralKind, Not, Operand, Query, StepTarget
from .quantities import Quantity, quantity_of

ROOT = ""  # instead of a name: the root element, whatever it is called
WIDTHS = (8, 4, 3, 2, 1)  # of fragments and prefixes, in bytes; each one in use costs a pass over the value
_SHOWS_FIELD = {True: Presence.OCCURS, False: Presence.HAS_NO_VALUE}  # by the verdict that shows it is there


class Lookup(IntEnum):
    """The way in which the values of a name give keys. A route takes its keys in this order."""

    EQUAL = 0
    WORD = 1
    PREFIX = 2  # of a word
    FRAGMENT = 3
    PRESENT = 4
    RANGE = 5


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


class Fragments(NamedTuple):
    """The fact that a value contains `text`. `filing.py` chooses which of its fragments serve as keys."""

    name: str
    text: bytes


class Choice(NamedTuple):
    """The fact that all the needs of at least one alternative are met."""

    alternatives: list[list[Need]]


Need = Key | Fragments | Choice


def needs_of(query: Query, verdict: bool = True, inside: str | None = ROOT) -> list[Need]:
    """Returns what holds whenever `query` has this verdict. `inside` names the element of a bracket."""
    if isinstance(query, Condition):
        return _of_condition(query, verdict, inside)
    if isinstance(query, Not):
        return needs_of(query.part, not verdict, inside)
    parts = [needs_of(part, verdict, inside) for part in query.parts]
    return _all(parts) if isinstance(query, And) == verdict else _any(parts)


def _all(parts: Iterable[list[Need]]) -> list[Need]:
    return [need for part in parts for need in part]


def _any(parts: Iterable[list[Need]]) -> list[Need]:
    alternatives = list(parts)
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
    if isinstance(subject, Field) and (name := _name_of(subject, inside)) is not None:
        literals: tuple[Literal, ...] = condition.operands  # type: ignore[assignment]
        if verdict:
            sets = operator.keys(literals)
        else:  # ALL is also false for a value that the test could not read
            sets = () if condition.every else operator.keys_if_false(literals)
        needs = _of_sets(sets, name, subject if inside == ROOT else None)
        if needs:  # which say already that the field is present
            return _of_brackets(subject) + needs
    return _of_operand(subject, inside)


def _of_operand(operand: Operand, inside: str | None) -> list[Need]:
    """Returns what holds when the operand has any value at all."""
    if isinstance(operand, Arithmetic):
        return _all(_of_operand(term, inside) for term in operand.terms)
    if isinstance(operand, Literal) or not operand.steps:
        return []
    needs, name = _of_brackets(operand), operand.steps[-1].name
    return needs if name == "*" else [*needs, Key(name, Lookup.PRESENT)]


def _of_brackets(field: Field) -> list[Need]:
    needs: list[Need] = []
    for step in field.steps:
        if step.where is not None:
            needs += needs_of(step.where, True, None if step.name == "*" else step.name)
    return needs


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


def _of_sets(sets: Iterable[ValueSet], name: str, path: Field | None) -> list[Need]:
    """Returns what holds when a value called `name` is in all of the sets."""
    needs: list[Need] = []
    for values in sets:
        needs += _of_set(values, name, path)
    return needs


def _of_set(values: ValueSet, name: str, path: Field | None) -> list[Need]:
    match values:
        case Equals():
            return _equal(name, values.literal)
        case Interval():
            return _ranges(name, values.low, values.high, path)
        case OneOf():
            return _any(_equal(name, literal) for literal in values.literals)
        case Substring() if values.text:
            return [Fragments(name, values.text.encode())]
        case AllWords():
            return [Key(name, Lookup.WORD, 0, word.encode()) for word in values.words]
        case WordPrefix() if prefix := values.text.encode():
            width = next(width for width in WIDTHS if width <= len(prefix))
            return [Key(name, Lookup.PREFIX, width, prefix[:width])]
        case AnyOf():
            return _any(_of_sets(sets, name, path) for sets in values.alternatives)
    return []


def _equal(name: str, literal: Literal) -> list[Need]:
    payload = literal.text.encode() if literal.kind == LiteralKind.TEXT else quantity_of(literal)
    return [] if payload is None else [Key(name, Lookup.EQUAL, literal.kind, payload)]


def _ranges(name: str, low: Literal | None, high: Literal | None, path: Field | None) -> list[Need]:
    """Returns a key for each end, as their kinds may differ. Text has no ranges."""
    keys: list[Need] = []
    path = None if path is None or _is_bare(path) else path
    if low and low.kind != LiteralKind.TEXT:
        keys.append(Key(name, Lookup.RANGE, low.kind, low=quantity_of(low), field=path))
    if high and high.kind != LiteralKind.TEXT:
        keys.append(Key(name, Lookup.RANGE, high.kind, high=quantity_of(high), field=path))
    return keys
