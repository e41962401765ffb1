"""`INTERSECTS 'place'`: the value is a place that shares a point with this one."""

from collections.abc import Sequence
from functools import lru_cache

from ..errors import QueryError, abridge
from ..places import Place, PlaceError, intersects, parse_place, swapped
from ..tree import Literal, Query, conditions
from ..values import Value
from .base import Literals, Operator, Test
from .value_sets import Region, ValueSet


class Intersects(Operator):
    name = "intersects"
    spellings = ("INTERSECTS",)
    negations = ("NOT INTERSECTS",)
    has_shortcut = takes_list = skips_unreadable = reads_places = True
    reserved = False

    def test(self, literals: Literals) -> Test:
        place = _place(literals[0].text)
        return lambda value: None if value.place is None else intersects(value.place, place)

    def why_unreadable(self, literals: Literals, value: Value) -> str:
        try:
            parse_place(value.place_text)
        except PlaceError as error:
            return f"expected a place: {error}"
        return ""

    def likely_mistake(self, literals: Literals, value: Value) -> str:
        other = swapped(_place(literals[0].text))
        if value.place and other and intersects(value.place, other):
            return "it would match with latitude and longitude swapped"
        return ""

    def keys(self, literals: Literals) -> Sequence[ValueSet]:
        return (self.accepts(literals),)

    def compiled_check(self, literals: Literals) -> ValueSet:
        return self.accepts(literals)

    def accepts(self, literals: Literals) -> ValueSet:
        return Region(_place(literals[0].text))


def places_in(query: Query) -> list[Place]:
    """Returns the places that a query names, for example to draw them on a map."""
    asked = (each for each in conditions(query) if each.operator.endswith(Intersects.name))
    return [_place(item.text) for each in asked for item in each.operands if isinstance(item, Literal)]


@lru_cache(maxsize=1024)
def _place(text: str) -> Place:
    try:
        return parse_place(text)
    except PlaceError as error:
        raise QueryError(f"expected a place, found {abridge(text)}; {error}") from None
