import pytest

from seshat.filters.inspect import explain
from seshat.filters.operators.intersects import places_in
from seshat.filters.places import parse_place, to_geojson
from seshat.filters.scan import parse_message
from seshat.filters.syntax import parse
from support.language import holding, refusal, verdict
from support.matching import assert_same_answers

POINT = ["47.5,-61.7", "47.5 -61.7", " +47.50 , -61.7\n", "4.75e1,-61.7", "47.5,-61.7 0", "POINT(-61.7 47.5)"]
POINT += ["point z (-61.7 47.5 9)", "SRID=4326;POINTM(-61.7 47.5 1)", "MULTIPOINT((-61.7 47.5))"]
POINT += [
    '{"type": "Point", "coordinates": [-61.7, 47.5, 9]}',
    "GEOMETRYCOLLECTION(POINT EMPTY, POINT(-61.7 47.5))",
]
POINT += [
    '{"type": "Feature", "properties": {}, "geometry": {"coordinates": [-61.7, 47.5], "type": "Point"}}'
]
BOX = ["47,-62 48,-61", "47 -62 48 -61", "47,-62 47,-61 48,-61 48,-62", "47 -62 47 -61 48 -61 48 -62 47 -62"]
BOX += ["POLYGON((-62 47, -61 47, -61 48, -62 48, -62 47))", "MULTIPOLYGON (((-62 47,-61 47,-61 48,-62 48)))"]
CIRCLE = ["1,2 1.852", "1,2 1.852km", "1,2 1852 m", "1, 2 1nmi", "1 2 1852m"]
WRONG = {
    "Halifax": "write a point as",
    "47.5": "write a point as",
    "47.5 -61.7 25": "write a point as",
    "47,5,-61,7": "write a point as",
    "-122.3,47.6": "look swapped",
    "POINT(47.6 -122.3)": "look swapped",
    "47,200": "longitude 200",
    "1e999,0": "latitude inf",
    "48,-62 47,-61": "south-west corner first",
    "1,2 -3km": "negative",
    "POINT EMPTY": "empty",
    "POINT(1 2": "where it has ended",
    "POINT(1 2) x": "the end",
    "POINT POINT(1 2)": "not nested",
    "POLYGON(0 0, 1 1, 1 0)": "not nested",
    "POLYGON((0 0, 1 1))": "three points",
    "POINT" + "(" * 5000: "too deeply",
    "0,0 1,120 2,-120 " * 9: "several times",
    '{"type": "Circle"}': "no kind of geometry",
    '{"type": "Point", "coordinates": [true, "1"]}': "not numbers",
    '{"type": "Point"': "no GeoJSON",
}


@pytest.mark.parametrize("spellings", [POINT, BOX, CIRCLE])
def test_spellings_of_one_place_are_read_alike(spellings):
    assert len(set(map(parse_place, spellings))) == 1


@pytest.mark.parametrize("text", WRONG, ids=lambda text: text[:30])
def test_a_literal_that_is_no_place_is_an_error_and_such_a_value_is_skipped_with_the_reason(text):
    error = refusal(f"v INTERSECTS ('1,2', '{text}')")
    assert (error.column, WRONG[text] in error.reason) == (23, True)
    explanation = explain(parse("v NOT INTERSECTS '1,2'"), parse_message(holding(text).encode()))
    assert explanation.verdict is None
    assert WRONG[text] in explanation.parts[0].findings[0].reason


ELEMENTS = {
    '<v lat="47.5" lon="-61.7"/>': True,
    "<v><LONGITUDE> -61.7</LONGITUDE><x>1</x><Latitude>47.5</Latitude></v>": True,
    '<v xmlns:g="urn:g" g:LaT="47.5"><lng>-61.7</lng><lng>0</lng></v>': True,
    '<v lat="0" long="0">47.5,-61.7</v>': False,
    '<v lat="91" lon="181"/>': None,
    '<v lat="47.5"/>': None,
    '<v><inner lat="47.5" lon="-61.7"/></v>': None,
    '<m><v/><other lat="47.5" lon="-61.7"/></m>': None,
    '{"v": {"lat": "47.5", "lon": -6.17e1}}': True,
    '{"v": {"type": "Point", "coordinates": [-61.7, 47.5]}}': True,
    '{"v": {"coordinates": [[[-62,47], [-61,47], [-61,48]]], "type": "Polygon"}}': False,
    '{"v": {"type": "LineString", "bbox": [], "coordinates": [[-61.7, 47], [-61.7, 48]]}}': True,
    '{"v": {"type": "Polygon", "coordinates": [-61.7, 47.5]}}': None,
    '{"v": {"y": 47.5, "x": -61.7}, "other": {"lat": 47.5, "lon": -61.7}}': None,
    '{"v": [null, {}, "47.5,-61.7"]}': True,
}


@pytest.mark.parametrize("message", ELEMENTS)
def test_an_element_is_a_place_by_its_own_coordinates_or_as_geojson(message):
    assert verdict("v INTERSECTS '47.5,-61.7 1km'", message) is ELEMENTS[message]


def test_the_index_reads_every_spelling_as_the_evaluator_does(backend):
    tests = ["INTERSECTS '47.5,-61.7 1km'", "INTERSECTS ('1,2', '47,-62')", "NOT INTERSECTS '0,0 1,1'"]
    queries = [f"{subject} {test}" for subject in ("v", "ALL v", "/m/v", "*") for test in tests]
    assert_same_answers(
        queries, [*ELEMENTS, *map(holding, [*POINT, *BOX, *CIRCLE, *WRONG]), holding("x", "1,2")]
    )


def test_the_places_of_a_query_can_be_drawn():
    places = places_in(parse("a[b NOT INTERSECTS ('1,2', '3,4 5km')] & c INTERSECTS '0,0 1,1 0,1'"))
    assert sorted(map(to_geojson, places), key=str) == [
        {"type": "Point", "coordinates": [2, 1]},
        {"type": "Point", "coordinates": [4, 3], "radius": pytest.approx(5000)},
        {"type": "Polygon", "coordinates": [[[0, 0], [1, 1], [1, 0], [0, 0]]]},
    ]
