"""When one interest covers another: every message that the narrow one selects, the wide one selects too.

A rule may miss a cover, which costs traffic. It may never claim a false one, which would lose messages. Each
holds for fields that are missing, empty, repeated or unreadable, so two conditions on one field are never
taken to speak of the same value.
"""

from functools import lru_cache

from msgspec import Struct

from seshat.filters.tree import ALWAYS, And, Condition, Field, Not, Operand, Or, Query, Step

from ..topics import glob_covers
from .normal import is_plain, joined, normal
from .values import ORDERINGS, exclusive, passes_too, span_of

STEPS = 15_000  # for one proof: enough to look once at each part of the longest query
MOST_COMMON = 16  # parts that `common` keeps
PRESENCE = ("exists", "filled")


class Interest(Struct, frozen=True, gc=False, cache_hash=True, array_like=True):
    """The messages that match `query`, on the topics that match the glob `topics`."""

    topics: str
    query: Query


EVERYTHING = Interest("*", ALWAYS)


def covers(wide: Interest, narrow: Interest) -> bool:
    """True only if `wide` selects every message that `narrow` does."""
    return normal_covers(normal_interest(wide), normal_interest(narrow))


def never_matches(query: Query) -> bool:
    """True only if no message matches."""
    return _Proof().never(normal(query))


def normal_interest(interest: Interest) -> Interest:
    query = normal(interest.query)
    return interest if query is interest.query else Interest(interest.topics, query)


def normal_covers(wide: Interest, narrow: Interest) -> bool:
    return glob_covers(wide.topics, narrow.topics) and _Proof().implies(narrow.query, wide.query)


def common(a: Interest, b: Interest) -> Interest:
    """A normal interest that covers two others: the parts of either that both imply."""
    if normal_covers(a, b):
        return a
    proof = _Proof()
    parts = [part for part in _conjuncts(a.query) if proof.implies(b.query, part)]
    parts += [part for part in _conjuncts(b.query) if part not in parts and proof.implies(a.query, part)]
    return Interest(a.topics if glob_covers(a.topics, b.topics) else "*", And(tuple(parts[:MOST_COMMON])))


def narrowed(a: Interest, b: Interest) -> Interest:
    """A normal interest that covers whatever two others both cover."""
    parts = dict.fromkeys(_conjuncts(b.query) + _conjuncts(a.query))
    return Interest(b.topics if glob_covers(a.topics, b.topics) else a.topics, And(tuple(parts)))


def _conjuncts(query: Query) -> tuple[Query, ...]:
    return query.parts[:MOST_COMMON] if isinstance(query, And) else (query,)


class _Proof:
    """Reasons about normal queries. Once out of steps it proves nothing more."""

    __slots__ = ("_steps",)

    def __init__(self) -> None:
        self._steps = STEPS

    def implies(self, narrow: Query, wide: Query) -> bool:
        """Whether `wide` is true whenever `narrow` is."""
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
        if wide.operator in PRESENCE:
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
        return reached and is_plain(narrow) and is_plain(wide) and self._passes(narrow, wide)

    def _passes(self, narrow: Condition, wide: Condition) -> bool:
        self._steps -= len(narrow.operands) - 1 if narrow.operands else 0
        return passes_too(narrow, wide)

    def _shows_present(self, narrow: Not | Condition, wide: Condition) -> bool:
        condition = narrow.part if isinstance(narrow, Not) else narrow
        assert isinstance(condition, Condition)
        if condition.operator in PRESENCE:
            shown = narrow is condition and (wide.operator == "exists" or condition.operator == "filled")
        else:  # without a non-empty value it would be unknown, and so would its NOT
            shown = is_plain(condition)
        return shown and self._reaches(wide.subject, condition.subject)

    def _reaches(self, wide: Operand, narrow: Operand) -> bool:
        """Whether the path `wide` selects all that `narrow` does."""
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
            and (wide.where is None or (narrow.where is not None and self.implies(narrow.where, wide.where)))
        )

    def never(self, query: Query) -> bool:
        if isinstance(query, Or):
            return all(map(self.never, query.parts))
        if isinstance(query, And):
            denied = joined(Or, (normal(part.part) for part in query.parts if isinstance(part, Not)))
            return self.implies(query, denied) or any(
                self.never(part) or self._rules_out(part, query) for part in query.parts
            )
        if isinstance(query, Not) or not isinstance(query.subject, Field):
            return False
        # With no element that passes the bracket, the field has no values.
        if any(step.where is not None and self.never(step.where) for step in query.subject.steps):
            return True
        return is_plain(query) and query.operator == "between" and exclusive(query, query)

    def _rules_out(self, part: Query, whole: And) -> bool:
        # Only ALL speaks of the same value as another condition does: `a = 1 & a = 2` can hold.
        if not (isinstance(part, Condition) and part.every and is_plain(part)):
            return False
        return any(self._excludes(part, other) for other in whole.parts if self._steps > 0)

    def _excludes(self, every: Condition, other: Query) -> bool:
        self._steps -= len(every.operands)
        if isinstance(other, Or):
            return all(self._steps > 0 and self._excludes(every, part) for part in other.parts)
        return (
            isinstance(other, Condition)
            and is_plain(other)
            and self._reaches(every.subject, other.subject)
            and exclusive(every, other)
        )


def _false_too(narrow: Query, wide: Query) -> bool:
    """Whether `wide` is false, and not merely unknown, whenever `narrow` is false.

    Orderings of one kind on one field skip the same values, so if one is known then so is the other.
    """
    assert isinstance(narrow, Condition) and isinstance(wide, Condition)
    return (
        narrow.subject == wide.subject
        and is_denied_span(narrow)
        and is_denied_span(wide)
        and passes_too(wide, narrow)
    )


def is_denied_span(condition: Condition) -> bool:
    """Whether its NOT says that a field has readable values, none of them in a span."""
    ordering = condition.operator in ORDERINGS and not condition.every
    return ordering and is_plain(condition) and span_of(condition) is not None


def _parts(query: And | Or) -> frozenset[Query]:
    return frozenset(query.parts) if len(query.parts) < 16 else _many_parts(query)


@lru_cache(maxsize=64)
def _many_parts(query: And | Or) -> frozenset[Query]:
    return frozenset(query.parts)
