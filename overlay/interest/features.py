"""The features of a normal interest, by which the indexes find it. They mirror the rules.

If `wide` covers `narrow`, then `features(narrow)` has all the keys of one item of `subset_features(wide)`,
and each of its bounds at least as high. The converse need not hold, because the rules decide.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import product
from math import inf
from sys import intern

from seshat.filters.operators.features import Features, digest
from seshat.filters.tree import And, Condition, Field, Not, Or, Query

from ..topics import is_pattern
from .rules import Interest, accepted, asks_presence, denied_span

# Every interest has this key. Searches that can give false candidates ask for it, which files them apart
# from the exact ones, where many false candidates could otherwise use up a search.
PARTIAL = "~"
MAX_PARTS = 24  # of an AND, that features are taken from
MAX_PRODUCTS = 16  # ways through the ORs of an AND, beyond its longest OR

Frequency = Callable[[str], int]  # how many interests search for a key

_merged = Features.merged


def _keys(*keys: str) -> Features:
    return Features(keys)


def subset_features(interest: Interest) -> list[Features]:
    """Returns what to search for to find the interests that it covers: one item for each way to match it."""
    ways = _subset_features(interest.query)
    shared = [_keys(PARTIAL)] if len(ways) > 1 else []
    if interest.topics != "*":
        topics = interest.topics
        shared.append(_keys(PARTIAL, *_segments(topics)) if is_pattern(topics) else _keys(f":{topics}"))
    return [_merged([way, *shared]) for way in ways] if shared else ways


def features(interest: Interest, frequency: Frequency) -> Features:
    topics = _keys(PARTIAL, intern(f":{interest.topics}"), *_segments(interest.topics))
    return _merged([_features(interest.query, frequency), topics])


def _segments(glob: str) -> list[str]:
    return [intern(f".{segment}") for segment in glob.split(".") if not is_pattern(segment)]


def _subset_features(query: Query) -> list[Features]:
    if isinstance(query, Or):
        return [way for part in query.parts for way in _subset_features(part)]
    if isinstance(query, And):
        return _combined([_subset_features(part) for part in query.parts[:MAX_PARTS]])
    ways, _, brackets = _of_condition(query)
    return _combined([ways, *map(_subset_features, brackets)]) if brackets else ways


def _combined(parts: list[list[Features]]) -> list[Features]:
    """Multiplies out as many parts as stay small. Leaving one out only makes for more candidates."""
    kept: list[list[Features]] = []
    size = 1
    for ways in sorted(parts, key=len, reverse=True):
        if not kept or len(ways) < 2 or size * len(ways) <= MAX_PRODUCTS:
            kept.append(ways)
            size *= len(ways)
    return [_merged(way) for way in product(*kept)]


def _features(query: Query, frequency: Frequency) -> Features:
    if isinstance(query, And):
        return _merged([_features(part, frequency) for part in query.parts])
    if isinstance(query, Or):
        # A cover must cover every alternative, so any one will do, and the rarest has the fewest candidates.
        def candidates(part: Query) -> int:
            return sum(min(map(frequency, way.keys), default=0) for way in _subset_features(part))

        return _features(min(query.parts[:MAX_PARTS], key=candidates), frequency) if query.parts else _keys()
    _, own, brackets = _of_condition(query)
    return _merged([own, *(_features(bracket, frequency) for bracket in brackets)]) if brackets else own


@lru_cache(maxsize=4096)
def _of_condition(query: Not | Condition) -> tuple[list[Features], Features, list[Query]]:
    """Returns the features of its subsets, its own features, and the brackets on its path."""
    condition = query.part if isinstance(query, Not) else query
    assert isinstance(condition, Condition)
    values = accepted(condition)
    if not (values or (query is condition and asks_presence(condition))):
        return [itself := _keys(digest(query))], itself, []
    assert isinstance(condition.subject, Field)
    steps = condition.subject.steps
    *above, name = [step.name for step in steps] or ["."]
    path, present = [intern(f"{step}/") for step in above], intern(f"{name} ?")
    brackets = [step.where for step in steps if step.where is not None]
    if not values:
        return [itself := _keys(present, *path)], itself, brackets
    if query is condition:
        ways, own = values.subset_features(), values.features()
    else:
        ways = [own := _of_denial(condition)]
    return [_on_field(name, way, *path) for way in ways], _on_field(name, own, *path, present), brackets


def _of_denial(condition: Condition) -> Features:
    if not (span := denied_span(condition)):
        return _keys(f"!{condition.operator} {digest(condition.operands)}")
    # The wider the span that is denied, the narrower the interest.
    bounds = {f"!{axis}": inf if bound is None else -bound for axis, bound in span.axes().items()}
    return Features(tuple(bounds), bounds)


def _on_field(name: str, features: Features, *more_keys: str) -> Features:
    keys = tuple(dict.fromkeys([*[intern(f"{name} {key}") for key in features.keys], *more_keys]))
    if not features.bounds:
        return Features(keys)
    return Features(keys, {intern(f"{name} {axis}"): bound for axis, bound in features.bounds.items()})
