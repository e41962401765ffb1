"""Keys: simple facts about a message, under which queries are filed.

A key may hold for a message that no query under it matches, which only costs a verification. It must never
fail to hold for one that matches.
"""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from msgspec import Struct

from ..text import parse_text
from ..text.globs import pieces_of
from ..text.search import Group, Phrase, Term, TextQuery, Wildcard
from ..tree import (
    And,
    Arithmetic,
    Condition,
    Field,
    Literal,
    LiteralKind,
    Not,
    Operand,
    Query,
    StepTarget,
    has_only_literals,
)
from .quantities import Quantity, quantity_of

ROOT = ""  # in place of a name: the root element, whatever it is called
WIDTHS = (8, 4, 3, 2, 1)  # of fragments and prefixes, in bytes; each one in use costs a pass over the value


class Lookup(IntEnum):
    """How the values of a name give keys. A route takes its keys in this order."""

    EQUAL = 0
    WORD = 1
    PREFIX = 2  # of a word
    FRAGMENT = 3
    PRESENT = 4
    RANGE = 5


class Key(Struct, frozen=True, gc=False):
    """Some element or attribute called `name`, under `lookup`, gives `payload`.

    For a range, the greatest of the values is at least `low` and the least is at most `high`.
    """

    name: str
    lookup: Lookup
    variant: int = 0  # the literal's LiteralKind, or the width of a fragment or prefix
    payload: bytes | Quantity = b""
    low: Quantity | None = None
    high: Quantity | None = None
    field: Field | None = None  # narrows a range to the values at the end of this path


Route = list[Key]
"""Keys that all hold when a query matches in one of its ways."""


ORDERINGS = {"<": ("<",), "<=": ("<=",), ">": (">",), ">=": (">=",), "between": (">=", "<=")}
"""How each compares a value with each of its operands."""

# These are unknown without a value, so their fields are present whether they are true or false.
_NEED_VALUES = {*ORDERINGS, "=", "in", "contains", "like", "ilike", "matches", "within", "includes"}


class Substring(NamedTuple):
    """A value holds `text`. Which of its fragments serve as keys is left to the filing."""

    name: str
    text: bytes


class Choice(NamedTuple):
    """All the needs of at least one alternative are met."""

    alternatives: list[list[Need]]


Need = Key | Substring | Choice


def needs_of(query: Query, verdict: bool = True, inside: str | None = ROOT) -> list[Need]:
    """What holds whenever `query` has this verdict. `inside` names the element that a bracket tests."""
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
    operator, subject = condition.operator, condition.subject
    if operator not in _NEED_VALUES and (operator, verdict) not in (("exists", True), ("null", False)):
        return []
    if not has_only_literals(condition):
        # `a BETWEEN $b AND 5` can be false without a b, so only a lone operand is certain to be there.
        lone = _of_operand(condition.operands[0], inside) if len(condition.operands) == 1 else []
        return _of_operand(subject, inside) + lone
    if isinstance(subject, Field) and (name := _name_of(subject, inside)) is not None:
        if operator in ORDERINGS:
            path = subject if inside == ROOT and not _is_bare(subject) else None
            needs = _of_ordering(condition, verdict, name, path)
        else:
            needs = _of_value(condition, name) if verdict else []
        if needs:  # which say already that the field is present
            return _of_brackets(subject) + needs
    return _of_operand(subject, inside)


def _of_operand(operand: Operand, inside: str | None) -> list[Need]:
    """What holds when the operand has a value at all."""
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
    """The name that all values of the field have, if there is one."""
    if not field.steps:
        return inside
    last = field.steps[-1]
    if last.name != "*":
        return last.name
    is_root = inside == ROOT and len(field.steps) == 1 and not last.deep
    return ROOT if is_root else None


def _is_bare(field: Field) -> bool:
    """Is the field everything of one name?"""
    if len(field.steps) != 1:
        return not field.steps
    step = field.steps[0]
    return step.name == "*" or (step.deep and step.target == StepTarget.EITHER and step.where is None)


def _of_value(condition: Condition, name: str) -> list[Need]:
    """What holds when some value satisfies a condition on literals."""
    literals: tuple[Literal, ...] = condition.operands  # type: ignore[assignment]
    match condition.operator:
        case "=":
            return _equal(name, literals[0])
        case "in":
            return _any(_equal(name, literal) for literal in literals)
        case "contains":
            return _substrings(name, [literals[0].text])
        case "like":
            return _substrings(name, pieces_of(literals[0].text, "%_"))
        case "includes":
            return _of_words(parse_text(literals[0].text), name)
    return []


def _of_ordering(condition: Condition, verdict: bool, name: str, path: Field | None) -> list[Need]:
    """`a < 5` is true only if some value is at most 5, and false only if some value is at least 5."""
    if not verdict and (condition.every or len(condition.operands) > 1):
        return []
    needs: list[Need] = []
    for sign, literal in zip(ORDERINGS[condition.operator], condition.operands, strict=True):
        if isinstance(literal, Literal) and literal.kind != LiteralKind.TEXT:
            bound = quantity_of(literal)
            low, high = (bound, None) if sign.startswith(">") == verdict else (None, bound)
            needs.append(Key(name, Lookup.RANGE, literal.kind, low=low, high=high, field=path))
    return needs


def _equal(name: str, literal: Literal) -> list[Need]:
    payload = literal.text.encode() if literal.kind == LiteralKind.TEXT else quantity_of(literal)
    return [] if payload is None else [Key(name, Lookup.EQUAL, literal.kind, payload)]


def _substrings(name: str, texts: list[str]) -> list[Need]:
    longest = sorted(texts, key=len, reverse=True)[:3]
    return [Substring(name, text.encode()) for text in longest if text]


def _of_words(text: TextQuery, name: str) -> list[Need]:
    match text:
        case Term():
            return [Key(name, Lookup.WORD, 0, text.word.encode())]
        case Phrase():
            return [Key(name, Lookup.WORD, 0, word.encode()) for word in text.words]
        case Wildcard() if prefix := pieces_of(text.pattern, "*?")[0].encode():
            width = next(width for width in WIDTHS if width <= len(prefix))
            return [Key(name, Lookup.PREFIX, width, prefix[:width])]
        case Group() if text.required:
            return _all(_of_words(clause, name) for clause in text.required)
        case Group() if text.optional:
            return _any(_of_words(clause, name) for clause in text.optional)
    return []
