"""INTERSECTS is held equal to shapely, and for circles to a geodesic library."""

import json
from math import cos, pi, sin
from random import Random

import pytest
import shapely
from geographiclib.geodesic import Geodesic

from seshat.filters.places import contains, intersects, parse_place
from seshat.filters.places.shapes import EARTH_RADIUS
from support.language import holding, verdict
from support.matching import assert_same_answers, index_of, selected

SPHERE = Geodesic(EARTH_RADIUS, 0)


def random_geometry(random, step):
    """Returns a valid geometry on a small grid, so that many touch at an edge or a corner."""

    def points(count):
        x, y, size = random.randrange(9), random.randrange(9), random.choice([2, 4, 12])
        return [
            ((x + random.randrange(size)) * step, (y + random.randrange(size)) * step) for _ in range(count)
        ]

    def hull(count=6):
        return shapely.MultiPoint(points(count)).convex_hull

    makers = [
        lambda: shapely.Point(*points(1)),
        lambda: shapely.Point(*points(1)),
        lambda: shapely.MultiPoint(points(3)),
        lambda: shapely.LineString(points(random.choice([2, 20]))),
        hull,
        lambda: hull().envelope,
        lambda: shapely.box(0, 0, 14 * step, 14 * step).difference(hull()).difference(hull()),
        lambda: hull().symmetric_difference(hull()),
    ]
    geometry = shapely.from_wkt(as_wkt(random.choice(makers)()))  # as rounded for writing
    return geometry if geometry.is_valid and not geometry.is_empty else random_geometry(random, step)


def as_wkt(geometry):
    return shapely.to_wkt(geometry, rounding_precision=6)


def as_message(random, geometry):
    if random.random() < 0.4:
        return json.dumps({"v": geometry.__geo_interface__})
    if geometry.geom_type == "Polygon" and not geometry.interiors and random.random() < 0.7:
        return holding(" ".join(f"{y},{x}" for x, y in geometry.exterior.coords))
    return holding(f"{geometry.y} {geometry.x}" if geometry.geom_type == "Point" else geometry.wkt)


@pytest.mark.parametrize("step", [1, 0.1])
def test_it_equals_shapely_with_boundaries_and_holes(step, backend, seed=0):
    random = Random(seed)
    literals = list(
        {as_wkt(each): each for each in (random_geometry(random, step) for _ in range(45))}.values()
    )
    values = [random_geometry(random, step) for _ in range(45)]
    index = index_of(*(f"v INTERSECTS '{as_wkt(each)}'" for each in literals))
    found = selected(index, [as_message(random, value).encode() for value in values])
    assert sum(literal.touches(value) for literal in literals for value in values) > 20
    for handle, literal in enumerate(literals):
        assert found.get(handle, []) == [
            at for at, value in enumerate(values) if literal.intersects(value)
        ], literal
    for handle in range(len(literals)):
        index.remove(handle)
    assert (index.size, len(index.names)) == (0, 0)


def test_one_place_is_said_to_contain_another_only_if_it_does():
    random = Random(1)
    geometries = [random_geometry(random, 1) for _ in range(60)]
    places = [(each, parse_place(as_wkt(each))) for each in geometries]
    claimed = [(outer, inner) for outer, a in places for inner, b in places if contains(a, b)]
    assert len(claimed) > 100
    assert all(outer.covers(inner) for outer, inner in claimed)


def circle_cases(earth, tolerance):
    """Yields a circle, another place and whether they intersect, where that is only just so or not."""
    random = Random(2)
    for _ in range(60):
        y, x = (
            random.choice([random.uniform(-89.9, 89.9), 89.5]),
            random.choice([random.uniform(-180, 180), 179.9]),
        )
        metres, bearing, inside = 10 ** random.uniform(0, 6.5), random.uniform(0, 360), random.random() < 0.5
        distance = metres * (1 - tolerance if inside else 1 + tolerance)
        near, far = (earth.Direct(y, x, bearing, each) for each in (distance, 2 * distance))
        yield f"{y},{x} {metres}m", f"{near['lat2']},{near['lon2']}", inside
        yield f"{y},{x} {metres}m", f"{far['lat2']},{far['lon2']} {metres}m", inside
        if y < (north := earth.Direct(y, x, 0, distance))["lat2"] and abs(north["azi2"]) < 1:
            yield f"{y},{x} {metres}m", f"{north['lat2']},-180 90,180", inside


