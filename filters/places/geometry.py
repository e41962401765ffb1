"""Says whether two places share a point, and whether one lies within another.

Edges are straight in latitude and longitude, and tests on them are exact. Circles are measured on a sphere.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import chain, pairwise
from math import asin, cos, hypot, inf, radians, sin, sqrt
from typing import NamedTuple, TypeVar

from .shapes import Bounds, Circle, Figure, Place, Point, Shape, line

LEAF_EDGES = 8
ROUNDING = 1e-15  # of the two products in `_side`, relative to their size
UNDERFLOW = 1e-290
SHORT_PIECE = 1e-4  # of a radius. Taking such a piece of an edge for its middle errs by about its square

Edge = tuple[Point, Point]
Real = TypeVar("Real", float, Fraction)


class EdgeTree(NamedTuple):
    """Some edges, halved again and again, so that a search passes over those that are far away."""

    bounds: Bounds
    edges: Sequence[Edge]
    halves: tuple[EdgeTree, ...] = ()

    @classmethod
    def of(cls, edges: Sequence[Edge]) -> EdgeTree:
        if len(edges) <= LEAF_EDGES:
            return cls(Bounds.around(chain.from_iterable(edges)), edges)
        first, second = cls.of(edges[: len(edges) // 2]), cls.of(edges[len(edges) // 2 :])
        return cls(Bounds.around(first.bounds.ring() + second.bounds.ring()), (), (first, second))

    def near(self, bounds: Bounds) -> Iterator[Edge]:
        """Yields the edges whose own bounds overlap these."""
        if self.bounds.overlaps(bounds):
            yield from (edge for edge in self.edges if Bounds.around(edge).overlaps(bounds))
            for half in self.halves:
                yield from half.near(bounds)


def intersects(one: Place, other: Place) -> bool:
    return any(_meet(a, b) for a in one for b in other if a.bounds.overlaps(b.bounds))


def contains(outer: Place, inner: Place) -> bool:
    """Says whether it is certain that all of `inner` lies in `outer`."""
    return all(any(a.bounds.contains(b.bounds) and _surrounds(a, b) for a in outer) for b in inner)


def _meet(one: Shape, other: Shape) -> bool:
    if isinstance(one, Circle):
        if isinstance(other, Circle):
            return _distance(one.start, other.start) <= one.radius + other.radius
        return _holds(other, one.start) or any(
            _reaches(one, *each) for each in _edges(other).near(one.bounds)
        )
    if isinstance(other, Circle):
        return _meet(other, one)
    if _holds(one, other.start) or _holds(other, one.start):
        return True
    edges = _edges(other)
    pairs = ((a, b) for a in _edges(one).near(other.bounds) for b in edges.near(Bounds.around(a)))
    return any(_straddles(a, b) and _straddles(b, a) for a, b in pairs)


def _surrounds(outer: Shape, inner: Shape) -> bool:
    """Says whether a shape holds another that is within its bounds."""
    if isinstance(outer, Circle):
        if isinstance(inner, Circle):
            return _distance(outer.start, inner.start) + inner.radius <= outer.radius
        # Unless a circle holds a pole, the point of a box that is farthest from its centre is a corner.
        corners = {*inner.bounds.ring()}
        simple = len(corners) == 1 or (outer.bounds.south > -90 and outer.bounds.north < 90)
        return simple and all(_distance(outer.start, corner) <= outer.radius for corner in corners)
    if outer.is_area and outer.paths == (outer.bounds.ring(),):
        return True
    return (
        inner.bounds.overlaps(Bounds.around([inner.start]))  # else it is the far side of a circle
        and _holds(outer, inner.start)
        and not any(_meet(line(path), inner) for path in outer.paths)
    )


def _edges(figure: Figure) -> EdgeTree:
    return _kept_edges(figure) if len(figure.paths[0]) > LEAF_EDGES else _kept_edges.__wrapped__(figure)


@lru_cache(maxsize=4)
def _kept_edges(figure: Figure) -> EdgeTree:
    return EdgeTree.of([edge for path in figure.paths for edge in pairwise(path)])


def _holds(figure: Figure, point: Point) -> bool:
    """Says whether the point is on an edge, or has an odd number of an area's edges to its east."""
    (latitude, longitude), inside = point, False
    for start, end in _edges(figure).near(Bounds(latitude, latitude, longitude, inf)):
        side = _side(start, end, point)
        if side == 0 and min(start[1], end[1]) <= longitude:
            return True
        if (start[0] > latitude) != (end[0] > latitude) and (side > 0) == (end[0] > start[0]):
            inside = not inside
    return inside and figure.is_area


def _straddles(edge: Edge, other: Edge) -> bool:
    return _side(*other, edge[0]) * _side(*other, edge[1]) <= 0


def _side(start: Point, end: Point, point: Point) -> int:
    """Returns 1 if the point is to the left of the line from `start` to `end`, -1 if to its right, or 0."""
    left, right = _products(*start, *end, *point)
    if abs(left - right) > ROUNDING * (abs(left) + abs(right)) + UNDERFLOW:
        return 1 if left > right else -1
    exact_left, exact_right = _products(*map(Fraction, (*start, *end, *point)))
    return (exact_left > exact_right) - (exact_left < exact_right)


def _products(y1: Real, x1: Real, y2: Real, x2: Real, y: Real, x: Real) -> tuple[Real, Real]:
    return (x2 - x1) * (y - y1), (y2 - y1) * (x - x1)


def _reaches(circle: Circle, start: Point, end: Point) -> bool:
    ends_inside = any(_distance(circle.start, point) <= circle.radius for point in (start, end))
    return ends_inside or _reaches_between(circle, start, end)


def _reaches_between(circle: Circle, start: Point, end: Point) -> bool:
    """Halves an edge until a middle is inside the circle, or each piece is too far away or too short."""
    middle = (start[0] + end[0]) / 2, (start[1] + end[1]) / 2
    gap = _distance(circle.start, middle) - circle.radius
    widest = cos(radians(min(abs(start[0]), abs(end[0])))) if start[0] * end[0] > 0 else 1
    half_length = radians(hypot(end[0] - start[0], (end[1] - start[1]) * widest)) / 2
    if gap <= 0 or half_length < max(gap, SHORT_PIECE * circle.radius, 1e-12):
        return gap <= 0
    return _reaches_between(circle, start, middle) or _reaches_between(circle, middle, end)


def _distance(one: Point, other: Point) -> float:
    """Returns the angle between two points in radians, by the haversine formula."""
    north, east = sin(radians(other[0] - one[0]) / 2), sin(radians(other[1] - one[1]) / 2)
    return 2 * asin(min(sqrt(north * north + cos(radians(one[0])) * cos(radians(other[0])) * east * east), 1))
