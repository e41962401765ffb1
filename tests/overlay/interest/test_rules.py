from itertools import permutations
from random import Random

import pytest

from seshat.filters.evaluator import evaluate
from seshat.filters.scan import parse_message
from seshat.filters.syntax import parse
from seshat.overlay.interest import Cover, covers, never_matches
from seshat.overlay.interest.rules import normal
from support.covering import interest, matched, random_condition, random_interest, random_query, selected

# For each rule, a wide query and one that is strictly narrower.
COVERED = [
    ("*", "a = 1"),
    ("a = 1", "a = 1 & b = 2"),
    ("a > 1 & b > 1", "a > 2 & b = 2 & g = 1"),
    ("a = 1 | b = 2", "a = 1"),
    ("a > 0", "a = 1 | a = 2"),
    ("a = 1 | b = 1 | g = 1", "(a = 1 | b = 1) & g = 2"),
    ("NOT (a = 1 & b = 1)", "a ! 1"),
    ("a ! 1", "a NOT IN (1, 2)"),
    ("NOT a > 2", "NOT a > 1"),
    ("a NOT BETWEEN 2 AND 3", "NOT a >= 1"),
    ("a >= 2", "a > 2"),
    ("a < 10", "a <= 9.5"),
    ("a > 1234567890123456788", "a = 1234567890123456789"),
    ("a > 1e-30", "a > 2e-30"),
    ("a < 2e400", "a < 1e400"),
    ("a BETWEEN 1 AND 3", "a IN (1, 3)"),
    ("a > 1 & a < 4", "a BETWEEN 2 AND 3"),
    ("a IN (1, x, 3)", "a IN (x, 3)"),
    ("a >= 2014-10-03", "a = 4.10.2014"),
    ("a < 3:00pm", "a < 14:03"),
    ("a >= 2014-10-03T14:03:00Z", "a >= 2014-10-03T14:03:00.5Z"),
    ("a > 'fog'", "a > 'ice'"),
    ("a > 'fog'", "a = ice"),
    ("a % ice", "a % 'ice fog'"),
    ("a % c", "a = ice"),
    ("EXISTS a", "a IS NOT NULL"),
    ("a IS NOT NULL", "a LIKE 'i%'"),
    ("a IS NOT NULL", "a ! 1"),
    ("a > 1", "ALL a > 2"),
    ("ALL a > 1", "ALL a IN (2, 3)"),
    ("ALL a IN (1, 2, 3)", "ALL a IN (2, 3)"),
    ("a = 1", "@a = 1"),
    ("a LIKE 'i%'", "/m/g/a LIKE 'i%'"),
    ("g//a > 1", "g/a > 1"),
    ("g/a = 1", "g[b = 1]/a = 1"),
    ("g[a > 1]", "g[a > 2 & b = 1]"),
    ("a INCLUDES 'ice fog'", "a INCLUDES 'ICE'"),
    ("a INCLUDES 'ice'", "a INCLUDES '+ice +fog'"),
    ("a INCLUDES '+ice +fog'", "a INCLUDES '\"ice fog\"'"),
    ("* INCLUDES 'ic* rain'", "* INCLUDES 'ic*'"),
    ("a INCLUDES 'fog'", "a INCLUDES '+fog -ice'"),
    ("a INCLUDES 'fog'", "ALL a INCLUDES '+fog +ice'"),
    ("a NOT INCLUDES 'fog'", "a NOT INCLUDES 'fog ice'"),
    ("a INCLUDES 'fog ice' USING english", "a INCLUDES 'fogs' USING english"),
    ("a LIKE ('i%', 'f%')", "a LIKE 'f%'"),
    ("a WITHIN 10.0.0.0/8", "a WITHIN (10.1.0.0/16, 10.2.3.4)"),
    ("a INTERSECTS '0,0 4,4'", "a INTERSECTS ('0,0 2,2', '3,3 10km')"),
    ("a INTERSECTS '1,1 500km'", "a INTERSECTS ('0,0 2,2', '1,2 300km', '4,1')"),
    ("a INTERSECTS '0,0 9,0 0,9'", "a INTERSECTS ('1,1 2,2', '3,3 10km')"),
    ("a > NOW() - 1h", "a > NOW() - 10m"),
    ("a BETWEEN 15:00 AND 14:03", "a BETWEEN 23:00 AND 01:00"),
    ("a = 1", "a[1] = 1"),
]

