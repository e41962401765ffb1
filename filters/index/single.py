"""Runs one query by itself, apart from any index that other queries share."""

from array import array
from functools import lru_cache

from ..batch import Batch
from ..tree import ALWAYS, Query
from .index import Index
from .meter import MatchMeter


def matching(batch: Batch, query: Query, day_first: bool, meter: MatchMeter | None = None) -> "array[int]":
    """Returns the indices of the messages that match. They must be well-formed."""
    if query == ALWAYS:
        return array("I", range(len(batch)))
    return _index_of(query, day_first).select_any(batch, None, meter)


@lru_cache(maxsize=256)
def _index_of(query: Query, day_first: bool) -> Index:
    index = Index(day_first)
    index.add(query)
    return index
