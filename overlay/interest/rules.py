"""Proves that one interest covers another: every message that the narrow one selects, the wide one selects.

A rule may miss a cover, which costs traffic. It may never claim a false one, which would lose messages. Each
holds for fields that are missing, empty, repeated or unreadable, so two conditions on one field are never
taken to speak of the same value. What follows from one value is for the operators' value sets to say.
"""

from collections.abc import Iterable
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import astuple, replace

from seshat.filters.operators import Presence, find
from seshat.filters.operators.spans import ValueSpan
from seshat.filters.operators.value_sets import ValueSet
from seshat.filters.tree import (
    ALWAYS,
    And,
    Condition,
    Field,
    Literal,
    Not,
    Operand,
    Or,
    Query,
    Step,
    position_of,
)

from ..topics import glob_covers

MAX_STEPS = 15_000  # for one proof: enough to look once at each part of the longest query
MAX_COMMON_PARTS = 16


class Interest(Struct, frozen=True, gc=False, cache_hash=True, array_like=True):
    """The messages that match `query`, on the topics that match the glob `topics`.

    With `changes`, it is instead the rows of keyed topics whose message or former message matches. Covering
    ignores that flag, so one `Cover` holds interests of only one kind.
    """

    topics: str
    query: Query
    changes: bool = False


EVERYTHING = Interest("*", ALWAYS)


def covers(wide: Interest, narrow: Interest) -> bool:
    """Says whether `wide` is sure to select every message that `narrow` does."""
    return normal_covers(normal_interest(wide), normal_interest(narrow))


def never_matches(query: Query) -> bool:
    """Says whether it is certain that no message matches."""
    return _Proof().never(normal(query))


class _HasValue(Condition, frozen=True):
    """IS NOT NULL as a condition of its own, so that a field's presence is never below a NOT."""


def normal(query: Query, negated: bool = False) -> Query:
    """Returns the normal form, which the rules work on. It is true for the same messages as the query.

    NOT stands only before a condition, and a condition with alternatives, such as IN, has become an OR.
    """
    if isinstance(query, Not):
        return normal(query.part, not negated)
    if isinstance(query, Condition):
        return _normal_condition(query, negated)
    # De Morgan's laws hold in three-valued logic.
    join = And if isinstance(query, And) != negated else Or
    form = _joined(join, [normal(part, negated) for part in query.parts])
    return query if form == query else form  # most queries are normal already, and need no second copy


def _normal_condition(condition: Condition, negated: bool) -> Query:
    subject = condition.subject
    if not isinstance(subject, Field) or isinstance(condition, _HasValue):
        return Not(condition) if negated else condition
    if [step for step in subject.steps if step.where is not None]:
        steps = [s if s.where is None else replace(s, where=normal(s.where)) for s in subject.steps]
        condition = replace(condition, subject=Field(tuple(steps)))
    operator = find(condition.operator)
    if operator.presence is Presence.HAS_NO_VALUE:
        condition, negated = _HasValue(*astuple(condition)), not negated
    elif not condition.every and _tests_values(condition):
        alternatives = operator.alternatives(condition)
        if alternatives is not None and not negated:
            return _joined(Or, alternatives)
        if alternatives and not operator.skips_unreadable:  # else the parts may be unknown at other times
            return _joined(And, map(Not, alternatives))
    return Not(condition) if negated else condition


def _joined(join: type[And | Or], parts: Iterable[Query]) -> Query:
    flat = tuple([inner for part in parts for inner in (part.parts if type(part) is join else (part,))])
    return flat[0] if len(flat) == 1 else join(flat)


def _tests_values(condition: Condition) -> bool:
    """Says whether it tests each non-empty value of a field against literals. `= ""` tests empty ones too."""
    for operand in condition.operands:
        if not (isinstance(operand, Literal) and operand.text):
            return False
    return isinstance(condition.subject, Field) and find(condition.operator).tests_each_value


