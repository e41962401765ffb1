"""GeoJSON and WKT, which describe the same geometries, with longitude first."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from ..errors import abridge
from ..lazy_patterns import lazy_pattern
from .shapes import EARTH_RADIUS, Circle, Figure, Place, PlaceError, Point, Shape, checked, line, polygon

NUMBER = r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:e[+-]?[0-9]++)?"
WKT_START = lazy_pattern(
    r"(?:SRID=4326;\s*+)?(?=(?:MULTI)?(?:POINT|LINESTRING|POLYGON)|GEOMETRYCOLLECTION)", re.I | re.A
)

_ORDER = "WKT and GeoJSON have the longitude first"
_MAX_DEPTH = 16
_WKT_TOKEN = lazy_pattern(
    rf"""\s*+ (?: (?P<position> {NUMBER} (?: \s++ {NUMBER} ){{1,3}} )
        | (?P<word> [a-z]+? ) (?: \s*+ (?:zm|z|m) )? \b | (?P<mark> . | \Z ) )""",
    re.I | re.A | re.VERBOSE | re.DOTALL,
)


class GeoJson(Struct):
    """A geometry, or a feature or a collection that holds some."""

    type: str
    coordinates: list[Any] = []
    geometry: GeoJson | None = None
    geometries: list[GeoJson] = []
    features: list[GeoJson] = []


def from_geojson(text: str) -> Place:
    try:
        return tuple(_shapes(msgspec.json.decode(text, type=GeoJson)))
    except (msgspec.DecodeError, RecursionError) as error:
        raise PlaceError(f"this is no GeoJSON geometry: {abridge(str(error), 80)}") from None


def from_wkt(text: str, start: int) -> Place:
    tokens = _WKT_TOKEN.finditer(text, start)
    geometry = _wkt_item(tokens, 0)
    _expect(next(tokens), "", "the end")
    return tuple(_shapes(geometry))


def to_geojson(place: Place) -> dict[str, Any]:
    """Returns a GeoJSON geometry. A circle is a point with a `radius` in metres, which GeoJSON lacks."""
    geometries = [_geometry(shape) for shape in place]
    return geometries[0] if len(geometries) == 1 else {"type": "GeometryCollection", "geometries": geometries}


def _geometry(shape: Shape) -> dict[str, Any]:
    point = {"type": "Point", "coordinates": [*shape.start[::-1]]}
    if isinstance(shape, Circle):
        return point | {"radius": shape.radius * EARTH_RADIUS}
    paths = [[[longitude, latitude] for latitude, longitude in path] for path in shape.paths]
    if shape.is_area:
        return {"type": "Polygon", "coordinates": paths}
    return point if shape.paths[0] == (shape.start,) * 2 else {"type": "LineString", "coordinates": paths[0]}


def _shapes(geometry: GeoJson) -> Iterator[Figure]:
    kind = geometry.type.lower()
    members = _lists(geometry.coordinates if kind.startswith("multi") else [geometry.coordinates])
    match kind.removeprefix("multi"):
        case "point":
            yield from (line([_point(each)]) for each in members)
        case "linestring":
            yield from (line(list(map(_point, each))) for each in members)
        case "polygon":
            for rings in filter(None, map(_lists, members)):
                yield polygon([list(map(_point, ring)) for ring in rings])
        case "geometrycollection" | "feature" | "featurecollection":
            for inner in filter(None, (geometry.geometry, *geometry.geometries, *geometry.features)):
                yield from _shapes(inner)
        case _:
            raise PlaceError(f"{abridge(geometry.type)} is no kind of geometry")


def _lists(items: list[Any]) -> list[list[Any]]:
    """Returns the lists that are not empty."""
    if not all(isinstance(item, list) for item in items):
        raise PlaceError("the coordinates are not nested as this kind of geometry needs")
    return list(filter(None, items))


def _point(position: object) -> Point:
    match position:
        case [float() | int() as x, float() | int() as y, *_] if bool not in (type(x), type(y)):
            return checked(float(max(-1e9, min(y, 1e9))), float(max(-1e9, min(x, 1e9))), _ORDER)
    raise PlaceError("the coordinates are not nested as this kind of geometry needs, or are not numbers")


def _wkt_item(tokens: Iterator[re.Match[str]], depth: int) -> Any:
    """Reads a position, a list or a geometry, in the form that GeoJSON has for it."""
    token = next(tokens)
    if depth > _MAX_DEPTH:
        raise PlaceError("this WKT is nested too deeply")
    if token["position"]:
        return list(map(float, token["position"].split()))
    if token["word"]:
        word = token["word"].lower()
        return [] if word == "empty" else _wkt_geometry(word, _wkt_item(tokens, depth + 1))
    _expect(token, "(", "two numbers or (")
    items = [_wkt_item(tokens, depth + 1)]
    while (token := next(tokens))["mark"] == ",":
        items.append(_wkt_item(tokens, depth + 1))
    _expect(token, ")", "a comma or )")
    return items


def _wkt_geometry(kind: str, items: Any) -> GeoJson:
    if kind == "geometrycollection" and isinstance(items, list):
        if all(isinstance(item, GeoJson) for item in items):
            return GeoJson(kind, geometries=items)
    elif isinstance(items, list):
        if kind.endswith("point"):  # each may stand in parentheses of its own
            return GeoJson("multipoint", [item[0] if len(item) == 1 else item for item in _lists(items)])
        return GeoJson(kind, items)
    raise PlaceError(f"the parentheses are not nested as {abridge(kind.upper())} needs")


def _expect(token: re.Match[str], mark: str, what: str) -> None:
    if token["mark"] != mark:
        raise PlaceError(f"WKT needs {what} where it has {abridge(token[0].strip()) or 'ended'}")
