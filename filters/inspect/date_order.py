"""Finds the fields whose comparisons depend on whether the day or the month comes first in a date."""

from collections.abc import Iterable, Iterator, Sequence

from ..errors import abridge
from ..evaluator import ABOVE_ROOT, Evaluation
from ..scan import parse_message
from ..syntax.rendering import QueryWriter
from ..tree import Condition, Field, Literal, LiteralKind, Query, conditions, fields_of
from ..values import read_moment


def date_order_warnings(
    queries: Iterable[Query], messages: Sequence[bytes], day_first: bool, *, confirmed: bool
) -> Iterator[str]:
    """Warns of each field that is compared as a date, and whose values may be in the other order.

    `confirmed` says that some date of the input can be read only in the order that was used.
    """
    compared = [each for query in queries for each in conditions(query) if _may_compare_dates(each)]
    evaluations = [Evaluation(parse_message(message), day_first) for message in messages if compared]
    used, other = ("day", "month") if day_first else ("month", "day")
    for field in dict.fromkeys(field for each in compared for field in fields_of(each)):
        readings = _differing_readings(field, evaluations, day_first)
        said = f"{QueryWriter().path(field)} was read with the {used} first"
        if contrary := next((text for text, readable in readings.items() if not readable), None):
            remedy = "leave out --day-first" if day_first else "--day-first settles it"
            yield f"{said}, but {abridge(contrary)} has the {other} first; {remedy}"
        elif readings and not (day_first or confirmed):
            example = abridge(next(iter(readings)))
            yield f"{said}, though {example} may have the day first; --day-first settles it"


def _may_compare_dates(condition: Condition) -> bool:
    dates = LiteralKind.DATE, LiteralKind.INSTANT
    return any(not isinstance(each, Literal) or each.kind in dates for each in condition.operands)


def _differing_readings(field: Field, evaluations: list[Evaluation], day_first: bool) -> dict[str, bool]:
    """Returns the values that the other order reads as another date, and whether this order reads them."""
    texts = (value.text for evaluation in evaluations for value in evaluation.values(field, ABOVE_ROOT))
    moments = ((text, read_moment(text, day_first), read_moment(text, not day_first)) for text in texts)
    return {text: used is not None for text, used, other in moments if other is not None and other != used}
