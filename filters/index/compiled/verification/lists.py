"""Joins the alternatives of a wide OR into lists, whose items are looked up instead of tried in turn."""

from collections import defaultdict
from operator import attrgetter

from ....operators import find
from ....tree import Condition, Field, Literal, Not, Or, Query, fields_of

MIN_ALTERNATIVES = 16


def with_lists(alternatives: tuple[Query, ...]) -> list[Query]:
    """Returns equivalent alternatives, in which `a = 1 | a = 2` has become `a IN (1, 2)`."""
    others: list[Query] = []
    alike: dict[tuple[str, Field], list[Condition]] = defaultdict(list)
    for part in alternatives:
        if type(part) is Condition and type(part.subject) is Field and _has_one_literal(part):
            alike[part.operator, part.subject].append(part)
        else:
            others.append(part)
    lists: list[Query] = []
    for (operator, field), members in alike.items():
        if len(members) > 1 and (list_operator := find(operator).list_operator):
            literals = sorted([member.operands[0] for member in members], key=attrgetter("kind"))
            lists.append(Condition(list_operator, field, tuple(literals)))
        else:
            lists += members
    return lists + others


def conditions_to_compile(query: Query) -> list[Condition]:
    """Returns the conditions that the store compiles for a query, those inside a bracket before its own."""
    if isinstance(query, Condition):
        brackets = [
            step.where for field in fields_of(query) for step in field.steps if step.where is not None
        ]
        return [*(inner for bracket in brackets for inner in conditions_to_compile(bracket)), query]
    if isinstance(query, Not):
        return conditions_to_compile(query.part)
    is_wide = isinstance(query, Or) and len(query.parts) >= MIN_ALTERNATIVES
    parts = with_lists(query.parts) if is_wide else query.parts
    return [condition for part in parts for condition in conditions_to_compile(part)]


def _has_one_literal(condition: Condition) -> bool:
    operands = condition.operands
    return (
        len(operands) == 1 and type(operands[0]) is Literal and bool(operands[0].text) and not condition.every
    )
