"""Finds two likely mistakes in queries: a path that leads nowhere, and a value that cannot be compared."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice

from msgspec.structs import replace

from ..evaluator import ABOVE_ROOT, Evaluation
from ..naming import JSON_ROOT
from ..operators.registry import find, unreadable
from ..scan import Element, parse_message
from ..syntax.rendering import QueryWriter
from ..tree import Condition, Field, Query, Step, StepTarget, fields_of, outer_conditions, outer_fields
from .survey import Survey

MAX_PATHS = 100


def misplaced(queries: Iterable[Query], messages: Sequence[bytes]) -> Iterator[tuple[str, str]]:
    survey = Survey()
    for message in messages:
        survey.add(message)
    return Outline(survey).misplaced(queries)


class Outline:
    """The paths of a survey, as a tree for each root element. It is empty if the survey is incomplete."""

    def __init__(self, survey: Survey) -> None:
        rows = [] if survey.incomplete else [row for row in survey.rows() if row["path"].startswith("/")]
        elements = {"": Element(JSON_ROOT, [], [])}  # the roots of XML are the top-level keys of JSON
        for row in rows:
            above, _, step = row["path"].rpartition("/")
            if step.startswith("@"):
                elements[above].attributes.append((row["name"], ""))
            else:
                elements[row["path"]] = Element(row["name"], [], [])
                elements[above].children.append(elements[row["path"]])
        self._roots = elements[""].children + [elements[""]] * survey.has_json
        self._found_at = {row["name"]: row["path"] for row in reversed(rows)}
        self._has = lru_cache(1024)(self._leads_somewhere)

    def misplaced(self, queries: Iterable[Query], limit: int = MAX_PATHS) -> Iterator[tuple[str, str]]:
        """Yields each path that no message has, with one at which they do have its last name."""
        paths = dict.fromkeys(path for query in queries for path in _paths(query) if not _is_lone_name(path))
        for path in islice(paths, limit):
            if (found_at := self._found_at.get(path.steps[-1].name)) and not self._has(path):
                yield QueryWriter().path(path), found_at

    def _leads_somewhere(self, path: Field) -> bool:
        return any(Evaluation(root).nodes(path) for root in self._roots)


def _is_lone_name(path: Field) -> bool:
    return len(path.steps) == 1 and path.steps[0].deep and path.steps[0].target >= StepTarget.EITHER


def _fields(query: Query) -> Iterator[tuple[Condition, Field]]:
    return ((condition, field) for condition in outer_conditions(query) for field in fields_of(condition))


def _paths(query: Query) -> Iterator[Field]:
    """Yields the outermost fields without their brackets, because a false bracket is no mistake."""
    return (
        Field(tuple([Step(step.name, step.target, step.deep) for step in field.steps]))
        for field in outer_fields(query)
    )


def unreadable_values(queries: list[Query], samples: Iterable[bytes], day_first: bool) -> dict[Field, str]:
    """Finds, for each field, one value in the samples that a condition had to skip."""
    found: dict[Field, str] = {}
    for sample in dict.fromkeys(samples):
        evaluation = Evaluation(parse_message(sample), day_first)
        for query in queries:
            for field, text in _skipped(query, evaluation, ABOVE_ROOT):
                found.setdefault(field, text)
    return found


def _skipped(query: Query, evaluation: Evaluation, at: int) -> Iterator[tuple[Field, str]]:
    for condition, field in _fields(query):
        if find(condition.operator).skips_unreadable:
            for value in unreadable(condition, field, evaluation.values(field, at))[:1]:
                yield field, find(condition.operator).text_of(value)
        # Only the outermost brackets are searched everywhere, so that nested ones do not multiply.
        limit = None if at == ABOVE_ROOT else 1
        for index, step in enumerate(field.steps):
            if step.where is not None:
                tested = Field((*field.steps[:index], replace(step, where=None)))
                for node in evaluation.nodes(tested, at)[:limit]:
                    yield from _skipped(step.where, evaluation, node)
