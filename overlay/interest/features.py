"""The features of a normal interest, by which the indexes find it. They mirror the rules.

If `wide` covers `narrow`, then `features(narrow)` has all the keys of one item of `subset_features(wide)`,
and each of its bounds at least as high. The converse need not hold, because the rules decide.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import inf
from sys import intern

from seshat.filters.operators.features import Features, digest, merged
from seshat.filters.tree import And, Condition, Field, Not, Or, Query

from ..topics import is_pattern
from .rules import Interest, accepted, asks_presence, denied_span

# Every interest has this key. Searches that can give false candidates ask for it, which files them apart
# from the exact ones, where many false candidates could otherwise use up a search.
PARTIAL = "~"
MAX_PARTS = 24  # of an AND, that features are taken from
MAX_PRODUCTS = 16  # ways through the ORs of an AND, beyond its longest OR

Frequency = Callable[[str], int]  # how many interests search for a key

_ONLY_PARTIAL = Features((PARTIAL,))


def subset_features(interest: Interest) -> list[Features]:
    """Returns what to search for to find the interests that it covers: one item for each way to match it."""
    ways, topics = _subset_features(interest.query), interest.topics
    shared = [_ONLY_PARTIAL] if len(ways) > 1 else []
    if topics != "*":
        shared.append(Features((PARTIAL, *_segments(topics)) if is_pattern(topics) else (f":{topics}",)))
    return [merged([way, *shared]) for way in ways] if shared else ways


def features(interest: Interest, frequency: Frequency) -> Features:
    parts = [_of_topics(interest.topics)]
    _gather(interest.query, frequency, parts)
    return merged(parts)


@lru_cache(maxsize=256)
def _of_topics(topics: str) -> Features:
    exact = () if is_pattern(topics) else (intern(f":{topics}"),)
    return Features((PARTIAL, *exact, *_segments(topics)))


def _segments(glob: str) -> list[str]:
    return [intern(f".{segment}") for segment in dict.fromkeys(glob.split(".")) if not is_pattern(segment)]


def _subset_features(query: Query) -> list[Features]:
    if type(query) is Or:
        return [way for part in query.parts for way in _subset_features(part)]
    if type(query) is And:
        return _combined([_subset_features(part) for part in query.parts[:MAX_PARTS]])
    ways, _, brackets = _of_condition(query)
    return _combined([ways, *[_subset_features(each) for each in brackets]]) if brackets else ways


def _combined(parts: list[list[Features]]) -> list[Features]:
    """Multiplies out as many parts as stay small. Leaving one out only makes for more candidates."""
    products: list[list[Features]] = [[ways[0] for ways in parts if len(ways) == 1]]
    for ways in sorted([ways for ways in parts if len(ways) != 1], key=len, reverse=True):
        if len(products) == 1 or len(products) * len(ways) <= MAX_PRODUCTS:
            products = [[*product, way] for product in products for way in ways]
    return [merged(product) for product in products]


def _gather(query: Query, frequency: Frequency, found: list[Features]) -> None:
    """Adds the features of each condition that a match needs."""
    inner: Sequence[Query]
    if type(query) is And:
        inner = query.parts
    elif type(query) is Or:  # a cover must cover every alternative, so any one will do
        inner = [_rarest(query.parts[:MAX_PARTS], frequency)] if query.parts else ()
    else:
        _, own, inner = _of_condition(query)
        found.append(own)
    for part in inner:
        _gather(part, frequency, found)


def _rarest(alternatives: tuple[Query, ...], frequency: Frequency) -> Query:
    """Returns the alternative that has the fewest candidates for a cover."""
    counts = [
        sum([min(map(frequency, way.keys), default=0) for way in _subset_features(each)])
        for each in alternatives
    ]
    return alternatives[counts.index(min(counts))]


@lru_cache(maxsize=4096)
def _of_condition(query: Query) -> tuple[list[Features], Features, list[Query]]:
    """Returns the features of its subsets, its own features, and the brackets on its path."""
    condition = query.part if isinstance(query, Not) else query
    assert isinstance(condition, Condition)
    values = accepted(condition)
    if not (values or (query is condition and asks_presence(condition))):
        itself = Features((digest(query),))
        return [itself], itself, []
    assert isinstance(condition.subject, Field)
    prefix, path, shows_present, brackets = _of_field(condition.subject)
    if not values:
        itself = Features(shows_present)
        return [itself], itself, brackets
    if query is condition:
        ways, own = values.subset_features(), values.features()
    else:
        own = _of_denial(condition)
        ways = [own]
    return [_on_field(prefix, way, path) for way in ways], _on_field(prefix, own, shows_present), brackets


@lru_cache(maxsize=256)
def _of_field(field: Field) -> tuple[str, tuple[str, ...], tuple[str, ...], list[Query]]:
    """Returns what the features of all conditions on a field have in common.

    That is the prefix of each key, the keys of the steps above the field, those keys together with the one
    that says that the field is present, and the queries in its brackets.
    """
    *above, name = [step.name for step in field.steps] or ["."]
    path = tuple([intern(f"{step}/") for step in dict.fromkeys(above)])
    brackets = [step.where for step in field.steps if step.where is not None]
    return f"{name} ", path, (*path, intern(f"{name} ?")), brackets


def _of_denial(condition: Condition) -> Features:
    if not (span := denied_span(condition)):
        return Features((f"!{condition.operator} {digest(condition.operands)}",))
    # The wider the span that is denied, the narrower the interest.
    bounds = {f"!{axis}": inf if bound is None else -bound for axis, bound in span.axes().items()}
    return Features(tuple(bounds), bounds)


def _on_field(prefix: str, features: Features, more_keys: tuple[str, ...]) -> Features:
    keys = tuple({intern(prefix + key): None for key in features.keys}) + more_keys
    if not features.bounds:
        return Features(keys)
    return Features(keys, {intern(prefix + axis): bound for axis, bound in features.bounds.items()})
