"""The values that queries skip in silence, because they cannot be read as what is compared."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from ..evaluator import ABOVE_ROOT, Evaluation
from ..operators import find, unreadable
from ..scan import parse_message
from ..syntax.tree import Condition, Field, Query
from ..syntax.walk import fields_of, outer_conditions


def unreadable_values(queries: list[Query], samples: Iterable[bytes], day_first: bool) -> dict[Field, str]:
    """For each field, one value in the samples that an ordering, BETWEEN or WITHIN skipped."""
    found: dict[Field, str] = {}
    for sample in dict.fromkeys(samples):
        evaluation = Evaluation(parse_message(sample), day_first)
        for query in queries:
            for field, text in _skipped(query, evaluation, ABOVE_ROOT):
                found.setdefault(field, text)
    return found


def _skipped(query: Query, evaluation: Evaluation, at: int) -> Iterator[tuple[Field, str]]:
    for condition in outer_conditions(query):
        yield from _skipped_by(condition, evaluation, at)


def _skipped_by(condition: Condition, evaluation: Evaluation, at: int) -> Iterator[tuple[Field, str]]:
    for field in fields_of(condition):
        if find(condition.operator).skips_unreadable:
            for value in unreadable(condition, field, evaluation.values(field, at))[:1]:
                yield field, value.text
        # Only the outermost brackets are searched everywhere, so that nested ones do not multiply.
        most = None if at == ABOVE_ROOT else 1
        for index, step in enumerate(field.steps):
            if step.where is not None:
                tested = Field((*field.steps[:index], replace(step, where=None)))
                for place in evaluation.places(tested, at)[:most]:
                    yield from _skipped(step.where, evaluation, place)
