import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seshat.filters.errors import QueryError
from seshat.filters.operators import OPERATORS
from seshat.filters.syntax import needs_sql, parse, render
from seshat.filters.syntax.parser import parse_by_grammar, parse_by_shortcut
from seshat.filters.tree import Query
from support.language import holding, refusal, verdict
from support.strategies import queries, random_query_text

WORDS = "a b not and or all exists in like includes null true @a x:a a/b * . $a `a` é between is"
MARKS = "/ [ ] ( ) { } , = == ! != <> < >= % & && | + - 1 01 1.5 1e3 14:03 '' 'a' 'a''b' \"a\" “a” '"
PIECES = f"{WORDS} {MARKS}".split()


@pytest.mark.parametrize(
    "spellings",
    [
        ["a = 1", "a==1.0", " a\t=\n+01 ", "((x:a = 1))", "NOT NOT a = 1", "{(a = 1)}", "a = 1 & a = 1"],
        ["a ! x", "a != 'x'", 'a<>"x"', "not a = “x”", "NOT(a=‘x’)"],
        ["a = 1 & b = 2", "b=2&&a=1", "a = 1 aNd (b = 2)"],
        ["a = 1 | b = 2", "b=2||a=1", "a = 1 or b = 2", "a = 1, b = 2", "{(a = 1), (b = 2)}"],
        ["NOT a = 1 & b = 2 | c = 3", "c = 3 | ((NOT (a = 1)) & b = 2)"],
        ["a NOT IN (1, 2)", "not a in(2,1,1)"],
        ["a = it's", "a = 'it''s'", 'a = "it\'s"', "a = “it's”"],
        ["a = C:\\new", "a = 'C:\\new'"],
        ["a > 2021-03-07", "a > '7 Mar 2021'", "a>3/7/2021"],
    ],
)
def test_spellings_of_one_query_give_one_tree(spellings):
    assert len({parse(each) for each in spellings}) == 1


@pytest.mark.parametrize("is_sql", [False, True])
def test_a_lone_star_is_read_without_the_grammar_and_as_by_it(is_sql):
    assert parse_by_shortcut("*", is_sql, False) == parse_by_grammar("*", is_sql, False)


def test_a_string_ends_only_with_its_own_kind_of_quote():
    assert verdict("v = “a \"b\" & 'c' | (d), ””e”", holding("a \"b\" & 'c' | (d), ”e"))


@pytest.mark.parametrize(
    ("query", "column", "expected", "hint"),
    [
        ("", 1, "a condition", "* matches every message"),
        ("Price >", 8, "a value", ""),
        ("Price 5", 7, "an operator", ""),
        ("Price", 6, "an operator", "write EXISTS"),
        ("Price > Open", 9, "a number, date or time", "write $Open"),
        ("Price => 5", 7, "an operator", "write >="),
        ("Price > 1,000", 11, "a condition", "a number has no commas"),
        ("Price > $Open * 2", 15, "&, |", "the SQL dialect"),
        ("$Price > 1", 1, "a condition", "only a field on the right"),
        ("5 < Price", 1, "a condition", "the field goes on the left"),
        ("1 = 1", 1, "a condition", ""),
        ("a > 1 < 5", 7, "&, |", "BETWEEN"),
        ("a = two words", 9, "&, |", "in quotes"),
        ("a = 1 b = 2", 7, "&, |", "join conditions"),
        ("a = 'open", 5, "a value", "never closed"),
        ("a = 'it's'", 9, "&, |", "double a quote"),
        ("a = 1 &", 8, "a condition", ""),
        ("(a = 1", 7, "&, | or )", "the ( at column 1"),
        ("a = 1)", 6, "&, |", ""),
        ("g[a = 1", 8, "&, | or ]", "the [ at column 2"),
        ("g[-1] = x", 3, "a condition", "write [last()]"),
        ("g[a = 1][1] = x", 9, "&, |", "a position goes before"),
        ("g[0] = x", 3, "a position", "the first is [1]"),
        ("a > NOW", 5, "a number, date or time", "write NOW()"),
        ("g[a = 1][b = 2]", 9, "&, |", "write one bracket"),
        ("not = 1", 5, "a condition", "backticks"),
        ("OR[a = 1]", 1, "a condition", "backticks"),
        ("a = 1 OR AND/b = 1", 10, "a condition", "backticks"),
        ("NOT[a = 1]", 4, "a condition", "backticks"),
        ("EXISTS OR", 8, "an operator", "backticks"),
        ("!(a = 1)", 1, "a condition", "write NOT"),
        ("a NOT % x", 3, "an operator", "NOT before the field"),
        ("EXISTS(a)", 7, "an operator", "without parentheses"),
        ("a > = 1", 5, "a number, date or time", "without a space"),
        ("a ~ b", 3, "an operator", "MATCHES"),
        ("a IS 5", 3, "an operator", "IS NULL"),
        ("a IN ()", 7, "a value", ""),
        ("a IN 1", 6, "a list", ""),
        ("a BETWEEN 1", 12, "AND", ""),
        ("a > 25/12/2021", 5, "a number, date or time", "day_first"),
        ("a < true", 5, "a number, date or time", "no order"),
        ("a LIKE 'x' ESCAPE 'ab'", 19, "one character", ""),
        ("a MATCHES 'x(?=y)'", 13, "a regular expression", "no look-around"),
        ("a WITHIN 10.0.0.0/33", 10, "a network", ""),
        ("ALL a = $b", 7, "a comparison with a literal", ""),
        (". = 1", 1, "a field", "in its bracket"),
        ("@a/b = 1", 1, "the path to end", "no children"),
        ("é = 1 &\t\udcff", 9, "text in UTF-8", ""),
    ],
)
def test_an_error_gives_the_column_what_was_expected_and_a_hint(query, column, expected, hint):
    error = refusal(query)
    assert str(error).startswith(f"column {column}: expected {expected}")
    assert hint in error.reason