# What a textbook would allow, and a message that it would lose.
TEMPTING = [
    ("a ! 2", "a = 1", "<a>1</a><a>2</a>"),
    ("a BETWEEN 4 AND 6", "a > 4 & a < 6", "<a>1</a><a>9</a>"),
    ("NOT a > 5", "a <= 5", "<a>1</a><a>9</a>"),
    ("a = 1 | a ! 1", "*", ""),
    ("NOT a > 5", "NOT a IS NOT NULL", ""),
    ("NOT a > 5", "NOT EXISTS a", ""),
    ("NOT g/a = 1", "NOT a = 1", "<a>2</a>"),
    ("NOT a = 1", "NOT g/a = 1", "<a>1</a><g><a>2</a></g>"),
    ("NOT a BETWEEN 5 AND 5", "a ! 5", "<a>N/A</a>"),
    ("NOT ALL a > 1", "NOT ALL a > 2", "<a>2</a>"),
    ("ALL a > 1", "a > 2", "<a>0</a><a>3</a>"),
    ("ALL a > 1", "ALL g/a > 1", "<a>0</a><g><a>2</a></g>"),
    ("a IS NOT NULL", "a = ''", "<a/>"),
    ("a IS NOT NULL", "a INTERSECTS '1,2'", "<a lat='1' lon='2'/>"),
    ("a[1] = 1", "a = 1", "<a>2</a><a>1</a>"),
    ("a INCLUDES 'fog'", "a INCLUDES 'fog' USING english", "<a>fogs</a>"),
    ("a INTERSECTS '0,0 9,0 0,9'", "a INTERSECTS '1,1 8,8'", "<a>8,8</a>"),
    ("a % 100", "a = 100", "<a>1e2</a>"),
    ("a = '1'", "a = 1", "<a>1.0</a>"),
    ("a % ice", "a ILIKE 'ice%'", "<a>ICE</a>"),
    ("a NOT INCLUDES '...'", "*", ""),
    ("a = 1", "a = true", "<a>true</a>"),
    ("a >= 2014-10-04", "a >= 2014-10-04T00:00:00Z", "<a>2014-10-03T23:00:00-05:00</a>"),
    ("g[a = 1 & b = 1]", "g/a = 1 & g/b = 1", "<g><a>1</a></g><g><b>1</b></g>"),
    ("a INCLUDES '+ice +fog'", "a INCLUDES ice & a INCLUDES fog", "<a>ice</a><a>fog</a>"),
    ("a INCLUDES fog", "a INCLUDES '+ice fog'", "<a>ice</a>"),
]


def matches(text, inside):
    return evaluate(parse(text), parse_message(f"<m>{inside}</m>".encode())) is True


@pytest.mark.parametrize(("wide", "narrow"), COVERED)
def test_each_rule_fires_and_the_indexes_find_it_from_either_side(wide, narrow):
    wide, narrow = interest(wide), interest(narrow)
    assert covers(wide, narrow)
    assert not covers(narrow, wide)
    assert not selected(narrow) & ~selected(wide)
    others = [interest(f"other = {n}", "elsewhere") for n in range(20)]
    for order in permutations([wide, narrow]):
        cover = Cover()
        for each in (*others, *order):
            cover.add(each)
        assert set(cover) - set(others) == {wide}


@pytest.mark.parametrize(("wide", "narrow", "lost"), TEMPTING)
def test_textbook_rules_that_would_lose_a_message_are_refused(wide, narrow, lost):
    assert matches(narrow, lost)
    assert not matches(wide, lost)
    assert not covers(interest(wide), interest(narrow))


def test_topics_must_be_covered_too():
    assert covers(interest("a > 1", "q.*"), interest("a > 2", "q.a"))
    assert not covers(interest("a > 1", "q.a"), interest("a > 2", "q.*"))
    assert not covers(interest("*", "q.?"), interest("a > 2", "q.*"))


def conditions_alone(random):
    return interest(random.choice(["", "NOT "]) + random_condition(random))


@pytest.mark.parametrize("make", [random_interest, conditions_alone])
def test_a_cover_selects_all_that_the_evaluator_gives_the_covered(make):
    random = Random(1)
    interests = dict.fromkeys(make(random) for _ in range(260))
    covered = [(wide, narrow) for wide, narrow in permutations(interests, 2) if covers(wide, narrow)]
    assert sum(bool(selected(narrow)) for _, narrow in covered) > 300
    for wide, narrow in covered:
        assert not selected(narrow) & ~selected(wide), (wide, narrow)


@pytest.mark.parametrize(
    "text",
    [
        "NOT *",
        "a = 1 & a ! 1",
        "a = 7 & NOT a > 5",
        "a IN (1, 2) & a NOT IN (1, 2, 3)",
        "g/a > 1 & a IS NULL",
        "a ! 1 & NOT EXISTS a",
        "a BETWEEN 3 AND 1",
        "ALL a > 5 & a <= 5",
        "ALL a IN (allow, deny) & a IN (drop, log)",
        "g[a = 1 & a ! 1]",
        "a INCLUDES '+ice +fog' & a NOT INCLUDES 'ice'",
        "a BETWEEN 3 AND 1 | (b = 1 & b IS NULL)",
    ],
)
def test_contradictions_never_match(text):
    assert never_matches(parse(text))
    assert not matched(parse(text))


@pytest.mark.parametrize(
    ("text", "inside"),
    [
        ("a = 1 & a = 2", "<a>1</a><a>2</a>"),
        ("a > 5 & a < 3", "<a>1</a><a>9</a>"),
        ("a = '' & a IS NULL", "<a/>"),
        ("ALL g/a > 5 & a < 3", "<a>1</a><g><a>9</a></g>"),
        ("NOT g[a = 1 & a ! 1]", ""),
        ("a NOT BETWEEN 3 AND 1", "<a>2</a>"),
    ],
)
def test_seeming_contradictions_can_match(text, inside):
    assert matches(text, inside)
    assert not never_matches(parse(text))


def test_the_evaluator_matches_nothing_that_is_said_never_to_match():
    random = Random(2)
    queries = [parse(" & ".join(random_query(random, 1) for _ in range(3))) for _ in range(400)]
    hopeless = [query for query in queries if never_matches(query)]
    assert len(hopeless) > 30
    assert [query for query in hopeless if matched(query)] == []


def test_an_interest_without_not_in_or_includes_is_not_copied():
    query = parse("a > 1 & (b = 2 | g % x)")
    assert normal(query) is query
