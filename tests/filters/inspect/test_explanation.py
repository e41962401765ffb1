import pytest
from hypothesis import given

from seshat.filters.evaluator import evaluate
from seshat.filters.inspect import explain
from seshat.filters.scan import parse_message
from seshat.filters.syntax import parse
from support.language import holding
from support.strategies import messages, queries


def explained(query, message, sql=False):
    lines = explain(parse(query, sql=sql), parse_message(message.encode())).lines()
    return [" ".join(line.split()) for line in lines]


def test_an_unreadable_value_is_named():
    assert explained("v > 5", holding("12,5", "3")) == [
        "false v > 5",
        "v: '12,5', '3' (unreadable: '12,5'; expected a number)",
    ]


def test_white_space_that_spoils_a_match_is_visible():
    assert explained("v = 'a b'", holding("a\xa0b", "a\nb"))[1] == r"v: 'a\xa0b', 'a\nb'"


def test_a_misspelt_field_gets_the_near_name():
    assert explained("pirce > 5", holding(price="9"))[1] == "pirce: no value (did you mean price?)"
    assert explained("weight > 5", holding(price="9"))[1] == "weight: no value"


@pytest.mark.parametrize(
    ("query", "place", "swapped"),
    [
        ("v INTERSECTS '10.7,59.9 5km'", "59.91,10.75", True),
        ("v INTERSECTS '10,59 11,60'", "59.91,10.75", True),
        ("v INTERSECTS 'POINT(59.5 10.2)'", "59,10 60,10 60,11", True),
        ("v INTERSECTS ('0,0', '10.75,59.91')", "59.91,10.75", True),
        ("v INTERSECTS '10.7,59.9 1km'", "59.91,10.75", False),
        ("v INTERSECTS '47,-122 9000km'", "-89,47", False),
        ("v INTERSECTS '10,10 60,60'", "59.91,10.75", False),  # it matches either way
        ("v INTERSECTS '10.75,59.91'", "nowhere", False),
    ],
)
def test_swapped_coordinates_are_named_if_they_alone_spoil_the_match(query, place, swapped):
    assert ("latitude and longitude swapped" in explained(query, holding(place))[1]) is swapped


def test_arithmetic_shows_its_result():
    assert "v * 2: '7'" in explained("v * 2 > 8", holding("3.5"), sql=True)


def test_a_bracket_shows_the_element_that_satisfies_it_among_many():
    lines = explained("v[. = 400]", holding(*map(str, range(1, 501))))
    assert "true v 400 of 500" in lines
    assert len(lines) < 40


def test_control_characters_in_a_value_do_not_reach_the_terminal():
    assert all(line.isprintable() for line in explained("v = 1", "<v>a\x9b2J\nb</v>"))


@given(queries(), messages())
def test_the_verdict_is_the_evaluators(query, message):
    root = parse_message(message)
    explanation = explain(query, root)
    assert explanation.verdict is evaluate(query, root)
    assert next(explanation.lines()).startswith(
        {True: "true", False: "false", None: "unknown"}[explanation.verdict]
    )