@lru_cache(maxsize=4096)
def accepted(condition: Condition) -> ValueSet | None:
    """Returns the values that pass a condition, if it tests each value of a field against literals."""
    if not _tests_values(condition):
        return None
    return find(condition.operator).accepts(condition.operands)  # type: ignore[arg-type]


def denied_span(condition: Condition) -> ValueSpan | None:
    """Returns a span if the condition's NOT says that a field has readable values, and none in that span."""
    values = None if condition.every else accepted(condition)
    return values.span() if values and find(condition.operator).skips_unreadable else None


@lru_cache(maxsize=4096)
def asks_presence(condition: Condition) -> bool:
    """Says whether a normal condition is EXISTS or IS NOT NULL."""
    return isinstance(condition.subject, Field) and find(condition.operator).presence is not None


def normal_interest(interest: Interest) -> Interest:
    query = normal(interest.query)
    return interest if query is interest.query else Interest(interest.topics, query)


def normal_covers(wide: Interest, narrow: Interest) -> bool:
    return glob_covers(wide.topics, narrow.topics) and _Proof().implies(narrow.query, wide.query)


def common(a: Interest, b: Interest) -> Interest:
    """Returns a normal interest that covers two others: the parts of either that both imply."""
    if normal_covers(a, b):
        return a
    proof = _Proof()
    parts = [part for part in _conjuncts(a.query) if proof.implies(b.query, part)]
    parts += [part for part in _conjuncts(b.query) if part not in parts and proof.implies(a.query, part)]
    return Interest(
        a.topics if glob_covers(a.topics, b.topics) else "*", And(tuple(parts[:MAX_COMMON_PARTS]))
    )


def narrowed(a: Interest, b: Interest) -> Interest:
    """Returns a normal interest that covers whatever two others both cover."""
    parts = dict.fromkeys(_conjuncts(b.query) + _conjuncts(a.query))
    return Interest(b.topics if glob_covers(a.topics, b.topics) else a.topics, And(tuple(parts)))


def _conjuncts(query: Query) -> tuple[Query, ...]:
    return query.parts[:MAX_COMMON_PARTS] if isinstance(query, And) else (query,)


