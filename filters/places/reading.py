"""Reads a place in any of its spellings."""

import re
from contextlib import suppress

from ..lazy_patterns import lazy_pattern
from ..scan.document import Element
from .geojson import NUMBER, WKT_START, from_geojson, from_wkt
from .shapes import Place, PlaceError, box, checked, circle, line, shortest_polygon

# The children or attributes that make an element a point, in lower case, and which coordinate each is.
COORDINATE_NAMES = {"lat": 0, "latitude": 0, "lon": 1, "lng": 1, "long": 1, "longitude": 1}

_ORDER = "the latitude comes first"
_METRES = {"m": 1.0, "km": 1000.0, "mi": 1609.344, "nmi": 1852.0}
_FLAGS = re.IGNORECASE | re.ASCII
_NUMBER = lazy_pattern(NUMBER, _FLAGS)
_WITH_COMMA, _WITHOUT = rf"{NUMBER}\s*+,\s*+{NUMBER}", rf"{NUMBER}\s++{NUMBER}"
_PAIRS = lazy_pattern("|".join(rf"{each}(?:\s++{each}|(?!))*+\Z" for each in (_WITH_COMMA, _WITHOUT)), _FLAGS)
# Three bare numbers are no circle, as the third is a height in many formats.
_CIRCLE = lazy_pattern(
    rf"(?:{_WITH_COMMA}|{_WITHOUT}(?=.*[mi]\Z))\s++{NUMBER}\s*+(?P<unit>k?m|n?mi)?", _FLAGS
)


def parse_place(text: str) -> Place:
    """Returns the place that a text spells, or raises PlaceError."""
    text = text.strip(" \t\r\n")
    if text.startswith("{"):
        place = from_geojson(text)
    elif wkt := WKT_START.match(text):
        place = from_wkt(text, wkt.end())
    else:
        place = _latitude_first(text)
    if not place:
        raise PlaceError("this geometry is empty")
    return place


def read_place(text: str) -> Place | None:
    with suppress(PlaceError):
        return parse_place(text)
    return None


def spelling_of(element: Element) -> str | None:
    """Returns the text to read as an element's place, unless that is simply its value."""
    found: dict[int, str] = {}
    for name, text in element.attributes:
        found.setdefault(COORDINATE_NAMES.get(name.lower(), -1), text)
    for child in element.children:
        if (axis := COORDINATE_NAMES.get(child.name.lower())) is not None:
            found.setdefault(axis, child.text)
    if 0 in found and 1 in found:
        return ",".join(found[axis].strip(" \t\r\n") for axis in (0, 1))
    return raw.decode() if (raw := element.raw) else None


def _latitude_first(text: str) -> Place:
    if not ((pairs := _PAIRS.match(text)) or (around := _CIRCLE.fullmatch(text))):
        raise PlaceError(
            "write a point as '47.5,-61.7', a circle as '47.5,-61.7 25km', a box, a polygon, WKT or GeoJSON"
        )
    numbers = list(map(float, _NUMBER.findall(text)))
    points = [checked(y, x, _ORDER) for y, x in zip(numbers[::2], numbers[1::2], strict=False)]
    if not pairs:
        assert around
        return circle(points[0], numbers[2] * _METRES[(around["unit"] or "km").lower()])
    if len(points) == 1:
        return (line(points),)
    return box(*points) if len(points) == 2 else shortest_polygon(points)
