"""Cost follows the message and its matches, so these count the queries that were verified."""

from random import Random
from string import ascii_lowercase

import pytest

from seshat.filters.index import Index
from seshat.filters.syntax import parse
from support.matching import index_of, selected

pytestmark = pytest.mark.usefixtures("backend")

QUOTE = """<q at="2014-10-03"><Sector>SEC0</Sector><Symbol>S7</Symbol><Day><Low>7</Low></Day>
<Price>7</Price><Note>the price of w7 is up-7-up</Note><City>майский жук7ё</City>
<Peer>10.7.1.1</Peer><Peer>2001:db8::7:1</Peer><Size>-1</Size><Size>7</Size><Size>900</Size></q>""".encode()


def test_ten_thousand_queries_that_share_a_value_are_not_all_candidates():
    index = index_of(*(f"Sector = SEC0 & Symbol = S{n}" for n in range(10_000)))
    assert selected(index, [QUOTE]) == {7: [0]}
    assert index.candidates == 1


@pytest.mark.parametrize(
    "shape",
    [
        "Sector = SEC0 & Price >= {n} & Price < {n}.5",
        "Sector = SEC0 & Day/Low BETWEEN {n} AND {n}.5",
        "Sector = SEC0 & (Symbol = S{n} | Symbol = T{n})",
        "Sector = SEC0 & Symbol IN (S{n}, T{n})",
        "Sector = SEC0 & Note % up-{n}-up",
        "Note LIKE 'the%p-{n}-u%'",
        "Note INCLUDES 'the AND w{n}'",
        "Note INCLUDES '\"of w{n}\"'",
        "Note INCLUDES '\"price of w{n} is\"'",
        "Note ILIKE '%UP-{n}-UP'",
        "City ILIKE '%ЖУК{n}Ё%'",
        "City ILIKE 'МАЙСКИЙ ЖУК{n}Ё'",
        "City % 'ий жук{n}ё'",
        "Note MATCHES '(?i)up-{n}-(up|down)'",
        "Note MATCHES '^the price of w.{{{n}}}-7'",
        "Note MATCHES '^[^7]{{7}}[^7]{{{n}}}7'",
        "Peer WITHIN 10.{n}.0.0/16",
        "Peer WITHIN 2001:db8::{n}:0/112",
        "Size BETWEEN {n} AND {n}.5",
        "Day[Low = {n}]",
        "NOT (Symbol ! S{n} | at < 2014-01-01)",
    ],
)
def test_few_queries_are_verified(shape):
    index = index_of(*(shape.format(n=n) for n in range(150)))
    assert selected(index, [QUOTE]) == {7: [0]}
    assert index.candidates <= 3


def test_queries_on_absent_fields_are_not_verified():
    index = index_of(*(f"Field{n} ! {n}" for n in range(150)))
    assert (selected(index, [QUOTE]), index.candidates) == ({}, 0)


def test_thresholds_on_one_expression_are_looked_up():
    index = Index()
    for n in range(150):
        index.add(parse(f"Price * Low - 42 BETWEEN {n} AND {n}.5", sql=True))
    assert selected(index, [QUOTE, b"<q Price='N/A' Low='1'/>", b"<q Price='1e400' Low='1'/>"]) == {7: [0]}
    assert index.candidates == 1


def test_only_near_words_are_verified():
    random = Random(1)
    words = ["".join(random.choices(ascii_lowercase, k=8)) for _ in range(150)]
    index = index_of(
        "Note INCLUDES 'pirce~1'", *(f"Note INCLUDES '{word}~2 {word[::-1]}~1'" for word in words)
    )
    assert (selected(index, [QUOTE]), index.candidates) == ({0: [0]}, 1)


def test_patterns_whose_short_texts_are_all_among_many_values_are_not_verified():
    index = index_of(*(f"v MATCHES '^[a-z]{n}$'" for n in range(100, 250)))
    many = b"<m><v>x107</v>" + b"".join(b"<v>%d</v>" % n for n in range(300)) + b"</m>"
    assert (selected(index, [many]), index.candidates) == ({7: [0]}, 1)