class _Proof:
    """One proof about normal queries. Once it has used up its steps, it proves nothing more."""

    __slots__ = ("_steps",)

    def __init__(self) -> None:
        self._steps = MAX_STEPS

    def implies(self, narrow: Query, wide: Query) -> bool:
        """Says whether `wide` is true whenever `narrow` is."""
        self._steps -= 1
        if self._steps < 0:
            return False
        if narrow == wide:
            return True
        # These two lose nothing, so they go first. `*` is an AND of no parts, so it covers everything.
        if isinstance(wide, And):
            return all(self.implies(narrow, part) for part in wide.parts)
        if isinstance(narrow, Or):
            return all(self.implies(part, wide) for part in narrow.parts)
        if isinstance(wide, Or):
            return self._implies_any(narrow, wide)
        if isinstance(narrow, And):
            return wide in _parts(narrow) or any(
                self.implies(p, wide) for p in narrow.parts if self._steps > 0
            )
        if isinstance(wide, Not):  # no value proves another absent: `a = 1` allows a second `a` that is 2
            return isinstance(narrow, Not) and _false_too(narrow.part, wide.part)
        if asks_presence(wide):
            return self._shows_present(narrow, wide)
        return isinstance(narrow, Condition) and self._true_too(narrow, wide)

    def _implies_any(self, narrow: And | Not | Condition, wide: Or) -> bool:
        parts = narrow.parts if isinstance(narrow, And) else (narrow,)
        self._steps -= len(parts)
        return (
            not _parts(wide).isdisjoint((narrow, *parts))
            # An OR inside `narrow` may need a different alternative of `wide` for each of its own.
            or any(self.implies(part, wide) for part in parts if isinstance(part, Or))
            or any(self.implies(narrow, part) for part in wide.parts if self._steps > 0)
        )

    def _true_too(self, narrow: Condition, wide: Condition) -> bool:
        if wide.every:  # one good value says nothing of the others, nor one path of a wider path's values
            reached = narrow.every and narrow.subject == wide.subject
        else:  # the value that passed `narrow` is one of `wide`'s; ALL is true only if there is a value
            reached = self._reaches(wide.subject, narrow.subject)
        if not (reached and (inner := accepted(narrow)) and (outer := accepted(wide))):
            return False
        self._steps -= max(len(narrow.operands) - 1, 0)
        return inner.is_within(outer)

    def _shows_present(self, narrow: Not | Condition, wide: Condition) -> bool:
        condition = narrow.part if isinstance(narrow, Not) else narrow
        assert isinstance(condition, Condition)
        if asks_presence(condition):
            shown = narrow is condition and (isinstance(narrow, _HasValue) or not isinstance(wide, _HasValue))
        else:  # without a non-empty value it would be unknown, and so would its NOT
            shown = accepted(condition) is not None and not (
                isinstance(wide, _HasValue)
                and find(condition.operator).reads_places  # a point may have no text
            )
        return shown and self._reaches(wide.subject, condition.subject)

    def _reaches(self, wide: Operand, narrow: Operand) -> bool:
        """Says whether the path `wide` selects all that `narrow` does."""
        if wide == narrow:
            return True
        if not (isinstance(wide, Field) and isinstance(narrow, Field) and wide.steps):
            return False
        # A path that starts at any depth finds whatever a longer one with the same ending does.
        skipped = len(narrow.steps) - len(wide.steps)
        if skipped < 0 or (skipped and not wide.steps[0].deep):
            return False
        return all(map(self._admits, wide.steps, narrow.steps[skipped:]))

    def _admits(self, wide: Step, narrow: Step) -> bool:
        return (
            wide.name == narrow.name
            and narrow.target & wide.target == narrow.target
            and wide.deep >= narrow.deep
            and position_of(wide) in (0, position_of(narrow))
            and (wide.where is None or (narrow.where is not None and self.implies(narrow.where, wide.where)))
        )

    def never(self, query: Query) -> bool:
        if isinstance(query, Or):
            return all(map(self.never, query.parts))
        if isinstance(query, And):
            denied = _joined(Or, (normal(part.part) for part in query.parts if isinstance(part, Not)))
            return self.implies(query, denied) or any(
                self.never(part) or self._rules_out(part, query) for part in query.parts
            )
        if isinstance(query, Not) or not isinstance(query.subject, Field):
            return False
        # With no element that passes the bracket, the field has no values.
        if any(step.where is not None and self.never(step.where) for step in query.subject.steps):
            return True
        values = accepted(query)
        return values is not None and values.is_disjoint(values)

    def _rules_out(self, part: Query, whole: And) -> bool:
        # Only ALL speaks of the same value as another condition does: `a = 1 & a = 2` can hold.
        if not (isinstance(part, Condition) and part.every):
            return False
        return any(self._excludes(part, other) for other in whole.parts if self._steps > 0)

    def _excludes(self, every: Condition, other: Query) -> bool:
        self._steps -= len(every.operands)
        if isinstance(other, Or):
            return all(self._steps > 0 and self._excludes(every, part) for part in other.parts)
        if not (isinstance(other, Condition) and self._reaches(every.subject, other.subject)):
            return False
        allowed, wanted = accepted(every), accepted(other)
        return bool(allowed and wanted and allowed.is_disjoint(wanted))


def _false_too(narrow: Query, wide: Query) -> bool:
    """Says whether `wide` is false, and not merely unknown, whenever `narrow` is false.

    Orderings of one kind on one field skip the same values, so if one is known then so is the other.
    """
    assert isinstance(narrow, Condition) and isinstance(wide, Condition)
    if narrow.subject != wide.subject:
        return False
    outer, inner = denied_span(narrow), denied_span(wide)
    return bool(outer and inner and outer.includes(inner))


def _parts(query: And | Or) -> frozenset[Query]:
    return frozenset(query.parts) if len(query.parts) < 16 else _many_parts(query)


@lru_cache(maxsize=64)
def _many_parts(query: And | Or) -> frozenset[Query]:
    return frozenset(query.parts)
