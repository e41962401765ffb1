import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from seshat.filters import Engine
from seshat.filters.evaluator import evaluate
from seshat.filters.inspect import explain
from seshat.filters.parsing.source import MAX_LENGTH
from seshat.filters.scan import parse_message
from seshat.filters.syntax import conditions, decode, encode, parse
from support.language import refusal, verdict

NESTED = [
    (lambda n: "(" * n + "a IN (1)" + ")" * n, False),
    (lambda n: "NOT (a = 1 | b = 1 & " * n + "c = 1" + ")" * n, False),
    (lambda n: "a = 1 | b = 1 & NOT g[" * n + "c = 1" + "]" * n, False),
    (lambda n: "a = $g[" * n + "c = 1" + "]" * n, False),
    (lambda n: "a INCLUDES '" + "(b " * n + ")" * n + "'", False),
    (lambda n: "a INCLUDES '/" + "(b|" * n + "c" + ")" * n + "/'", False),
    (lambda n: "(" * n + "a" + ")" * n + " = 1", True),
    (lambda n: "a + b * -(" * n + "c" + ")" * n + " = 1", True),
    (lambda n: "NOT (a OR b AND " * n + "c" + ")" * n, True),
    (lambda n: "NOT TRUE = (a OR " * n + "c" + ")" * n, True),
]
WIDE = [
    (lambda n: " | ".join(f"a = {i}" for i in range(n)), False),
    (lambda n: " & ".join(f"(a = {i} | g[b ! {i}])" for i in range(n)), False),
    (lambda n: f"a IN ({', '.join(map(str, range(n)))})", False),
    (lambda n: "a/" * n + "a = 1", False),
    (lambda n: "a + " * n + "a = 1", True),
    (lambda n: "a INCLUDES '" + " AND ".join(f"w{i}*" for i in range(n)) + "'", True),
]


def calls(text, sql):
    """The work of parsing, in calls of any function. Other text warms the grammars, but not the caches."""
    parse(text.replace("b", "d").replace("w", "x"), sql=sql)
    conditions._recent.clear()
    count = 0

    def note(frame, event, argument):
        nonlocal count
        count += 1

    sys.setprofile(note)
    try:
        parse(text, sql=sql)
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize(("make", "sql"), NESTED)
def test_work_is_linear_in_depth(make, sql):
    assert calls(make(30), sql) < 3.5 * calls(make(10), sql)


@pytest.mark.parametrize(("make", "sql"), WIDE)
def test_work_is_linear_in_width(make, sql):
    assert calls(make(400), sql) < 4.5 * calls(make(100), sql)


@pytest.mark.parametrize(("make", "sql"), NESTED)
def test_the_deepest_query_works_throughout_and_a_deeper_one_is_refused(make, sql):
    query = parse(make(32), sql=sql)
    assert decode(encode(query)) == query
    root = parse_message(b"<g>" * 40 + b"<a>1</a>" + b"</g>" * 40)
    assert explain(query, root).verdict is evaluate(query, root)
    for depth in (33, 500):
        assert "nested more than 32 deep" in refusal(make(depth), sql=sql).reason


def from_depth(frames, work):
    return from_depth(frames - 1, work) if frames else work()


@pytest.mark.parametrize(("make", "sql"), NESTED)
def test_the_deepest_query_works_from_a_deep_stack_and_leaves_the_recursion_limit_alone(make, sql):
    def add_and_match():
        engine = Engine()
        engine.add(make(32), sql=sql)
        return engine.matches(message), refusal(make(33), sql=sql).reason

    message, limit = b"<g>" * 40 + b"<a>1</a>" + b"</g>" * 40, sys.getrecursionlimit()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(from_depth, limit - 500, add_and_match).result() == add_and_match()
    assert sys.getrecursionlimit() == limit


@pytest.mark.parametrize("prelude", ["", "import pyparsing; pyparsing.ParserElement.enable_packrat()"])
def test_a_query_its_search_and_a_regex_in_that_may_each_be_as_deep(prelude):
    search = "(" * 32 + "/" + "(" * 32 + "c" + ")" * 32 + "/" + ")" * 32
    query = "NOT FALSE = (" * 32 + f"a INCLUDES '{search}'" + ")" * 32
    program = f"""{prelude}
import sys, seshat.filters as filters
(engine := filters.Engine()).add(sys.argv[1], sql=True)
print(engine.matches("<a>c</a>"), sys.getrecursionlimit())"""
    assert subprocess.check_output([sys.executable, "-c", program, query], timeout=60) == b"True 1000\n"


def test_a_deep_query_that_is_wrong_gets_its_error():
    error = refusal("NOT a NOT IN (-(" * 32 + "1" + "))" * 32, sql=True)
    assert error.reason == "expected a number or a field to calculate with, found a condition"


def test_runs_of_not_and_of_signs_are_not_nesting():
    assert parse("NOT " * 10_001 + "a = 1") == parse("a ! 1")
    assert parse("a = " + "- " * 10_001 + "1", sql=True) == parse("a = -1", sql=True)


def test_length_is_limited_in_bytes():
    longest = "a = " + "é" * (MAX_LENGTH // 2 - 2)
    assert parse(longest).operands[0].text == longest[4:]
    assert "longer than the limit" in refusal(longest + "x").reason
    assert refusal("a = 12345", max_length=8).column == 9


@pytest.mark.parametrize(
    "query",
    [
        "a MATCHES '" + "x?" * 30_000 + "'",
        "a MATCHES '" + "x{0,1000}" * 100 + "'",
        "a MATCHES '((" + "x?" * 30 + "){30}){30}'",
        r"a MATCHES '[\pL]{400}'",
        " | ".join(rf"a MATCHES '\pL{{20}}{n}'" for n in range(20)),
        "a INCLUDES '" + "/.{255}/ " * 100 + "'",
        " | ".join(f"a INCLUDES '/{n}{'x' * 1000}/'" for n in range(5)),
    ],
    ids=lambda query: query[:30],
)
def test_regular_expressions_that_are_slow_to_compile_are_refused(query):
    assert "too large" in refusal(query).reason


def test_ordinary_regular_expressions_are_far_below_the_limit():
    hosts = "|".join(rf"host{n}\.example" for n in range(3000))
    query = rf"a MATCHES '^({hosts})$' & a MATCHES '^[\pL\d]{{1,20}}\..{{0,1000}}$'"
    assert verdict(query, "<a>host2999.example</a>")
