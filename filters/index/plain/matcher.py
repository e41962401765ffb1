"""The plain matcher. It verifies with the evaluator itself."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from threading import Lock
from typing import cast

from ...batch import Batch
from ...errors import MessageError
from ...evaluator import Evaluation
from ...scan import parse_message
from ...tree import Field, Query
from ..keys import Key, Route
from ..matcher import Ids, as_bytes
from .tree import Node, file, unfile
from .walk import Walk


class PlainMatcher:
    def __init__(self, day_first: bool, sample_room: int) -> None:
        self.candidates = 0
        self._day_first = day_first
        self._tops: dict[int, Node] = {}  # by partition
        self._filed: dict[int, tuple[Query, int, list[Route]]] = {}
        self._uses: Counter[Key] = Counter()
        self._unseen: set[str] = set()
        self._samples: list[bytes] = []
        self._sampled: set[Field] = set()
        self._sample_room = sample_room
        self._noting = Lock()

    def __len__(self) -> int:
        filed = len(self._tops) + len(self._filed) + len(self._uses)
        return filed + len(self._unseen)

    def uses(self, key: Key) -> int:
        return self._uses[key]

    def add_name(self, name: str, number: int) -> None:
        self._unseen.add(name)

    def remove_name(self, name: str) -> None:
        self._unseen.discard(name)

    def add(self, handle: int, partition: int, query: Query, routes: list[Route]) -> Query:
        self._filed[handle] = query, partition, routes
        for route in routes:
            file(self._tops.setdefault(partition, Node()), route, handle)
            self._uses.update(route)
        return query

    def remove(self, handle: int) -> None:
        _, partition, routes = self._filed.pop(handle)
        for route in routes:
            unfile(top := self._tops[partition], route, handle)
            if not (top.queries or top.fans):
                del self._tops[partition]
            for step in route:
                self._uses[step] -= 1
                if not self._uses[step]:
                    del self._uses[step]

    def prepare(self, batch: Batch) -> object:
        return batch

    def select(
        self, prepared: object, partitions: Sequence[int], only: Collection[int] | None, start: int, stop: int
    ) -> dict[int, array[int]]:
        selected: dict[int, array[int]] = {}
        for index, handles in self._matched(cast(Batch, prepared), partitions, only, start, stop):
            for handle in handles:
                selected.setdefault(handle, array("I")).append(index)
        return selected

    def select_any(self, prepared: object, partitions: Sequence[int], start: int, stop: int) -> array[int]:
        matched = self._matched(cast(Batch, prepared), partitions, None, start, stop)
        return array("I", [index for index, handles in matched if handles])

    def match(
        self, messages: list[bytes | str], ids: Ids, partitions: Sequence[int], start: int, stop: int
    ) -> list[list[int]]:
        return [
            _ids_of(self._handles(as_bytes(message), partitions), ids) for message in messages[start:stop]
        ]

    def values(self, prepared: object, fields: Sequence[Field]) -> list[list[list[str]]]:
        evaluations = (Evaluation(parse_message(message)) for message in cast(Batch, prepared))
        return [[[value.text for value in each.values(field)] for field in fields] for each in evaluations]

    def has_seen(self, name: str) -> bool:
        return name not in self._unseen

    def samples(self) -> list[bytes]:
        return list(self._samples)

    def _matched(
        self, batch: Batch, partitions: Sequence[int], only: Collection[int] | None, start: int, stop: int
    ) -> Iterator[tuple[int, list[int]]]:
        """The index and the matching handles of each message that is well-formed."""
        for index in range(start, min(stop, len(batch)) if self._filed else start):
            try:
                yield index, self._handles(batch[index], partitions, only)
            except MessageError:
                continue

    def _handles(
        self, message: bytes, partitions: Sequence[int], only: Collection[int] | None = None
    ) -> list[int]:
        walk = Walk(parse_message(message), self._day_first)
        tops = filter(None, map(self._tops.get, partitions))
        candidates = {
            handle for top in tops for handle in walk.candidates(top) if only is None or handle in only
        }
        handles = [handle for handle in candidates if walk.verdict(self._filed[handle][0])]
        with self._noting:
            self.candidates += len(candidates)
            self._unseen.difference_update(walk.names)
            if self._sample_room > 0 and not walk.unreadable <= self._sampled:
                self._sample_room -= len(message)
                self._sampled |= walk.unreadable
                self._samples.append(message)
        return handles


def _ids_of(handles: list[int], ids: Ids) -> list[int]:
    found: list[int] = []
    for handle in handles:
        some = ids[handle]
        found += [some] if isinstance(some, int) else some
    return sorted(found)
