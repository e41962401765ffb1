"""Chooses where a query is filed: the routes from the top of the tree down to it.

A route takes its keys in one fixed order, so queries that share `Sector = SEC0` share that step and part at
the next, and a message walks only the routes whose keys it has. An OR gives a route for each alternative.
Further ORs multiply the routes only while those stay few, so no query grows into a normal form.

Cython compiles this module, with the types in `filing.pxd`.
"""

from collections.abc import Callable
from functools import partial
from operator import attrgetter

from msgspec.structs import replace

from ..tree import Query
from .keys import (
    EACH_VALUE,
    LONG_WORD,
    LONG_WORD_LENGTH,
    NEAR,
    PRESENT,
    RANGE,
    Key,
    Route,
    near_payloads,
    width_for,
)
from .needs import Choice, Fragments, Near, Need, Pattern, needs_of

MAX_KEYS = 10  # on one route; what is left out is still verified
FEW_ROUTES = 8
MAX_STEPS = 4096  # that a wide OR may spend on repeating the keys beside it
MAX_FRAGMENTS = 48  # of one substring that are weighed
MAX_NEAR_ROUTES = 8192  # for all the fuzzy words of a query; further ones only need their field
MIN_SELECTIVE_WIDTH = 3  # a narrower fragment is in most values

Uses = Callable[[Key], int]  # how many routes take a key already

_name = attrgetter("name")


def routes_for(query: Query, uses: Uses) -> list[Route]:
    """Returns routes such that, for each message that matches, every key of at least one route holds."""
    return [_arrange(route, uses) for route in _Planner(uses).routes(needs_of(query))]


class _Planner:
    """Turns the needs of one query into routes."""

    def __init__(self, uses: Uses) -> None:
        self.uses = uses
        self.near_routes = 0
        self.distinctive: set[Key] = set()  # wide fragments of texts that no other query seems to have

    def routes(self, needs: list[Need]) -> list[Route]:
        keys: Route = []
        choices: list[list[Route]] = []
        for need in needs:
            if isinstance(need, Key):
                keys.append(need)
            elif isinstance(need, Fragments):
                keys += self.fragments(need)
            elif len(choice := self.choice(need)) == 1:
                keys += choice[0]
            else:
                choices.append(choice)
        if not choices:
            return [keys]
        if len(choices) > 1:
            choices.sort(key=partial(_choice_weight, uses=self.uses))
        routes = choices[0]
        for choice in choices[1:]:
            if len(routes) * len(choice) <= FEW_ROUTES:
                routes = [route + other for route in routes for other in choice]
        if len(keys) * len(routes) > MAX_STEPS:
            keys = _rarest(_without_repeats(keys), MAX_STEPS // len(routes), self.uses)
        return [keys + route for route in routes] if keys else routes

    def choice(self, need: Choice | Near | Pattern) -> list[Route]:
        if isinstance(need, Choice):
            return [route for part in need.alternatives for route in self.routes(part)]
        return self.near(need) if isinstance(need, Near) else self.pattern(need)

    def fragments(self, need: Fragments) -> Route:
        """Picks a fragment that no query uses yet, or else the two that are used least."""
        text, width = need.text, width_for(need.text)
        weighed: Route = []
        for start in range(len(text) - width, -1, -1 - len(text) // MAX_FRAGMENTS):
            key = Key(need.name, need.lookup, width | need.unaccented, text[start : start + width])
            if not self.uses(key):
                if not weighed and width >= 8:
                    self.distinctive.add(key)
                return [key]
            weighed.append(key)
        return _rarest(weighed, 2, self.uses)

    def near(self, need: Near) -> list[Route]:
        if self.near_routes > MAX_NEAR_ROUTES:
            return [[Key(need.name, PRESENT)]]
        variant = need.distance | LONG_WORD * (len(need.word) >= LONG_WORD_LENGTH) | need.unaccented
        payloads = near_payloads(need.word, need.distance)
        self.near_routes += len(payloads)
        return [[Key(need.name, NEAR, variant, payload)] for payload in payloads]

    def pattern(self, need: Pattern) -> list[Route]:
        """Files a regular expression under the text that it requires, and where that says little, itself."""
        routes = {
            tuple([key for key in route if key.variant >= MIN_SELECTIVE_WIDTH]): None
            for route in self.routes(need.required)
        }
        if () in routes:
            return [[need.key]]
        return [[*route, need.key] if self.distinctive.isdisjoint(route) else [*route] for route in routes]


def _weight(key: Key, uses: Uses) -> tuple[bool, bool, int]:
    """Orders keys from the one that is likely to let the fewest messages through."""
    return key.lookup is PRESENT, key.lookup is RANGE and not _is_bounded(key), uses(key)


def _is_bounded(key: Key) -> bool:
    return bool(key.variant & EACH_VALUE or (key.low and key.high))


def _kind(key: Key) -> tuple[int, str, int]:
    """Orders keys as a route takes them. Wide fragments go first, as they rule out more."""
    return key.lookup, key.name, -key.variant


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
        if key.lookup is RANGE and not key.variant & EACH_VALUE:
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
            return key.lookup, not _is_bounded(key), uses(key)
        length = len(key.payload) if isinstance(key.payload, bytes) else 0
        return *_kind(key), uses(key), -length

    return sorted(route, key=order)