def test_an_error_is_one_short_line_whatever_the_query_holds():
    reason = refusal("a > x\x1b" + "y" * 5000).reason
    assert reason.isprintable() and len(reason) < 250


@given(queries())
def test_a_printed_query_parses_to_the_same_tree(query):
    assert parse(render(query), sql=needs_sql(query)) == query


def outcome(read, *arguments):
    try:
        return read(*arguments)
    except QueryError as error:
        return str(error)


@pytest.mark.parametrize("is_sql", [False, True])
def test_any_jumble_is_refused_or_survives_printing(is_sql):
    random, accepted = Random(1), 0
    for _ in range(6000):
        pieces = random.choice([["a", "=", "1"], ["a", "in", "(", "1", ")"], ["a", "[", "b", "<", "1", "]"]])
        for _ in range(random.randint(1, 3)):
            at = random.randint(0, len(pieces))
            pieces[at : at + random.randint(0, 1)] = [random.choice(PIECES)]
        text = "".join(piece + random.choice(["", " ", " "]) for piece in pieces)
        if not isinstance(query := outcome(lambda each: parse(each, sql=is_sql), text), str):
            accepted += 1
            assert parse(render(query), sql=needs_sql(query)) == query, text
    assert accepted > 100


@pytest.mark.parametrize("is_sql", [False, True])
def test_the_shortcut_gives_the_grammars_trees_and_errors(is_sql):
    random, taken = Random(2), 0
    signs = [word.lower() for each in OPERATORS.values() for word in (*each.spellings, *each.negations)]
    literals = [*PIECES, *["1", "2.5", "-7", "-0", "'x'", "'%a_'", '"+a b"', "3/4/2020", "'('"] * 5]
    for _ in range(13_000):
        pieces = []
        for _ in range(random.choice([1, 1, 2, 3])):
            name = random.choice(random.choice([["a", "b", "(a", "( (b"], PIECES]))
            literal = random.choice(literals) + random.choice(["", "", "", ")", ") )"])
            pieces += [name, random.choice(signs), literal, random.choice(["and", "or", "|", "&"])]
        text = "".join(piece + random.choice(["", " ", " "]) for piece in pieces[:-1])
        day_first = random.random() < 0.5
        taken += outcome(parse_by_shortcut, text, is_sql, day_first) is not None
        quick = outcome(partial(parse, sql=is_sql, day_first=day_first), text)
        assert quick == outcome(partial(parse_by_grammar, shortcut=False), text, is_sql, day_first), text
    assert taken > 200
    for _ in range(300):
        text = grouped(random, 3)
        assert parse_by_shortcut(text, is_sql, False) == parse_by_grammar(text, is_sql, False, shortcut=False)


def test_the_simple_terms_of_arithmetic_are_read_as_by_the_full_rules():
    others = (
        "now NOW() interval '5m' 5m 10d 01 1. 1e3 0x1 0.50 true null not like is ( ) [1] a.b a:b é $a all"
    )
    usual, random, valid = (["a", "b", "10", "0", "1.5"], "+*-<="), Random(1), 0
    for _ in range(2000):
        pieces = [
            random.choice(others.split() if random.random() < 0.3 else [*usual[at % 2], *["or"] * (at % 2)])
            for at in range(random.choice([3, 5, 7]))
        ]
        text = "".join(piece + random.choice(["", " ", " "]) for piece in pieces)
        quick = outcome(parse_by_grammar, text, True, False)
        assert quick == outcome(partial(parse_by_grammar, shortcut=False), text, True, False), text
        valid += isinstance(quick, Query)
    assert valid > 200


def grouped(random, depth):
    if not depth or random.random() < 0.3:
        return f"a > {random.randrange(-3, 3)}"
    parts = [
        grouped(random, depth - 1) + random.choice([" AND ", " or "]) for _ in range(random.randrange(3))
    ]
    return random.choice(["({})", "( {} )", "{}"]).format("".join(parts) + grouped(random, depth - 1))


@given(
    st.text(MARKS + "ab\\~^?#@\0\n東", max_size=20),
    st.sampled_from(["{}", "a = {}", "a INCLUDES '{}'", "a INCLUDES '/{}/'"]),
)
def test_any_text_gives_a_tree_or_an_error_with_a_column_inside_it(text, frame):
    try:
        parse(query := frame.format(text))
    except QueryError as error:
        assert 1 <= error.column <= len(query) + 1


def test_threads_share_the_grammars():
    texts = [random_query_text(Random(seed)) for seed in range(200)]
    with ThreadPoolExecutor(4) as pool:
        trees = list(pool.map(lambda each: parse(each[0], sql=each[1]), texts))
    assert trees == [parse(text, sql=is_sql) for text, is_sql in texts]


def test_a_plain_query_imports_no_heavy_library():
    program = "import sys, seshat.filters.syntax as s; s.parse('a = x & b > 1.5'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"pyparsing", "re2", "regex", "rapidfuzz"} & set(modules)


def test_a_repeated_condition_is_shared_only_where_it_means_the_same():
    first, second = (parse(f"a = 1 & b = {n}") for n in (2, 3))
    assert first.parts[0] is second.parts[0]
    assert parse("a = 1") != parse("a = 1", sql=True)
    assert parse("d > 3/10/2014") != parse("d > 3/10/2014", day_first=True)


def test_a_repeated_pattern_counts_towards_the_limit_every_time():
    heavy = "a MATCHES '\\pL{100}'"
    parse(heavy)
    with pytest.raises(QueryError, match="too large"):
        parse(f"{heavy} | {heavy}")
