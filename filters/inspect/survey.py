"""The fields of a stream of messages, with their types and samples, in bounded memory."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TypedDict

from ..errors import abridge
from ..headers import MARK, selector_names
from ..naming import nested_names
from ..scan import parse_message
from ..tree import Step, StepTarget
from ..values import Value

MAX_FIELDS = 2000
_MAX_PATH_LENGTH = 400
_SAMPLES = 3
_SAMPLE_LENGTH = 60
_SPACE = re.compile(r"[ \t\r\n]+")


class FieldSummary(TypedDict):
    """One field of a survey, ready for JSON. A query can use either its name or its path."""

    name: str
    path: str
    types: list[str]  # the commonest first
    count: int  # occurrences
    messages: int  # messages that have it
    samples: list[str]


@dataclass(slots=True)
class _Tally:
    name: str
    types: Counter[str] = field(default_factory=Counter)
    samples: list[str] = field(default_factory=list)
    messages: int = 0
    last_message: int = 0


class Survey:
    """Counts the first `max_fields` distinct paths in messages. `incomplete` says if there were more."""

    def __init__(self, day_first: bool = False, max_fields: int = MAX_FIELDS) -> None:
        self.messages = 0
        self.incomplete = False
        self.has_json = False
        self._day_first = day_first
        self._max_fields = max_fields
        self._tallies: dict[str, _Tally] = {}
        self._names: set[str] = set()
        self._selector_names: set[str] = set()

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def add(self, message: bytes, headers: Mapping[str, str] | None = None) -> None:
        """Counts the fields of a message. Raises MessageError, and counts nothing, if it is malformed."""
        root = parse_message(message)
        waiting = [(top, "") for top in (root.children[::-1] if root.is_object else [root])]
        self.messages += 1
        self.has_json |= root.is_object
        while waiting:
            element, above = waiting.pop()
            mark = "@" if element.is_attribute and not element.is_object else ""  # a path ends at an @
            path = f"{above}/{mark}{element.name}"[: _MAX_PATH_LENGTH + 1]
            self._count(path, element.name, None if element.children else element.text)
            for name, text in element.attributes:
                self._count(f"{path}/@{name}", name, text)
            waiting += [(child, path) for child in reversed(element.children)]
        for header, text in (headers or {}).items():
            self._count(MARK + header, MARK + header, text)
            if len(self._selector_names) < self._max_fields:
                self._selector_names.update(selector_names(header[:_MAX_PATH_LENGTH]))

    def has_seen(self, step: Step) -> bool:
        """Says whether some message had a field, or a header, that a step's name could stand for."""
        if step.name == "*" or step.name in self._names:
            return True
        if step.target is StepTarget.FIELD_OR_HEADER:
            return step.name in self._selector_names
        return self.has_json and self._names.issuperset(nested_names(step.name))

    def near(self, name: str) -> str | None:
        """Returns the name that was probably meant, for one that has not been seen."""
        near = near_name(name, self._names)
        if near is None and self.has_json and "." in name:
            near = ".".join([near_name(part, self._names) or part for part in nested_names(name)])
        return None if near == name else near

    def rows(self) -> list[FieldSummary]:
        """Returns a summary for each path, in the order first seen."""
        return [
            FieldSummary(
                name=tally.name,
                path=path,
                types=[name for name, _ in tally.types.most_common()],
                count=tally.types.total(),
                messages=tally.messages,
                samples=list(tally.samples),
            )
            for path, tally in self._tallies.items()
        ]

    def lines(self) -> list[str]:
        return tabulate(self.rows())

    def _count(self, path: str, name: str, text: str | None) -> None:
        if len(self._names) < 5 * self._max_fields and len(name) <= _MAX_PATH_LENGTH:
            self._names.add(name)
        tally = self._tallies.get(path)
        if tally is None:
            if len(self._tallies) >= self._max_fields or len(path) > _MAX_PATH_LENGTH:
                self.incomplete = True
                return
            tally = self._tallies[path] = _Tally(name)
        tally.messages += tally.last_message != self.messages
        tally.last_message = self.messages
        value = None if text is None else Value(text, self._day_first)
        tally.types[type_of(value) if value else "group"] += 1
        if value and value.text and len(tally.samples) < _SAMPLES:
            sample = abridge(_SPACE.sub(" ", value.text[: 8 * _SAMPLE_LENGTH]), _SAMPLE_LENGTH)
            if sample not in tally.samples:
                tally.samples.append(sample)


def type_of(value: Value) -> str:
    if not value.text:
        return "empty"
    if value.number is not None:
        return "number"
    if value.boolean is not None:
        return "boolean"
    if moment := value.moment:
        return "time" if moment.day is None else "date" if moment.clock is None else "datetime"
    return "text"


def tabulate(rows: list[FieldSummary]) -> list[str]:
    """Formats rows as aligned columns of path, types, count and samples, without control characters."""
    cells = [
        (abridge(row["path"], _MAX_PATH_LENGTH), ",".join(row["types"]), str(row["count"])) for row in rows
    ]
    paths, types, counts = (max((len(each[i]) for each in cells), default=0) for i in range(3))
    return [
        f"{path:{min(paths, 60)}}  {kinds:{types}}  {count:>{counts}}  {' | '.join(row['samples'])}".rstrip()
        for (path, kinds, count), row in zip(cells, rows, strict=True)
    ]


def near_name(name: str, known: Collection[str]) -> str | None:
    """Finds a known name that differs from an unknown one only in letter case or by a typo or two."""
    if name in known:
        return None
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import extractOne

    typos = 0 if len(name) < 3 else 1 if len(name) < 6 else 2
    found = extractOne(name, sorted(known), scorer=OSA.distance, processor=str.casefold, score_cutoff=typos)
    return found[0] if found else None
