"""The registry of operators. Both dialects, the evaluator, the index, covering and the links read it."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import TypeVar

from ..errors import QueryError, abridge
from ..tree import Condition, Field, fields_of, has_only_literals, is_elapsed
from ..values import Value
from .arithmetic import calculate
from .base import Decider, Operator
from .between import Between
from .contains import Contains
from .derived import AnyItem, Opposite
from .equality import Equal
from .includes import Includes
from .intersects import Intersects
from .like import ILike, Like
from .matches import Matches
from .membership import In
from .ordering import Ordering
from .presence import Exists, IsNull
from .within import Within

T = TypeVar("T")

OPERATORS: dict[str, Operator] = {}


def register(*operators: Operator) -> None:
    """Adds operators to the language, at any time. Raises ValueError for a name or spelling that is taken."""
    for operator in operators:
        for other in OPERATORS.values():
            if taken := _names(operator) & _names(other):
                raise ValueError(f"the operator {other.name} has {min(taken)} already")
        OPERATORS[operator.name] = operator


def _names(operator: Operator) -> set[str]:
    return {operator.name, *operator.spellings, *operator.negations}


register(Equal(), Ordering("<"), Ordering("<="), Ordering(">"), Ordering(">="), In(), Between())
register(Contains(), Like(), ILike(), Matches(), Within(), Intersects(), Includes(), IsNull(), Exists())


def cached_until_registration(build: Callable[..., T]) -> Callable[..., T]:
    """Caches something that is built from the operators, such as a grammar, until another is registered."""

    @lru_cache(maxsize=8)
    def cached(operator_count: int, *arguments: Hashable) -> T:
        return build(*arguments)

    return lambda *arguments: cached(len(OPERATORS), *arguments)


def find(name: str) -> Operator:
    if operator := OPERATORS.get(name):
        return operator
    positive = name.removeprefix(f"{Opposite.word} ")
    operator = OPERATORS.get(single := positive.removeprefix(f"{AnyItem.word} "))
    if operator and single != positive:
        operator = AnyItem(operator) if operator.takes_list else None
    if operator and positive != name:
        operator = Opposite(operator) if operator.skips_unreadable and operator.negations else None
    if operator is None:
        raise QueryError(f"unknown operator {abridge(name)}")
    return operator


@cached_until_registration
def spellings(sql: bool, prefix: bool) -> dict[str, tuple[Operator, bool]]:
    """Maps the spellings before a field, or after it, to their operators and to whether they negate."""
    return {
        spelling: (operator, spelling in operator.negations)
        for operator in OPERATORS.values()
        for spelling in (*operator.spellings, *operator.negations)
        if operator.prefix == prefix and not (sql and spelling in operator.not_in_sql)
    }


@cached_until_registration
def keywords() -> set[str]:
    return {word for operator in OPERATORS.values() for each in operator.spellings for word in each.split()}


def decider(condition: Condition) -> Decider:
    """Returns the function that gives a condition its verdict.

    That takes, for each of `fields_of(condition)`, all its values in document order, empty ones too.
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
    """Returns those of a field's values that the condition cannot read as the type that it needs."""
    operator = find(condition.operator)
    filled = list(filter(operator.text_of, values))
    if is_elapsed(condition.subject):
        return [value for value in filled[:1] if not value.dated]
    if field not in (condition.subject, *condition.operands):
        return [value for value in filled[:1] if value.number is None]
    if has_only_literals(condition):
        readable = operator.readable(condition.operands)  # type: ignore[arg-type]
        return [value for value in filled if not readable(value)]
    return [
        value for value in filled if operator.skips_unreadable and value.number is None and not value.dated
    ]


def why_unreadable(condition: Condition, field: Field, value: Value) -> str:
    """Says what was expected instead of one of the values that `unreadable` returns."""
    if is_elapsed(condition.subject):
        return "expected a time"
    if field not in (condition.subject, *condition.operands):
        return "expected a number"
    if has_only_literals(condition):
        return find(condition.operator).why_unreadable(condition.operands, value)  # type: ignore[arg-type]
    return "expected a number or a time"


def likely_mistake(condition: Condition, values: Sequence[Value]) -> str:
    """Names a common mistake, if any, that would explain why a condition is false for these values."""
    if condition.every or not has_only_literals(condition):
        return ""
    operator = find(condition.operator)
    mistakes = (operator.likely_mistake(condition.operands, value) for value in values)  # type: ignore[arg-type]
    return next(filter(None, mistakes), "")