@pytest.mark.parametrize(("earth", "tolerance"), [(SPHERE, 1e-5), (Geodesic.WGS84, 0.0057)])
def test_circles_agree_with_a_geodesic_library(earth, tolerance, backend):
    for circle, other, expected in circle_cases(earth, tolerance):
        for literal, value in ((circle, other), (other, circle)):
            found = selected(index_of(f"v INTERSECTS '{literal}'"), [holding(value).encode()])
            assert bool(found) == expected, (literal, value)


def test_a_circle_reaches_a_slanting_edge_where_its_nearest_point_is():
    random = Random(3)
    for _ in range(15):
        y, x, north, east = random.uniform(-70, 70), random.uniform(-90, 90), random.uniform(-9, 9), 12
        samples = [(y + north * at / 400, x + east * at / 400) for at in range(401)]
        centre = y + random.choice([-10, 10]), x + random.uniform(0, 12)
        nearest = min(SPHERE.Inverse(*centre, *each, Geodesic.DISTANCE)["s12"] for each in samples)
        edge = parse_place(f"LINESTRING({x} {y}, {x + east} {y + north})")
        circles = [parse_place(f"{centre[0]},{centre[1]} {nearest * share}m") for share in (0.999, 1.001)]
        assert [intersects(edge, circle) for circle in circles] == [False, True]


ACROSS = {
    "-20,170 -10,-170": (["-15,179", "-15,-180", "-10,-170"], ["-15,0", "-15,169"]),
    "0,170 10,-170 -10,-170": (["0,179", "0,-175", "5,180"], ["0,0", "9,171"]),
    "POLYGON((170 0, -170 10, -170 -10, 170 0))": (["0,0"], ["0,179"]),
    "80,0 80,120 80,-120": (["85,60", "85,179", "85,-179", "90,0"], ["79,0"]),
    "-90,-180 90,-180 90,180 -90,180": (["0,0", "45,179"], []),
    "0,179.9 50km": (["0,-179.9", "-1,-179.9 1,-179"], ["0,-179"]),
}


@pytest.mark.parametrize("area", ACROSS)
def test_areas_cross_the_180th_meridian(area, backend):
    inside, outside = ACROSS[area]
    for place in inside + outside:
        assert verdict(f"v INTERSECTS '{area}'", holding(place)) is (place in inside), place
        assert_same_answers(
            [f"v INTERSECTS '{each}'" for each in (area, place)], [holding(area), holding(place)]
        )


def ring(count, radius):
    turns = (2 * pi * at / count for at in range(count))
    return " ".join(f"{radius * sin(turn):.6f},{radius * cos(turn):.6f}" for turn in turns)


def test_a_polygon_of_a_hundred_thousand_points_works(backend):
    places = ["0,0", "9.9,9.9", "7.5,7.5 100km", "7.5,7.5 10km", ring(2000, 10.1), "7.2,7.2 9,9"]
    index = index_of(*(f"v INTERSECTS '{each}'" for each in places))
    assert selected(index, [holding(ring(100_000, 10)).encode()]).keys() == {0, 2, 4}


def test_only_nearby_places_are_verified_in_either_direction(backend):
    grid = [(y, x) for y in range(20) for x in range(20)]
    areas = index_of(*(f"v INTERSECTS '{y},{x} {y}.9,{x}.9'" for y, x in grid))
    assert (selected(areas, [b"<v lat='3.5' lon='4.5'/>"]), areas.candidates) == ({64: [0]}, 1)
    points = index_of(*(f"v INTERSECTS '{y},{x}'" for y, x in grid))
    assert selected(points, [holding("0,0 1,0 0,1", "19,19 5km").encode()]).keys() == {0, 1, 20, 399}
    assert points.candidates == 5
