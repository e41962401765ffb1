"""A few fixed queries, such as those of `accept`. A message passes if it matches any of them."""

from array import array
from collections.abc import Iterable

from seshat.filters.batch import Batch
from seshat.filters.index import Index
from seshat.filters.tree import Query
from seshat.overlay.stream import Numbered


class QuerySet:
    def __init__(self, queries: Iterable[Query], *, day_first: bool) -> None:
        self._index = Index(day_first=day_first)
        for query in queries:
            self._index.add(query)

    def passing(self, batch: Batch) -> "array[int]":
        return self._index.select_any(batch)

    def filter(self, messages: Numbered) -> Numbered:
        return messages.take(self.passing(messages.batch))
