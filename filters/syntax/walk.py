"""What a query holds."""

from collections.abc import Iterator

from .tree import Arithmetic, Condition, Field, Literal, Not, Operand, Query

_LITERAL = frozenset((Literal,))


def fields_in(operand: Operand) -> Iterator[Field]:
    if isinstance(operand, Field):
        yield operand
    elif isinstance(operand, Arithmetic):
        for term in operand.terms:
            yield from fields_in(term)


def has_only_literals(condition: Condition) -> bool:
    """Whether no field or sum stands on its right."""
    return _LITERAL.issuperset(map(type, condition.operands))


def fields_of(condition: Condition) -> tuple[Field, ...]:
    """The distinct fields that a condition reads, its subject's first. Those inside brackets are not."""
    fields: dict[Field, None] = {}
    for operand in (condition.subject, *condition.operands):
        if isinstance(operand, Field):
            fields[operand] = None
        elif isinstance(operand, Arithmetic):
            fields.update(dict.fromkeys(fields_in(operand)))
    return tuple(fields)


def outer_conditions(query: Query) -> Iterator[Condition]:
    """The conditions that stand outside all brackets, in order."""
    ahead = [query]
    while ahead:
        query = ahead.pop()
        if isinstance(query, Condition):
            yield query
        else:
            ahead += (query.part,) if isinstance(query, Not) else query.parts[::-1]


def conditions(query: Query) -> Iterator[Condition]:
    """Every condition, those inside brackets included."""
    for condition in outer_conditions(query):
        yield condition
        for field in fields_of(condition):
            for step in field.steps:
                if step.where is not None:
                    yield from conditions(step.where)


def names(query: Query) -> set[str]:
    """The name of every step, `*` included."""
    return {step.name for each in conditions(query) for field in fields_of(each) for step in field.steps}
