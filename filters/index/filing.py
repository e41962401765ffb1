"""Chooses where a query is filed: the routes from the top of the tree down to it.

A route takes its keys in one fixed order, so queries that share `Sector = SEC0` share that step and part at
the next, and a message walks only the routes whose keys it has. An OR gives a route for each alternative.
Further ORs multiply the routes only while those stay few, so no query grows into a normal form.
"""

from collections.abc import Callable
from operator import attrgetter

from msgspec.structs import replace

from ..tree import Query
from .keys import FRAGMENT, PRESENT, RANGE, Fragments, Key, Need, Route, needs_of, width_for

MAX_KEYS = 10  # on one route; what is left out is still verified
FEW_ROUTES = 8
MAX_STEPS = 4096  # that a wide OR may spend on repeating the keys beside it
MAX_FRAGMENTS = 48  # of one substring that are weighed

Uses = Callable[[Key], int]  # how many routes take a key already

_name, _kind = attrgetter("name"), attrgetter("lookup", "name", "variant")


def routes_for(query: Query, uses: Uses) -> list[Route]:
    """Returns routes such that, for each message that matches, every key of at least one route holds."""
    return [_arrange(route, uses) for route in _routes(needs_of(query), uses)]


def _routes(needs: list[Need], uses: Uses) -> list[Route]:
    keys: Route = []
    choices: list[list[Route]] = []
    for need in needs:
        if isinstance(need, Key):
            keys.append(need)
        elif isinstance(need, Fragments):
            keys += _fragments(need, uses)
        else:
            choices.append([route for part in need.alternatives for route in _routes(part, uses)])
    if not choices:
        return [keys]
    if len(choices) > 1:
        choices.sort(key=lambda choice: _choice_weight(choice, uses))
    routes = choices[0]
    for choice in choices[1:]:
        if len(routes) * len(choice) <= FEW_ROUTES:
            routes = [route + other for route in routes for other in choice]
    if len(keys) * len(routes) > MAX_STEPS:
        keys = _rarest(_without_repeats(keys), MAX_STEPS // len(routes), uses)
    return [keys + route for route in routes] if keys else routes


def _fragments(substring: Fragments, uses: Uses) -> Route:
    """Picks a fragment that no query uses yet, or else the two that are used least."""
    name, text = substring.name, substring.text
    width = width_for(text)
    weighed = []
    for start in range(len(text) - width, -1, -1 - len(text) // MAX_FRAGMENTS):
        key = Key(name, FRAGMENT, width, text[start : start + width])
        if not uses(key):
            return [key]
        weighed.append(key)
    return _rarest(weighed, 2, uses)


def _weight(key: Key, uses: Uses) -> tuple[bool, bool, int]:
    """Orders keys from the one that is likely to let the fewest messages through."""
    return key.lookup == PRESENT, key.lookup == RANGE, uses(key)


def _choice_weight(choice: list[Route], uses: Uses) -> tuple[bool, bool, int]:
    """Returns the weight of an OR, which is that of its least selective alternative."""
    best = (min((_weight(key, uses) for key in route), default=(True, True, 0)) for route in choice)
    return max(best, default=(False, False, 0))


def _rarest(keys: Route, count: int, uses: Uses) -> Route:
    return keys if len(keys) <= count else sorted(keys, key=lambda key: _weight(key, uses))[:count]


def _without_repeats(keys: Route) -> Route:
    """Drops what other keys imply, and joins the ranges of a field into one."""
    if len(set(map(_name, keys))) == len(keys):
        return keys
    valued = {key.name for key in keys if key.lookup != PRESENT}
    kept: dict[object, Key] = {}
    for key in keys:
        if key.lookup == RANGE:
            scale = key.name, key.variant, key.field
            kept[scale] = _overlap(kept[scale], key) if scale in kept else key
        elif key.lookup != PRESENT or key.name not in valued:
            kept[key] = key
    return list(kept.values())


def _overlap(one: Key, other: Key) -> Key:
    low = max(filter(None, (one.low, other.low)), default=None)
    high = min(filter(None, (one.high, other.high)), default=None)
    return replace(one, low=low, high=high)


def _arrange(route: Route, uses: Uses) -> Route:
    if len(route) < 2:
        return route
    route = sorted(_rarest(_without_repeats(route), MAX_KEYS, uses), key=_kind)
    if len(route) < 2 or (route[-2].lookup is not RANGE and len(set(map(_kind, route))) == len(route)):
        return route  # no two keys need to be weighed against each other

    def order(key: Key) -> tuple[object, ...]:
        if key.lookup == RANGE:
            # A message passes many ranges at once, so the narrowest goes first.
            return key.lookup, not (key.low and key.high), uses(key)
        length = len(key.payload) if isinstance(key.payload, bytes) else 0
        return key.lookup, key.name, key.variant, uses(key), -length

    return sorted(route, key=order)
