"""Intervals between literals, in a form in which covering can compare their ends."""

from __future__ import annotations

from decimal import Context, Decimal, InvalidOperation
from functools import lru_cache
from typing import Any

from msgspec import Struct

from ..tree import Literal, LiteralKind
from .features import Features

_EXACT = Context(prec=60, traps=[])
_HUGE = Decimal("1e40")

# A Decimal, or text that sorts; then 1 for just above it, -1 for just below it, or 0.
SpanEnd = tuple[Any, int]


class ValueSpan(Struct, frozen=True, gc=False):
    """An interval of one kind whose ends can be compared. Both ends are included, and None is no end."""

    kind: LiteralKind
    low: SpanEnd | None
    high: SpanEnd | None

    def includes(self, other: ValueSpan) -> bool:
        return (
            self.kind == other.kind
            and (self.low is None or (other.low is not None and self.low <= other.low))
            and (self.high is None or (other.high is not None and other.high <= self.high))
        )

    def lies_below(self, other: ValueSpan) -> bool:
        return self.kind == other.kind and bool(self.high and other.low and self.high < other.low)

    def axes(self) -> dict[str, float | None]:
        """Returns a number for each end, which rises as the span narrows."""
        low, high = self.low, self.high
        return {
            f"> {self.kind}": _rank(low) if low else None,
            f"< {self.kind}": -_rank(high) if high else None,
        }

    def features(self) -> Features:
        bounds = {axis: bound for axis, bound in self.axes().items() if bound is not None}
        return Features(tuple(bounds), bounds)


@lru_cache(maxsize=4096)
def span_of(
    low: Literal | None, high: Literal | None, includes_low: bool, includes_high: bool
) -> ValueSpan | None:
    """Returns the span between two literals, or None if they have no order or differ in kind."""
    ends = [end for end in (low, high) if end]
    first, last, kind = _sortable(ends[0]), _sortable(ends[-1]), ends[0].kind
    if first is None or last is None or kind != ends[-1].kind:
        return None
    return ValueSpan(
        kind, (first, 1 - includes_low) if low else None, (last, includes_high - 1) if high else None
    )


def _sortable(literal: Literal) -> Decimal | str | None:
    if literal.kind in (LiteralKind.NUMBER, LiteralKind.FROM_NOW):
        try:
            return Decimal(literal.text)
        except InvalidOperation:  # an exponent of more than 18 digits
            return None
    if literal.kind == LiteralKind.BOOLEAN:
        return None
    # ISO 8601 sorts as text, except that `Z` would put a whole second after its own fractions.
    return literal.text.removesuffix("Z") if literal.kind == LiteralKind.INSTANT else literal.text


def _rank(end: SpanEnd) -> int:
    """Returns a whole number that never falls as the end rises, and tells apart any ends met in practice."""
    value = end[0]
    if isinstance(value, Decimal):
        return int(_EXACT.scaleb(max(-_HUGE, min(value, _HUGE)), 18))
    return int.from_bytes(value.encode(errors="surrogatepass")[:32].ljust(32, b"\0"))
