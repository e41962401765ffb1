"""What a broker of the first release cannot take over a link, and what it is given instead."""

from collections.abc import Sequence

from seshat.filters import tree
from seshat.filters.batch import expanded_sizes
from seshat.filters.operators.between import crosses_midnight
from seshat.filters.operators.matches import Matches
from seshat.filters.syntax import encode
from seshat.filters.tree import And, Condition, Field, Literal, LiteralKind, Query, Step, StepTarget
from seshat.filters.values.times import VALUE_SPELLING_START

from ..dead import original_topic
from ..envelope import Envelope

_DATES = LiteralKind.DATE, LiteralKind.INSTANT
_NEW_SPELLING = Literal(LiteralKind.TEXT, f"^(?:{VALUE_SPELLING_START})")


def unreadable(envelope: Envelope) -> dict[str, Sequence[int]]:
    """Returns the indices of the messages that must not go to such a broker, by their kind."""
    if envelope.columns and original_topic(envelope):  # it would show them to anybody
        return {"dead messages": range(len(envelope))}
    found: dict[str, Sequence[int]] = {
        "JSON messages": envelope.batch.json_indices(),
        "messages that define entities": list(expanded_sizes(envelope.batch)),
    }
    return {kind: indices for kind, indices in found.items() if indices}


def readable_query(query: Query) -> Query:
    """Returns the query for such a parent. It has no headers to send, so a selector needs only the body.

    It also reads some times differently, so conditions on those are widened, and the child decides them.
    """
    query = tree.without_header_fallback(query)
    parts = query.parts if isinstance(query, And) else (query,)
    widened = tuple(map(_widened, parts))
    return query if widened == parts else tree.all_of(widened)


def _widened(query: Query) -> Query:
    """Returns a query that also lets through whatever the first release may judge wrongly."""
    names: set[str] = set()
    for condition in tree.conditions(query):
        if crosses_midnight(condition.operands):
            return tree.ALWAYS
        if _may_read_dates(condition):
            for field in tree.fields_of(condition):
                names |= {field.steps[-1].name} if field.steps else tree.names(query)
    return tree.any_of([query, *map(_has_new_spelling, names)]) if names else query


def _may_read_dates(condition: Condition) -> bool:
    if not tree.has_only_literals(condition):
        return any(isinstance(side, Field) for side in (condition.subject, *condition.operands))
    return any(isinstance(each, Literal) and each.kind in _DATES for each in condition.operands)


def _has_new_spelling(name: str) -> Condition:
    return Condition(Matches.name, Field((Step(name, StepTarget.EITHER, deep=True),)), (_NEW_SPELLING,))


def trees_of(query: Query) -> tuple[bytes, bytes]:
    """Encodes a query for any parent: as the first release should read it and, if that differs, exactly."""
    readable, exact = encode(readable_query(query)), encode(query)
    return readable, b"" if exact == readable else exact
