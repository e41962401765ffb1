"""The settings of a keyed topic, and what they say of each message: its key, its expiry and its removals."""

import math
from array import array
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

import msgspec

from seshat.filters import syntax
from seshat.filters.batch import Batch
from seshat.filters.errors import QueryError
from seshat.filters.index import Index
from seshat.filters.operators.presence import Exists
from seshat.filters.syntax import parse
from seshat.filters.tree import Condition, Field, Query
from seshat.filters.values.value import Value
from seshat.overlay.changes import EXPIRED, EXPIRY, KEY, KEYLESS, REMOVED, UNKEPT, time_column
from seshat.overlay.envelope import Envelope

from ..common.errors import as_config_error
from ..config import Topic
from .backend import json_keys

MAX_TIME_LENGTH = 128


class TopicCounts(msgspec.Struct):
    """What has gone wrong on one keyed topic since the root started."""

    without_key: int = 0
    unreadable_expiry: int = 0
    refused: int = 0


class KeyRules:
    """Reads one topic's messages. Once attached to the broker's index, they need no scan of their own."""

    def __init__(self, name: str, settings: Topic, day_first: bool) -> None:
        """Raises ConfigError."""

        def field(setting: str, path: str) -> Field:
            with as_config_error(f"topics.{name}.{setting}: "):
                return parse_field(path)

        self.key = settings.key
        self._key_fields = [field("key", path) for path in settings.key]
        self._expires = None if settings.expires is None else field("expires", settings.expires)
        self._removes = None if settings.removes is None else field("removes", settings.removes)
        self._keep_for = settings.keep_for or math.inf
        with as_config_error(f"topics.{name}.delete: "):
            self._delete = None if settings.delete is None else parse(settings.delete, day_first=day_first)

    def attach(self, index: Index) -> None:
        # The scanner records a field for a query, so each has one, in a partition that is never searched.
        fields = [each for each in (*self._key_fields, self._expires, self._removes) if each is not None]
        queries: list[tuple[Query, Hashable]] = [(Condition(Exists.name, each), KeyRules) for each in fields]
        queries += [] if self._delete is None else [(self._delete, self)]
        self._index = index
        self._handles = [(index.add(query, partition), partition) for query, partition in queries]

    def detach(self) -> None:
        for handle, partition in self._handles:
            self._index.remove(handle, partition)

    def read(self, envelope: Envelope, now: float, counts: TopicCounts) -> Envelope:
        """Returns the envelope with keys and expiries, and with a row for each key that a message removes."""
        batch, columns = envelope.batch, dict(envelope.columns)
        columns[KEY], keyless = json_keys(
            [self._index.first_values(batch, each) for each in self._key_fields]
        )
        counts.without_key += len(keyless)
        unkept: dict[int, bytes] = {}
        if self._expires:
            expiries = array("d", self._expiries(batch, self._expires, now + self._keep_for, counts))
            columns[EXPIRY] = time_column(expiries)
            unkept = {at: EXPIRED for at, expiry in enumerate(expiries) if expiry <= now}
        elif self._keep_for < math.inf:
            columns[EXPIRY] = time_column(array("d", [now + self._keep_for]) * len(batch))
        if self._delete is not None:
            unkept |= dict.fromkeys(self._index.select_any(batch, self), REMOVED)
        unkept |= dict.fromkeys(keyless, KEYLESS)
        removals = self._removals(batch, self._removes) if self._removes else {}
        if unkept or removals:
            columns[UNKEPT] = Batch.of([unkept.get(at, b"") for at in range(len(batch))])
        if removals:
            batch = _with_rows(batch, {at: [b""] * len(keys) for at, keys in removals.items()})
            for name, column in columns.items():
                filler = {UNKEPT: REMOVED, EXPIRY: bytes(8)}.get(name, b"")
                rows = {at: keys if name == KEY else [filler] * len(keys) for at, keys in removals.items()}
                columns[name] = _with_rows(column, rows)
        return Envelope(envelope.topic, batch, columns=columns)

    def _expiries(self, batch: Batch, field: Field, latest: float, counts: TopicCounts) -> Iterator[float]:
        day_first = self._index.day_first
        for [texts] in self._index.values(batch, [field]):
            times = [_unix_time(text[:MAX_TIME_LENGTH], day_first) for text in texts if text]
            readable = [time for time in times if time is not None]
            counts.unreadable_expiry += len(readable) < len(times)
            yield min(latest, max(readable, default=math.inf))

    def _removals(self, batch: Batch, field: Field) -> dict[int, list[bytes]]:
        """Returns the keys that each message lists. The last part of a key may contain commas."""
        commas, removals = len(self.key) - 1, {}
        for at, [texts] in enumerate(self._index.values(batch, [field])):
            if listed := dict.fromkeys(word for text in texts for word in text.split()):
                removals[at] = [msgspec.json.encode(word.split(",", commas)) for word in listed]
        return removals


def parse_field(path: str) -> Field:
    """Reads a setting that names a field. Raises ValueError."""
    with suppress(QueryError):
        return syntax.parse_field(path)
    raise ValueError(f"expected a field such as /alert/identifier or @id, got {path!r}")


@lru_cache(maxsize=4096)  # the messages of one second tend to expire together
def _unix_time(text: str, day_first: bool) -> float | None:
    return Value(text, day_first).unix_time


def _with_rows(column: Batch, before: Mapping[int, Sequence[bytes]]) -> Batch:
    """Inserts items before some of those of a column, and the same before its headers."""
    items = [each for at, item in enumerate(column) for each in (*before.get(at, ()), item)]
    return Batch.of(items, list(_with_rows(column.headers, before)) if column.headers else ())
