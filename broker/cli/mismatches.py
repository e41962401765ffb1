"""The warnings with which `filter` ends, about queries that do not seem to fit their input."""

import re
from collections.abc import Iterator
from itertools import islice

from seshat.filters.batch import Batch
from seshat.filters.errors import abridge
from seshat.filters.index import Index
from seshat.filters.naming import key_name, nested_names
from seshat.filters.tree import StepTarget, steps_of

MAX_WARNINGS = 10  # of each kind
SAMPLE = 256 << 10
MAX_MESSAGES = 100  # in which paths are looked for
MAX_QUERIES = 1000

_NAME = r"""<(?:[\w.-]++:)?([\w.-]++)|\s(?:[\w.-]++:)?([\w.-]++)\s*+=\s*+["']"""
_SLASHED_DATE = rb"/\d\d?\\?/\d{4}"  # JSON may have a backslash before each slash
_DAY_SECOND = rb"/(?:1[3-9]|[23]\d)\\?/\d{4}"
_KEY = r'"([^"\\\n]{1,200}+)"\s*+:'


class MismatchWarnings:
    """Warns of fields that never occurred, of values that could not be read, and of dates in doubt.

    It keeps ever rarer samples of the input, in which to look for the name that was meant.
    """

    def __init__(self) -> None:
        self._samples: list[bytes] = []
        self._sampled = self._passed = 0  # bytes
        self._first: list[bytes] = []  # whole messages

    def note(self, batch: Batch) -> None:
        start, end = batch.bounds[0], batch.bounds[-1]
        if self._passed < SAMPLE:
            count = min(len(batch), MAX_MESSAGES - len(self._first))
            self._first += [batch[at] for at in range(count) if batch.bounds[2 * at] - start < SAMPLE]
        if self._sampled < SAMPLE or self._passed >> self._sampled // SAMPLE > SAMPLE:
            self._samples.append(bytes(batch.data[start : min(end, start + SAMPLE)]))
            self._sampled += len(self._samples[-1])
        self._passed += end - start

    def warnings(self, index: Index, *, matched: bool) -> Iterator[str]:
        if not self._samples:
            return
        if missing := index.unseen_names():
            yield from self.missing(missing)
        elif not matched:
            yield from islice(self._misplaced(index), MAX_WARNINGS)
        if samples := index.samples():
            yield from islice(self._unreadable(index, samples), MAX_WARNINGS)
        if any(re.search(_SLASHED_DATE, message) for message in self._first):
            yield from islice(self._date_order(index), MAX_WARNINGS)

    def _date_order(self, index: Index) -> Iterator[str]:
        from seshat.filters.inspect.date_order import date_order_warnings

        confirmed = any(re.search(_DAY_SECOND, sample) for sample in self._samples)
        queries = islice(index, MAX_QUERIES)
        return date_order_warnings(queries, self._first, index.day_first, confirmed=confirmed)

    def _unreadable(self, index: Index, samples: list[bytes]) -> Iterator[str]:
        from seshat.filters.inspect.mistakes import unreadable_values

        for field, value in unreadable_values(list(index), samples, index.day_first).items():
            path = "/".join(step.name for step in field.steps) or "."
            yield f'{path} has values that could not be read for comparing, such as "{abridge(value)}"'

    def _misplaced(self, index: Index) -> Iterator[str]:
        from seshat.filters.inspect.mistakes import misplaced

        for path, meant in misplaced(islice(index, MAX_QUERIES), self._first):
            yield f"the first messages have no field {abridge(path, 100)}; did you mean {meant}?"

    def missing(self, names: list[str], what: str = "message") -> Iterator[str]:
        if not names:
            return
        from seshat.filters.inspect import near_name

        text = b"".join(self._samples).decode(errors="replace")
        known = {element or attribute for element, attribute in set(re.findall(_NAME, text))}
        known.update(part for key in set(re.findall(_KEY, text)) for part in nested_names(key_name(key)[0]))
        for name in names[:MAX_WARNINGS]:
            parts = [near_name(part, known) or part for part in nested_names(name)]
            near = near_name(name, known) or ".".join(parts)
            yield f"no {what} has a field {name}" + (f"; did you mean {near}?" if near != name else "")
        if len(names) > MAX_WARNINGS:
            yield f"more fields that no {what} has: {len(names) - MAX_WARNINGS:,}"


def needs_json(index: Index) -> bool:
    """Say whether a query has a name that records cannot have, but JSON could if it were read as it is."""
    unseen = set(index.unseen_names())
    return any(
        step.target is StepTarget.ATTRIBUTE or ("." in step.name and step.name in unseen)
        for query in islice(index, MAX_QUERIES)
        for step in steps_of(query)
    )
