"""Paths that lead nowhere although their names occur, such as `/Price` or `@Price` for `/Quote/Price`."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from ..evaluator import Evaluation
from ..scan import parse_message
from ..syntax.rendering import Writer
from ..syntax.tree import Field, Query, Target
from ..syntax.walk import fields_of, outer_conditions
from .survey import Survey

MOST_PATHS = 100


def misplaced(queries: Iterable[Query], messages: Sequence[bytes]) -> Iterator[tuple[str, str]]:
    """Each path that none of the messages has, with one at which they do have its last name."""
    paths = dict.fromkeys(path for query in queries for path in _paths(query) if not _is_lone_name(path))
    if not paths:
        return
    survey = Survey()
    for message in messages:
        survey.add(message)
    found_at = {row["name"]: row["path"] for row in reversed(survey.rows())}
    evaluations = [Evaluation(parse_message(message)) for message in messages]
    for path in islice(paths, MOST_PATHS):
        name = path.steps[-1].name
        if name in found_at and not any(evaluation.places(path) for evaluation in evaluations):
            yield Writer().path(path), found_at[name]


def _is_lone_name(path: Field) -> bool:
    return len(path.steps) == 1 and path.steps[0].deep and path.steps[0].target is Target.EITHER


def _paths(query: Query) -> Iterator[Field]:
    """The outermost fields, less their brackets: that a bracket is false is no mistake."""
    for condition in outer_conditions(query):
        for field in fields_of(condition):
            yield Field(tuple([replace(step, where=None) for step in field.steps]))
