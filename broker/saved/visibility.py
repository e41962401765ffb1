"""Which stored matches somebody may see, by the grants as they are now."""

from collections.abc import Mapping
from functools import lru_cache
from typing import TypeVar

from seshat.filters.batch import Batch
from seshat.filters.tree import ALWAYS, Query

from ..access.grants import Grants
from ..destinations import Match
from ..routing.query_set import QuerySet

K = TypeVar("K")


def visible(matches: Mapping[K, Match], grants: Grants, *, day_first: bool) -> dict[K, Match]:
    keys = [key for key, match in matches.items() if grants.may_receive(match.topic)]
    if keys and grants.restrict != ALWAYS:
        passing = _query_set(grants.restrict, day_first).passing(
            Batch.of(matches[key].message for key in keys)
        )
        keys = [keys[index] for index in passing]
    return {key: matches[key] for key in keys}


@lru_cache(maxsize=64)
def _query_set(restrict: Query, day_first: bool) -> QuerySet:
    return QuerySet([restrict], day_first=day_first)
