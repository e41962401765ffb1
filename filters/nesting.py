"""Gives a dot in a query's name its meaning for JSON, where `user.name` is the path `user/name`.

In XML a dot is part of a name, so the syntax tree keeps it, and it is expanded only to match JSON.
"""

from functools import lru_cache

from msgspec.structs import replace

from .naming import JSON_ROOT, nested_names
from .operators.presence import exists
from .tree import And, Field, Not, Or, Query, Step, StepTarget, outer_fields, with_fields

_IS_JSON = exists(Field((Step(JSON_ROOT, StepTarget.EITHER, deep=True),)))


def for_either_format(query: Query) -> Query:
    """Returns a query that has the same verdicts when each dot is taken as a part of its name."""
    if not any(map(nested, outer_fields(query))):
        return query
    return Or((And((Not(_IS_JSON), query)), And((_IS_JSON, with_fields(query, for_json)))))


def for_json(field: Field) -> Field:
    return nested(field) or field


@lru_cache(maxsize=4096)
def nested(field: Field) -> Field | None:
    """Returns the field with a step for each part of its dotted names, or None if it has none."""
    expanded = Field(tuple([part for step in field.steps for part in _parts(step)]))
    return None if expanded == field else expanded


def _parts(step: Step) -> list[Step]:
    step = replace(step, where=None if step.where is None else with_fields(step.where, for_json))
    if step.target is StepTarget.HEADER:
        return [step]
    *outer, last = nested_names(step.name)
    if not outer:
        return [replace(step, name=last)]
    # In `@a.b` the attribute is `a`, as it is in the key "@a.b".
    is_attribute = step.target is StepTarget.ATTRIBUTE
    return [
        Step(outer[0], StepTarget.ATTRIBUTE if is_attribute else StepTarget.ELEMENT, step.deep),
        *[Step(name, StepTarget.ELEMENT, deep=False) for name in outer[1:]],
        replace(step, name=last, target=StepTarget.EITHER if is_attribute else step.target, deep=False),
    ]
