"""The shapes that a place consists of. Coordinates are degrees, and latitude always comes first.

A shape that crosses the 180th meridian is held twice, once for each side, so nothing else need know of that.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from math import asin, copysign, cos, degrees, radians, sin
from typing import NamedTuple

from msgspec import Struct

EARTH_RADIUS = 6_371_008.8  # metres, on average
_MARGIN = 1e-9  # degrees around a circle's bounds, against rounding

Point = tuple[float, float]
Points = tuple[Point, ...]


class PlaceError(ValueError):
    """Says why a text is no place."""


class Bounds(NamedTuple):
    south: float
    north: float
    west: float
    east: float

    @classmethod
    def around(cls, points: Iterable[Point]) -> Bounds:
        latitudes, longitudes = zip(*points, strict=True)
        return cls(min(latitudes), max(latitudes), min(longitudes), max(longitudes))

    def overlaps(self, other: Bounds) -> bool:
        return (
            self.south <= other.north
            and other.south <= self.north
            and self.west <= other.east
            and other.west <= self.east
        )

    def contains(self, other: Bounds) -> bool:
        return Bounds.around((*self.ring(), *other.ring())) == self

    def ring(self) -> Points:
        south, north, west, east = self
        return (south, west), (south, east), (north, east), (north, west), (south, west)


class Figure(Struct, frozen=True, gc=False, cache_hash=True):
    """A line, or an area whose paths are its closed rings. A point is a line from itself to itself."""

    bounds: Bounds
    paths: tuple[Points, ...]
    is_area: bool = False

    @property
    def start(self) -> Point:
        return self.paths[0][0]


class Circle(Struct, frozen=True, gc=False):
    bounds: Bounds
    start: Point  # its centre
    radius: float  # as an angle at the Earth's centre, in radians


Shape = Figure | Circle
Place = tuple[Shape, ...]


def bounds_of(place: Place) -> Bounds:
    return Bounds.around(corner for shape in place for corner in shape.bounds.ring())


def checked(latitude: float, longitude: float, order: str) -> Point:
    """Returns a point, or raises PlaceError. `order` says in words which of the two is written first."""
    if abs(latitude) <= 90 and abs(longitude) <= 180:
        return latitude, longitude
    if abs(longitude) <= 90 and abs(latitude) <= 180:
        raise PlaceError(
            f"the latitude {latitude:g} is beyond 90; latitude and longitude look swapped, as {order}"
        )
    name, value, limit = ("longitude", longitude, 180) if abs(latitude) <= 90 else ("latitude", latitude, 90)
    raise PlaceError(f"the {name} {value:g} is not between -{limit} and {limit}")


def line(points: Sequence[Point]) -> Figure:
    return Figure(Bounds.around(points), (tuple(points) if len(points) > 1 else (points[0], points[0]),))


def polygon(rings: Sequence[Sequence[Point]]) -> Figure:
    """Returns the area inside the first ring and outside the others. Open rings are closed."""
    if any(len(ring) < 3 for ring in rings):
        raise PlaceError("a polygon needs at least three points")
    closed = tuple([(*ring,) if ring[0] == ring[-1] else (*ring, ring[0]) for ring in rings])
    return Figure(Bounds.around(point for ring in rings for point in ring), closed, is_area=True)


def box(south_west: Point, north_east: Point) -> Place:
    (south, west), (north, east) = south_west, north_east
    if south > north:
        raise PlaceError("a box has its south-west corner first, and then its north-east corner")
    return tuple([Figure(each, (each.ring(),), is_area=True) for each in _sides(south, north, west, east)])


def circle(centre: Point, metres: float) -> Place:
    if metres < 0:
        raise PlaceError("a radius cannot be negative")
    if not metres:
        return (line([centre]),)
    (latitude, longitude), radius = centre, min(metres / EARTH_RADIUS, radians(180))
    south, north = latitude - degrees(radius) - _MARGIN, latitude + degrees(radius) + _MARGIN
    west, east = -180.0, 180.0
    if south > -90 and north < 90:
        width = degrees(asin(min(sin(radius) / cos(radians(latitude)), 1))) + _MARGIN
        west, east = longitude - width, longitude + width
        west, east = west + 360 * (west < -180), east - 360 * (east > 180)
    sides = _sides(max(south, -90), min(north, 90), west, east)
    return tuple([Circle(each, centre, radius) for each in sides])


def swapped(place: Place) -> Place:
    """Returns a place with each latitude and longitude exchanged. It is empty if that is off the Earth."""
    _, _, west, east = bounds_of(place)
    if west < -90 or east > 90:
        return ()
    shapes: list[Shape] = []
    for shape in place:
        if isinstance(shape, Circle):
            shapes += circle((shape.start[1], shape.start[0]), shape.radius * EARTH_RADIUS)
        else:
            paths = [[(x, y) for y, x in path] for path in shape.paths]
            shapes.append(polygon(paths) if shape.is_area else line(paths[0]))
    return tuple(shapes)


def shortest_polygon(points: Sequence[Point]) -> Place:
    """Returns the polygon whose edges go the short way round, across the 180th meridian if need be."""
    ring = (plain := polygon([points])).paths[0]
    steps = [after[1] - before[1] for before, after in pairwise(ring)]
    if all(abs(step) <= 180 or abs(step) == 360 for step in steps):  # from -180 to 180 is the whole width
        return (plain,)
    turns = list(accumulate(((step < -180) - (step > 180) for step in steps), initial=0))
    if max(turns) - min(turns) > 2:
        raise PlaceError("this polygon winds round the Earth several times")
    if turns[-1]:  # it goes round a pole, which closes it
        pole = copysign(90, plain.bounds.south + plain.bounds.north)
        ring, turns = (*ring, (pole, ring[0][1]), (pole, ring[0][1])), [*turns, turns[-1], 0]
    return tuple(
        polygon([[(y, x + 360 * (turn - side)) for (y, x), turn in zip(ring, turns, strict=True)]])
        for side in sorted(set(turns))
    )


def _sides(south: float, north: float, west: float, east: float) -> list[Bounds]:
    if west <= east:
        return [Bounds(south, north, west, east)]
    return [Bounds(south, north, west, 180), Bounds(south, north, -180, east)]
