"""Rules about one value: when every value that passes one plain condition passes another.

Literals of different kinds read a value in different ways, so nothing follows from one kind to another.
"""

from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import Any, NamedTuple

from seshat.filters.tree import Condition, Literal, LiteralKind

from .normal import literals

ORDERINGS = frozenset(("<", "<=", ">", ">=", "between"))

# A value, then 1 for just above it, -1 for just below it, or 0. The value is a Decimal, or text that sorts.
End = tuple[Any, int]


class Span(NamedTuple):
    """The values of one kind between two ends, both included. None is no end."""

    kind: LiteralKind
    low: End | None
    high: End | None

    def holds(self, other: "Span") -> bool:
        return (
            self.kind == other.kind
            and (self.low is None or (other.low is not None and self.low <= other.low))
            and (self.high is None or (other.high is not None and other.high <= self.high))
        )

    def lies_below(self, other: "Span") -> bool:
        return self.kind == other.kind and bool(self.high and other.low and self.high < other.low)


@lru_cache(maxsize=4096)
def span_of(condition: Condition) -> Span | None:
    operator = condition.operator
    if operator != "=" and operator not in ORDERINGS:
        return None
    ends = literals(condition)
    first, last, kind = _sortable(ends[0]), _sortable(ends[-1]), ends[0].kind
    if first is None or last is None or kind != ends[-1].kind:
        return None
    low = None if "<" in operator else (first, 1 if operator == ">" else 0)
    high = None if ">" in operator else (last, -1 if operator == "<" else 0)
    return Span(kind, low, high)


def _sortable(literal: Literal) -> Decimal | str | None:
    if literal.kind == LiteralKind.NUMBER:
        try:
            return Decimal(literal.text)
        except InvalidOperation:  # an exponent of more than 18 digits
            return None
    if literal.kind == LiteralKind.BOOLEAN:
        return None
    # ISO 8601 sorts as text, except that `Z` would put a whole second after its own fractions.
    return literal.text.removesuffix("Z") if literal.kind == LiteralKind.INSTANT else literal.text


def passes_too(narrow: Condition, wide: Condition) -> bool:
    """Whether a value that passes `narrow` is sure to pass `wide`, whatever their fields."""
    if narrow.operator == wide.operator and narrow.operands == wide.operands:
        return True
    if narrow.operator == "in":  # left whole only under ALL
        return all(passes_too(one, wide) for one in _equalities(narrow))
    if wide.operator == "in":
        return narrow.operator == "=" and narrow.operands[0] in _members(wide)
    if wide.operator in ORDERINGS:
        inner, outer = span_of(narrow), span_of(wide)
        return inner is not None and outer is not None and outer.holds(inner)
    if wide.operator == "contains" and narrow.operator in ("contains", "="):
        # Only text equality fixes a value's spelling: 100 may be written 1e2.
        known, needle = literals(narrow)[0], literals(wide)[0]
        return (narrow.operator == "contains" or known.kind == LiteralKind.TEXT) and needle.text in known.text
    return narrow.operator == wide.operator == "words" and set(wide.operands) <= set(narrow.operands)


def exclusive(a: Condition, b: Condition) -> bool:
    """Whether no value passes both."""
    if a.operator == "in":
        return b.operator != "in" and all(exclusive(one, b) for one in _equalities(a))
    one, other = span_of(a), span_of(b)
    return one is not None and other is not None and (one.lies_below(other) or other.lies_below(one))


@lru_cache(maxsize=64)
def _equalities(condition: Condition) -> list[Condition]:
    return [Condition("=", condition.subject, (operand,)) for operand in condition.operands]


@lru_cache(maxsize=64)
def _members(condition: Condition) -> frozenset[Literal]:
    return frozenset(literals(condition))
