"""Paths that lead nowhere although their names occur, such as `/Price` or `@Price` for `/Quote/Price`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice

from msgspec.structs import replace

from ..evaluator import Evaluation
from ..scan import Element
from ..syntax.rendering import Writer
from ..syntax.tree import Field, Query, Target
from ..syntax.walk import fields_of, outer_conditions
from .survey import Survey

MOST_PATHS = 100


def misplaced(queries: Iterable[Query], messages: Sequence[bytes]) -> Iterator[tuple[str, str]]:
    survey = Survey()
    for message in messages:
        survey.add(message)
    return Outline(survey).misplaced(queries)


class Outline:
    """All the paths of a survey, as a tree for each root element. An incomplete survey gives no doubts."""

    def __init__(self, survey: Survey) -> None:
        rows = [] if survey.incomplete else survey.rows()
        elements = {"": Element("", [], [])}
        for row in rows:
            above, _, step = row["path"].rpartition("/")
            if step.startswith("@"):
                elements[above].attributes.append((row["name"], ""))
            else:
                elements[row["path"]] = Element(row["name"], [], [])
                elements[above].children.append(elements[row["path"]])
        self._roots = elements[""].children
        self._found_at = {row["name"]: row["path"] for row in reversed(rows)}
        self._has = lru_cache(1024)(self._leads_somewhere)

    def misplaced(self, queries: Iterable[Query], most: int = MOST_PATHS) -> Iterator[tuple[str, str]]:
        """Each path that none of the messages has, with one at which they do have its last name."""
        paths = dict.fromkeys(path for query in queries for path in _paths(query) if not _is_lone_name(path))
        for path in islice(paths, most):
            if (found_at := self._found_at.get(path.steps[-1].name)) and not self._has(path):
                yield Writer().path(path), found_at

    def _leads_somewhere(self, path: Field) -> bool:
        return any(Evaluation(root).places(path) for root in self._roots)


def _is_lone_name(path: Field) -> bool:
    return len(path.steps) == 1 and path.steps[0].deep and path.steps[0].target is Target.EITHER


def _paths(query: Query) -> Iterator[Field]:
    """The outermost fields, less their brackets: that a bracket is false is no mistake."""
    for condition in outer_conditions(query):
        for field in fields_of(condition):
            yield Field(tuple([replace(step, where=None) for step in field.steps]))
