from contextlib import suppress
from random import Random

import pytest
from hypothesis import given

from seshat.filters.errors import QueryError
from seshat.filters.evaluator import evaluate
from seshat.filters.inspect import explain
from seshat.filters.scan import parse_message
from seshat.filters.syntax import decode, encode, parse
from seshat.filters.tree import (
    And,
    Arithmetic,
    Condition,
    Field,
    Literal,
    LiteralKind,
    Not,
    Or,
    Step,
    StepTarget,
)
from support.strategies import queries, random_message, random_query

A = Field((Step("a", StepTarget.EITHER, True),))
ONE = Literal(LiteralKind.NUMBER, "1")
PLAIN = Condition("=", A, (ONE,))


def text(value):
    return (Literal(LiteralKind.TEXT, value),)


@given(queries())
def test_a_decoded_query_is_the_one_encoded(query):
    assert decode(encode(query)) == query


def test_a_decoded_tree_is_made_canonical():
    assert decode(encode(And((Not(Not(PLAIN)), Or((PLAIN,)))))) == parse("a = 1")


def test_the_longest_selector_fits_a_link():
    query = parse(" OR ".join(f"a={n}/7" for n in range(90)), sql=True, max_length=1000)
    assert decode(encode(query), max_length=1000) == query


@pytest.mark.parametrize(
    "tree",
    [
        Condition("teleports", A, (ONE,)),
        Condition("=", A),
        Condition("=", A, (ONE, ONE)),
        Condition("=", A, (Literal(LiteralKind.NUMBER, "one"),)),
        Condition("=", A, (Literal(LiteralKind.DATE, "14:03:00"),)),
        Condition("=", A, (A,), every=True),
        Condition("=", A, (Arithmetic("+", (A,)),)),
        Condition("=", A, (Arithmetic("^", (A, A)),)),
        Condition("<", A, (Literal(LiteralKind.BOOLEAN, "true"),)),
        Condition("in", A),
        Condition("like", A, (A,)),
        Condition("like", A, text("a\\")),
        Condition("matches", A, text("(")),
        Condition("within", A, text("nowhere")),
        Condition("includes", A, text("-a")),
        Condition("includes", A, text("a " * 200_000)),
        Condition("not between", A, (ONE, ONE)),
        Condition("exists", A, (ONE,)),
        Condition("exists", Field(())),
        Condition("exists", Field((Step("a b", StepTarget.EITHER, True),))),
        Or(tuple(Condition("matches", A, text(rf"\pL{{20}}{n}")) for n in range(20))),
    ],
)
def test_a_tree_that_no_text_gives_is_refused(tree):
    with pytest.raises(QueryError):
        decode(encode(tree))


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"a = 1",
        encode(PLAIN)[:-1],
        encode(PLAIN) + b"\0",
        b"\x92\xa3And\xdd\xff\xff\xff\xff",
        b"\x92\xa3Not" * 500 + encode(PLAIN),
        b"\x92\xa3Not" * 200_000 + encode(PLAIN),
        encode(Condition("=", A, text("x" * 5_000_000))),
    ],
    ids=len,
)
def test_malformed_deep_and_oversized_bytes_are_refused(data):
    with pytest.raises(QueryError):
        decode(data)


def test_damaged_bytes_are_refused_or_give_a_query_that_works():
    random, worked = Random(3), 0
    root = parse_message(random_message(random))
    for _ in range(300):
        intact = encode(random_query(random))
        for _ in range(20):
            data, query = bytearray(intact), None
            data[random.randrange(len(data))] = random.choice([0, 1, 2, 3, 0x90, 0xC0, 0xC3, *b"1a*"])
            with suppress(QueryError):
                query = decode(bytes(data))
            if query is not None:
                worked += 1
                assert explain(query, root).verdict is evaluate(query, root)
    assert worked > 100
