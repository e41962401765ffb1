"""The syntax tree that both dialects parse to, with functions to walk it and to build it.

Nodes are immutable and hashable, and the parsers build only canonical trees, so queries that differ in
spelling or in the order of their parts are equal. A link sends the nodes as they are, so their class names
and the order of their fields are part of the link protocol.

Cython compiles this module, with the types in `tree.pxd`.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from functools import lru_cache

from msgspec import Struct, msgpack
from msgspec.structs import replace


class SyntaxNode(Struct, frozen=True, gc=False, array_like=True, tag=True):
    """The base of all nodes. A tree has no cycles, so the garbage collector need not track them."""


class InnerNode(SyntaxNode, frozen=True, cache_hash=True):
    """A node that can have others below it. It keeps its hash, which takes a walk over all of them."""


class StepTarget(IntEnum):
    """The kinds of node that a step may select. The members are bit masks."""

    ELEMENT = 1
    ATTRIBUTE = 2
    EITHER = 3
    HEADER = 4  # the step's name starts with "^"
    FIELD_OR_HEADER = 7  # a selector's plain name: the header only if the body has no such field


class Step(InnerNode, frozen=True):
    """One step of a path, taken from an element, or at first from above the root."""

    name: str  # without a namespace prefix; "*" is any name
    target: StepTarget
    deep: bool  # at any depth below, rather than only among the children and own attributes
    where: Query | None = None  # the bracket


class NthStep(Step, frozen=True):
    """A step such as `AS[1]`, which takes one of each run of siblings before its bracket is tested."""

    position: int = 1  # -1 is the last


class Field(InnerNode, frozen=True):
    """A path. With no steps it is `.`, the element that a bracket is testing."""

    steps: tuple[Step | NthStep, ...]


class LiteralKind(IntEnum):
    """The type of a literal, which decides how a value is read to compare with it."""

    TEXT = 0
    NUMBER = 1
    BOOLEAN = 2
    DATE = 3
    TIME = 4
    INSTANT = 5
    FROM_NOW = 6  # NOW() and so many seconds


class Literal(SyntaxNode, frozen=True):
    """A literal. `text` is its one spelling: NFC text, a decimal, `true` or `false`, or ISO 8601."""

    kind: LiteralKind
    text: str


class Arithmetic(InnerNode, frozen=True):
    """A sum or product: `terms[0] signs[0] terms[1] ...`. It is flat, so a long sum is not a deep tree.

    With the one sign ELAPSED, it is the seconds from the time in its second field to that in its first.
    """

    signs: str
    terms: tuple[Operand, ...]


class Condition(InnerNode, frozen=True):
    """A condition: `subject operator operands`. `operator` is the name of a registered operator."""

    operator: str
    subject: Operand
    operands: tuple[Operand, ...] = ()
    every: bool = False  # ALL


class Not(InnerNode, frozen=True):
    part: Query


class And(InnerNode, frozen=True):
    parts: tuple[Query, ...]


class Or(InnerNode, frozen=True):
    parts: tuple[Query, ...]


Operand = Field | Literal | Arithmetic
Query = Condition | Not | And | Or

ELAPSED = "~"
ALWAYS = And(())
NEVER = Or(())
ITSELF = Field(())
ROOT = Field((Step("*", StepTarget.ELEMENT, deep=False),))

_FROM_NOW = LiteralKind.FROM_NOW  # an enum is slow to look its members up
_order = msgpack.Encoder().encode


def fields_in(operand: Operand) -> Iterator[Field]:
    if isinstance(operand, Field):
        yield operand
    elif isinstance(operand, Arithmetic):
        for term in operand.terms:
            yield from fields_in(term)


def is_elapsed(operand: Operand) -> bool:
    return isinstance(operand, Arithmetic) and operand.signs == ELAPSED


def has_only_literals(condition: Condition) -> bool:
    """Says whether every operand is a literal."""
    for operand in condition.operands:  # noqa: SIM110 - compiled, a loop is far quicker than all()
        if type(operand) is not Literal:
            return False
    return True


def fields_of(condition: Condition) -> tuple[Field, ...]:
    """Returns the distinct fields that a condition reads, its subject's first, but none inside brackets."""
    if isinstance(condition.subject, Field) and has_only_literals(condition):
        return (condition.subject,)
    sides = (condition.subject, *condition.operands)
    return tuple(dict.fromkeys([field for side in sides for field in fields_in(side)]))


def outer_conditions(query: Query) -> list[Condition]:
    """Returns the conditions that stand outside all brackets, in order."""
    found: list[Condition] = []
    _gather(query, found, False)
    return found


def conditions(query: Query) -> list[Condition]:
    """Returns every condition. Those inside a bracket follow the one that has the bracket."""
    found: list[Condition] = []
    _gather(query, found, True)
    return found


