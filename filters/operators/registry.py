"""The list of operators. Both dialects, the evaluator, the index and the links take it from here."""

from collections.abc import Sequence
from functools import cache

from ..errors import QueryError, abridge
from ..tree import Condition, Field, fields_of, has_only_literals
from ..values import Value
from .arithmetic import calculate
from .base import Decider, Operator, Opposite
from .between import Between
from .contains import Contains
from .equality import Equal
from .includes import Includes
from .like import ILike, Like
from .matches import Matches
from .membership import In
from .ordering import Ordering
from .presence import Exists, IsNull
from .within import Within

OPERATORS: dict[str, Operator] = {
    operator.name: operator
    for operator in (
        Equal(),
        Ordering("<"),
        Ordering("<="),
        Ordering(">"),
        Ordering(">="),
        Contains(),
        In(),
        Between(),
        Like(),
        ILike(),
        Matches(),
        Within(),
        Includes(),
        IsNull(),
        Exists(),
    )
}

_NOT_IN_SQL = {"!", "%", "=="}


def find(name: str) -> Operator:
    if operator := OPERATORS.get(name):
        return operator
    operator = OPERATORS.get(name.removeprefix("not "))
    if operator is None or not (operator.skips_unreadable and operator.negations):
        raise QueryError(f"unknown operator {abridge(name)}")
    return Opposite(operator)


def opposite(name: str) -> str:
    """The operator of `ALL field NOT ...`, where unreadable values make that differ from `NOT field ...`."""
    return Opposite(OPERATORS[name]).name


@cache
def spellings(sql: bool, prefix: bool) -> dict[str, tuple[Operator, bool]]:
    """Each spelling's operator and whether it negates, among those before a field or those after it."""
    return {
        spelling: (operator, spelling in operator.negations)
        for operator in OPERATORS.values()
        for spelling in (*operator.spellings, *operator.negations)
        if operator.prefix == prefix and not (sql and spelling in _NOT_IN_SQL)
    }


@cache
def keywords() -> set[str]:
    return {word for operator in OPERATORS.values() for each in operator.spellings for word in each.split()}


def decider(condition: Condition) -> Decider:
    """The whole meaning of a condition.

    The result takes, for each of `fields_of(condition)`, all its values in document order, empty ones too.
    """
    operator = find(condition.operator)
    sides = (condition.subject, *condition.operands)
    if has_only_literals(condition):
        decide, sides = operator.decider(condition.operands, condition.every), sides[:1]  # type: ignore[arg-type]
    else:
        decide = operator.relation(condition.operands)
    fields = fields_of(condition)
    if fields == sides:
        return decide

    def decide_computed(*columns: Sequence[Value]) -> bool | None:
        found: dict[Field, Sequence[Value]] = dict(zip(fields, columns, strict=True))
        return decide(*[calculate(side, found) for side in sides])

    return decide_computed


def unreadable(condition: Condition, field: Field, values: Sequence[Value]) -> list[Value]:
    """Those of a field's values that the condition cannot read as what it compares or calculates with."""
    filled = [value for value in values if value.text]
    operator = find(condition.operator)
    if field not in (condition.subject, *condition.operands):
        return [value for value in filled[:1] if value.number is None]
    if has_only_literals(condition):
        readable = operator.readable(condition.operands)  # type: ignore[arg-type]
        return [value for value in filled if not readable(value)]
    return [
        value for value in filled if operator.skips_unreadable and value.number is None and not value.moment
    ]
