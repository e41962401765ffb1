"""Makes a canonical condition of what either dialect has read."""

from collections.abc import Sequence
from typing import NamedTuple

from .. import operators
from ..errors import QueryError
from ..parsing.source import QueryText
from ..tree import Condition, Literal, Operand, Query, negate
from ..values.literals import Argument, Written


class Predicate(NamedTuple):
    """An operator and what follows it."""

    operator: "operators.Operator"
    negated: bool
    arguments: Sequence[Argument]
    column: int


def assemble(source: QueryText, subject: Operand, predicate: Predicate, every: bool = False) -> Query:
    operator, negated, arguments, column = predicate
    operands = operator.read(arguments, source.day_first)
    if every and not (operands and all(isinstance(operand, Literal) for operand in operands)):
        raise QueryError("expected a comparison with a literal after ALL", column)
    try:
        operator.check(operands)
        source.weigh(operator.weight(operands))
    except QueryError as error:
        first = arguments[0]
        raise (
            first.locate(error) if isinstance(first, Written) else QueryError(error.reason, column)
        ) from None
    if every and negated and operator.skips_unreadable:
        # "None is inside" would let an unreadable value through, and ALL must not.
        return Condition(operators.opposite(operator.name), subject, operands, every=True)
    condition = Condition(operator.name, subject, operands, every and not negated)
    return negate(condition) if negated else condition