def outer_fields(query: Query) -> list[Field]:
    """Returns the distinct fields that stand outside all brackets, in order."""
    found: dict[Field, None] = {}
    for condition in outer_conditions(query):
        for field in fields_of(condition):
            found[field] = None
    return list(found)


def names(query: Query) -> set[str]:
    """Returns the name of every step, `*` included."""
    return {step.name for step in steps_of(query)}


def steps_of(query: Query) -> list[Step]:
    """Returns every step of every field, those inside brackets included."""
    return [step for each in conditions(query) for field in fields_of(each) for step in field.steps]


def with_fields(query: Query, change: Callable[[Field], Field]) -> Query:
    """Returns the query with each field outside brackets changed."""

    def changed(operand: Operand) -> Operand:
        if isinstance(operand, Arithmetic):
            return replace(operand, terms=tuple(map(changed, operand.terms)))
        return change(operand) if isinstance(operand, Field) else operand

    if isinstance(query, Condition):
        return replace(query, subject=changed(query.subject), operands=tuple(map(changed, query.operands)))
    if isinstance(query, Not):
        return Not(with_fields(query.part, change))
    parts = [with_fields(part, change) for part in query.parts]
    return all_of(parts) if isinstance(query, And) else any_of(parts)


def without_header_fallback(query: Query) -> Query:
    """Returns the query in which a selector's plain names read only the body."""

    def in_body(field: Field) -> Field:
        if field.steps and field.steps[0].target is StepTarget.FIELD_OR_HEADER:
            return Field((replace(field.steps[0], target=StepTarget.EITHER),))
        return field

    unchanged = all(in_body(field) is field for field in outer_fields(query))
    return query if unchanged else with_fields(query, in_body)


def uses_now(query: Query) -> bool:
    for condition in conditions(query):
        for operand in condition.operands:
            if type(operand) is Literal and operand.kind is _FROM_NOW:
                return True
    return False


def all_of(parts: Iterable[Query]) -> Query:
    return _join(And, parts, NEVER)


def any_of(parts: Iterable[Query]) -> Query:
    return _join(Or, parts, ALWAYS)


def negate(query: Query) -> Query:
    if isinstance(query, Not):
        return query.part
    return NEVER if query == ALWAYS else ALWAYS if query == NEVER else Not(query)


def combine(parts: Sequence[Query], conjunctions: Sequence[bool]) -> Query:
    """Builds `parts[0] & parts[1] | parts[2]`. `conjunctions` is true for each `&`, which binds tighter."""
    if not conjunctions:
        return parts[0]
    runs = [[parts[0]]]
    for at in range(1, len(parts)):
        if conjunctions[at - 1]:
            runs[-1].append(parts[at])
        else:
            runs.append([parts[at]])
    return all_of(runs[0]) if len(runs) == 1 else any_of([all_of(run) for run in runs])


def field_of(steps: Iterable[Step]) -> Field:
    """Builds a field. Many queries name few fields, so short ones without brackets are shared."""
    field = Field(tuple(steps))
    for step in field.steps:
        if step.where is not None or len(step.name) >= 256:
            return field
    return _shared(field) if len(field.steps) <= 16 else field


def step_of(name: str, target: StepTarget, deep: bool, where: Query | None = None, position: int = 0) -> Step:
    name = sys.intern(name)
    return NthStep(name, target, deep, where, position) if position else Step(name, target, deep, where)


def has_bracket(step: Step) -> bool:
    return step.where is not None or isinstance(step, NthStep)


def position_of(step: Step) -> int:
    """Returns the position among its siblings that a step asks for, or 0."""
    return step.position if isinstance(step, NthStep) else 0


@lru_cache(maxsize=4096)
def _shared(field: Field) -> Field:
    return field


def _gather(query: Query, found: list[Condition], in_brackets_too: bool) -> None:
    if isinstance(query, Condition):
        found.append(query)
        if in_brackets_too:
            for field in fields_of(query):
                for step in field.steps:
                    if step.where is not None:
                        _gather(step.where, found, True)
    elif isinstance(query, Not):
        _gather(query.part, found, in_brackets_too)
    else:
        for part in query.parts:
            _gather(part, found, in_brackets_too)


def _join(kind: type[And] | type[Or], parts: Iterable[Query], decisive: Query) -> Query:
    distinct: dict[bytes, Query] = {}
    for part in parts:
        if part == decisive:
            return decisive
        for member in part.parts if isinstance(part, kind) else (part,):
            distinct[_order(member)] = member
    members = tuple([distinct[key] for key in sorted(distinct)])
    return members[0] if len(members) == 1 else kind(members)
