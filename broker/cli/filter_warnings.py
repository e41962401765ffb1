"""The warnings with which `filter` ends: fields that never occurred, and values that could not be read."""

import re
from collections.abc import Iterator
from itertools import islice

from seshat.filters.batch import Batch
from seshat.filters.errors import abridge
from seshat.filters.index import Index

MOST_WARNINGS = 10  # of each kind
SAMPLE = 256 << 10
MOST_MESSAGES = 100  # in which paths are looked for
MOST_QUERIES = 1000

_NAME = r"""<(?:[\w.-]++:)?([\w.-]++)|\s(?:[\w.-]++:)?([\w.-]++)\s*+=\s*+["']"""


class Mismatches:
    """Keeps ever rarer samples of the input, in which to look for the name that was meant."""

    def __init__(self) -> None:
        self._samples: list[bytes] = []
        self._sampled = self._passed = 0  # bytes
        self._first: list[bytes] = []  # whole messages

    def note(self, batch: Batch) -> None:
        start, end = batch.bounds[0], batch.bounds[-1]
        if self._passed < SAMPLE:
            count = min(len(batch), MOST_MESSAGES - len(self._first))
            self._first += [batch[at] for at in range(count) if batch.bounds[2 * at] - start < SAMPLE]
        if self._sampled < SAMPLE or self._passed >> self._sampled // SAMPLE > SAMPLE:
            self._samples.append(bytes(batch.data[start : min(end, start + SAMPLE)]))
            self._sampled += len(self._samples[-1])
        self._passed += end - start

    def warnings(self, index: Index, *, matched: bool) -> Iterator[str]:
        if not self._samples:
            return
        if missing := index.unseen_names():
            yield from self._missing(missing)
        elif not matched:
            yield from islice(self._misplaced(index), MOST_WARNINGS)
        if samples := index.samples():
            yield from islice(self._unreadable(index, samples), MOST_WARNINGS)

    def _unreadable(self, index: Index, samples: list[bytes]) -> Iterator[str]:
        from seshat.filters.inspect.mistakes import unreadable_values

        for field, value in unreadable_values(list(index), samples, index.day_first).items():
            path = "/".join(step.name for step in field.steps) or "."
            yield f'{path} has values that could not be read for comparing, such as "{abridge(value)}"'

    def _misplaced(self, index: Index) -> Iterator[str]:
        from seshat.filters.inspect.mistakes import misplaced

        for path, meant in misplaced(islice(index, MOST_QUERIES), self._first):
            yield f"the first messages have no field {abridge(path, 100)}; did you mean {meant}?"

    def _missing(self, names: list[str]) -> Iterator[str]:
        from seshat.filters.inspect import near_name

        text = b"".join(self._samples).decode(errors="replace")
        known = {element or attribute for element, attribute in set(re.findall(_NAME, text))}
        for name in names[:MOST_WARNINGS]:
            near = near_name(name, known)
            yield f"no message has a field {name}" + (f"; did you mean {near}?" if near else "")
        if len(names) > MOST_WARNINGS:
            yield f"more fields that no message has: {len(names) - MOST_WARNINGS:,}"
